"""Reads the files of a checkout, as they are now or as they were at a commit. Nothing outside its root is read."""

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
from acmctl.scanning.checkout.file_kinds import is_code
from acmctl.scanning.checkout.history import Commit, GitHistory, describe_failure
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.words import BINARY_CHECK_BYTES, LARGEST_FILE, WordSearch, absent_words

_NON_WORD_TO_SPACE = bytes(
    byte if chr(byte) in string.ascii_letters + string.digits + "_" else 32 for byte in range(256)
)
_SKIPPED_FOLDERS = {"node_modules", "venv", "__pycache__", "target", ".git", ".venv", ".tox", ".cache"}


class PathSet:
    """A set of files and the folders above them, in which a path can be looked up by its last parts."""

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

    def ending_with(self, parts: str) -> list[str]:
        """Return the paths whose last whole parts are `parts`. For example, `b/c.py` finds `a/b/c.py`."""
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
        self._ends_a_string: dict[str, bool] = {}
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
        """The paths of all files, except those that git ignores."""
        if not self.history.listing and (self.history.failure or not self.has_git):
            return frozenset(self._walk())
        return frozenset(entry[2:].rstrip("/") for entry in self.history.listing).difference(
            self.history.uncommitted_removals
        )

    @cached_property
    def paths(self) -> PathSet:
        """All files and the folders above them."""
        return PathSet(sorted(self.files))

    @cached_property
    def removed(self) -> PathSet:
        """The paths that were removed at some time, the latest first. Some of them may exist again."""
        return PathSet(self.history.removals)

    def may_exist(self, path: str) -> bool:
        """Return True if the path exists, or if it lies in a submodule or behind a link, where we cannot tell."""
        above = itertools.accumulate(path.split("/"), posixpath.join)
        return path in self.paths or not self.files.isdisjoint(above) or os.path.lexists(f"{self.root}/{path}")

    def ignores(self, path: str) -> bool:
        """Return True if git would ignore the path, as a file or as a folder."""
        if self.has_git and path not in self._ignored:
            self._ignored[path] = bool(git.output(self.root, "check-ignore", "--", f"./{path}", f"./{path}/"))
        return self._ignored.get(path, False)

    def relative(self, path: Path) -> str | None:
        """Return the path relative to the checkout's root, or None if it lies outside."""
        real = Path(os.path.realpath(path))
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else None

    def text(self, path: str) -> str:
        """Return the text of a file, or an empty text if it is missing, binary, too large or unreadable."""
        if path not in self._texts:
            if path in self.history.sparse_omitted and self.history.head:
                return self.at(self.history.head).text(path)
            inside = self.relative(self.root / path) is not None
            self._texts[path] = self._read_bytes(path).decode("utf-8-sig", "replace") if inside else ""
        return self._texts[path]

    def missing_words(self, words: Iterable[str]) -> set[str]:
        """Return those of the words that occur, as whole words, in no file's code and in no path."""
        texts = (b" %b " % text.translate(_NON_WORD_TO_SPACE) for text in self.paths_and_code())
        missing = {word.decode().strip() for word in absent_words((f" {word} ".encode() for word in words), texts)}
        if self.history.sparse_omitted and self.history.head:
            missing.difference_update(PastCode(self.history, missing).occurrences(self.history.head, missing))
            return set() if self.history.failure else missing
        return missing

    def missing_substrings(self, words: set[str], folder: str = "") -> set[str]:
        """Return those of the lower-case words that occur in no path or code in the folder, even inside a word."""
        missing = absent_words((word.encode() for word in words), map(_searchable, self.paths_and_code(folder)))
        return set() if self.history.sparse_omitted else {word.decode() for word in missing}

    def has_string_ending(self, name: str) -> bool:
        """Return True if some code has a string or an include that ends with the name, as for a file that it opens."""
        if name not in self._ends_a_string:
            search = WordSearch(f"{name}{quote}".encode() for quote in "\"'>")
            self._ends_a_string[name] = any(map(search.spans, self._read_code(self.files)))
        return self._ends_a_string[name]

    def paths_and_code(self, folder: str = "") -> Iterator[bytes]:
        """Yield the paths of the folder's files as one text, and then the content of each that is not prose."""
        files = [path for path in self.files if path.startswith(f"{folder}/")] if folder else self.files
        yield "\n".join(files).encode(errors="replace")
        yield from self._read_code(files)

    def _read_code(self, files: Iterable[str]) -> Iterator[bytes]:
        """Return the content of each of the files that is not prose, read one at a time."""
        return (self._read_bytes(path, follow_link=False) for path in sorted(files) if is_code(path))

    def _read_bytes(self, path: str, follow_link: bool = True) -> bytes:
        """Return the content of a file, or nothing if it is binary, too large, unreadable or no regular file."""
        file = f"{self.root}/{path}"  # to make a Path takes as long as to read the file
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(file, follow_symlinks=follow_link)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                    start = stream.read(BINARY_CHECK_BYTES)
                    return b"" if b"\0" in start else start + stream.read(max(status.st_size - BINARY_CHECK_BYTES, 0))
        return b""

    def _walk(self) -> Iterator[str]:
        """Yield the path of every file below the root without asking git, except in installed packages and caches."""
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in _SKIPPED_FOLDERS]
            yield from (Path(folder, name).relative_to(self.root).as_posix() for name in names)


class PastTree(CheckoutTree):
    """A checkout's files at a commit, so that a check of the present can be asked of the past."""

    def __init__(self, present: CheckoutTree, commit: Commit) -> None:
        self.root, self.has_git, self.history = present.root, True, present.history
        self._past, self._commit = present._past, commit

    @cached_property
    def files(self) -> frozenset[str]:
        """The paths of all files at the commit."""
        return frozenset(entry.partition("\t")[2] for entry in self.history.tree_entries(self._commit))

    def may_exist(self, path: str) -> bool:
        """Return True if the file or folder existed at the commit."""
        return path in self.paths

    def text(self, path: str) -> str:
        """Return the text of a file at the commit, or an empty text if it did not exist."""
        return self._read_bytes(path).decode("utf-8-sig", "replace")

    def _read_bytes(self, path: str, follow_link: bool = True) -> bytes:
        """Return the content of a file at the commit, or nothing if it did not exist."""
        return self.history.content(self._commit, path) if path in self.files else b""


def _searchable(code: bytes) -> bytes:
    """Return the code in lower case, ready to be searched for flags.

    Clap and Typer turn `dry_run` into `--dry-run`, so their code is added a second time with hyphens.
    """
    makes_flags = b"#[arg(" in code or b"import typer" in code
    return (code + code.replace(b"_", b"-") if makes_flags else code).lower()
