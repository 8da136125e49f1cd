"""Reads the arguments of `show`, and limits what a search of a trace prints."""

from collections.abc import Iterator
from pathlib import Path

from acmctl.api.results import Shown
from acmctl.base.units import plural
from acmctl.compaction.readback import is_id
from acmctl.compaction.recall import PAGE


def trace_and_ids(words: list[str], grep: bool) -> tuple[str | None, list[str]]:
    """Return the trace's name, if the first word is one, and the segment ids."""
    is_trace = words and (not is_id(words[0]) or ((len(words) > 1 or grep) and Path(words[0]).is_file()))
    return (words[0], words[1:]) if is_trace else (None, words)


def page_of_matches(segments: list[Shown]) -> Iterator[str]:
    """Yield the segments' lines, each after its id and kind, up to `PAGE` characters, then a note on the rest.

    There is a limit because the reader is often a model whose context is full.
    """
    lines, room = [(shown, line) for shown in segments for line in shown.text.split("\n")], PAGE
    for index, (shown, line) in enumerate(lines):
        text = f"{shown.segment_id} {shown.kind}: {line}"
        if (room := room - len(text) - 1) < 0:
            rest = "-".join(dict.fromkeys([shown.segment_id, segments[-1].segment_id]))
            yield (
                f"({plural(len(lines) - index, 'more line')} in {rest}. "
                "Narrow the pattern, name ids after the trace to search only those, or pass --json for all.)"
            )
            break
        yield text
