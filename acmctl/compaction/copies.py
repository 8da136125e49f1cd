"""Harnesses repeat text in fields that no model reads. Text that was left out must not survive there."""

from collections.abc import Iterable
from typing import Any

from acmctl.signals.text import lines_in
from acmctl.trace.formats.parts import WORKING_FOLDER
from acmctl.trace.jsontext import strings


class LostLines:
    """Tells which copies hold a line that an output no longer holds."""

    def __init__(self, copies: Iterable[Any] | None, before: Iterable[str], after: Iterable[str]) -> None:
        """Only the lines of `copies` are looked for, so those of a long history are never held at once.

        With None all are, for copies that are still to come.
        """
        if copies is None:
            self._lines = set[str]().union(*map(lines_in, before)).difference(*map(lines_in, after))
            return
        missing = set[str]().union(*map(_lines_of, copies))
        missing = missing and missing.difference(*map(lines_in, after))
        self._lines = {line for text in (before if missing else ()) for line in lines_in(text) & missing}

    def found_in(self, copy: Any) -> bool:
        """True if the copy holds a line that the output has lost."""
        return bool(self._lines) and not self._lines.isdisjoint(_lines_of(copy))


def has_lines(copy: Any) -> bool:
    """True if the copy holds any line of text that a compaction could lose."""
    return bool(_lines_of(copy))


def _lines_of(value: Any) -> frozenset[str]:
    """Return the lines of text in a value, leaving out single words and the working directory."""
    texts = [text for path, text in strings(value) if (" " in text or "\n" in text) and path[-1:] != (WORKING_FOLDER,)]
    return lines_in("\n".join(texts))
