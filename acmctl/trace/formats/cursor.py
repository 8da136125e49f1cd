"""Cursor's agent transcripts. They hold the calls, and seldom what those returned."""

from acmctl.trace.containers import Episode
from acmctl.trace.formats.anthropic import message_segments
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import get, list_at
from acmctl.trace.model import Record, Segment


class Cursor(Format):
    name = "cursor"
    known_fields = frozenset({"turn_ended"})
    client_adds = "Cursor adds its own system prompt and tools, and its transcripts lack the tools' results"

    def recognises(self, episode: Episode) -> bool:
        """True if a record has its role at the top, and typed blocks under `message.content`."""
        messages = (record.value for record in episode.records if get(record.value, "role") in ("user", "assistant"))
        return any(get(block, "type") for message in messages for block in list_at(message, "message", "content"))

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a record's message, whose blocks are Anthropic's."""
        record.reply = record
        message = {"role": get(record.value, "role"), "content": get(record.value, "message", "content")}
        found = message_segments(("message",), message)
        for segment in found:
            segment.call_id = segment.call_id or None
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Mark the calls as needing no result if the transcript holds no results at all."""
        segments = [segment for record in episode.records for segment in record.segments]
        for call in () if any(segment.kind == "result" for segment in segments) else segments:
            call.call_id = None
