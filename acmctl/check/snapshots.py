"""Snapshots: plain text beside the check file, made to be read in a diff."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from acmctl.base.files import read_text, write_files
from acmctl.base.secrets import mask

_MOST_LINES = 60


def snapshot_file(check_file: Path) -> Path:
    return check_file.with_suffix(".snap")


def section(title: str, lines: Iterable[str]) -> list[str]:
    return [f"# {title}", *lines, ""]


def compare(file: Path, lines: list[str], update: bool) -> str | None:
    """What differs from the saved snapshot. With `update`, it is saved instead."""
    new = mask("\n".join(lines)).encode(errors="backslashreplace").decode()
    old = _lines(read_text(file)) if file.exists() else None
    if old == _lines(new):
        return None
    if update:
        write_files({file: new.encode()})
        return None
    if old is None:
        return f"{file.name} is missing. Write it with `acmctl check --update`, and commit it."
    diff = list(_diff(old, _lines(new)))
    if len(diff) > _MOST_LINES:
        diff[_MOST_LINES:] = [f"  and {len(diff) - _MOST_LINES:,} more lines"]
    return "\n".join([f"{file.name} differs. If the change is right, run `acmctl check --update`.", *diff])


def _lines(text: str) -> list[str]:
    """Without what editors and checkouts change: line ends, empty lines, and space at a line's ends."""
    return list(filter(None, map(str.strip, text.splitlines())))


def _diff(old: list[str], new: list[str]) -> Iterable[str]:
    """The lines that changed, under the title of their section."""
    shown = None
    for tag, start, end, first, last in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        title = next((line for line in reversed(new[:first]) if line.startswith("# ")), None)
        if title and title != shown:
            yield f"  {(shown := title)}"
        yield from (f"- {line}" for line in old[start:end])
        yield from (f"+ {line}" for line in new[first:last])
