"""What a trace's own bookkeeping says: the working directory, the branch and the remote."""

import posixpath
from collections.abc import Iterator
from datetime import datetime

from acmctl.ingest.facts import git
from acmctl.ingest.facts.calls import inside
from acmctl.ingest.observations import Observation
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Record
from acmctl.trace.reader import ParsedTrace

_FOLDERS = (("cwd",), ("payload", "cwd"), ("data", "context", "cwd"))
_REPLAY_SECONDS = 2  # a fork copies its parent's records at once, sooner than a model can answer


def trace_folder(trace: ParsedTrace) -> str | None:
    """The working directory in which the trace says that it began."""
    return next(filter(None, map(_folder, trace.records)), None)


def _folder(record: Record) -> str:
    named = next(filter(None, (text_at(record.value, *path) for path in _FOLDERS)), "")
    return named and posixpath.normpath(named)


class Metadata:
    """The state of a trace up to the record last read."""

    def __init__(self) -> None:
        self.root = self.folder = "."
        self.at: str | None = None
        """The time of the last record, where its own timestamp misleads."""
        self._headers = 0
        self._forked = self._branch = ""

    def read(self, record: Record) -> Iterator[Observation]:
        value = record.value
        if folder := _folder(record):
            self.folder = posixpath.join("/", folder)
            self.root = self.folder if self.root == "." else self.root
        branch = text_at(value, "gitBranch") or text_at(value, "data", "context", "branch")
        if get(value, "type") == "session_meta":
            self._headers += 1
            self.at = text_at(value, "payload", "timestamp") or None
            self._forked = text_at(value, "timestamp") if self._headers > 1 else ""
            branch, url = (text_at(value, "payload", "git", key) for key in ("branch", "repository_url"))
            if self.folder == self.root:
                yield from git.remote(url, url)
        elif self.at and not _soon(self._forked, text_at(value, "timestamp")):
            self.at = None
        # The field can lag behind a switch that a tool showed, so only a change in it is news.
        if branch and branch != self._branch and inside(self.root, self.folder):
            self._branch = branch
            yield from git.branch(branch, branch)


def _soon(start: str, time: str) -> bool:
    try:
        return (datetime.fromisoformat(time) - datetime.fromisoformat(start)).total_seconds() < _REPLAY_SECONDS
    except (ValueError, TypeError):
        return False
