"""Works out what a branch has changed, and which lines and findings are due to that, for `scan --since`."""

import os
import re
from bisect import bisect_right
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from acmctl.base import git
from acmctl.base.errors import AcmError
from acmctl.base.findings import Finding
from acmctl.scanning.checkout.file_kinds import is_code
from acmctl.scanning.checkout.history import GIT_TIMEOUT
from acmctl.scanning.checkout.scanned_line import LONGEST_LINE
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.diffs import FileDiff, read_patch
from acmctl.scanning.lost_names import LostNames
from acmctl.scanning.memories import Memory, MemoryFile, MemoryLine
from acmctl.scanning.statements import split_lines

_TOOL_CONFIG_FILE = re.compile(r"(?:^|/)\.[^/]+$|[.-]lock\b|\.lockb$|\.config\.\w+$|toolchain[^/]*$")
"""Files that can outdate a line by coming or going, without sharing a word with it."""


class Changes:
    """The difference between a working tree and the commit at which HEAD left `ref`."""

    def __init__(self, checkout: CheckoutTree, ref: str) -> None:
        self._checkout = checkout
        self._root = root = checkout.root
        base = _merge_base(root, ref)
        self._commits = set(self._git("log", "--format=%H", f"{base}..HEAD", "--").decode().split())
        self._diffs = self._diff(base)
        self._lost = LostNames(self._diffs, checkout)
        self._by_path = {root / diff.new_path: diff for diff in self._diffs if diff.new_path}
        untracked = git.names(self._git("ls-files", "-z", "--others", "--exclude-standard"))
        self._untracked = {root / name for name in untracked}

    def may_affect(self, path: Path, text: str) -> bool:
        """Return False if the changes cannot have made any line of the file stale, which then need not be parsed."""
        return (
            self._changes_tools
            or path in self._by_path
            or path in self._untracked
            or self._lost.may_be_named_in(text, "")
        )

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

    def affected_part(self, file: MemoryFile) -> MemoryFile:
        """Return the file with only the lines that the changes may have made stale."""
        if self._changes_tools or self._former_folder(file):
            return file
        new = self.new_lines(file)
        lines: list[MemoryLine] = []
        for in_code, run in groupby(file.lines, lambda line: line.block == "code"):
            block = list(run)
            touched = [line for line in block if line.number in new or self._may_make_stale(line)]
            lines += block if in_code and touched else touched  # a command depends on the lines before it
        numbers = {line.number for line in lines}
        return replace(file, lines=tuple(lines), links=tuple(link for link in file.links if link.line in numbers))

    def caused(self, finding: Finding, file: MemoryFile) -> bool:
        """Return True if the changes made the finding's line stale, or wrote the stale name into it."""
        if finding.cause in self._commits:
            return True
        name = finding.subject or ""
        if self._is_new_name(name, finding.line, file):
            return True
        if finding.cause:
            return False
        if (folder := self._former_folder(file)) and any(link.written == name for link in file.links):
            return os.path.lexists(folder / name)
        return finding.level == "error" and self._lost_uncommitted.may_be_named_in(name, "")

    def _is_new_name(self, name: str, line: int, file: MemoryFile) -> bool:
        """Return True if the changes wrote the name into that line, and did not only reword a line that had it."""
        diff = self._by_path.get(file.path, FileDiff())
        whole = re.compile(rf"(?<![\w/-]){re.escape(name)}(?![\w-])")
        return line in self.new_lines(file) and not (name and any(map(whole.search, diff.removed)))

    @cached_property
    def _lost_uncommitted(self) -> LostNames:
        """The names that the uncommitted changes alone have removed."""
        return LostNames(self._diff("HEAD"), self._checkout)

    def _may_make_stale(self, line: MemoryLine) -> bool:
        """Return True if the line may name something that the changes removed."""
        text = f"{line.text[:LONGEST_LINE]} {line.tree_path or ''}"
        return self._lost.may_be_named_in(text, line.language if line.block == "code" else None)

    def _former_folder(self, file: MemoryFile) -> Path | None:
        """Return the folder that the file was moved out of, if it was."""
        old_path = self._by_path.get(file.path, FileDiff()).old_path
        return folder if old_path and (folder := (self._root / old_path).parent) != file.path.parent else None

    @cached_property
    def _changes_tools(self) -> bool:
        """True if a lock file or a tool's settings file was added, moved or removed, which may outdate any line."""
        paths = [path for one in self._diffs if one.old_path != one.new_path for path in (one.old_path, one.new_path)]
        return any(map(_TOOL_CONFIG_FILE.search, paths))

    @cached_property
    def _removed_prose(self) -> set[str]:
        """The lines that the changes removed from prose files."""
        return {row for diff in self._diffs if not is_code(diff.old_path) for row in diff.removed}

    def _diff(self, commit: str) -> list[FileDiff]:
        """Return each file's difference between the commit and the working tree."""
        patch = self._git("diff-index", "--patch", "--unified=0", "--find-renames", commit, "--")
        return list(read_patch(patch))

    def _git(self, command: str, *arguments: str) -> bytes:
        """Run a git command in the checkout and return what it prints. Raise `AcmError` if it fails."""
        printed = git.output(self._root, command, *arguments, timeout=GIT_TIMEOUT)
        if printed is None:
            raise AcmError(f"--since: git {command} failed in {self._root}. Scan a full clone, without --filter.")
        return printed


def _merge_base(root: Path, ref: str) -> str:
    """Return the id of the last commit that `ref` and HEAD have in common. Raise `AcmError` if there is none."""
    advice = "Fetch it with its history. In GitHub Actions, check out with `fetch-depth: 0`."
    verify = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    commit = None if "\0" in ref else git.output(root, *verify)
    if not commit:
        raise AcmError(f"--since: git knows no commit {ref!r} in {root}. {advice}")
    ends = git.output(root, "rev-parse", f"{commit.decode().strip()}...HEAD") or b""
    bases = [end[1:] for end in ends.decode().split() if end.startswith("^")]
    if not bases:
        raise AcmError(f"--since: {ref!r} and HEAD have no commit in common in {root}. {advice}")
    return bases[0]
