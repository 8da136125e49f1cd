"""Rewrites the paths in memory files that have moved, and changes no other byte."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acmctl.base.files import write_files
from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.scanning.checkout.wording import URL
from acmctl.scanning.memories import MemoryFile
from acmctl.scanning.statements import split_lines


class _Fix(NamedTuple):
    """The rewrite of one file."""

    data: bytes
    """The file's new content."""
    diff: str
    findings: list[Finding]
    """The findings that the rewrite fixes."""


def apply_fixes(files: Iterable[MemoryFile], findings: Sequence[Finding]) -> tuple[list[Finding], str]:
    """Write the findings' replacements into all the files or into none. Return the fixed findings and the diff."""
    fixes = {file.path: fix for file in files if (fix := _fix_for(file, findings))}
    write_files({path: fix.data for path, fix in fixes.items()})
    return [one for fix in fixes.values() for one in fix.findings], "".join(fix.diff for fix in fixes.values())


def _fix_for(file: MemoryFile, findings: Iterable[Finding]) -> _Fix | None:
    """Return the file's content with the findings' replacements made, or None if there is nothing to replace."""
    data = file.path.read_bytes()
    # Named with its byte order, a codec leaves the byte order mark in the text, and so writes it back.
    encoding = json.detect_encoding(data).removesuffix("-sig")
    encoding += ("-le" if data.startswith(b"\xff") else "-be") if encoding in ("utf-16", "utf-32") else ""
    before = split_lines(data.decode(encoding))
    after, settled = list(before), []
    moved = [one for one in findings if one.file == file.name and one.subject and one.replacement]
    for line in sorted({one.line for one in moved if one.line <= len(before)}):
        after[line - 1], done = _rewrite_line(before[line - 1], [one for one in moved if one.line == line])
        settled += done
    if not settled:
        return None
    old, new_lines = ([line.rstrip("\r\n") for line in lines] for lines in (before, after))
    diff = difflib.unified_diff(old, new_lines, file.name, file.name, n=0, lineterm="")
    return _Fix("".join(after).encode(encoding), mask("\n".join(diff)) + "\n", settled)


def _rewrite_line(line: str, findings: Sequence[Finding]) -> tuple[str, list[Finding]]:
    """Return the line with each stale name outside URLs replaced, and the findings that this fixes.

    It takes one pass, since one name may hold another, or be another's replacement.
    """
    new = {str(one.subject).removeprefix("./"): str(one.replacement).removeprefix("./") for one in findings}
    names = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    replaced = set()

    def respell(match: re.Match[str]) -> str:
        """Return the replacement for a matched name, and note that it was made. A matched URL stays as it is."""
        replaced.add(name := match["name"])
        return match[0].removesuffix(name) + new[name] if name else match[0]

    line = re.sub(rf"{URL.pattern}|(?<![\w/.-])(?:\./)?(?P<name>{names})(?![\w-]|[./]\w)", respell, line)
    return line, [one for one in findings if str(one.subject).removeprefix("./") in replaced]
