"""LangChain messages, as `dumpd`, `messages_to_dict` or `model_dump` writes them."""

from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SPEAKERS: dict[str, Kind] = {"system": "system", "human": "user", "ai": "reply", "tool": "result"}


class LangChain(Format):
    name = "langchain"

    def claims(self, episode: Episode) -> bool:
        return any(home_of(record.value) is not None for record in episode.records)

    def segments(self, record: Record) -> list[Segment]:
        home, record.reply = home_of(record.value), record
        if home is None:
            return []
        message, content = get(record.value, *home), (*home, "content")
        named = text_at(message, "type") or text_at(record.value, "type")
        named = text_at(record.value, "id", -1) if named == "constructor" else named
        kind = _SPEAKERS.get(named.lower().removesuffix("chunk").removesuffix("message"), "harness")
        if kind == "result":
            record.copies = [Copy((*home, "artifact"))] if message.get("artifact") else []
            return parts.result(
                (), content, message.get("tool_call_id"), message.get("content"), message.get("status") == "error"
            )
        found, copies = [], [(*home, "additional_kwargs", "tool_calls")]
        for segment in parts.content(kind, content, message.get("content")):
            block = get(record.value, *segment.path)
            if get(block, "type") in ("tool_use", "function_call", "tool_call"):  # the provider's own copy of a call
                copies.append(segment.path)
            elif get(block, "type") in ("thinking", "redacted_thinking"):
                found.append(parts.thinking(segment.path, text_at(block, "thinking"), text_at(block, "signature")))
            else:
                segment.binds = get(block, "type") == "reasoning"
                found.append(segment)
        for index, call in enumerate(list_at(message, "tool_calls")):
            found.append(
                parts.call((*home, "tool_calls", index), ("args",), *(get(call, key) for key in ("name", "id", "args")))
            )
        record.copies = [Copy(path) for path in copies if get(record.value, *path)]
        return found

    def model(self, episode: Episode) -> str | None:
        homes = ((record.value, home_of(record.value) or ()) for record in reversed(episode.records))
        named = (text_at(value, *home, "response_metadata", "model_name") for value, home in homes)
        return super().model(episode) or next(filter(None, named), None)


def home_of(value: Any) -> Path | None:
    """Where a message keeps its fields. None if it is no LangChain message."""
    if get(value, "lc") == 1 and isinstance(get(value, "kwargs"), dict):
        return ("kwargs",)
    homes: tuple[Path, ...] = ((), ("data",))
    return next((home for home in homes if isinstance(get(value, *home, "additional_kwargs"), dict)), None)
