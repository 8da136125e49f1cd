"""Reads a captured message in any provider's shape."""

from collections.abc import Hashable
from typing import Any

from acmctl.trace.formats.anthropic import MARK
from acmctl.trace.jsontext import get, list_at, strings, text_at
from acmctl.trace.model import Message

_UNIQUE_ID, UNIQUE_TEXT = 12, 80  # characters; shorter ones, such as `call_0` or "Done.", come up again
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id")
_TEXT_KEYS = {"content", "text", "output", "arguments", "name", "data", "url", "image_url", "encrypted_content"}
_FREE_FORM = {"input", "args", "response", "action"}


def message_key(message: Message) -> Hashable:
    """Return a key that stays the same when a message is sent again, or comes back after a response."""
    role = text_at(message, "role") or text_at(message, "type")
    if by_agent(message) and (ids := call_ids(message)):
        return role, ids
    said = (
        text
        for path, text in strings(message)
        if path[-1] in _TEXT_KEYS or path[-1] in _ID_KEYS or not _FREE_FORM.isdisjoint(path)
    )
    return role, tuple(sorted(filter(None, said)))


def call_ids(message: Message) -> tuple[str, ...]:
    """Return the message's tool call ids that are long enough to be unique."""
    calls = [*list_at(message, "tool_calls"), *(b for b in list_at(message, "content") if get(b, "type") == "tool_use")]
    ids = [text_at(message, "call_id"), *(text_at(call, "id") for call in calls)]
    return tuple(name for name in ids if len(name) >= _UNIQUE_ID)


def by_agent(message: Message) -> bool:
    """True if the model wrote the message."""
    kind = text_at(message, "type")
    return message.get("role") in ("assistant", "model") or kind == "reasoning" or kind.endswith("_call")


def is_compaction(message: Message) -> bool:
    """True if the item is a provider's summary of earlier history."""
    return message.get("type") in ("compaction", "compaction_summary")


def blocks_of(message: Message) -> list[Any]:
    """Return the message's content as a list of blocks. A string becomes one text block."""
    text = text_at(message, "content")
    return [{"type": "text", "text": text}] if text else list_at(message, "content")


def text_of(message: Message) -> str:
    """Return the text of the message's blocks, joined by line breaks."""
    return "\n".join(text_at(block, "text") for block in blocks_of(message))


def without_cache_control(message: Message) -> Message:
    """Return the message without Anthropic's cache marks on its blocks."""
    if not any(get(block, MARK) for block in list_at(message, "content")):
        return message
    blocks = [{k: v for k, v in b.items() if k != MARK} if isinstance(b, dict) else b for b in message["content"]]
    return {**message, "content": blocks}
