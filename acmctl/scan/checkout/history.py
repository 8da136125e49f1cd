"""What git remembers of a checkout: removals, moves, and when a name was written down."""

import os
import re
import textwrap
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from acmctl.base import git

DEEPEST = 20_000  # commits that remove files
SLOWEST = 60  # seconds for one question to git
_FORMAT = "--format=%x01%H %ct %cs %s"


@dataclass(frozen=True)
class Commit:
    id: str
    """Empty for the changes that are not committed yet."""
    time: float
    day: str = ""
    subject: str = ""

    def __str__(self) -> str:
        subject = textwrap.shorten(self.subject, 60, placeholder="...")
        return f'{self.id[:8]} ({self.day}, "{subject}")' if self.id else "a change that is not committed"


UNCOMMITTED = Commit("", float("inf"))


class GitHistory:
    """The commits that lead to HEAD. Without git, every answer is empty."""

    def __init__(self, root: Path, has_git: bool) -> None:
        self._root, self._has_git = root, has_git
        self.failure = ""
        """Why git was given up on, if it was."""
        self._logs: dict[tuple[str, ...], list[tuple[Commit, str]]] = {}

    @cached_property
    def shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == b"true"

    @cached_property
    def uncommitted(self) -> dict[str, str | None]:
        """The files of HEAD that the working tree has lost, each with its new path if the move is staged."""
        fields = iter(git.names(self._git("status", "--porcelain", "-z", "--untracked-files=no", "--renames")))
        lost: dict[str, str | None] = {}
        for field in fields:
            if "R" in field[:2]:
                lost[next(fields)] = field[3:]
            elif "D" in field[:2]:
                lost[field[3:]] = None
        return lost

    @cached_property
    def removals(self) -> dict[str, Commit]:
        """Each file that was ever deleted or moved away, with the last commit that did so. The latest come first."""
        removals = dict.fromkeys(self.uncommitted, UNCOMMITTED)
        for commit, listing in self._log("-z", "--no-renames", "--diff-filter=D", "--name-only", f"-n{DEEPEST}"):
            for path in filter(None, listing.split("\0")):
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
        log = self._log("-z", "-1", "--no-walk", "-M", "--diff-filter=R", "--name-status", commit.id, "--")
        fields = log[0][1].split("\0") if log else []
        return dict(zip(fields[1::3], fields[2::3], strict=False))

    def writings(self, file: str, name: str) -> list[Commit]:
        """The commits that wrote a line with the name into the file, the oldest first."""
        line = re.compile(rf"^\+(?!\+\+ ).*?(?<!\w){re.escape(name)}(?!\w)", re.MULTILINE)
        log = self._log("--follow", "--root", "-p", "-U0", "--no-color", "--", f":(literal){file}")
        return [commit for commit, patch in reversed(log) if name in patch and line.search(patch)]

    def at(self, moment: float) -> Commit | None:
        """The newest commit of that time."""
        log = self._log("-1", "--first-parent", f"--until=@{int(min(moment, time.time()))} +0000")
        return log[0][0] if log else None

    def grep(self, commit: Commit, words: list[str], skip: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Each file and line that held one of the words at the commit, except in files whose names end as in `skip`."""
        search = ("-z", "-I", "-w", "-E", "--no-color", "--no-line-number", "--no-column", "-e", "|".join(words))
        found = self._git("grep", *search, commit.id, "--", *(f":(exclude,icase)*{end}" for end in skip))
        for row in os.fsdecode(found).split("\n")[:-1]:
            place, _, line = row.partition("\0")
            yield place.partition(":")[2], line

    def last_loss(self, pattern: str, *pathspecs: str) -> Commit | None:
        """The last commit that took text out of those files, if any did. `pattern` is a POSIX regular expression."""
        log = self._log("-1", "--no-renames", "--pickaxe-regex", f"-S{pattern}", "--", *pathspecs)
        return log[0][0] if log else None

    def _log(self, *arguments: str) -> list[tuple[Commit, str]]:
        """Each commit, with what the arguments make git print for it."""
        if arguments not in self._logs:
            self._logs[arguments] = []
            printed = os.fsdecode(self._git("log", _FORMAT, "--no-follow", *arguments))
            parts = re.split(r"\x01([0-9a-f]{40,64}) (\d+) (\S+) ([^\n\0]*)\0?\n*", printed)
            for at in range(1, len(parts), 5):
                name, seconds, day, subject, rest = parts[at : at + 5]
                subject = os.fsencode(subject).decode(errors="replace")
                self._logs[arguments].append((Commit(name, int(seconds), day, subject), rest))
        return self._logs[arguments]

    def _git(self, command: str, *arguments: str) -> bytes:
        if not self._has_git or self.failure:
            return b""
        try:
            return git.run(self._root, command, *arguments, timeout=SLOWEST).stdout
        except OSError as error:
            self.failure = str(error)
            return b""
