"""The events of OpenHands from version 1 on, which its agent SDK writes. Each has a `kind`."""

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.tree import drop_superseded_summaries
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SPEAKERS: dict[str, Kind] = {"user": "user", "agent": "reply"}
_RESULTS: dict[str, Path] = {
    "ObservationEvent": ("observation", "content"),
    "AgentErrorEvent": ("error",),
    "UserRejectObservation": ("rejection_reason",),
}


class OpenHandsSdk(Format):
    name = "openhands-sdk"
    known_fields = frozenset({"summary", "critic_result", "instruction", "instance", "test_result"})

    def recognises(self, episode: Episode) -> bool:
        """True if an event has a `source`, and is a message, an action or a system prompt by its `kind`."""
        kinds = (text_at(record.value, "kind") for record in episode.records if get(record.value, "source"))
        return any(kind in ("MessageEvent", "ActionEvent", "SystemPromptEvent") for kind in kinds)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a system prompt, a message, an action or a tool's result."""
        event, kind = record.value, text_at(record.value, "kind")
        record.reply = text_at(event, "llm_response_id") or record
        if kind == "SystemPromptEvent":
            said = [
                parts.block("system", (key,), event[key])
                for key in ("system_prompt", "dynamic_context")
                if event.get(key)
            ]
            return [*parts.schemas(event, ("tools",)), *said]
        if kind == "MessageEvent":
            record.copies = [
                Copy(("llm_message", key))
                for key in ("reasoning_content", "thinking_blocks")
                if get(event, "llm_message", key)
            ]
            speaker, path = _SPEAKERS.get(text_at(event, "source"), "harness"), ("llm_message", "content")
            added = parts.content("memory", ("extended_content",), list_at(event, "extended_content"))
            return [*parts.content(speaker, path, get(event, *path)), *added]
        if kind == "ActionEvent":
            return _action_segments(record)
        if inner := _RESULTS.get(kind):
            fields = event["observation"] if isinstance(event.get("observation"), dict) else {}
            record.copies = [
                Copy(("observation", key)) for key in ("old_content", "new_content", "diff") if fields.get(key)
            ]
            record.copies += [Copy(("observation", key), False) for key in ("command", "task_list") if fields.get(key)]
            failed = kind != "ObservationEvent" or fields.get("is_error") is True
            found = parts.result((), inner, event.get("tool_call_id"), get(event, *inner), failed)
            found[0].exit_code = code if type(code := fields.get("exit_code")) is int and code >= 0 else None
            return found
        record.is_compaction_boundary = kind == "Condensation"
        record.copies = [Copy((), False)] if kind.endswith("Event") or kind.startswith("Condensation") else []
        return []

    def cross_reference(self, episode: Episode) -> None:
        """Drop the summaries of records that are still in the file."""
        drop_superseded_summaries(episode.records)


def _action_segments(record: Record) -> list[Segment]:
    """Return an action's thought and call, marked to stay together because the SDK loads it only whole."""
    event, inner = record.value, ("tool_call", "arguments")
    call = parts.call((), inner, event.get("tool_name"), event.get("tool_call_id"), get(event, *inner))
    thoughts = ("reasoning_content", "thinking_blocks", "responses_reasoning_item", "action")
    record.copies = [Copy((key,)) for key in thoughts if event.get(key)]
    return parts.keep_reply_together([*parts.content("reply", ("thought",), list_at(event, "thought")), call])
