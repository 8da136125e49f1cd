"""LangChain messages, as `dumpd`, `messages_to_dict` or `model_dump` writes them."""

from collections.abc import Collection
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.openai_chat import ROLES, read_call
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SPEAKERS: dict[str, Kind] = {**ROLES, "human": "user", "ai": "reply", "tool": "result", "function": "result"}
_CALLS = ("tool_calls", "invalid_tool_calls")
_GEMINI_SIGNATURES = "__gemini_function_call_thought_signatures__"

# Where the provider's own spelling of a call is kept. Without it, LangChain makes it again from `tool_calls`.
_CALL_BLOCKS = ("tool_use", "function_call", "tool_call", "invalid_tool_call")
_COPIES: tuple[Path, ...] = (
    ("additional_kwargs", "tool_calls"),
    ("additional_kwargs", "function_call"),
    ("tool_call_chunks",),
)


class LangChain(Format):
    name = "langchain"
    known_fields = frozenset({"server_tool_call", "server_tool_result", "non_standard", "refusal", "parsed", "error"})

    def recognises(self, episode: Episode) -> bool:
        """True if a record is a serialised LangChain message."""
        return any(fields_path(record.value) is not None for record in episode.records)

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the tool schemas and system text of the request around the messages."""
        return parts.tools_and_system(wrapper.value)

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's reasoning, content and calls, or a tool message's result."""
        home, record.reply = fields_path(record.value), record
        if home is None and not parts.role(record.value):
            return []
        home = home or ()  # LangChain takes OpenAI's messages among its own
        message, content = get(record.value, *home), (*home, "content")
        kind = _message_kind(record.value, message)
        if kind == "result":
            record.copies = [Copy((*home, "artifact"))] if message.get("artifact") else []
            return parts.result(
                (), content, message.get("tool_call_id"), message.get("content"), message.get("status") == "error"
            )
        found, copies = _reasoning_segments((*home, "additional_kwargs"), message), [(*home, *path) for path in _COPIES]
        lists: list[Path] = [(*home, key) for key in _CALLS if list_at(message, key)]
        lists = lists or [copies.pop(0)]  # older versions and Langfuse's handler have only the provider's spelling
        calls = [((*at, i), call) for at in lists for i, call in enumerate(list_at(record.value, *at))]
        for segment in parts.content(kind, content, message.get("content")):
            block = get(record.value, *segment.path)
            if calls and get(block, "type") in _CALL_BLOCKS:
                copies.append(segment.path)
            elif get(block, "type") in ("thinking", "redacted_thinking"):
                signature = text_at(block, "signature") or text_at(block, "data")
                found.append(parts.thinking(segment.path, text_at(block, "thinking"), signature))
            else:
                segment.keep_with_reply = (
                    segment.by_agent and segment.kind == "other"
                )  # reasoning items and server tools
                segment.kind = "reasoning" if get(block, "type") == "reasoning" else segment.kind
                segment.source = "summary" if kind == "summary" else segment.source
                found.append(segment)
        found += [read_call(path, call) for path, call in calls]
        record.copies = [Copy(path) for path in copies if get(record.value, *path)]
        return parts.keep_reply_together(found) if get(message, "additional_kwargs", _GEMINI_SIGNATURES) else found

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that make dropped content an empty string, since a message does not load with null."""
        return {path: "" for path, value in edits.items() if value is None and path[-1] == "content"}

    def model(self, episode: Episode) -> str | None:
        """Return the model that the request names, or else the newest in a message's response metadata."""
        homes = ((record.value, fields_path(record.value) or ()) for record in reversed(episode.records))
        named = (text_at(value, *home, "response_metadata", "model_name") for value, home in homes)
        return super().model(episode) or next(filter(None, named), None)


def fields_path(value: Any) -> Path | None:
    """Return the path at which a serialised message keeps its fields, or None if it is not LangChain's."""
    if get(value, "lc") == 1 and isinstance(get(value, "kwargs"), dict):
        return ("kwargs",)
    homes: tuple[Path, ...] = ((), ("data",))
    return next((home for home in homes if isinstance(get(value, *home, "additional_kwargs"), dict)), None)


def _message_kind(value: Any, message: dict[str, Any]) -> Kind:
    """Return the kind of segment for a message's type or role. `value` is the record around `message`."""
    if get(message, "additional_kwargs", "lc_source") == "summarization":
        return "summary"
    named = (
        text_at(message, "additional_kwargs", "__openai_role__")
        or text_at(message, "role")
        or text_at(message, "type")
        or text_at(value, "type")
    )
    named = text_at(value, "id", -1) if named == "constructor" else named
    return _SPEAKERS.get(named.lower().removesuffix("chunk").removesuffix("message"), "harness")


def _reasoning_segments(path: Path, message: dict[str, Any]) -> list[Segment]:
    """Return the segments of reasoning that is kept in `additional_kwargs`, beside the content."""
    extra = message.get("additional_kwargs")
    found = parts.content("reasoning", (*path, "reasoning_content"), text_at(extra, "reasoning_content"))
    if isinstance(item := get(extra, "reasoning"), dict):
        found.append(parts.opaque("reasoning", (*path, "reasoning"), item, "reply"))
        found[-1].keep_with_reply = True
    return found
