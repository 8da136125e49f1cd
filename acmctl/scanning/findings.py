"""What a scan finds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from acmctl.base.findings import Finding
from acmctl.policy.scan import FindingType


@dataclass(frozen=True)
class ScanFinding:
    """A problem at a line of a memory file or store, with its proof."""

    type: FindingType
    level: Literal["error", "note"]
    file: str
    line: int
    message: str
    evidence: str = ""
    """The proof, on one line: a commit, what the checkout says, or the other statement with its place."""
    subject: str | None = None
    """The stale name, as written."""
    ids: tuple[str, ...] = ()
    """A store's ids, the older first."""
    replacement: str | None = None
    """What `--fix` writes in place of `subject`. Set only where git shows that the name has moved."""
    cause: str | None = None
    """The full hash of the commit that ended the claim. None if no commit did, as when the change is uncommitted."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "ids": list(self.ids)}

    def as_finding(self) -> Finding:
        """The form that reports take."""
        return Finding(self.type, self.file, self.line, f"{self.message}\n{self.evidence}".strip(), self.level)


def group_by_cause(findings: Iterable[ScanFinding]) -> list[list[ScanFinding]]:
    """Return the findings in their order, with those of one level that one commit caused in one group."""
    groups: dict[object, list[ScanFinding]] = {}
    for number, finding in enumerate(findings):
        groups.setdefault((finding.cause, finding.level) if finding.cause else number, []).append(finding)
    return list(groups.values())
