"""What a branch has changed since it left another, and which lines and findings that concerns."""

import codecs
import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path, PurePosixPath

from acmctl.base import git
from acmctl.base.errors import AcmError
from acmctl.scan.checkout.history import PROSE, SLOWEST
from acmctl.scan.findings import ScanFinding
from acmctl.scan.memories import Memory, MemoryFile, MemoryLine
from acmctl.scan.statements import split_lines

_TOKEN = re.compile(r"\w(?:[\w.:/@-]*\w)?")
_WORD = re.compile(r"[a-z_]+|\d+")
_NAME = re.compile(r"`[^`]+`|\*\*[^*]+\*\*|\S*(?:[\d_/]|\w[.-]\w|[A-Za-z][A-Z]|--\w)\S*")
"""What a line sets apart or spells as no English word is spelt."""
_MANIFEST = re.compile(
    r"(?i)(?:^|/)(?:[^./]*|\.[^/]*|dockerfile[^/]*|cmakelists\.txt|requirements[^/]*|setup\.py|package\.swift)$"
    r"|\.(?:json|toml|ya?ml|xml|lock|mod|gradle|kts|sbt|exs|cfg|ini|cmake|properties|gemspec|\w*proj|props)$"
)
"""Files that name tools and dependencies, of which a line may speak in plain words."""
_CHOOSES_TOOLS = re.compile(r"(?:^|/)\.[^/]+$|[.-]lock\b|\.lockb$|\.config\.\w+$|toolchain[^/]*$")
"""Files that can outdate a line by coming or going, without sharing a word with it."""


@dataclass
class FileDiff:
    """The lines that one file lost and gained. A path is empty where the file does not exist."""

    old_path: str = ""
    new_path: str = ""
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


class Changes:
    """The difference between the working tree at `root` and the commit at which HEAD left `ref`."""

    def __init__(self, root: Path, ref: str) -> None:
        self._root = root
        base = _merge_base(root, ref)
        self._commits = set(self._git("log", "--format=%H", f"{base}..HEAD", "--").decode().split())
        self._diffs = self._diff(base)
        self._by_path = {root / diff.new_path: diff for diff in self._diffs if diff.new_path}
        untracked = git.names(self._git("ls-files", "-z", "--others", "--exclude-standard"))
        self._untracked = {root / name for name in untracked}

    def new_lines(self, file: MemoryFile) -> set[int]:
        """Return the numbers of the lines that were written since the base. A line that only moved is not new."""
        if file.path not in self._by_path and file.path not in self._untracked:
            return set()
        rows = [row.strip() for row in split_lines(file.text)]
        added = set(rows if file.path in self._untracked else self._by_path[file.path].added) - self._removed_prose
        return {number for number, row in enumerate(rows, 1) if row and row in added}

    def old_memories(self, file: MemoryFile) -> tuple[Memory, ...]:
        """Return the statements of the file that hold no new line."""
        starts, new = [memory.line for memory in file.memories], self.new_lines(file)
        written = (line.number for line in file.lines if line.number in new and line.block == "prose")
        changed = {bisect_right(starts, number) - 1 for number in written}
        return tuple(one for at, one in enumerate(file.memories) if at not in changed and one.line not in new)

    def narrowed(self, file: MemoryFile) -> MemoryFile:
        """Return the file with only the lines that the changes may have made stale."""
        if self._changes_tools or self._former_folder(file):
            return file
        new = self.new_lines(file)
        lines: list[MemoryLine] = []
        for in_code, run in groupby(file.lines, lambda line: line.block == "code"):
            block = list(run)
            touched = [line for line in block if line.number in new or self._may_break(line)]
            lines += block if in_code and touched else touched  # a command depends on the lines before it
        numbers = {line.number for line in lines}
        return replace(file, lines=tuple(lines), links=tuple(link for link in file.links if link.line in numbers))

    def caused(self, finding: ScanFinding, file: MemoryFile) -> bool:
        """Return True if the changes ended the claim of a stale line, or wrote the stale name into it."""
        if finding.cause in self._commits:
            return True
        name = finding.subject or ""
        if self._is_new_name(name, finding.line, file):
            return True
        if finding.cause:
            return False
        if (folder := self._former_folder(file)) and any(link.written == name for link in file.links):
            return os.path.lexists(folder / name)
        return finding.level == "error" and self._is_lost_uncommitted(name)

    def _is_new_name(self, name: str, line: int, file: MemoryFile) -> bool:
        """Return False also for a line that was only reworded around a name that it held before."""
        diff = self._by_path.get(file.path, FileDiff())
        whole = re.compile(rf"(?<![\w/-]){re.escape(name)}(?![\w-])")
        return line in self.new_lines(file) and not (name and any(map(whole.search, diff.removed)))

    def _is_lost_uncommitted(self, name: str) -> bool:
        diffs = self._diff("HEAD")
        gone = (f"/{diff.old_path}/" for diff in diffs if diff.old_path != diff.new_path)
        if any(f"/{name.strip('./')}/" in path for path in gone):
            return True
        last = (_TOKEN.findall(name) or [""])[-1]
        code = (diff for diff in diffs if not diff.old_path.lower().endswith(PROSE))
        return any(_words([last])[-1:] == [word] for diff in code for word in _lost_words(diff))

    def _may_break(self, line: MemoryLine) -> bool:
        from_code, from_manifests = self._lost
        names = [line.text, line.tree_path or ""] if line.block == "code" else _NAME.findall(line.text[:4000])
        return not (from_code.isdisjoint(_words(names)) and from_manifests.isdisjoint(_words([line.text])))

    def _former_folder(self, file: MemoryFile) -> Path | None:
        """Return the folder that the file was moved out of, if it was."""
        old_path = self._by_path.get(file.path, FileDiff()).old_path
        return folder if old_path and (folder := (self._root / old_path).parent) != file.path.parent else None

    @cached_property
    def _lost(self) -> tuple[set[str], set[str]]:
        """The words that the changes took out of any code or path, and those that they took out of manifests."""
        from_code: set[str] = set()
        from_manifests: set[str] = set()
        for diff in self._diffs:
            if diff.old_path and diff.old_path != diff.new_path:
                old = PurePosixPath(diff.old_path)
                folders = [one.name for one in old.parents if not (self._root / one).exists()]
                from_code.update(_words([old.name.lstrip(".").partition(".")[0], *folders]))
            if not diff.old_path.lower().endswith(PROSE):
                (from_manifests if _MANIFEST.search(diff.old_path) else from_code).update(_lost_words(diff))
        return from_code | from_manifests, from_manifests

    @cached_property
    def _changes_tools(self) -> bool:
        paths = [path for one in self._diffs if one.old_path != one.new_path for path in (one.old_path, one.new_path)]
        return any(map(_CHOOSES_TOOLS.search, paths))

    @cached_property
    def _removed_prose(self) -> set[str]:
        return {row for diff in self._diffs if diff.old_path.lower().endswith(PROSE) for row in diff.removed}

    def _diff(self, commit: str) -> list[FileDiff]:
        patch = self._git("diff-index", "--patch", "--unified=0", "--find-renames", commit, "--")
        return list(_read_patch(patch))

    def _git(self, command: str, *arguments: str) -> bytes:
        printed = git.output(self._root, command, *arguments, timeout=SLOWEST)
        if printed is None:
            raise AcmError(f"--since: git {command} failed in {self._root}. Scan a full clone, without --filter.")
        return printed


def _merge_base(root: Path, ref: str) -> str:
    way_out = "Fetch it with its history. In GitHub Actions, check out with `fetch-depth: 0`."
    verify = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    commit = None if "\0" in ref else git.output(root, *verify)
    if not commit:
        raise AcmError(f"--since: git knows no commit {ref!r} in {root}. {way_out}")
    ends = git.output(root, "rev-parse", f"{commit.decode().strip()}...HEAD") or b""
    bases = [end[1:] for end in ends.decode().split() if end.startswith("^")]
    if not bases:
        raise AcmError(f"--since: {ref!r} and HEAD have no commit in common in {root}. {way_out}")
    return bases[0]


def _read_patch(patch: bytes) -> Iterator[FileDiff]:
    for part in re.split(rb"(?m)^diff --git ", patch)[1:]:
        head, _, hunks = part.partition(b"\n@@")
        both = head.partition(b"\n")[0]
        moved = [_unquoted(name) for name in re.findall(rb"(?m)^rename (?:from|to) (.*)$", head)]
        old, new = moved or [_unquoted(both[: len(both) // 2]).removeprefix("a/")] * 2
        rows = hunks.decode(errors="replace").split("\n")
        removed, added = ([row[1:].strip(" \t\r\ufeff") for row in rows if row.startswith(sign)] for sign in "-+")
        yield FileDiff("" if b"\nnew file" in head else old, "" if b"\ndeleted file" in head else new, removed, added)


def _unquoted(name: bytes) -> str:
    """Return a path of a patch. Git puts an unusual one in quotes, with the escapes of C."""
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return git.decode(name)


def _lost_words(diff: FileDiff) -> set[str]:
    """Return the words of the names that the file holds less often than before."""
    before, after = (Counter(_TOKEN.findall("\n".join(rows))) for rows in (diff.removed, diff.added))
    return set(_words(before - after))


def _words(texts: Iterable[str]) -> list[str]:
    return _WORD.findall(" ".join(texts).lower())
