"""A result that is JSON, as a tree of the members and elements that may be left out."""

import re
from typing import Any, NamedTuple

from acmctl.trace.jsontext import Path, loads, members, skip_blank
from acmctl.trace.model import Segment, cached_on_segment

SMALL = 400  # characters without whitespace; a value up to this size stays or goes whole
_STRING_OR_BLANK = re.compile(r'("(?:[^"\\]++|\\.)*+")|[ \t\r\n]+', re.DOTALL)
_OPENING = re.compile(r"[ \t\r\n]*[\[{]")


class Node(NamedTuple):
    """Where a member or an element lies in the text. `start` is that of its key."""

    path: Path
    start: int
    value: int
    end: int
    children: list["Node"]
    """Only an object or array that is not small has any."""
    is_long_string: bool


def parse(text: str) -> Node | None:
    """Return the tree of a JSON object or array, or None for other text or if a path would name two members."""
    if not _OPENING.match(text):
        return None
    try:
        loads(text)
        start = skip_blank(text, 0)
        return _build_node(text, (), start, start, len(text.rstrip()))
    except ValueError:
        return None


@cached_on_segment
def json_trees(segment: Segment) -> dict[int, Node]:
    """Return the tree of each JSON text in a result, by the text's index in the segment."""
    if segment.kind != "result" or segment.signed or segment.by_agent:
        return {}
    texts = [(number, body, text) for number, body in enumerate(segment.bodies) for _, text in body.texts]
    return {
        index: tree
        for index, (number, body, text) in enumerate(texts)
        if body.plain and number >= segment.call_bodies and (tree := parse(text))
    }


def without_whitespace(text: str) -> str:
    """Return JSON text without the whitespace between its tokens. Numbers and escapes keep their spelling."""
    return "".join(filter(None, _STRING_OR_BLANK.split(text)))


def count_values(value: Any) -> int:
    """Return the number of strings, numbers, literals and empty containers in a value."""
    if isinstance(value, dict | list) and value:
        return sum(map(count_values, value.values() if isinstance(value, dict) else value))
    return 1


def _build_node(text: str, path: Path, start: int, value: int, end: int) -> Node:
    """Return the node for a value in the text, with children only if the value is large."""
    is_large = end - value > SMALL and len(without_whitespace(text[value:end])) > SMALL
    inside = members(text, value) if is_large and text[value] in "[{" else []
    if len({member.key for member in inside}) < len(inside):
        raise ValueError("two members have one key")
    children = [_build_node(text, (*path, member.key), member.start, member.value, member.end) for member in inside]
    return Node(path, start, value, end, children, is_large and text[value] == '"')
