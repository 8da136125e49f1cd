"""Goose's sessions, as `goose session export` or an older JSON Lines file has them."""

from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_CALLS = ("toolRequest", "frontendToolRequest")
_FOR_THE_USER = ("toolConfirmationRequest", "actionRequired", "systemNotification")
_FOR_THE_USER_ONCE = ("contextLengthExceeded", "summarizationRequested", "conversationCompacted")


class Goose(Format):
    name = "goose"
    known_fields = frozenset({"name", "description", "recipe", "extension_data", "working_dir", "last_message_snippet"})
    client_adds = "Goose adds its own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if a message has Goose's `agentVisible` flag, or one of its tool blocks."""
        messages = [record.value for record in episode.records if parts.role(record.value)]
        blocks = (block for message in messages for block in list_at(message, "content"))
        return any(get(message, "metadata", "agentVisible") is not None for message in messages) or any(
            get(block, "type") in (*_CALLS, "toolResponse") for block in blocks
        )

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's segments, without what only the user sees."""
        message = record.value
        if not (role := parts.role(message)):
            return []
        if get(message, "metadata", "agentVisible") is False:
            record.drop_reason = "hidden from the model"
            return []
        hidden = get(message, "metadata", "userVisible") is False
        kind: Kind = "reply" if role == "assistant" else "user" if role == "user" and not hidden else "harness"
        found: list[Segment] = []
        record.copies = []
        for index, block in enumerate(list_at(message, "content")):
            if get(block, "type") in (*_FOR_THE_USER, *_FOR_THE_USER_ONCE):
                record.copies = [*record.copies, Copy(("content", index), False)]
            elif get(block, "type") == "toolResponse":
                found += _result_segments(record, ("content", index), block)
            else:
                found.append(_block_segment(kind, ("content", index), block))
        return found

    def model(self, episode: Episode) -> str | None:
        """Return the model in the session's configuration."""
        return text_at(episode.wrapper and episode.wrapper.value, "model_config", "model_name") or None


def _block_segment(kind: Kind, path: Path, block: Any) -> Segment:
    """Return the segment of a call, thinking or text block. Plain text gets the given `kind`."""
    if get(block, "type") in _CALLS:
        inner = ("toolCall", "value", "arguments") if get(block, "toolCall", "value") else ("toolCall", "error")
        return parts.call(path, inner, get(block, "toolCall", "value", "name"), block.get("id"), get(block, *inner))
    if get(block, "type") in ("thinking", "redactedThinking"):
        return parts.thinking(path, text_at(block, "thinking"), text_at(block, "signature") or text_at(block, "data"))
    return parts.block("reasoning" if get(block, "type") == "reasoning" else kind, path, block)


def _result_segments(record: Record, path: Path, block: dict[str, Any]) -> list[Segment]:
    """Return the segments of a tool response. Output that is only for the user is noted as a copy."""
    value = get(block, "toolResult", "value")
    inner = ("toolResult", "error" if value is None else "value", *(["content"] if isinstance(value, dict) else []))
    found = parts.result(
        path, inner, block.get("id"), get(block, *inner), value is None or get(value, "isError") is True
    )
    items = list_at(block, *inner)
    shown = [
        (*path, *inner, index)
        for index, item in enumerate(items if all(isinstance(item, dict) for item in items) else ())
        if "assistant" not in (list_at(item, "annotations", "audience") or ["assistant"])
    ]
    found[0].bodies = [
        body._replace(texts=[(at, text) for at, text in body.texts if "annotations" not in at])
        for body in found[0].bodies
        if body.path[: len(path) + len(inner) + 1] not in shown
    ]
    found[0].exit_code = code if type(code := get(value, "structuredContent", "exit_code")) is int else None
    shown += [(*path, "toolResult", "value", "structuredContent")] if get(value, "structuredContent") else []
    record.copies = [*record.copies, *map(Copy, shown)]
    return found
