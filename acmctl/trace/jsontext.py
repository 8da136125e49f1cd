"""JSON as real logs hold it, and edits that leave every other byte alone."""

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


def _integer(digits: str) -> int | float:
    """Beyond 64 bits a float where one holds it, as from orjson: a value must not depend on its parser."""
    exact = int(digits)
    return exact if -(2**63) <= exact < 2**64 or math.isinf(float(digits)) else float(digits)


_DECODER = json.JSONDecoder(strict=False, parse_int=_integer)


class TooDeepError(ValueError):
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
    """Raises ValueError. Takes the NaN and lone surrogates that orjson refuses."""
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
    """Raises `TooDeepError`, also for a Python value that holds itself."""
    if isinstance(value, _CONTAINERS):
        if not depth:
            raise TooDeepError
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) is not str:
                check_depth(item, depth - 1)


def temporary_copy(value: Any) -> Any:
    """A copy of a parsed value to give to `dumps`, after which a string keeps its UTF-8 form as long as it lives."""
    return marshal.loads(marshal.dumps(value))


def scan(text: str, start: int) -> tuple[Any, int]:
    """The value that starts at `start`, and where it ends."""
    return _DECODER.raw_decode(text, start)


def skip_blank(text: str, start: int) -> int:
    return _BLANK.match(text, start).end()  # type: ignore[union-attr]


def get(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None where the data has another shape."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = get(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = get(value, *path)
    return found if isinstance(found, list) else []


def strings(value: Any) -> Iterator[tuple[Path, str]]:
    """Every string in `value`, in order, with its path."""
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
    """A copy of `value` with the edits made. It shares whatever they leave alone."""
    return _edited(value, _tree(edits))


def splice(text: str, edits: Edits) -> str:
    """JSON text with the edits made, and all else as it was written."""
    start = skip_blank(text, 0)
    end = len(text.rstrip(" \t\r\n"))
    return text[:start] + _spliced(text, start, end, _tree(edits)) + text[end:]


def spans(text: str, paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Where the value at each path starts and ends."""
    found: dict[Path, tuple[int, int]] = {(): (skip_blank(text, 0), len(text))}
    for path in paths:
        for depth in range(len(path)):
            if path[: depth + 1] not in found:
                inside = members(text, found[path[:depth]][0])
                found |= {(*path[:depth], member.key): (member.value, member.end) for member in inside}
    return found


def _tree(edits: Edits) -> Any:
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


def _edited(value: Any, change: Any) -> Any:
    if not isinstance(change, _Branch):
        return change
    if not change:
        return value
    if not isinstance(value, dict):
        items = [_edited(item, change[index]) if index in change else item for index, item in enumerate(value)]
        items += [item for index, item in change.items() if index >= len(value)]
        return [item for item in items if item is not DELETE]
    copy = dict(value)
    for key, inner in change.items():
        if inner is DELETE:
            copy.pop(key, None)
        else:
            copy[key] = _edited(copy.get(key), inner)
    return copy


def members(text: str, start: int) -> list[Member]:
    """The members of the object or array at `start`, in any JSON that `loads` takes. See also `Parser._members`."""
    found: list[Member] = []
    position = skip_blank(text, start + 1)
    while text[position] not in "]}":
        key, value = len(found), position
        if text[start] == "{":
            key, colon = scan(text, position)
            value = skip_blank(text, skip_blank(text, colon) + 1)
        found.append(Member(key, position, value, scan(text, value)[1]))
        position = skip_blank(text, found[-1].end)
        position = skip_blank(text, position + 1) if text[position] == "," else position
    return found


def _spliced(text: str, start: int, end: int, change: Any) -> str:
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
            pieces += [comma, text[member.start : member.value] + _spliced(text, member.value, member.end, inner)]
    for key, inner in change.items():
        if key not in effective and inner is not DELETE:
            pieces += [comma, (f"{dumps(key)}:" if text[start] == "{" else "") + _spliced(text, 0, 0, inner)]
    return text[start:first] + "".join(pieces[1:]) + text[last:end]
