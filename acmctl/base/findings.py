"""What a check found. Checks return findings; they do not raise them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    rule: str
    file: str
    line: int
    message: str
    level: Literal["error", "note"] = "error"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'note: ' if self.level == 'note' else ''}{self.rule}: {self.message}"
