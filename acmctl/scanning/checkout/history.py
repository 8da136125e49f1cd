"""Asks git about a checkout's commits, and the files that they changed, moved and removed."""

import os
import re
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from acmctl.base import git

MAX_COMMITS = 200_000  # commits
GIT_TIMEOUT = 60  # seconds for one git command
PATCH_OPTIONS = ("--no-renames", "-p", "-U0", "--text", "--no-color", "--src-prefix=a/")
_FORMAT = "--format=%x01%H (%P) %ct %cs %s"
_WHOLE_HISTORY = ("-z", "--date-order", "--root", "--no-renames", "--name-status", f"-n{MAX_COMMITS}")
"""The arguments that list every commit with the files that it changed, and none before its children."""


@dataclass(frozen=True)
class Commit:
    """A git commit, or the changes that are not committed yet."""

    id: str
    """Empty for the changes that are not committed yet."""
    time: float
    day: str = ""
    subject: str = ""
    parents: tuple[str, ...] = ()

    def __str__(self) -> str:
        """Return the short id, date and subject, as a finding shows them."""
        subject = textwrap.shorten(self.subject, 60, placeholder="...")
        return f'{self.id[:8]} ({self.day}, "{subject}")' if self.id else "a change that is not committed"


UNCOMMITTED = Commit("", float("inf"))


class GitHistory:
    """The commits that lead to HEAD. Each git command is run once, and without git every answer is empty."""

    def __init__(self, root: Path, has_git: bool) -> None:
        self.root, self._has_git = root, has_git
        self.failure = ""
        """Why the first failed git command failed. It is empty if none did."""
        self._answers: dict[tuple[str, ...], bytes] = {}
        self._logs: dict[tuple[str, ...], list[tuple[Commit, str]]] = {}
        self._reached: dict[str, set[str]] = {}
        self._locks: dict[tuple[str, ...], threading.Lock] = {}  # checks run side by side, and ask the same

    @property
    def blind_spot(self) -> str:
        """A message on why the checks could not see all files and history, and what to do.

        It is empty if they could.
        """
        if self.shallow:
            return (
                "The clone is shallow, which hides its history. "
                "Run `git fetch --unshallow`, or in GitHub Actions check out with `fetch-depth: 0`."
            )
        if self.failure and self.output("config", "--get-regexp", r"^remote\..*\.promisor$"):
            return "The clone is partial, and lacks history that the scan needs. Clone again without `--filter`."
        if self.failure:
            return f"{self.failure.rstrip('.')}. Mend that, and scan again."
        if self.sparse_omitted:
            return "The checkout is sparse, so some files were not scanned. Run `git sparse-checkout disable`."
        return ""

    @cached_property
    def shallow(self) -> bool:
        """True if the clone is shallow, so that its older commits are missing."""
        return self.output("rev-parse", "--is-shallow-repository").strip() == b"true"

    @cached_property
    def head(self) -> Commit | None:
        """The commit that is checked out, or None if there is no commit yet."""
        log = self.log("-1")
        return log[0][0] if log else None

    @cached_property
    def _has_commits(self) -> bool:
        """True if the repository has at least one commit."""
        return bool(self.output("rev-parse", "--quiet", "--verify", "HEAD"))

    @cached_property
    def listing(self) -> list[str]:
        """The files that git tracks or would track, each behind a status letter and a space."""
        return git.names(self.output("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"))

    @cached_property
    def sparse_omitted(self) -> frozenset[str]:
        """The tracked files that a sparse checkout does not hold."""
        skipped = (entry[2:] for entry in self.listing if entry[0] == "S")
        return frozenset(path for path in skipped if not os.path.lexists(self.root / path))

    @cached_property
    def edited(self) -> dict[str, tuple[str, str | None]]:
        """The paths that differ from HEAD, each with its status letters and its new path if a move is staged."""
        fields = iter(git.names(self.output("status", "--porcelain", "-z", "--untracked-files=no", "--renames")))
        edited: dict[str, tuple[str, str | None]] = {}
        for field in fields:
            if "R" in field[:2]:
                edited[next(fields)] = field[:2], field[3:]
            else:
                edited.setdefault(field[3:], (field[:2], None))
        return edited

    @cached_property
    def uncommitted_removals(self) -> dict[str, str | None]:
        """The files of HEAD that the working tree has lost, each with its new path if the move is staged."""
        return {path: new for path, (status, new) in self.edited.items() if new or "D" in status}

    @cached_property
    def removals(self) -> dict[str, Commit]:
        """Each file that was ever deleted or moved away, with the last commit that did so. The latest come first."""
        removals = dict.fromkeys(self.uncommitted_removals, UNCOMMITTED)
        for commit, listing in self.log(*_WHOLE_HISTORY):
            fields = listing.split("\0") if "D\0" in listing else []
            for status, path in zip(fields[::2], fields[1::2], strict=False):
                if status == "D":
                    removals.setdefault(path, commit)
        return removals

    def removal(self, path: str) -> Commit | None:
        """Return the last commit that removed the file, or any file of the folder, or None if none did."""
        below = (commit for file, commit in self.removals.items() if file.startswith(f"{path}/"))
        return self.removals.get(path) or next(below, None)

    def moves(self, commit: Commit) -> dict[str, str]:
        """Return the new path of each file that the commit moved, by its old path."""
        if not commit.id:
            return {old: new for old, new in self.uncommitted_removals.items() if new}
        log = self.log("-z", "-1", "--no-walk", "-M", "--diff-filter=R", "--name-status", commit.id, "--")
        fields = log[0][1].split("\0") if log else []
        return dict(zip(fields[1::3], fields[2::3], strict=False))

    def tree_entries(self, commit: Commit) -> list[str]:
        """Return a row for each file of the commit: its mode, type and object, then a tab and its path."""
        return git.decode(self.output("ls-tree", "-z", "-r", commit.id)).split("\0")[:-1]

    def has_path(self, commit: Commit, path: str) -> bool:
        """Return True if the file or folder existed at the commit."""
        return bool(self.output("ls-tree", "--name-only", commit.id, "--", *_literal([path])))

    def content(self, commit: Commit, path: str) -> bytes:
        """Return the bytes of a file that the commit has."""
        return self.output("cat-file", "blob", f"{commit.id}:{path}")

    def commits_changing(self, since: Commit | None, paths: Iterable[str]) -> list[Commit]:
        """Return the commits after `since`, or else all, that changed those files, the oldest first."""
        log = self.log("--topo-order", "--reverse", f"{since.id}..HEAD" if since else "HEAD", "--", *_literal(paths))
        return [commit for commit, _ in log]

    def patches(self, paths: Sequence[str], start: str = "HEAD") -> list[tuple[Commit, str]]:
        """Return each commit up to `start` that changed those files, with its patch for them. The latest come first."""
        options = ("--root", *PATCH_OPTIONS, "--", *_literal(paths))
        if _WHOLE_HISTORY not in self._locks:
            return self.log("--date-order", "--full-history", start, *options)
        # A check has asked for the whole history, which names these commits. Git need not walk it again.
        return (
            self.log("--no-walk=unsorted", "--stdin", *options, given=ids)
            if (ids := self._ids_of_commits_changing(paths, start))
            else []
        )

    @cached_property
    def _positions_by_path(self) -> dict[str, list[int]]:
        """For each path, the positions in the whole history's log of the commits that changed it."""
        changed_by = defaultdict(list)
        for place, (_, listing) in enumerate(self.log(*_WHOLE_HISTORY)):
            for path in listing.split("\0")[1::2]:
                changed_by[path].append(place)
        return changed_by

    def _ids_of_commits_changing(self, paths: Sequence[str], start: str) -> str:
        """Return the ids of the commits up to `start` that changed those files, one on each line."""
        log = self.log(*_WHOLE_HISTORY)
        places = sorted({place for path in paths for place in self._positions_by_path.get(path, ())})
        ids = [log[place][0].id for place in places]
        return "".join(f"{one}\n" for one in ids if start == "HEAD" or one in self._ancestors(start))

    def _ancestors(self, start: str) -> set[str]:
        """Return the id `start` and the ids of all that commit's ancestors."""
        if start not in self._reached:
            parents = {commit.id: commit.parents for commit, _ in self.log(*_WHOLE_HISTORY)}
            reached, to_visit = {start}, [start]
            while to_visit:
                new = [parent for parent in parents.get(to_visit.pop(), ()) if parent not in reached]
                reached.update(new)
                to_visit += new
            self._reached[start] = reached
        return self._reached[start]

    def precedes(self, one: Commit, other: Commit) -> bool:
        """Return True if the commit `one` does not yet include the changes of `other`."""
        return not other.id or bool(self.log("-1", f"{one.id}..{other.id}", "--"))

    def at(self, moment: float) -> Commit | None:
        """Return the commit that was newest at that Unix time, or None if there was none yet."""
        log = self.log("-1", "--first-parent", f"--until=@{int(min(moment, time.time()))} +0000")
        return log[0][0] if log else None

    def last_change_of_matches(self, pattern: str, paths: Iterable[str], since: Commit | None = None) -> Commit | None:
        """Return the last commit after `since` that changed how often the pattern occurs in those files, or None.

        For text that is gone now, this is the commit that removed it. `pattern` is a POSIX regular expression.
        """
        commits = f"{since.id}..HEAD" if since else "HEAD"
        log = self.log("-1", "--no-renames", "--pickaxe-regex", f"-S{pattern}", commits, "--", *_literal(paths))
        return log[0][0] if log else None

    def log(self, *arguments: str, given: str = "") -> list[tuple[Commit, str]]:
        """Run `git log` with the arguments, and return each commit with the text printed for it.

        `given` is git's input.
        """
        key = (*arguments, given) if given else arguments
        with self._lock(*key):
            if key not in self._logs:
                printed = (
                    self._run("log", _FORMAT, "--no-follow", *arguments, given=given) if self._has_commits else b""
                )
                self._logs[key] = list(_read_log(git.decode(printed)))
        return self._logs[key]

    def output(self, *arguments: str) -> bytes:
        """Run a git command and return what it prints. The result is kept, so each command runs only once."""
        with self._lock(*arguments):
            if arguments not in self._answers:
                self._answers[arguments] = self._run(*arguments)
        return self._answers[arguments]

    def _lock(self, *arguments: str) -> threading.Lock:
        """Return the lock for a git command, which keeps two threads from both running it."""
        return self._locks.setdefault(arguments, threading.Lock())

    def _run(self, command: str, *arguments: str, given: str = "") -> bytes:
        """Run a git command and return what it prints. If it fails, record why in `failure` and do not raise."""
        if not self._has_git:
            return b""
        try:
            done = git.run(self.root, command, *arguments, given=given.encode(), timeout=GIT_TIMEOUT)
        except OSError as error:
            self.failure, self._has_git = self.failure or str(error), False
            return b""
        # Status 1 without a complaint means that nothing matched. Grep goes on after a file that it cannot read.
        if done.returncode not in (0, 1) or (done.stderr and (done.returncode or b"error:" in done.stderr)):
            self.failure = self.failure or describe_failure(command, done.stderr)
        return done.stdout


def _literal(paths: Iterable[str]) -> list[str]:
    """Return the paths as pathspecs in which git takes no character for a wildcard."""
    return [f":(literal){path}" for path in paths]


def _read_log(printed: str) -> Iterator[tuple[Commit, str]]:
    """Yield each commit in the output of `git log`, with the text that follows its header."""
    parts = re.split(r"\x01([0-9a-f]{40,64}) \(([0-9a-f ]*)\) (\d+) (\S+) ([^\n\0]*)\0?\n*", printed)
    for at in range(1, len(parts), 6):
        name, parents, seconds, day, subject, rest = parts[at : at + 6]
        yield Commit(name, int(seconds), day, subject.encode(errors="replace").decode(), tuple(parents.split())), rest


def first_and_last(commits: Sequence[Commit]) -> list[Commit]:
    """Return the first and the last of the commits, or fewer if there are not two different ones."""
    return list(dict.fromkeys((*commits[:1], *commits[-1:])))


def describe_failure(command: str, stderr: bytes) -> str:
    """Return a phrase that names a failed git command and gives the first line of its complaint."""
    reason = stderr.decode(errors="replace").strip().partition("\n")[0]
    return f"git {command} failed ({reason or 'it gave no reason'})"
