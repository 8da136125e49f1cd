"""The rows that a plugin returned to Claude Code in place of a summary.

A session file keeps the originals, then a boundary, then those rows under new ids. A row that was returned unchanged
names its original in `copyOf`. Any other was rebuilt from its text.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any

from acmctl.trace.formats.tree import RecordTree
from acmctl.trace.jsontext import get, list_at, text_at
from acmctl.trace.model import Record

NOTE = re.compile(r"\[acm [^\]\n]*\]")


def is_boundary(value: Any) -> bool:
    """True for the record that Claude Code writes where it compacted."""
    return text_at(value, "subtype") == "compact_boundary"


def returned_rows(records: Sequence[Record]) -> dict[Record, list[Record]]:
    """Return the rows that follow each boundary at which a plugin compacted."""
    boundaries = [place for place, record in enumerate(records) if is_boundary(record.value)]
    found = {}
    for start, end in pairwise([*boundaries, len(records)]):
        linked = (record for record in records[start + 1 : end] if text_at(record.value, "uuid"))
        block = takewhile(lambda record: _is_plugin_row(record) or get(record.value, "type") == "attachment", linked)
        if rows := list(filter(_is_plugin_row, block)):  # the client puts attachments of its own among them
            found[records[start]] = rows
    return found


def repeated_rows(records: Sequence[Record]) -> dict[Record, list[Record]]:
    """Return those of `returned_rows` whose originals are in the file. A fork starts with some that are not."""
    first = _first_message(records)
    return {at: rows for at, rows in returned_rows(records).items() if first and first.number < at.number}


def opening_boundary(records: Sequence[Record]) -> str:
    """Return the id of the boundary at which a fork starts with a plugin's rows. It is empty for any other session."""
    first, boundary = _first_message(records), next(iter(returned_rows(records)), None)
    return text_at(boundary.value, "uuid") if first and boundary and boundary.number < first.number else ""


def count_originals(records: Sequence[Record], boundary: str) -> int:
    """Return how many records precede the compaction boundary with this id, or 0 if none of them is a message."""
    count = next((place for place, record in enumerate(records) if get(record.value, "uuid") == boundary), 0)
    return count if _first_message(records[:count]) else 0


def place_rows(tree: RecordTree, repeated: dict[Record, list[Record]]) -> None:
    """Make each row's parent the place in the original from which a record that follows the row goes on.

    That is the boundary, unless the user rewound to a prompt among the rows.
    """
    rows = {row for block in repeated.values() for row in block}
    continued: dict[Record | None, Record] = {
        parent: record for record, parent in tree.parents.items() if record not in rows
    }
    for boundary, block in repeated.items():
        restart = continued.get(tree.parents.get(block[0]))  # it follows no row, if the rewind was to the first
        if restart and (first := _original_prompt(block[0], block, tree, rows)):
            tree.parents[restart] = tree.parents[first]
        for row, following in zip(block, [*block[1:], None], strict=True):
            prompt = _original_prompt(following, block, tree, rows) if following and row in continued else None
            tree.parents[row] = tree.parents[prompt] if prompt else boundary


def first_original(tree: RecordTree, record: Record) -> Record:
    """Return the record of which this one is a copy, through any number of compactions, or else the record itself."""
    while (source := tree.by_id.get(text_at(record.value, "copyOf"))) and source.number < record.number:
        record = source
    return record


def text_of(value: Any) -> str:
    """Return the text blocks of a record's message, joined."""
    blocks = list_at(value, "message", "content")
    return text_at(value, "message", "content") or "\n".join(filter(None, (text_at(b, "text") for b in blocks)))


def _first_message(records: Sequence[Record]) -> Record | None:
    """Return the first record of the user or the assistant, or None."""
    return next((record for record in records if get(record.value, "type") in ("user", "assistant")), None)


def _is_plugin_row(record: Record) -> bool:
    """True if the record is one that a plugin returned from a compaction."""
    value = record.value
    rebuilt_reply = get(value, "message", "model") == "<synthetic>" and not get(value, "isApiErrorMessage")
    return bool(text_at(value, "copyOf")) or get(value, "rowSource") == "hook" or rebuilt_reply


def _original_prompt(prompt: Record, block: list[Record], tree: RecordTree, rows: set[Record]) -> Record | None:
    """Return the original of a returned prompt. A rebuilt one is known by its words and by the calls before it."""
    if (copied := first_original(tree, prompt)) not in rows:
        return copied
    words = max((piece.strip() for piece in NOTE.split(text_of(prompt.value))), key=len)
    calls = {call for row in block[: block.index(prompt)] for call in _call_ids(row)}
    found = None
    for record in takewhile(lambda record: record is not block[0], tree.by_id.values()):
        if record in rows:
            continue
        if not calls.isdisjoint(_call_ids(record)):
            found = None
        elif not found and words and get(record.value, "type") == "user" and words in text_of(record.value):
            found = record
    return found


def _call_ids(record: Record) -> Iterator[str]:
    """Yield the ids of the tool calls in the record's message."""
    return filter(None, (text_at(block, "id") for block in list_at(record.value, "message", "content")))
