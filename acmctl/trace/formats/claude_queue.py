"""Reads what a person typed while Claude Code was working, which some versions record only in a queue."""

import re
from collections.abc import Sequence

from acmctl.trace.formats import parts
from acmctl.trace.formats.tree import mark_dropped, mark_rewound
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Record, Segment

QUEUE = "queue-operation"
_FOR_THE_CLIENT = re.compile(r'/[\w:-]+(?:\s|\Z)|\{"task_id":')  # a slash command, or the note of a background task


def queued_segments(record: Record) -> list[Segment]:
    """Return the segments of the message that a record puts in the queue.

    It is never cut and carries no marker, because a resumed client does not read this record.
    """
    content = get(record.value, "content")
    if get(record.value, "operation") != "enqueue" or _FOR_THE_CLIENT.match(text_at(record.value, "content")):
        return []
    found = parts.content("user", ("content",), content)
    for segment in found:
        segment.signed = True
    return found


def drop_unsent_or_repeated(records: Sequence[Record]) -> None:
    """Drop the queued messages that no person typed, that were taken back, or that a later record holds."""
    waiting: dict[Record, str] = {}
    rewound = False
    for record in records:
        if text_at(record.value, "type") != QUEUE:
            prompts = [s for s in record.segments if s.kind in ("user", "harness")] if waiting else []
            _drop_messages_in(waiting, _joined_text(prompts), "the queue's copy of a later message")
            rewound = bool(record.drop_reason) if record.segments or record.is_rewound else rewound
        elif get(record.value, "operation") == "popAll":
            _drop_messages_in(waiting, text_at(record.value, "content"), "taken back before it was sent")
        elif not (typed := _joined_text([segment for segment in record.segments if segment.kind == "user"])):
            record.segments = []
        elif rewound:
            mark_rewound(record)
        else:
            waiting[record] = typed


def _joined_text(segments: Sequence[Segment]) -> str:
    """Return the text of the segments, joined by line breaks and stripped."""
    return "\n".join(segment.text for segment in segments).strip()


def _drop_messages_in(waiting: dict[Record, str], text: str, reason: str) -> None:
    """Drop the waiting messages that appear in `text` as whole lines or inside a tag."""
    lines = f"\n{text}\n"
    for record, typed in list(waiting.items()) if text else ():
        if f"\n{typed}\n" in lines or f">{typed}</" in text:
            mark_dropped(record, reason)
            del waiting[record]
