"""The pi coding agent's session files, in the linear layout and as a tree."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.tree import RecordTree, mark_rewound, mark_superseded
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SETTINGS = ("thinking_level_change", "model_change")  # the last one counts
_CONTENT = ("message", "content")


class Pi(Format):
    name = "pi"
    link_fields = (("parentId",),)
    known_fields = frozenset({"custom", "label", "session_info", "session", "details", "errorMessage"})
    client_adds = "pi adds its own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if the first record is a `session` header, and a record holds a message."""
        values = [record.value for record in episode.records]
        return get(values, 0, "type") == "session" and any(text_at(value, "message", "role") for value in values)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a message, a tool result, a user's shell command or a summary."""
        value, message = record.value, get(record.value, "message")
        record.reply = record
        if text_at(value, "type") in ("compaction", "branch_summary"):
            record.is_compaction_boundary = value["type"] == "compaction"
            return [Segment("summary", (), [parts.json_body(("summary",), value.get("summary"))], source="summary")]
        if get(value, "type") == "custom_message":
            return parts.content("harness", ("content",), value.get("content"))
        match text_at(message, "role"):
            case "":
                return []
            case "toolResult":
                record.copies = [Copy(("message", "details"))] if message.get("details") else []
                failed = bool(message.get("isError"))
                return parts.result((), _CONTENT, message.get("toolCallId"), message.get("content"), failed)
            case "bashExecution" if message.get("excludeFromContext"):
                record.drop_reason = "a command whose output the user kept from the model"
                return []
            case "branchSummary" | "compactionSummary":
                return [parts.summary(("message", "summary"), text_at(message, "summary"))]
            case "bashExecution":
                bodies = [parts.json_body(("message", key), message.get(key)) for key in ("command", "output")]
                return [Segment("harness", (), bodies)]
            case "assistant" if isinstance(message.get("content"), list):
                blocks = [((*_CONTENT, index), block) for index, block in enumerate(list_at(message, "content"))]
                record.copies = [Copy((*path, "partialJson")) for path, block in blocks if get(block, "partialJson")]
                record.drop_reason = "" if blocks else "an empty reply"
                return [_block_segment(path, block) for path, block in blocks]
        kinds: dict[str, Kind] = {"user": "user", "assistant": "reply"}
        return parts.content(kinds.get(message["role"], "harness"), _CONTENT, message.get("content"))

    def cross_reference(self, episode: Episode) -> None:
        """Drop rewound branches, superseded summaries, and settings that a later record replaces."""
        for record in _build_tree(episode.records).off_path():
            mark_rewound(record)
        last = {text_at(record.value, "type"): record for record in episode.records}
        past = False
        for record in episode.records:
            kind = text_at(record.value, "type")
            if past and record.is_compaction_boundary:
                mark_superseded(record)
            elif kind in _SETTINGS and last[kind] is not record:
                record.drop_reason = "replaced by a later record of its type"
            past |= bool(record.segments)

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that a message or a model change names."""
        named = (text_at(r.value, "message", "model") or text_at(r.value, "modelId") for r in reversed(episode.records))
        return next(filter(None, named), None)

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that link the kept records in one line."""
        return _build_tree(episode.records).chain(kept)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each record whose parent is missing, with a description."""
        return _build_tree(records).faults()


def _build_tree(records: Sequence[Record]) -> RecordTree:
    """Return the records, without the session's header, linked by their parents."""
    return RecordTree([record for record in records if get(record.value, "type") != "session"], "id", "parentId")


def _block_segment(path: Path, block: Any) -> Segment:
    """Return the segment of one block of an assistant's message: a call, thinking or text."""
    if get(block, "type") == "toolCall":
        return parts.call(path, ("arguments",), block.get("name"), block.get("id"), block.get("arguments"))
    if get(block, "type") == "thinking":
        segment = parts.thinking(path, text_at(block, "thinking"), text_at(block, "thinkingSignature"))
        segment.keep_with_reply = text_at(block, "thinkingSignature").startswith("{")  # a Responses reasoning item
        return segment
    return parts.block("reply", path, block)
