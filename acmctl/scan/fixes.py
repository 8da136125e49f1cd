"""Rewrites the names that have moved, and no other byte of a file."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acmctl.base.files import write_files
from acmctl.base.secrets import mask
from acmctl.scan.findings import ScanFinding
from acmctl.scan.memories import MemoryFile
from acmctl.scan.statements import split_lines


class _Fix(NamedTuple):
    data: bytes
    """The file's new content."""
    diff: str
    findings: list[ScanFinding]
    """Those that it settles."""


def apply_fixes(files: Iterable[MemoryFile], findings: Sequence[ScanFinding]) -> tuple[list[ScanFinding], str]:
    """Rewrite every file or none. Returns the findings that are settled, and the diff."""
    fixes = {file.path: fix for file in files if (fix := _fix_for(file, findings))}
    write_files({path: fix.data for path, fix in fixes.items()})
    return [one for fix in fixes.values() for one in fix.findings], "".join(fix.diff for fix in fixes.values())


def _fix_for(file: MemoryFile, findings: Iterable[ScanFinding]) -> _Fix | None:
    """None if nothing in the file has moved."""
    data = file.path.read_bytes()
    # Named with its byte order, a codec leaves the byte order mark in the text, and so writes it back.
    encoding = json.detect_encoding(data).removesuffix("-sig")
    encoding += ("-le" if data.startswith(b"\xff") else "-be") if encoding in ("utf-16", "utf-32") else ""
    before = split_lines(data.decode(encoding))
    after, settled = list(before), []
    for finding in findings:
        if finding.file == file.name and finding.subject and finding.replacement and finding.line <= len(after):
            whole = rf"(?<![\w/.-])(\./)?{re.escape(finding.subject)}(?![\w-]|[./]\w)"
            new = r"\g<1>" + finding.replacement.replace("\\", r"\\")
            after[finding.line - 1], count = re.subn(whole, new, after[finding.line - 1])
            settled += [finding] if count else []
    if not settled:
        return None
    old, new_lines = ([line.rstrip("\r\n") for line in lines] for lines in (before, after))
    diff = difflib.unified_diff(old, new_lines, file.name, file.name, n=0, lineterm="")
    return _Fix("".join(after).encode(encoding), mask("\n".join(diff)) + "\n", settled)
