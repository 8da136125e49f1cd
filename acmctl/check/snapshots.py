"""Snapshots: plain text beside the check file, made to be read in a diff."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from acmctl.base.files import read_text, write_files
from acmctl.base.secrets import mask

_MAX_DIFF_LINES = 60


def snapshot_file(check_file: Path) -> Path:
    """Return the path of the snapshot that belongs to a check file."""
    return check_file.with_suffix(".snap")


def section(title: str, lines: Iterable[str]) -> list[str]:
    """Return the lines of one titled section of a snapshot."""
    return [f"# {title}", *lines, ""]


def compare(file: Path, lines: list[str], update: bool) -> str | None:
    """Return a message that shows how the lines differ from the saved snapshot, or None if they are the same.

    With `update`, the lines are saved as the new snapshot and None is returned.
    """
    new = mask("\n".join(lines)).encode(errors="backslashreplace").decode()
    old = _comparable_lines(read_text(file)) if file.exists() else None
    if old == _comparable_lines(new):
        return None
    if update:
        write_files({file: new.encode()})
        return None
    if old is None:
        return f"{file.name} is missing. Write it with `acmctl check --update`, and commit it."
    diff = list(_diff(old, _comparable_lines(new)))
    if len(diff) > _MAX_DIFF_LINES:
        diff[_MAX_DIFF_LINES:] = [f"  and {len(diff) - _MAX_DIFF_LINES:,} more lines"]
    return "\n".join([f"{file.name} differs. If the change is right, run `acmctl check --update`.", *diff])


def _comparable_lines(text: str) -> list[str]:
    """Return the stripped lines that are not empty, so that what editors and checkouts change does not count."""
    return list(filter(None, map(str.strip, text.splitlines())))


def _diff(old: list[str], new: list[str]) -> Iterable[str]:
    """Yield the lines that were removed or added, each group under the title of its section."""
    shown = None
    for tag, start, end, first, last in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        title = next((line for line in reversed(new[:first]) if line.startswith("# ")), None)
        if title and title != shown:
            yield f"  {(shown := title)}"
        yield from (f"- {line}" for line in old[start:end])
        yield from (f"+ {line}" for line in new[first:last])
