"""GitHub Copilot CLI's event logs."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.tree import RecordTree, drop_superseded_summaries, mark_dropped
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_OF_A_STEP = ("hook.", "tool.", "assistant.")
_FOR_THE_CLIENT = ("session.", "skill.", "subagent.", "permission.", "user_input.", "exit_plan_mode.", "model.", "mcp")
_SHOWN = ("detailedContent", "contents", "structuredContent", "uiResource")
_WRAPPING, _WRAPPING_TOKENS = 200, 80  # characters of date and reminder around a prompt, and an allowance for them


class CopilotCli(Format):
    name = "copilot-cli"
    link_fields = (("parentId",),)
    known_fields = frozenset({"session.start", "attachments"})
    client_adds = "Copilot CLI adds its own tools"

    def recognises(self, episode: Episode) -> bool:
        """True if an event with `data` is a session's start, or a user's or an assistant's message."""
        types = (get(record.value, "type") for record in episode.records if get(record.value, "data"))
        return any(kind in ("session.start", "user.message", "assistant.message") for kind in types)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a message, a tool result or a summary. A subagent's events are dropped."""
        data, record.reply = get(record.value, "data"), record
        if get(record.value, "agentId") or get(data, "parentToolCallId"):
            record.drop_reason = "a subagent's own transcript, which the main agent never read"
            return []
        match text_at(record.value, "type"):
            case "system.notification":
                return parts.content("harness", ("data", "content"), get(data, "content"))
            case "system.message":
                return parts.content("system", ("data", "content"), get(data, "content"))
            case "user.message":
                return _prompt_segments(record, data)
            case "assistant.message":
                return _reply_segments(record, data)
            case "session.compaction_complete" if summary := text_at(data, "summaryContent"):
                record.is_compaction_boundary = True
                return [parts.summary(("data", "summaryContent"), summary)]
            case "tool.execution_complete":
                failed = get(data, "success") is False
                inner = ("error", "message") if failed and get(data, "error", "message") else ("result", "content")
                copies = (*(("result", key) for key in _SHOWN), ("toolTelemetry",), ("toolDescription",))
                record.copies = [Copy(("data", *path)) for path in copies if get(data, *path)]
                found = parts.result((), ("data", *inner), get(data, "toolCallId"), get(data, *inner), failed)
                found[0].extra_tokens += parts.ANTHROPIC_IMAGE * len(list_at(data, "result", "binaryResultsForLlm"))
                return found
            case kind if kind.startswith(_FOR_THE_CLIENT) and kind != "session.start":
                record.copies = [Copy((), False)]
        return []

    def cross_reference(self, episode: Episode) -> None:
        """Drop superseded summaries and repeated system text, and give each bookkeeping event its owner."""
        drop_superseded_summaries(episode.records)
        systems = [record for record in episode.records if get(record.value, "type") == "system.message"]
        texts = [get(record.value, "data", "content") for record in systems]
        in_force = systems[texts.index(texts[-1])] if systems else None
        for record in systems:
            if record is not in_force:
                mark_dropped(record, "the system text is logged again with each prompt, and the model reads it once")
        results = {s.call_id: record for record in episode.records for s in record.segments if s.kind == "result"}
        previous, reply, starts = None, None, []
        for record in episode.records:
            kind = text_at(record.value, "type")
            if record.segments:
                previous = record
            elif kind.startswith(_OF_A_STEP):
                record.owner = results.get(text_at(record.value, "data", "toolCallId")) or previous
                record.copies = [Copy((), False)]
            if kind == "assistant.turn_start":  # a turn's start and end go together, with its reply
                starts.append(record)
            elif kind == "assistant.turn_end":
                for bound in (*starts, record):
                    bound.owner = reply or previous
                reply, starts = None, []
            elif kind == "assistant.message" and record.segments:
                reply = record

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that an event names."""
        return episode.newest_text("data", "model")

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that point the children of dropped events at kept ones."""
        return RecordTree(episode.records, "id", "parentId").relink(kept)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each event whose parent is missing, with a description."""
        return RecordTree(records, "id", "parentId").faults()


def _prompt_segments(record: Record, data: Any) -> list[Segment]:
    """Return the segments of a user's message, and note the record's other copy of its text.

    The model reads `transformedContent`, which is what was typed within a date and reminders.
    """
    kind: Kind = "user" if text_at(data, "source") in ("", "user") else "harness"
    typed, sent = text_at(data, "content"), text_at(data, "transformedContent")
    added = len(sent) - len(typed)
    if sent and not (typed and typed in sent and added <= _WRAPPING):
        record.copies = [Copy(("data", "content"))] if typed else []
        return parts.content(kind, ("data", "transformedContent"), sent)
    found = parts.content(kind, ("data", "content"), get(data, "content"))
    record.copies = [Copy(("data", "transformedContent"))] if sent else []
    for segment in found[:1]:
        segment.extra_tokens = _WRAPPING_TOKENS
    return found


def _reply_segments(record: Record, data: Any) -> list[Segment]:
    """Return the reasoning, text and calls of an assistant's message, and note the record's copies."""
    sealed = ((key, text_at(data, key)) for key in ("reasoningOpaque", "encryptedContent"))
    found = [parts.thinking(("data", key), "", text) for key, text in sealed if text]
    found += parts.content("reply", ("data", "content"), get(data, "content"))
    copies: list[Path] = [("reasoningText",), ("reasoningBlocks",)]
    for index, call in enumerate(list_at(data, "toolRequests")):
        named = (get(call, key) for key in ("name", "toolCallId", "arguments"))
        found.append(parts.call(("data", "toolRequests", index), ("arguments",), *named))
        copies.append(("toolRequests", index, "intentionSummary"))
    record.copies = [Copy(("data", *path)) for path in copies if get(data, *path)]
    return found
