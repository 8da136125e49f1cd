"""What a check found. Checks return findings; they do not raise them."""

from dataclasses import dataclass
from typing import Literal

from acmctl.base.errors import AcmError


@dataclass(frozen=True)
class Finding:
    """A broken rule, at a line of a file."""

    rule: str
    file: str
    line: int
    message: str
    level: Literal["error", "note"] = "error"

    @classmethod
    def of_error(cls, rule: str, file: str, error: AcmError) -> "Finding":
        """The error as a finding in `file`. One that lies elsewhere is quoted whole, at line 1."""
        if error.file != file:
            return cls(rule, file, 1, str(error))
        return cls(rule, file, error.line or 1, f"{error.cause} {error.way_out}".rstrip())

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'note: ' if self.level == 'note' else ''}{self.rule}: {self.message}"
