"""What a person typed while Claude Code was working. Some versions record it only as an operation of their queue."""

import re
from collections.abc import Sequence

from acmctl.trace.formats import parts
from acmctl.trace.formats.tree import mark_dropped
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Record, Segment

QUEUE = "queue-operation"
REWOUND = "abandoned by a rewind"
_FOR_THE_CLIENT = re.compile(r'/[\w:-]+(?:\s|\Z)|\{"task_id":')  # a slash command, or the note of a background task


def queued_segments(record: Record) -> list[Segment]:
    """The message that a record puts in the queue.

    It is never cut and carries no marker, because a resumed client does not read this record.
    """
    content = get(record.value, "content")
    if get(record.value, "operation") != "enqueue" or _FOR_THE_CLIENT.match(text_at(record.value, "content")):
        return []
    found = parts.content("user", ("content",), content)
    for segment in found:
        segment.signed = True
    return found


def settle_queue(records: Sequence[Record]) -> None:
    """Leave segments only to the queued messages that a person typed, did not take back, and no later record holds."""
    waiting: dict[Record, str] = {}
    rewound = False
    for record in records:
        if text_at(record.value, "type") != QUEUE:
            prompts = [s for s in record.segments if s.kind in ("user", "harness")] if waiting else []
            _retire_found(waiting, _text(prompts), "the queue's copy of a later message")
            rewound = bool(record.drop_reason) if record.segments or record.drop_reason == REWOUND else rewound
        elif get(record.value, "operation") == "popAll":
            _retire_found(waiting, text_at(record.value, "content"), "taken back before it was sent")
        elif not (typed := _text([segment for segment in record.segments if segment.kind == "user"])):
            record.segments = []
        elif rewound:
            mark_dropped(record, REWOUND)
        else:
            waiting[record] = typed


def _text(segments: Sequence[Segment]) -> str:
    return "\n".join(segment.text for segment in segments).strip()


def _retire_found(waiting: dict[Record, str], text: str, reason: str) -> None:
    """Retire the messages that stand in `text` as whole lines, or inside a tag. The client may join several."""
    lines = f"\n{text}\n"
    for record, typed in list(waiting.items()) if text else ():
        if f"\n{typed}\n" in lines or f">{typed}</" in text:
            mark_dropped(record, reason)
            del waiting[record]
