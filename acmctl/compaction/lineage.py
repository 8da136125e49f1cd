"""Lineage: one row for each segment, saying what became of it and why. docs/lineage.md specifies it."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NotRequired, TypedDict

from acmctl.compaction.apply import Applied
from acmctl.compaction.plan import Stretch
from acmctl.trace.containers import LINEAGE
from acmctl.trace.model import Record, Segment

VERSION = 3
KEY = LINEAGE


class Row(TypedDict):
    segment_id: str
    source: str
    kept: bool
    action: Literal["keep", "cut", "drop"]
    reason: str
    line: int
    kind: str
    tokens_before: int
    tokens_after: int
    lines_kept: list[list[int]]
    left_out: NotRequired[list[list[str | int | list[int]]]]
    tool: NotRequired[str]
    entries: NotRequired[list[str]]


class Part(TypedDict):
    """A run of records in one file. The parts of an original follow one another."""

    path: str | None
    start: int
    records: int
    sha256: str


class Header(TypedDict):
    version: int
    budget: int
    tokenizer: str
    policy_hash: str
    format: str
    parts: list[Part]
    as_original: NotRequired[bool]
    session: NotRequired[str]


def rows_of(record: Record, applied: Applied) -> list[Row]:
    """Return a row for each segment of the record, or a single row if the record is bookkeeping."""
    if record.segments:
        return [_segment_row(segment, applied) for segment in record.segments]
    reason = None if applied.keeps(record) else applied.why_removed(record)
    return [
        Row(
            segment_id=f"s{record.number}",
            source="original",
            kept=reason is None,
            action="keep" if reason is None else "drop",
            reason=reason or "bookkeeping, which the model does not read",
            line=record.line,
            kind="bookkeeping",
            tokens_before=0,
            tokens_after=0,
            lines_kept=[],
        )
    ]


def all_rows(applied: Applied) -> Iterator[Row]:
    """Yield the rows of every record in the episode, kept or not."""
    for record in applied.episode.all_records:
        if record.segments or record is not applied.episode.wrapper:
            yield from rows_of(record, applied)


def _segment_row(segment: Segment, applied: Applied) -> Row:
    """Return the row that says what became of the segment and why."""
    plan = applied.plan
    kept, decision = plan.keeps(segment), plan.kept.get(segment) or plan.placeholders.get(segment)
    if not kept:
        reason = plan.why_dropped(segment)
    else:
        reason = decision.reason if decision else "added since the last compaction" if plan.end else "it all fits"
    row = Row(
        segment_id=segment.id,
        source=segment.source,
        kept=kept,
        action="drop" if not kept else "cut" if decision and decision.spans else "keep",
        reason=reason,
        line=segment.record.line,
        kind=segment.kind,
        tokens_before=segment.tokens,
        tokens_after=plan.tokens_of(segment),
        lines_kept=_line_ranges(segment, decision.spans if decision else {}) if kept else [],
    )
    if decision and decision.left_out:
        row["left_out"] = _with_ranges((index, *path) for index, paths in decision.left_out.items() for path in paths)
    if segment.tool_name:
        row["tool"] = segment.tool_name
    if segment in plan.entries:
        row["entries"] = list(plan.entries[segment])
    return row


def _with_ranges(paths: Iterable[tuple[str | int, ...]]) -> list[list[str | int | list[int]]]:
    """Return the paths, with consecutive array elements merged into one path that ends in `[first, last]`."""
    joined: list[list[str | int | list[int]]] = []
    first = 0
    before: tuple[str | int, ...] = ()
    for path in paths:
        *array, last = path
        if array and isinstance(last, int) and before == (*array, last - 1):
            joined[-1][-1] = [first, last]
        else:
            joined.append([*path])
            first = last if isinstance(last, int) else 0
        before = path
    return joined


def _line_ranges(segment: Segment, spans: dict[int, list[Stretch]]) -> list[list[int]]:
    """Return the kept lines of a segment as `[first, last]` pairs, from 1. A line that is cut inside counts as kept."""
    ranges: list[list[int]] = []
    first = 1
    for index, text in enumerate(texts := segment.texts):
        for start, end in spans.get(index, [(0, len(text))]):
            joined = end == len(text) and index < len(texts) - 1  # then a final line end opens one more line
            last = end if joined else max(end - 1, start)
            low, high = first + text.count("\n", 0, start), first + text.count("\n", 0, last)
            if ranges and low <= ranges[-1][1] + 1:
                ranges[-1][1] = high
            else:
                ranges.append([low, high])
        first += text.count("\n") + 1
    return ranges


def carried(record: Record) -> dict[str, Any] | None:
    """Return the lineage stored in a record of an output, or None."""
    found = record.value.get(KEY) if isinstance(record.value, dict) else None
    return found if isinstance(found, dict) else None
