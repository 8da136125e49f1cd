"""Qwen Code's session files: Gemini's contents, in records that name their parents."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.gemini import read_parts
from acmctl.trace.formats.tree import RecordTree, drop_superseded_summaries, mark_rewound
from acmctl.trace.jsontext import Edits, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_NOT_TYPED = ("notification", "cron")
_COPIES = (("toolCallResult",), ("systemPayload",))


class Qwen(Format):
    name = "qwen"
    link_fields = (("parentUuid",),)
    client_adds = "Qwen Code adds its own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if a record has a `uuid`, and Gemini's parts in its message."""
        return any(
            get(record.value, "uuid") and list_at(record.value, "message", "parts") for record in episode.records
        )

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a record's message. A `system` record is bookkeeping, and has none."""
        value, subtype = record.value, text_at(record.value, "subtype")
        record.reply = text_at(value, "uuid") or record  # one that was written in pieces has its id on each
        if get(value, "type") == "system":
            record.is_compaction_boundary, record.copies = subtype == "chat_compression", [Copy((), False)]
            return []
        record.copies = [Copy(path) for path in _COPIES if get(value, *path)]
        by_model = get(value, "type") == "assistant"
        found = read_parts(("message", "parts"), list_at(value, "message", "parts"), by_model)
        typed = get(value, "type") == "user" and subtype not in _NOT_TYPED
        for segment in found:
            segment.failed |= segment.kind == "result" and get(value, "toolCallResult", "status") == "error"
            segment.kind = "harness" if segment.kind == "user" and not typed else segment.kind
        return parts.keep_reply_together(found)

    def cross_reference(self, episode: Episode) -> None:
        """Drop rewound branches and superseded summaries."""
        for record in _build_tree(episode.records).off_path():
            mark_rewound(record)
        drop_superseded_summaries(episode.records)

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that a record names."""
        return episode.newest_text("model")

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a Gemini text part."""
        return {"text": text}

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that link the kept records in one line."""
        return _build_tree(episode.records).chain(kept)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each record whose parent is missing, with a description."""
        return _build_tree(records).faults()


def _build_tree(records: Sequence[Record]) -> RecordTree:
    """Return the records linked by their parents."""
    return RecordTree(records, "uuid", "parentUuid")
