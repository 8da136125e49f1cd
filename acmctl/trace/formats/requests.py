"""Reads request bodies for the proxy, and compares those of one conversation although cache marks move."""

from typing import Any

from acmctl.trace.formats import parts
from acmctl.trace.formats.anthropic import is_billing
from acmctl.trace.jsontext import DELETE, Path, get, list_at, loads, splice, text_at
from acmctl.trace.model import Record

PREAMBLE = (
    "model",
    "system",
    "system_prompt",
    "instructions",
    "tools",
    "functions",
    "response_format",
    "output_format",
    "output_config",
    "text",
    "previous_response_id",
    "conversation",
    "thread",
)
"""The fields of a request, beside its history, that bear on how it is read."""
_THINKING_TYPES = ("thinking", "redacted_thinking")


def equal_without_marks(one: Any, other: Any) -> bool:
    """True if two values are equal apart from their cache marks."""
    return bool(one == other or unmarked(one) == unmarked(other))


def same_preamble(one: Any, other: Any) -> bool:
    """True if two values of a request's field are equal apart from cache marks and the billing header."""
    return equal_without_marks(*without_billing_header(one, other))


def without_billing_header(one: Any, other: Any) -> tuple[Any, Any]:
    """Return two values of a request's field, each without its billing header if both have one."""
    return (one[1:], other[1:]) if is_billing(get(one, 0)) and is_billing(get(other, 0)) else (one, other)


def unmarked(value: Any) -> Any:
    """Return the value without cache marks. A lone text block, as is made to carry one, becomes a string."""
    if isinstance(value, dict):
        plain = {key: unmarked(item) for key, item in value.items() if key not in parts.CACHE_MARKS}
        match plain:
            case {"role": _, "content": [{"type": "text" | "input_text", "text": str(text), **rest}]} if (
                text and not rest
            ):
                plain["content"] = text
            case {"call_id": _, "output": [{"type": "input_text", "text": str(text), **rest}]} if text and not rest:
                plain["output"] = text
        return plain
    return [unmarked(item) for item in value] if isinstance(value, list) else value


def message_shape(value: Any) -> object:
    """Return a hashable summary of what detection looks at: the role, type and fields of a message and its blocks."""
    used = frozenset((key, bool(item)) for key, item in value.items()) if isinstance(value, dict) else None
    blocks = frozenset(map(message_shape, list_at(value, "content") or list_at(value, "parts")))
    return text_at(value, "role"), text_at(value, "type"), used, blocks


def update_text_paths(record: Record) -> None:
    """Point a message's segment at its lone text, which has become a block to carry a cache mark, or a string again."""
    key = "output" if "output" in record.value else "content"
    for segment in record.segments:
        if segment.path[:1] == (key,):
            (fresh,) = parts.content("other", (key,), record.value[key])
            segment.path, segment.bodies = fresh.path, fresh.bodies
        elif segment.kind == "result":
            segment.bodies = parts.result((), (key,), None, record.value[key])[0].bodies


def without_thinking(body: bytes) -> bytes | None:
    """Return the body of an Anthropic request without its thinking blocks, or None if it has none."""
    gone: list[Path] = []
    for at, message in enumerate(list_at(loads(body), "messages")):
        kinds = [text_at(block, "type") for block in list_at(message, "content")]
        found = [("messages", at, "content", index) for index, kind in enumerate(kinds) if kind in _THINKING_TYPES]
        gone += [("messages", at)] if found and len(found) == len(kinds) else found
    return splice(body.decode(), dict.fromkeys(gone, DELETE)).encode() if gone else None


def is_reply(item: Any) -> bool:
    """Return True if an item of a request's history is the model's: a message or a tool call."""
    return text_at(item, "role") == "assistant" or text_at(item, "type").endswith("_call")


def conversation_opening(request: dict[str, Any], key: str) -> list[Any]:
    """Return what all requests of a conversation share: the model, system text and history up to the first prompt."""
    history = request[key]
    first = next((index for index, item in enumerate(history) if item.get("role") == "user"), 0)
    system = request.get("system") or request.get("instructions")
    system = [block for block in system if not is_billing(block)] if isinstance(system, list) else system
    return [request.get("model"), unmarked([system, history[: first + 1]])]
