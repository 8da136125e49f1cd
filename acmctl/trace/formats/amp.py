"""Amp's threads: Anthropic's messages, in which a tool's result is a `run` with a status."""

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.anthropic import message_segments
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Record, Segment

_FAILURES = ("error", "cancelled", "rejected-by-user")
_OUTCOMES = ("result", "error", "reason", "progress")


class Amp(Format):
    name = "amp"
    first_revision = 2
    known_fields = frozenset({"env", "title", "userState", "fileMentions", "inputPartialJSON"})
    client_adds = "Amp adds its own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if a block has a `toolUseID` and a `run`."""
        blocks = (block for record in episode.records for block in list_at(record.value, "content"))
        return any(text_at(block, "toolUseID") and get(block, "run") for block in blocks)

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's segments, reading each tool result from its `run`."""
        record.reply = record
        found = []
        for segment in message_segments((), record.value):
            if segment.kind == "result":
                found += _result_segments(segment.path, get(record.value, *segment.path))
            elif not segment.parent:
                found.append(segment)
        return found

    def model(self, episode: Episode) -> str | None:
        """Return the model that the newest usage names."""
        return episode.newest_text("usage", "model")


def _result_segments(path: Path, block: object) -> list[Segment]:
    """Return the segments of a tool result block, with its failure and exit code taken from its `run`."""
    run = get(block, "run")
    field = next((name for name in _OUTCOMES if get(run, name) is not None), "result")
    failed = text_at(run, "status") in _FAILURES
    found = parts.result(path, ("run", field), get(block, "toolUseID"), get(run, field), failed)
    code = get(run, "result", "exitCode")
    found[0].exit_code = code if isinstance(code, int) else None
    return found
