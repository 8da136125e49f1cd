"""What git remembers of a checkout: its commits, and the files that they changed, moved and removed."""

import os
import re
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from acmctl.base import git

DEEPEST = 200_000  # commits
SLOWEST = 60  # seconds for one question to git
PROSE = (".md", ".mdx", ".mdc", ".rst", ".adoc", ".cursorrules", ".clinerules", ".windsurfrules", ".jsonl")
"""Files that talk about code, and so prove nothing about it. JSON Lines hold logs, transcripts and issues."""
PATCH = ("--no-renames", "-p", "-U0", "--text", "--no-color", "--src-prefix=a/")
_FORMAT = "--format=%x01%H (%P) %ct %cs %s"
_WALK = ("-z", "--date-order", "--root", "--no-renames", "--name-status", f"-n{DEEPEST}")
"""The arguments that list every commit with the files that it changed, and none before its children."""


@dataclass(frozen=True)
class Commit:
    id: str
    """Empty for the changes that are not committed yet."""
    time: float
    day: str = ""
    subject: str = ""
    parents: tuple[str, ...] = ()

    def __str__(self) -> str:
        subject = textwrap.shorten(self.subject, 60, placeholder="...")
        return f'{self.id[:8]} ({self.day}, "{subject}")' if self.id else "a change that is not committed"


UNCOMMITTED = Commit("", float("inf"))


class GitHistory:
    """The commits that lead to HEAD. Without git, every answer is empty."""

    def __init__(self, root: Path, has_git: bool) -> None:
        self.root, self._has_git = root, has_git
        self.failure = ""
        """The first question that git could not answer, if there was one."""
        self._answers: dict[tuple[str, ...], bytes] = {}
        self._logs: dict[tuple[str, ...], list[tuple[Commit, str]]] = {}
        self._reached: dict[str, set[str]] = {}
        self._locks: dict[tuple[str, ...], threading.Lock] = {}  # checks run side by side, and ask the same

    @property
    def blind_spot(self) -> str:
        """What kept the checks so far from seeing everything, and the way out. Empty if nothing did."""
        if self.shallow:
            return (
                "The clone is shallow, which hides its history. "
                "Run `git fetch --unshallow`, or in GitHub Actions check out with `fetch-depth: 0`."
            )
        if self.failure and self.ask("config", "--get-regexp", r"^remote\..*\.promisor$"):
            return "The clone is partial, and lacks history that the scan needs. Clone again without `--filter`."
        if self.failure:
            return f"{self.failure.rstrip('.')}. Mend that, and scan again."
        if self.left_out:
            return "The checkout is sparse, so some files were not scanned. Run `git sparse-checkout disable`."
        return ""

    @cached_property
    def shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository").strip() == b"true"

    @cached_property
    def head(self) -> Commit | None:
        """None before the first commit."""
        log = self.log("-1")
        return log[0][0] if log else None

    @cached_property
    def _has_commits(self) -> bool:
        return bool(self.ask("rev-parse", "--quiet", "--verify", "HEAD"))

    @cached_property
    def listing(self) -> list[str]:
        """The files that git tracks or would track, each behind a status letter and a space."""
        return git.names(self.ask("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"))

    @cached_property
    def left_out(self) -> frozenset[str]:
        """The tracked files that a sparse checkout does not hold."""
        skipped = (entry[2:] for entry in self.listing if entry[0] == "S")
        return frozenset(path for path in skipped if not os.path.lexists(self.root / path))

    @cached_property
    def edited(self) -> dict[str, tuple[str, str | None]]:
        """The paths that differ from HEAD, each with its status letters and its new path if a move is staged."""
        fields = iter(git.names(self.ask("status", "--porcelain", "-z", "--untracked-files=no", "--renames")))
        edited: dict[str, tuple[str, str | None]] = {}
        for field in fields:
            if "R" in field[:2]:
                edited[next(fields)] = field[:2], field[3:]
            else:
                edited.setdefault(field[3:], (field[:2], None))
        return edited

    @cached_property
    def uncommitted(self) -> dict[str, str | None]:
        """The files of HEAD that the working tree has lost, each with its new path if the move is staged."""
        return {path: new for path, (status, new) in self.edited.items() if new or "D" in status}

    @cached_property
    def removals(self) -> dict[str, Commit]:
        """Each file that was ever deleted or moved away, with the last commit that did so. The latest come first."""
        removals = dict.fromkeys(self.uncommitted, UNCOMMITTED)
        for commit, listing in self.log(*_WALK):
            fields = listing.split("\0") if "D\0" in listing else []
            for status, path in zip(fields[::2], fields[1::2], strict=False):
                if status == "D":
                    removals.setdefault(path, commit)
        return removals

    def removal(self, path: str) -> Commit | None:
        """The commit that removed a file, or the last file of a folder."""
        below = (commit for file, commit in self.removals.items() if file.startswith(f"{path}/"))
        return self.removals.get(path) or next(below, None)

    def moves(self, commit: Commit) -> dict[str, str]:
        """The old and new paths of the files that the commit moved."""
        if not commit.id:
            return {old: new for old, new in self.uncommitted.items() if new}
        log = self.log("-z", "-1", "--no-walk", "-M", "--diff-filter=R", "--name-status", commit.id, "--")
        fields = log[0][1].split("\0") if log else []
        return dict(zip(fields[1::3], fields[2::3], strict=False))

    def entries(self, commit: Commit) -> list[str]:
        """Return a row for each file of the commit: its mode, type and object, then a tab and its path."""
        return git.decode(self.ask("ls-tree", "-z", "-r", commit.id)).split("\0")[:-1]

    def holds(self, commit: Commit, path: str) -> bool:
        """True if the commit has the file or folder."""
        return bool(self.ask("ls-tree", "--name-only", commit.id, "--", f":(literal){path}"))

    def content(self, commit: Commit, path: str) -> bytes:
        """Return the bytes of a file that the commit has."""
        return self.ask("cat-file", "blob", f"{commit.id}:{path}")

    def changes(self, since: Commit | None, pathspecs: Sequence[str]) -> list[Commit]:
        """Return the commits after `since`, or else all, that changed those files, the oldest first."""
        log = self.log("--topo-order", "--reverse", f"{since.id}..HEAD" if since else "HEAD", "--", *pathspecs)
        return [commit for commit, _ in log]

    def patches(self, paths: Sequence[str], start: str = "HEAD") -> list[tuple[Commit, str]]:
        """Return each commit up to `start` that changed those files, with its patch for them. The latest come first."""
        options = ("--root", *PATCH, "--", *(f":(literal){path}" for path in paths))
        if _WALK not in self._locks:
            return self.log("--date-order", "--full-history", start, *options)
        # A check has asked for the whole history, which names these commits. Git need not walk it again.
        return (
            self.log("--no-walk=unsorted", "--stdin", *options, given=ids) if (ids := self._ids(paths, start)) else []
        )

    @cached_property
    def _changed_by(self) -> dict[str, list[int]]:
        """For each path, the places in the whole history of the commits that changed it."""
        changed_by = defaultdict(list)
        for place, (_, listing) in enumerate(self.log(*_WALK)):
            for path in listing.split("\0")[1::2]:
                changed_by[path].append(place)
        return changed_by

    def _ids(self, paths: Sequence[str], start: str) -> str:
        """Return the commits up to `start` that changed those files, one on a line."""
        log = self.log(*_WALK)
        places = sorted({place for path in paths for place in self._changed_by.get(path, ())})
        ids = [log[place][0].id for place in places]
        return "".join(f"{one}\n" for one in ids if start == "HEAD" or one in self._ancestors(start))

    def _ancestors(self, start: str) -> set[str]:
        """Return the commit and all that it includes."""
        if start not in self._reached:
            parents = {commit.id: commit.parents for commit, _ in self.log(*_WALK)}
            reached, due = {start}, [start]
            while due:
                new = [parent for parent in parents.get(due.pop(), ()) if parent not in reached]
                reached.update(new)
                due += new
            self._reached[start] = reached
        return self._reached[start]

    def precedes(self, one: Commit, other: Commit) -> bool:
        """True if `one` does not yet include the changes of `other`."""
        return not other.id or bool(self.log("-1", f"{one.id}..{other.id}", "--"))

    def at(self, moment: float) -> Commit | None:
        """The newest commit of that time."""
        log = self.log("-1", "--first-parent", f"--until=@{int(min(moment, time.time()))} +0000")
        return log[0][0] if log else None

    def last_loss(self, pattern: str, *pathspecs: str, since: Commit | None = None) -> Commit | None:
        """The last commit that took text out of those files, if any did. `pattern` is a POSIX regular expression."""
        commits = f"{since.id}..HEAD" if since else "HEAD"
        log = self.log("-1", "--no-renames", "--pickaxe-regex", f"-S{pattern}", commits, "--", *pathspecs)
        return log[0][0] if log else None

    def log(self, *arguments: str, given: str = "") -> list[tuple[Commit, str]]:
        """Return each commit, with what the arguments make git print for it."""
        key = (*arguments, given) if given else arguments
        with self._lock(*key):
            if key not in self._logs:
                printed = (
                    self._run("log", _FORMAT, "--no-follow", *arguments, given=given) if self._has_commits else b""
                )
                self._logs[key] = list(_read_log(git.decode(printed)))
        return self._logs[key]

    def ask(self, *question: str) -> bytes:
        """Return what git prints. Each question is asked once."""
        with self._lock(*question):
            if question not in self._answers:
                self._answers[question] = self._run(*question)
        return self._answers[question]

    def _lock(self, *question: str) -> threading.Lock:
        return self._locks.setdefault(question, threading.Lock())

    def _run(self, command: str, *arguments: str, given: str = "") -> bytes:
        """Return what git prints. A failure is noted, since the answer may then lack something."""
        if not self._has_git:
            return b""
        try:
            done = git.run(self.root, command, *arguments, given=given.encode(), timeout=SLOWEST)
        except OSError as error:
            self.failure, self._has_git = self.failure or str(error), False
            return b""
        # Status 1 without a complaint means that nothing matched. Grep goes on after a file that it cannot read.
        if done.returncode not in (0, 1) or (done.stderr and (done.returncode or b"error:" in done.stderr)):
            self.failure = self.failure or describe_failure(command, done.stderr)
        return done.stdout


def _read_log(printed: str) -> Iterator[tuple[Commit, str]]:
    parts = re.split(r"\x01([0-9a-f]{40,64}) \(([0-9a-f ]*)\) (\d+) (\S+) ([^\n\0]*)\0?\n*", printed)
    for at in range(1, len(parts), 6):
        name, parents, seconds, day, subject, rest = parts[at : at + 6]
        yield Commit(name, int(seconds), day, subject.encode(errors="replace").decode(), tuple(parents.split())), rest


def describe_failure(command: str, stderr: bytes) -> str:
    reason = stderr.decode(errors="replace").strip().partition("\n")[0]
    return f"git {command} failed ({reason or 'it gave no reason'})"


def is_code(file: str) -> bool:
    return not file.lower().endswith(PROSE)


def is_test(file: str) -> bool:
    return bool(re.search(r"(?i)(?:^|[/._])(?:tests?|spec|mocks?)[/._]", file))
