"""Reads JSON as real logs hold it, and edits it while leaving every other byte alone."""

import json
import marshal
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from acmctl.base.json_output import dumps as dumps

Path = tuple[str | int, ...]
Edits = Mapping[Path, Any]
"""New values by path. `DELETE` removes one; a key or index that is not there yet is appended."""

DELETE = object()
DEEPEST = 256  # objects and arrays inside each other; whatever recurses over a value has room for that

_CONTAINERS = (dict, list)
_BLANK = re.compile(r"[ \t\r\n]*")


def _parse_integer(digits: str) -> int | float:
    """Return the number as orjson would: an int up to 64 bits, and beyond that a float if one can hold it."""
    exact = int(digits)
    return exact if -(2**63) <= exact < 2**64 or math.isinf(float(digits)) else float(digits)


_DECODER = json.JSONDecoder(strict=False, parse_int=_parse_integer)


class TooDeepError(ValueError):
    """A value has more levels of nesting than `DEEPEST`."""

    def __str__(self) -> str:
        return f"nested too deeply: the limit is {DEEPEST} levels"


class Raw(str):
    """JSON text that `splice` writes as it is."""


class Member(NamedTuple):
    """Where a member of an object or array lies in the text. `start` is that of its key."""

    key: str | int
    start: int
    value: int
    end: int


class _Branch(dict[Any, Any]):
    """The edits below one container, by key."""


def loads(text: str | bytes) -> Any:
    """Return the parsed JSON, or raise ValueError. Unlike orjson, it accepts NaN and lone surrogates."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            value = _DECODER.decode(text if isinstance(text, str) else text.decode())
        except RecursionError:
            raise TooDeepError from None
    if len(text) > 2 * DEEPEST:
        check_depth(value)
    return value


def check_depth(value: Any, depth: int = DEEPEST) -> None:
    """Raise `TooDeepError` if the value is nested more than `depth` levels deep, or contains itself."""
    if isinstance(value, _CONTAINERS):
        if not depth:
            raise TooDeepError
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) is not str:
                check_depth(item, depth - 1)


def temporary_copy(value: Any) -> Any:
    """Return a deep copy to give to `dumps`, which makes each string keep a UTF-8 copy for as long as it lives."""
    return marshal.loads(marshal.dumps(value))


def parse_at(text: str, start: int) -> tuple[Any, int]:
    """Return the JSON value that starts at `start`, and the offset at which it ends."""
    return _DECODER.raw_decode(text, start)


def skip_blank(text: str, start: int) -> int:
    """Return the offset of the first character from `start` on that is not whitespace."""
    return _BLANK.match(text, start).end()  # type: ignore[union-attr]


def get(value: Any, *path: str | int) -> Any:
    """Return the value at `path`, or None where the data has another shape."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    """Return the string at `path`, or "" if there is none."""
    found = get(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: Any, *path: str | int) -> list[Any]:
    """Return the list at `path`, or [] if there is none."""
    found = get(value, *path)
    return found if isinstance(found, list) else []


def strings(value: Any) -> Iterator[tuple[Path, str]]:
    """Yield the path and text of every string in `value`, in order."""
    stack: list[tuple[Path, Any]] = [((), value)]
    while stack:
        path, item = stack.pop()
        if isinstance(item, str):
            yield path, item
        elif isinstance(item, dict):
            stack += [((*path, key), item[key]) for key in reversed(item)]
        elif isinstance(item, list):
            stack += [((*path, index), item[index]) for index in reversed(range(len(item)))]


def edited(value: Any, edits: Edits) -> Any:
    """Return a copy of `value` with the edits made. It shares whatever they leave alone."""
    return _apply_to_value(value, _nest_edits(edits))


def splice(text: str, edits: Edits) -> str:
    """Return the JSON text with the edits made, and everything else exactly as it was written."""
    start = skip_blank(text, 0)
    end = len(text.rstrip(" \t\r\n"))
    return text[:start] + _apply_to_text(text, start, end, _nest_edits(edits)) + text[end:]


def spans(text: str, paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Return the start and end offsets, in the JSON text, of the value at each path."""
    found: dict[Path, tuple[int, int]] = {(): (skip_blank(text, 0), len(text))}
    for path in paths:
        for depth in range(len(path)):
            if path[: depth + 1] not in found:
                inside = members(text, found[path[:depth]][0])
                found |= {(*path[:depth], member.key): (member.value, member.end) for member in inside}
    return found


def _nest_edits(edits: Edits) -> Any:
    """Return the edits as nested `_Branch` mappings, one level for each key of their paths."""
    if () in edits:
        return edits[()]
    root = _Branch()
    for path, value in edits.items():
        node = root
        for key in path[:-1]:
            node = node.setdefault(key, _Branch())
            if not isinstance(node, _Branch):  # an edit further up replaces this part whole
                break
        else:
            node[path[-1]] = value
    return root


def _apply_to_value(value: Any, change: Any) -> Any:
    """Return a copy of `value` with `change` applied, which is a `_Branch` of edits or a replacement."""
    if not isinstance(change, _Branch):
        return change
    if not change:
        return value
    if not isinstance(value, dict):
        items = [_apply_to_value(item, change[index]) if index in change else item for index, item in enumerate(value)]
        items += [item for index, item in change.items() if index >= len(value)]
        return [item for item in items if item is not DELETE]
    copy = dict(value)
    for key, inner in change.items():
        if inner is DELETE:
            copy.pop(key, None)
        else:
            copy[key] = _apply_to_value(copy.get(key), inner)
    return copy


def members(text: str, start: int) -> list[Member]:
    """Return the position of each member of the object or array at `start`, in any JSON that `loads` accepts."""
    found: list[Member] = []
    position = skip_blank(text, start + 1)
    while text[position] not in "]}":
        key, value = len(found), position
        if text[start] == "{":
            key, colon = parse_at(text, position)
            value = skip_blank(text, skip_blank(text, colon) + 1)
        found.append(Member(key, position, value, parse_at(text, value)[1]))
        position = skip_blank(text, found[-1].end)
        position = skip_blank(text, position + 1) if text[position] == "," else position
    return found


def _apply_to_text(text: str, start: int, end: int, change: Any) -> str:
    """Return `text[start:end]` with `change` applied, which is a `_Branch` of edits or a replacement."""
    if not isinstance(change, _Branch):
        return change if isinstance(change, Raw) else dumps(change)
    if not change:
        return text[start:end]
    inside = members(text, start)
    first, last = (inside[0].start, inside[-1].end) if inside else (start + 1, start + 1)
    effective = {member.key: member for member in inside}  # of two equal keys, readers take the last
    pieces, comma = [], "," + text[start + 1 : first]
    for index, member in enumerate(inside):
        comma = text[inside[index - 1].end : member.start] if index else comma
        inner = change.get(member.key, _Branch())
        if inner is not DELETE and (member.key not in change or effective[member.key] is member):
            pieces += [comma, text[member.start : member.value] + _apply_to_text(text, member.value, member.end, inner)]
    for key, inner in change.items():
        if key not in effective and inner is not DELETE:
            pieces += [comma, (f"{dumps(key)}:" if text[start] == "{" else "") + _apply_to_text(text, 0, 0, inner)]
    return text[start:first] + "".join(pieces[1:]) + text[last:end]
