"""What git remembers of a checkout: removals, moves, and when a name was written down."""

import os
import re
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from acmctl.base import git

DEEPEST = 20_000  # commits that remove files
SLOWEST = 60  # seconds for one question to git
PROSE = (".md", ".mdx", ".mdc", ".rst", ".adoc", ".cursorrules", ".clinerules", ".windsurfrules", ".jsonl")
"""Files that talk about code, and so prove nothing about it. JSON Lines hold logs, transcripts and issues."""
_NOTES = ("*.md", "*.mdc", "*.cursorrules", "*.clinerules", "*.windsurfrules")
_RULES = ("*AGENTS.md", "*CLAUDE.md", "*GEMINI.md", "*instructions.md", *_NOTES[1:])
_MOST_PATHS = 200  # on one command line
_PATCH = ("-p", "-U0", "--text", "--no-color", "--src-prefix=a/")
_OLD_PATH = re.compile(r"^--- a/([^\t\n]+)", re.MULTILINE)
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
        """The first question that git could not answer, if there was one."""
        self._answers: dict[tuple[str, ...], bytes] = {}
        self._asking: dict[tuple[str, ...], threading.Lock] = {}
        self._logs: dict[tuple[str, ...], list[tuple[Commit, str]]] = {}

    @property
    def blind_spot(self) -> str:
        """What kept the checks so far from seeing everything, and the way out. Empty if nothing did."""
        if self.shallow:
            return (
                "The clone is shallow, which hides its history. "
                "Run `git fetch --unshallow`, or in GitHub Actions check out with `fetch-depth: 0`."
            )
        if self.failure and self._git("config", "--get-regexp", r"^remote\..*\.promisor$"):
            return "The clone is partial, and lacks history that the scan needs. Clone again without `--filter`."
        if self.failure:
            return f"{self.failure.rstrip('.')}. Mend that, and scan again."
        if self.left_out:
            return "The checkout is sparse, so some files were not scanned. Run `git sparse-checkout disable`."
        return ""

    @cached_property
    def shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == b"true"

    @cached_property
    def head(self) -> Commit | None:
        """None before the first commit."""
        log = self._log("-1")
        return log[0][0] if log else None

    @cached_property
    def _has_commits(self) -> bool:
        return bool(self._git("rev-parse", "--quiet", "--verify", "HEAD"))

    @cached_property
    def listing(self) -> list[str]:
        """The files that git tracks or would track, each behind a status letter and a space."""
        return git.names(self._git("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"))

    @cached_property
    def left_out(self) -> frozenset[str]:
        """The tracked files that a sparse checkout does not hold."""
        skipped = (entry[2:] for entry in self.listing if entry[0] == "S")
        return frozenset(path for path in skipped if not os.path.lexists(self._root / path))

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

    def files(self, commit: Commit) -> list[str]:
        return git.names(self._git("ls-tree", "-z", "-r", "--name-only", commit.id))

    def holds(self, commit: Commit, path: str) -> bool:
        """True if the commit has the file or folder."""
        return bool(self._git("ls-tree", "--name-only", commit.id, "--", f":(literal){path}"))

    def content(self, commit: Commit, path: str) -> bytes:
        """Return the bytes of a file that the commit has."""
        return self._git("cat-file", "blob", f"{commit.id}:{path}")

    def changes(self, since: Commit, pathspecs: Sequence[str]) -> list[Commit]:
        """Return the later commits that changed those files, the oldest first."""
        log = self._log("--topo-order", "--reverse", f"{since.id}..HEAD", "--", *pathspecs)
        return [commit for commit, _ in log]

    def removed_lines(self, paths: Iterable[str]) -> str:
        """Return every line that a commit took out of those files."""
        log = self._log("--no-renames", "--diff-filter=DM", *_PATCH, "--", *(f":(literal){path}" for path in paths))
        return "\n".join(row for _, patch in log for row in patch.split("\n") if row.startswith("-"))

    def precedes(self, one: Commit, other: Commit) -> bool:
        """True if `one` does not yet include the changes of `other`."""
        return not other.id or bool(self._log("-1", f"{one.id}..{other.id}", "--"))

    def writings(self, file: str, name: str, line: str) -> list[Commit]:
        """Return the commits that wrote the line, or an earlier wording of it with the name, the oldest first.

        The line is followed into the file that it was moved or copied from. Other sentences with the name do not count.
        """
        whole = _whole_word(name)
        wordings = [_words(line.replace(name, " "))]

        def rewordings(patch: str, sign: str) -> list[str]:
            rows = [row[1:] for row in patch.split("\n") if name in row and row[0] == sign and row[:3] != sign * 3]
            words = {row: _words(row.replace(name, " ")) for row in rows if whole.search(row)}
            alike = [row for row in words if any(_is_rewording(words[row], known) for known in wordings)]
            wordings.extend(words[row] for row in alike if words[row] not in wordings)
            return alike

        found: list[Commit] = []
        path, start = file, "HEAD"
        while path:
            oldest = ""
            for commit, patch in self._log("--root", "--no-renames", *_PATCH, start, "--", f":(literal){path}"):
                text = patch.replace("\0", "")  # UTF-16 pads each letter
                if name in text and (rows := rewordings(text, "+")):
                    found.append(commit)
                    oldest = rows[0].strip()
            if not oldest or not (parent := self._log("-1", "--first-parent", "--skip=1", found[-1].id, "--")):
                break
            start = parent[0][0].id
            log = self._log("--no-walk", "--no-renames", "--diff-filter=DMT", *_PATCH, found[-1].id, "--", *_NOTES)
            patches = (patch for _, all_files in log for patch in all_files.split("\ndiff --git ") if name in patch)
            moved = (old[1] for patch in patches if rewordings(patch, "-") and (old := _OLD_PATH.search(patch)))
            path = next(moved, "") or self._copied_from(oldest, start)
        return found[::-1]

    def _copied_from(self, line: str, commit_id: str) -> str:
        """Return a rules file that held the very line at the commit, or an empty text."""
        printed = self._git(
            "grep", "-z", "-I", "--no-color", "--no-line-number", "--no-column", "-e", ".", commit_id, "--", *_RULES
        )
        rows = (row.partition("\0") for row in git.decode(printed).split("\n") if line in row)
        return next((place.partition(":")[2] for place, _, text in rows if text.strip() == line), "")

    def at(self, moment: float) -> Commit | None:
        """The newest commit of that time."""
        log = self._log("-1", "--first-parent", f"--until=@{int(min(moment, time.time()))} +0000")
        return log[0][0] if log else None

    def loss_of_words(
        self, written: Mapping[str, Sequence[Commit]], counts: Callable[[str, str], bool] = lambda word, line: True
    ) -> dict[str, tuple[str, Commit]]:
        """Return, for each word that the code held at one of its commits, a file that held it and the commit that
        took its last use away. The words must be absent now. `counts` says whether a line of code shows the word.
        """
        due: defaultdict[Commit, set[str]] = defaultdict(set)
        for word, commits in written.items():
            for commit in commits:
                due[commit].add(word)
        lost: dict[str, tuple[str, Commit]] = {}
        searched: defaultdict[Commit, set[str]] = defaultdict(set)
        while due:
            commit = min(due, key=lambda commit: commit.time)
            words = due.pop(commit) - searched[commit]
            words = {word for word in words if word not in lost or lost[word][1] == commit}
            searched[commit] |= words
            for word, lines in self.grep(commit, words).items():
                shown = [file for file, line in lines if word in lost or counts(word, line)]
                if not shown:
                    continue
                files = [f":(literal){file}" for file in dict.fromkeys(file for file, _ in lines)][:_MOST_PATHS]
                pattern = f"(^|[^[:alnum:]_]){_escape(word)}([^[:alnum:]_]|$)"
                log = self._log(
                    "-1", "--no-renames", "--pickaxe-regex", f"-S{pattern}", f"{commit.id}..HEAD", "--", *files
                )
                loss = log[0][0] if log else UNCOMMITTED
                lost[word] = min(shown, key=is_test), loss
                if loss.id:
                    due[loss].add(word)  # by then it may have spread to other files
        return lost

    def grep(self, commit: Commit, words: Iterable[str]) -> dict[str, list[tuple[str, str]]]:
        """Return each file and line of code that held a word at the commit. The working tree must lack the words."""
        patterns = {word: _whole_word(word) for word in sorted(words)}
        if not patterns:
            return {}
        changed = git.names(self._git("diff-index", "-z", "--name-only", "--diff-filter=a", commit.id, "--"))
        code = [f":(literal){path}" for path in (*changed, *self.left_out) if not path.lower().endswith(PROSE)]
        if not code:
            return {}
        places = code if len(code) <= _MOST_PATHS else [f":(exclude,icase)*{end}" for end in PROSE]
        options = ("-z", "-I", "-w", "-E", "--no-color", "--no-line-number", "--no-column")
        printed = self._git("grep", *options, "-e", "|".join(map(_escape, patterns)), commit.id, "--", *places)
        found = defaultdict(list)
        for row in git.decode(printed).split("\n")[:-1]:
            place, _, line = row.partition("\0")
            for word, pattern in patterns.items():
                if word in line and pattern.search(line):
                    found[word].append((place.partition(":")[2], line))
        return found

    def last_loss(self, pattern: str, *pathspecs: str) -> Commit | None:
        """The last commit that took text out of those files, if any did. `pattern` is a POSIX regular expression."""
        log = self._log("-1", "--no-renames", "--pickaxe-regex", f"-S{pattern}", "--", *pathspecs)
        return log[0][0] if log else None

    def _log(self, *arguments: str) -> list[tuple[Commit, str]]:
        """Each commit, with what the arguments make git print for it."""
        if arguments not in self._logs:
            log = []
            printed = git.decode(self._git("log", _FORMAT, "--no-follow", *arguments)) if self._has_commits else ""
            parts = re.split(r"\x01([0-9a-f]{40,64}) (\d+) (\S+) ([^\n\0]*)\0?\n*", printed)
            for at in range(1, len(parts), 5):
                name, seconds, day, subject, rest = parts[at : at + 5]
                subject = subject.encode(errors="replace").decode()
                log.append((Commit(name, int(seconds), day, subject), rest))
            self._logs[arguments] = log
        return self._logs[arguments]

    def _git(self, command: str, *arguments: str) -> bytes:
        """Return what git prints. A failure is noted, since the answer may then lack something."""
        question = (command, *arguments)
        with self._asking.setdefault(question, threading.Lock()):  # checks run side by side, and ask the same
            if question not in self._answers:
                self._answers[question] = self._run(command, *arguments) if self._has_git else b""
        return self._answers[question]

    def _run(self, command: str, *arguments: str) -> bytes:
        try:
            done = git.run(self._root, command, *arguments, timeout=SLOWEST)
        except OSError as error:
            self.failure, self._has_git = self.failure or str(error), False
            return b""
        # Status 1 without a complaint means that nothing matched. Grep goes on after a file that it cannot read.
        if done.returncode not in (0, 1) or (done.stderr and (done.returncode or b"error:" in done.stderr)):
            self.failure = self.failure or describe_failure(command, done.stderr)
        return done.stdout


def describe_failure(command: str, stderr: bytes) -> str:
    reason = stderr.decode(errors="replace").strip().partition("\n")[0]
    return f"git {command} failed ({reason or 'it gave no reason'})"


def is_test(file: str) -> bool:
    return bool(re.search(r"(?i)(?:^|[/._])(?:tests?|spec|mocks?)[/._]", file))


def _whole_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")


def _escape(word: str) -> str:
    """Return the POSIX regular expression that matches the word."""
    return re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", word)


def _words(line: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d]+", line.lower()))


def _is_rewording(one: frozenset[str], other: frozenset[str]) -> bool:
    """True if two lines share half of the words of the shorter one."""
    return len(one & other) * 2 >= min(len(one), len(other))
