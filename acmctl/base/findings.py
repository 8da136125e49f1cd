"""What a check, a scan or an audit found. They return findings; they do not raise them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from acmctl.base.errors import AcmError


@dataclass(frozen=True)
class Finding:
    """A problem at a line of a file, with its proof."""

    rule: str
    file: str
    line: int
    message: str
    level: Literal["error", "note"] = "error"
    evidence: str = ""
    """The proof: a commit, what the checkout says, or the other statement with its place."""
    subject: str | None = None
    """The stale name, as written."""
    ids: tuple[str, ...] = ()
    """A store's ids, the older first."""
    replacement: str | None = None
    """What `--fix` writes in place of `subject`. Set only where git shows that the name has moved."""
    cause: str | None = None
    """The full hash of the commit that ended the claim. None if no commit did, as when the change is uncommitted."""

    @property
    def type(self) -> str:
        """Return the rule, under the name that scans and audits use for it."""
        return self.rule

    def to_check_json(self) -> dict[str, Any]:
        """Return the row that `check --json` and `verify --json` print."""
        return {name: getattr(self, name) for name in ("rule", "file", "line", "message", "level")}

    def to_json(self) -> dict[str, Any]:
        """Return the row that `memory scan --json` prints."""
        names = ("type", "level", "file", "line", "message", "evidence", "subject", "ids", "replacement", "cause")
        return {name: getattr(self, name) for name in names} | {"ids": list(self.ids)}

    @classmethod
    def of_error(cls, rule: str, file: str, error: AcmError) -> "Finding":
        """Return the error as a finding in `file`. An error in another file is quoted whole, at line 1."""
        if error.file != file:
            return cls(rule, file, 1, str(error))
        return cls(rule, file, error.line or 1, f"{error.cause} {error.advice}".rstrip())

    @property
    def text(self) -> str:
        """Return the message, with the evidence on the lines below it."""
        return f"{self.message}\n{self.evidence}" if self.evidence else self.message

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'note: ' if self.level == 'note' else ''}{self.rule}: {self.text}"


def group_by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Return the findings in their order, with those of one level that one commit caused in one group."""
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        groups.setdefault((finding.cause, finding.level) if finding.cause else number, []).append(finding)
    return list(groups.values())
