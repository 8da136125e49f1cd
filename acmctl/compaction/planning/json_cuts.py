"""Where a JSON result may be cut, and what is left of it after a choice."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from acmctl.compaction.jsontree import Node
from acmctl.compaction.plan import Stretch
from acmctl.compaction.planning.splitting import CHUNK, SHORT
from acmctl.signals.actions import action
from acmctl.trace.jsontext import DELETE, Path, Raw
from acmctl.trace.model import Segment

_ID_KEY = re.compile(r"(?i:(?:^|[_-]|uu)id)$|[a-z]I[dD]$")
_CHARACTER = r"(?>\\u[dD][89abAB]..\\u....|\\u....|\\.|.)"
_PIECE = re.compile(  # of a long string; it ends with a line if it can, and else with a word
    rf"{_CHARACTER}{{{CHUNK - SHORT},{2 * CHUNK}}}?\\n|{_CHARACTER}{{{SHORT},{CHUNK}}} |{_CHARACTER}{{1,{CHUNK}}}",
    re.DOTALL,
)


def shows_file(segment: Segment) -> bool:
    """True for a result that shows a file. An edit may have to quote its whitespace."""
    return action(segment).verb in ("read", "edit", "write")


def json_pieces(
    text: str, node: Node, labels: tuple[Stretch, ...] = ()
) -> Iterator[tuple[Stretch, tuple[Stretch, ...]]]:
    """Yield each range of a JSON text that is kept or cut whole, with the ranges that identify its record."""
    if node.is_long_string:
        yield from ((piece.span(), labels) for piece in _PIECE.finditer(text, node.value + 1, node.end - 1))
        return
    runs: list[list[Node]] = []  # short neighbours go together
    for child in node.children or [node]:
        if (
            runs
            and _is_indivisible(child)
            and _is_indivisible(runs[-1][0])
            and child.end - runs[-1][0].start < 2 * SHORT
        ):
            runs[-1].append(child)
        else:
            runs.append([child])
    if text[node.value] == "{" and node.children:
        fields = [
            (run, child) for run in runs for child in run if _is_indivisible(child) and text[child.value] not in "[{"
        ]
        naming = [run for run, child in fields if _ID_KEY.search(str(child.path[-1]))] or [r for r, _ in fields[:1]]
        labels += tuple((run[0].start, run[-1].end) for run in naming[:2])
    for run in runs:
        yield from (
            [((run[0].start, run[-1].end), labels)] if _is_indivisible(run[0]) else json_pieces(text, run[0], labels)
        )


def json_edits(segment: Segment, text: str, node: Node, kept: list[Stretch]) -> Iterator[tuple[Path, object]]:
    """Yield the edits that leave only the kept ranges: members to delete, and long strings with markers in them."""
    first = bisect_right(kept, node.start, key=lambda stretch: stretch[1])
    if first == len(kept) or kept[first][0] >= node.end:
        yield node.path, DELETE
    elif node.is_long_string:
        start, end = node.value + 1, node.end - 1
        inside = [(max(low, start), min(high, end)) for low, high in kept[first:] if low < end]
        pieces = [
            f"[acm {segment.id}: {low - position:,} characters cut]" * (low > position) + text[low:high]
            for (_, position), (low, high) in pairwise([(start, start), *inside, (end, end)])
        ]
        yield node.path, Raw(f'"{"".join(pieces)}"')
    else:
        for child in node.children:
            yield from json_edits(segment, text, child, kept)


def _is_indivisible(node: Node) -> bool:
    """True if the node can only be kept or removed as a whole."""
    return not (node.children or node.is_long_string)
