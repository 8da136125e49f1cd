"""A line of memory as the checks take it: when it was written, what outdated it, and its findings."""

import bisect
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.authorship import commits_that_wrote
from acmctl.scanning.checkout.history import UNCOMMITTED, Commit
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.checkout.wording import LineWording
from acmctl.scanning.memories import MemoryFile

LONGEST_LINE = 4000  # characters; a longer one is data


@dataclass(frozen=True)
class ScannedLine(LineWording):
    """One line of memory that is checked against a checkout, with where and when it was written."""

    file: str
    """The name of the line's file, as findings show it."""
    changed_at: float
    """The Unix time at which the line was written. It is used only if git does not know the line."""
    path: str | None = None
    """The file's path in the checkout, if it lies there."""
    committed_after: float | None = None
    """If given, only a removal that was committed after this time counts against the line."""

    @property
    def folders(self) -> list[str]:
        """The folders where a relative path may start: the file's own, then each one above it up to the root."""
        parts = (self.path or "").split("/")[:-1]
        return [posixpath.join("", *parts[:depth]) for depth in range(len(parts), -1, -1)]

    def written_at(self, name: str, checkout: CheckoutTree) -> list[Commit]:
        """Return the commits that wrote or reworded the line with the name in it, the oldest first.

        For a line that git does not know, return the commit that was newest when its file last changed.
        """
        return self.authoring_commits(name, checkout) or list(filter(None, [checkout.history.at(self.changed_at)]))

    def authoring_commits(self, name: str, checkout: CheckoutTree) -> list[Commit]:
        """Return the commits that wrote or reworded the line, the oldest first, or none if git does not know it."""
        return commits_that_wrote(checkout.history, self.path, name, self.parsed.text) if self.path else []

    def commit_that_outdated(
        self, name: str, checkout: CheckoutTree, holds: Callable[[CheckoutTree], bool], paths: Iterable[str]
    ) -> Commit | None:
        """Return the commit that made a claim of this line false, or None if it was false when it was written.

        Call it only for a claim that is false now. `name` is the word of the line that the claim is about, and `holds`
        tests the claim against the files of one commit. Only commits that changed `paths` are tried.
        """
        written_at = self.written_at(name, checkout)
        start = next((one for one in (*written_at[-1:], *written_at[:1]) if holds(checkout.at(one))), None)
        if start is None or checkout.history.head is None:
            return None
        if holds(checkout.at(checkout.history.head)):
            cause = UNCOMMITTED
        else:
            changes = checkout.history.commits_changing(start, paths) or [checkout.history.head]
            last = len(changes) - 1
            first_false = bisect.bisect(changes, False, hi=last, key=lambda one: not holds(checkout.at(one)))
            cause = changes[first_false]
        return cause if self.is_outdated_by(cause) else None

    def is_outdated_by(self, removal: Commit) -> bool:
        """Return True unless the line has a `committed_after` time and the removal was not committed after it."""
        return self.committed_after is None or (bool(removal.id) and removal.time > self.committed_after)

    def error(
        self,
        type: Literal["missing", "outdated"],
        subject: str,
        message: str,
        evidence: str,
        cause: Commit,
        replacement: str | None = None,
    ) -> Finding:
        """Return an error at this line, for a claim about `subject` that the commit `cause` made false."""
        place = self.file, self.parsed.number
        return Finding(type, *place, message, "error", evidence, subject, (), replacement, cause=cause.id or None)

    def note(self, type: Literal["missing", "outdated"], subject: str, message: str, evidence: str) -> Finding:
        """Return a note at this line, for a claim about `subject` that looks stale but is not proved so."""
        return Finding(type, self.file, self.parsed.number, message, "note", evidence, subject)


def scanned_lines(file: MemoryFile, checkout: CheckoutTree) -> Iterator[ScannedLine]:
    """Return the lines of the file, ready to be checked. Overlong lines are data, and are left out."""
    path, changed_at = checkout.relative(file.path), file.path.stat().st_mtime
    return (ScannedLine(line, file.name, changed_at, path) for line in file.lines if len(line.text) <= LONGEST_LINE)


def why_unproved(checkout: CheckoutTree) -> str:
    """Return a phrase that says why git cannot prove that a missing name ever existed."""
    if checkout.history.failure:
        return checkout.history.failure
    if checkout.history.shallow:
        return "the clone is shallow, which hides its history"
    return "git does not show that it ever existed" if checkout.has_git else "there is no git history"
