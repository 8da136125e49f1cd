"""The sessions of Google's Agent Development Kit: events that each hold one of Gemini's contents."""

from collections.abc import Iterator, Sequence

from acmctl.trace.containers import Episode
from acmctl.trace.formats.gemini import Gemini
from acmctl.trace.formats.tree import drop_superseded_summaries, mark_rewound
from acmctl.trace.jsontext import get, list_at, text_at
from acmctl.trace.model import Record, Segment


class Adk(Gemini):
    name = "adk"
    home = ("content",)
    known_fields = Gemini.known_fields | {
        "actions",
        "state",
        "error_message",
        "errorMessage",
        "input_transcription",
        "output_transcription",
    }
    client_adds = "ADK adds the agent's instruction and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if an event has an `author` and Gemini's parts as its content."""
        return any(text_at(r.value, "author") and list_at(r.value, "content", "parts") for r in episode.records)

    def segments(self, record: Record) -> list[Segment]:
        """Return an event's parts as segments. Text in the user's role from another author is the harness's."""
        event = record.value
        record.is_compaction_boundary = bool(get(event, "actions", "compaction"))
        if get(event, "partial"):
            record.drop_reason = "a piece of a reply that a later event has whole"
        found = [] if record.drop_reason or not list_at(event, "content", "parts") else super().segments(record)
        for segment in found if text_at(event, "author") != "user" else ():
            segment.kind = "harness" if segment.kind == "user" else segment.kind
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Drop the events that a rewind undid and superseded summaries, then join the steps as Gemini does."""
        for place, record in enumerate(episode.records):
            if target := _first_text(
                get(record.value, "actions"), "rewind_before_invocation_id", "rewindBeforeInvocationId"
            ):
                ids = [_first_text(other.value, "invocation_id", "invocationId") for other in episode.records[:place]]
                for other in episode.records[ids.index(target) if target in ids else place : place + 1]:
                    mark_rewound(other)
        drop_superseded_summaries(episode.records)
        super().cross_reference(episode)

    def model(self, episode: Episode) -> str | None:
        """Return the newest model version that an event names."""
        return episode.newest_text("model_version") or episode.newest_text("modelVersion")

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield nothing, since ADK puts the turns into a valid order itself before it sends them."""
        return iter(())

    def malformed_records(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield what Gemini would refuse among the events that the model reads."""
        return super().malformed_records([record for record in records if record.segments])


def _first_text(value: object, *spellings: str) -> str:
    """Return the first string that the value has under one of these keys, or ""."""
    return next(filter(None, (text_at(value, name) for name in spellings)), "")
