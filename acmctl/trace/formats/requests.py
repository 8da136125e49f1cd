"""What may differ between two requests of one conversation: cache marks move, and a billing note changes."""

from typing import Any

from acmctl.trace.formats import parts
from acmctl.trace.formats.anthropic import is_billing
from acmctl.trace.jsontext import get, list_at, text_at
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


def same(one: Any, other: Any) -> bool:
    return bool(one == other or unmarked(one) == unmarked(other))


def same_preamble(one: Any, other: Any) -> bool:
    return same(*unbilled(one, other))


def unbilled(one: Any, other: Any) -> tuple[Any, Any]:
    """Two values of a field of the preamble, without the billing note if both have one."""
    return (one[1:], other[1:]) if is_billing(get(one, 0)) and is_billing(get(other, 0)) else (one, other)


def unmarked(value: Any) -> Any:
    """Cache marks move from request to request, so they are no part of a message; nor is a block made to carry one."""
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


def form(value: Any) -> object:
    """What formats are told apart by: role, type and the fields in use, of a message and of its blocks."""
    used = frozenset((key, bool(item)) for key, item in value.items()) if isinstance(value, dict) else None
    blocks = frozenset(map(form, list_at(value, "content") or list_at(value, "parts")))
    return text_at(value, "role"), text_at(value, "type"), used, blocks


def move_text(record: Record) -> None:
    """Point a message's segment at its lone text, which has become a block to carry a cache mark, or a string again."""
    key = "output" if "output" in record.value else "content"
    for segment in record.segments:
        if segment.path[:1] == (key,):
            (fresh,) = parts.content("other", (key,), record.value[key])
            segment.path, segment.bodies = fresh.path, fresh.bodies
        elif segment.kind == "result":
            segment.bodies = parts.result((), (key,), None, record.value[key])[0].bodies
