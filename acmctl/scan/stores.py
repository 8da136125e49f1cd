"""Exports of memory stores."""

from collections.abc import Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.times import parse_time
from acmctl.scan.memories import Memory
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.source import JsonSource, parse

_OWNERS = {"user": "user_id", "agent": "agent_id", "session": "run_id"}


def is_export(path: Path) -> bool:
    return bool({".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]})


def read_export(path: Path, name: str) -> list[Memory]:
    """The records of mem0's `get_all`: in `results`, as an array, or one on each line."""
    memories = []
    for row, line in _rows(parse(read_bytes(path), name)):
        if not isinstance(row, dict) or not isinstance(row.get("memory"), str):
            raise AcmError.at(name, line, 'this record has no "memory" text.', "Save the result of mem0's get_all().")
        owners = [(level, str(row[field])) for level, field in _OWNERS.items() if row.get(field) not in (None, "")]
        time = row.get("updated_at") or row.get("created_at")
        try:
            at = parse_time(time) if time else None
        except AcmError as error:
            raise AcmError.at(name, line, str(error)) from None
        # What is known of a user holds whichever agent or run learnt it.
        scope, id = tuple(owners[:1]), None if row.get("id") is None else str(row["id"])
        if text := text_at(row, "memory").strip():
            memories.append(Memory(text, name, line, scope, id=id, at=at, author="agent"))
    return memories


def _rows(source: JsonSource) -> Iterator[tuple[object, int]]:
    for number, value in enumerate(source.values):
        inner = next(((key,) for key in ("results", "memories") if isinstance(get(value, key), list)), ())
        if isinstance(rows := get(value, *inner), list):
            places = source.locate((number, *inner, index) for index in range(len(rows)))
            yield from zip(rows, (place.line for place in places), strict=True)
        else:
            yield value, source.items[number].line
