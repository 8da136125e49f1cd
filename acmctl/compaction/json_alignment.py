"""Whether a text is a JSON result less whole members and elements, judged from the two texts alone."""

import re
from collections.abc import Collection
from typing import NamedTuple

from acmctl.compaction.jsontree import Node, without_whitespace
from acmctl.compaction.markers import MARKER
from acmctl.trace.jsontext import Path, members, parse_at, skip_blank

_MARKERS = re.compile(rf"(?:[ \t\r\n]*{MARKER.pattern})*[ \t\r\n]*")
_CUT = re.compile(r"\[acm s[\d.]+: (\d[\d,]{0,15}) characters cut\]")


class Remains(NamedTuple):
    """What is left of a JSON result after cuts."""

    json: str
    """It is empty if nothing is left."""
    markers: str
    """Those that stand outside the JSON."""


def remains_of(new: str, old: str, tree: Node, left_out: Collection[Path] | None = None) -> Remains | None:
    """Return the JSON and the markers in `new`, or None unless that JSON is a part of `old`, whose tree is given.

    With `left_out`, exactly those paths must be missing.
    """
    start = _MARKERS.match(new).end()  # type: ignore[union-attr]
    if start == len(new):
        return Remains("", new) if new.strip() and (left_out is None or set(left_out) == {()}) else None
    try:
        end = parse_at(new, start)[1]
    except (ValueError, RecursionError):
        return None
    if () in (left_out or ()) or not _MARKERS.fullmatch(new, end) or not _is_part(new[start:end], old, tree, left_out):
        return None
    return Remains(new[start:end], new[:start] + new[end:])


def _is_part(new: str, old: str, node: Node, left_out: Collection[Path] | None) -> bool:
    """True if `new`, one JSON value, is the node's value or what may be left of it."""
    if node.is_long_string:
        return _is_cut_string(new, old[node.value : node.end])
    if not node.children:
        return without_whitespace(new) == without_whitespace(old[node.value : node.end])
    if new[0] != old[node.value] or new[skip_blank(new, 1)] in "]}":  # an emptied list would say that there is none
        return False
    kept, staying = members(new, 0), [child for child in node.children if child.path not in (left_out or ())]
    rest = iter(staying)
    for member in kept:
        key, value = without_whitespace(new[member.start : member.value]), new[member.value : member.end]
        for child in rest:
            if without_whitespace(old[child.start : child.value]) == key and _is_part(value, old, child, left_out):
                break
        else:
            return False
    return left_out is None or len(kept) == len(staying)


def _is_cut_string(new: str, old: str) -> bool:
    """True if `new` is `old` with stretches replaced by markers that give their length."""
    read = position = 0
    for marker in _CUT.finditer(new):
        piece = new[read : marker.start()]
        if old.startswith(piece + marker[0], position):  # the original quotes it
            continue
        if not old.startswith(piece, position):
            return False
        read, position = marker.end(), position + len(piece) + int(marker[1].replace(",", ""))
    return new[read:] == old[position:]
