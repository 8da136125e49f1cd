"""Reading back the segments that a marker names."""

import re
from collections.abc import Sequence

from acmctl.base.errors import AcmError
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import Record, Segment

_ID = r"s?(\d{1,12})(?:\.(\d{1,6}))?"
_RANGE = re.compile(rf"{_ID}(?:-{_ID})?", re.IGNORECASE | re.ASCII)


def is_id(word: str) -> bool:
    """True if the word is a segment id or a range of them, such as `s42.1` or `s10-s40`."""
    return bool(_RANGE.fullmatch(word))


def look_up(history: Sequence[Record], wanted: str, name: str) -> list[Segment | Record]:
    """Return the segments that an id or a range names, or the records if they hold no segments.

    `s42` is all of a record, `s42.1` is one block, and `s10-s40` is everything from one to the other.
    """
    if not (match := _RANGE.fullmatch(wanted)):
        raise AcmError(f"{wanted!r} is not a segment id. Write it like s42, s42.1 or s10-s40.")
    first = (int(match[1]), int(match[2] or 0))
    last = (int(match[3] or match[1]), int((match[4] if match[3] else match[2]) or 10**6))
    records = [record for record in history if first[0] <= record.number <= last[0]]
    found: list[Segment | Record] = [
        segment
        for record in records
        for block, segment in enumerate(record.segments, 1)
        if first <= (record.number, block) <= last
    ]
    if not found and records and not match[2]:
        return list(records)
    if not found:
        end = history[-1].number if history else 0
        raise AcmError(f"{name}: has no segment {wanted}; its last record is s{end}. Check the id.")
    return found


def segments_in(history: Sequence[Record], ids: Sequence[str], name: str = "") -> list[Segment]:
    """Return the segments with these ids, each once, or all segments if no id is given."""
    if not ids:
        return [segment for record in history for segment in record.segments]
    parts = dict.fromkeys(part for wanted in ids for part in look_up(history, wanted, name))
    return [part for part in parts if isinstance(part, Segment)]


def original_text(found: Segment | Record) -> str:
    """Return a segment's text as lineage numbers its lines, or a bookkeeping record as JSON."""
    if isinstance(found, Record):
        return dumps(found.value)
    return found.text if found.texts else found.seen() or f"({found.kind}, without text)"
