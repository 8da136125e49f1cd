"""Parses a git patch into the lines that each file lost and gained."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from acmctl.base import git


@dataclass
class FileDiff:
    """The lines that one file lost and gained. A path is empty where the file does not exist."""

    old_path: str = ""
    new_path: str = ""
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def read_patch(patch: bytes) -> Iterator[FileDiff]:
    """Yield the paths and the removed and added lines of each file in a git patch."""
    for part in re.split(rb"(?m)^diff --git ", patch)[1:]:
        head, _, hunks = part.partition(b"\n@@")
        both = head.partition(b"\n")[0]
        moved = [_unquoted(name) for name in re.findall(rb"(?m)^rename (?:from|to) (.*)$", head)]
        old, new = moved or [_unquoted(both[: len(both) // 2]).removeprefix("a/")] * 2
        rows = hunks.decode(errors="replace").split("\n")
        removed, added = ([row[1:].strip(" \t\r\ufeff") for row in rows if row.startswith(sign)] for sign in "-+")
        yield FileDiff("" if b"\nnew file" in head else old, "" if b"\ndeleted file" in head else new, removed, added)


def _unquoted(name: bytes) -> str:
    """Return a path from a patch as text, without the quotes and C escapes that git puts on an unusual one."""
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return git.decode(name)
