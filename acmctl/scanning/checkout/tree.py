"""The files of a checkout as they are now. They are only read, and only inside its root."""

import contextlib
import itertools
import os
import posixpath
import stat
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from acmctl.base import git
from acmctl.scanning.checkout.history import Commit, GitHistory, describe_failure, is_code
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.words import LARGEST_FILE, SNIFFED, WordSearch, absent

_BLANKS = bytes(byte if chr(byte) in string.ascii_letters + string.digits + "_" else 32 for byte in range(256))
_INSTALLED = {"node_modules", "venv", "__pycache__", "target", ".git", ".venv", ".tox", ".cache"}


class PathSet:
    """Files and the folders above them, which can be found by their last parts."""

    def __init__(self, files: Iterable[str]) -> None:
        self._paths: set[str] = set()
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        for path in files:
            while path and path not in self._paths:
                self._paths.add(path)
                folder, _, name = path.rpartition("/")
                self._named[name].append(path)
                path = folder

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def ending(self, parts: str) -> list[str]:
        return [path for path in self._named.get(posixpath.basename(parts), ()) if f"/{path}".endswith(f"/{parts}")]


class CheckoutTree:
    """The working tree that holds `folder`, or without git the folder alone. Paths are POSIX paths from its root."""

    def __init__(self, folder: Path) -> None:
        top = git.output(folder, "rev-parse", "--show-toplevel")
        self.root = (Path(git.decode(top.rstrip(b"\r\n"))) if top else folder).resolve()
        self.has_git = bool(top)
        self.history = GitHistory(self.root, self.has_git)
        self._texts: dict[str, str] = {}
        self._ignored: dict[str, bool] = {}
        self._spelled: dict[str, bool] = {}
        self._past: dict[Commit, PastTree] = {}
        if not top and any((above / ".git").exists() for above in (self.root, *self.root.parents)):
            try:
                self.history.failure = describe_failure("rev-parse", git.run(folder, "rev-parse").stderr)
            except OSError as error:
                self.history.failure = f"git could not be run ({error})"

    def at(self, commit: Commit) -> "PastTree":
        """Return the files as they were at a commit."""
        return self._past.setdefault(commit, PastTree(self, commit))

    @cached_property
    def files(self) -> frozenset[str]:
        """Without those that git ignores."""
        if not self.history.listing and (self.history.failure or not self.has_git):
            return frozenset(self._walk())
        return frozenset(entry[2:].rstrip("/") for entry in self.history.listing).difference(self.history.uncommitted)

    @cached_property
    def paths(self) -> PathSet:
        return PathSet(sorted(self.files))

    @cached_property
    def removed(self) -> PathSet:
        """The paths that were removed at some time, the latest first. Some are back."""
        return PathSet(self.history.removals)

    def may_hold(self, path: str) -> bool:
        """True if the path exists, or lies where nothing can be told: in a submodule, or behind a link."""
        above = itertools.accumulate(path.split("/"), posixpath.join)
        return path in self.paths or not self.files.isdisjoint(above) or os.path.lexists(f"{self.root}/{path}")

    def ignores(self, path: str) -> bool:
        """True if git would ignore the path, as a file or as a folder."""
        if self.has_git and path not in self._ignored:
            self._ignored[path] = bool(git.output(self.root, "check-ignore", "--", f"./{path}", f"./{path}/"))
        return self._ignored.get(path, False)

    def relative(self, path: Path) -> str | None:
        """The path from the root. None if it lies outside."""
        real = Path(os.path.realpath(path))
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else None

    def text(self, path: str) -> str:
        """Empty if the file cannot be read."""
        if path not in self._texts:
            if path in self.history.left_out and self.history.head:
                return self.at(self.history.head).text(path)
            inside = self.relative(self.root / path) is not None
            self._texts[path] = self._bytes(path).decode("utf-8-sig", "replace") if inside else ""
        return self._texts[path]

    def lacking(self, words: Iterable[str]) -> set[str]:
        """Those of the words that stand in no file's code or name."""
        texts = (b" %b " % text.translate(_BLANKS) for text in self.names_and_code())
        lacking = {word.decode().strip() for word in absent((f" {word} ".encode() for word in words), texts)}
        if self.history.left_out and self.history.head:
            lacking.difference_update(PastCode(self.history, lacking).places(self.history.head, lacking))
            return set() if self.history.failure else lacking
        return lacking

    def spells(self, name: str) -> bool:
        """True if code ends a string or an include with the name, as it does for a file that it uses."""
        if name not in self._spelled:
            search = WordSearch(f"{name}{quote}".encode() for quote in "\"'>")
            self._spelled[name] = any(map(search.spans, self._code(self.files)))
        return self._spelled[name]

    def names_and_code(self, folder: str = "") -> Iterator[bytes]:
        """Yield the paths of the folder's files as one text, and then the content of each that is not prose."""
        files = [path for path in self.files if path.startswith(f"{folder}/")] if folder else self.files
        yield "\n".join(files).encode(errors="replace")
        yield from self._code(files)

    def _code(self, files: Iterable[str]) -> Iterator[bytes]:
        return (self._bytes(path, follow_link=False) for path in sorted(files) if is_code(path))

    def _bytes(self, path: str, follow_link: bool = True) -> bytes:
        file = f"{self.root}/{path}"  # to make a Path takes as long as to read the file
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(file, follow_symlinks=follow_link)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                    start = stream.read(SNIFFED)
                    return b"" if b"\0" in start else start + stream.read(max(status.st_size - SNIFFED, 0))
        return b""

    def _walk(self) -> Iterator[str]:
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in _INSTALLED]
            yield from (Path(folder, name).relative_to(self.root).as_posix() for name in names)


class PastTree(CheckoutTree):
    """A checkout's files at a commit, so that a check of the present can be asked of the past."""

    def __init__(self, present: CheckoutTree, commit: Commit) -> None:
        self.root, self.has_git, self.history = present.root, True, present.history
        self._past, self._commit = present._past, commit

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(entry.partition("\t")[2] for entry in self.history.entries(self._commit))

    def may_hold(self, path: str) -> bool:
        return path in self.paths

    def text(self, path: str) -> str:
        return self._bytes(path).decode("utf-8-sig", "replace")

    def _bytes(self, path: str, follow_link: bool = True) -> bytes:
        return self.history.content(self._commit, path) if path in self.files else b""
