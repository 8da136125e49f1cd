"""Anthropic Messages, also as Cline stores them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import DELETE, Edits, Path, get, list_at, text_at
from acmctl.trace.model import Record, Segment

MARK = "cache_control"
MOST_MARKS = 4
_ROLES: dict[str, Kind] = {"system": "system", "user": "user", "assistant": "reply"}
_OWN_BLOCKS = {"tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document", "server_tool_use"}


class Anthropic(Format):
    name = "anthropic"
    alternates = True

    def claims(self, episode: Episode) -> bool:
        messages = [record.value for record in episode.records if get(record.value, "role")]
        if any(get(message, "tool_calls") or parts.role(message) in ("tool", "developer") for message in messages):
            return False
        wrapper = episode.wrapper.value if episode.wrapper else None
        blocks = (block for message in messages for block in list_at(message, "content"))
        return bool(messages) and (
            any(get(wrapper, *at) for at in parts.in_request("system", "system_prompt", ("tools", 0, "input_schema")))
            or any(text_at(block, "type") in _OWN_BLOCKS or get(block, MARK) for block in blocks)
        )

    def preamble(self, wrapper: Record) -> list[Segment]:
        found = parts.schemas(wrapper.value, *parts.in_request("tools", "output_format", ("output_config", "format")))
        for path in parts.in_request("system", "system_prompt"):
            found += parts.content("system", path, get(wrapper.value, *path))
        return [segment for segment in found if not is_billing(get(wrapper.value, *segment.path))]

    def segments(self, record: Record) -> list[Segment]:
        record.reply = record
        return message_segments((), record.value)

    def model(self, episode: Episode) -> str | None:
        named = (text_at(r.value, "modelInfo", "id") or text_at(r.value, "model") for r in reversed(episode.records))
        wrapper = episode.wrapper.value if episode.wrapper else None
        return next(filter(None, chain((text_at(wrapper, *at) for at in parts.in_request("model")), named)), None)

    def mend(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Move the cache mark of a dropped block to the nearest block before it that stays."""
        moved: dict[Path, Any] = {}
        host: Path | None = None
        for record in episode.all_records:
            for segment in record.segments:
                block, path = get(record.value, *segment.path), (*record.path, *segment.path)
                if (
                    not (isinstance(path[-1], int) and isinstance(block, dict))
                    or segment.parent
                    or segment.kind == "reasoning"
                ):
                    continue
                if record in kept and edits.get(path) is not DELETE and path[:-1] not in edits:
                    host = None if MARK in block or path in edits else path
                elif MARK in block and host:
                    moved[(*host, MARK)] = block[MARK]
        return moved

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        marks = 0
        messages = [record for record in records if get(record.value, "role")]
        for index, record in enumerate(messages):
            blocks = list_at(record.value, "content")
            types = [get(block, "type") for block in blocks]
            marks += sum(bool(get(block, MARK)) for block in blocks)
            if marks > MOST_MARKS and any(get(block, MARK) for block in blocks):
                yield record, f"more than {MOST_MARKS} cache marks"
            if "tool_result" in types[types.index("text") if "text" in types else len(types) :]:
                yield record, "text before a tool result"
            if record.value.get("content") in ([], "", None):
                yield record, "a message without content"
            roles = [parts.role(other.value) for other in messages[max(index - 1, 0) : index + 2]]
            misplaced = roles[0] == "assistant" or (index + 1 < len(messages) and roles[-1] == "user")
            if parts.role(record.value) == "system" and index and misplaced:
                yield record, "a system message that is not between a user's turn and the assistant's"


def is_billing(block: Any) -> bool:
    """Claude Code's first system block, which may differ in every request. It is neither counted nor cut."""
    text = text_at(block, "text")
    return text.startswith("x-anthropic-billing-header:") and "\n" not in text


def message_segments(path: Path, message: Any, user: Kind = "user") -> list[Segment]:
    """The segments of the message at `path`. Text in the user's role is of the kind `user`."""
    role = parts.role(message)
    if not role:
        return []
    kind = user if role == "user" else _ROLES.get(role, "harness")
    path = (*path, "content")
    if not isinstance(message.get("content"), list):
        return parts.content(kind, path, message.get("content"))
    found = [segment for i, block in enumerate(message["content"]) for segment in _block(kind, (*path, i), block)]
    for segment in found:
        segment.binds = segment.by_agent and segment.kind == "other"  # a server tool's call and result
    return found


def _block(kind: Kind, path: Path, block: Any) -> list[Segment]:
    match text_at(block, "type"):
        case "tool_use":
            call = parts.call(path, ("input",), block.get("name"), block.get("id"), block.get("input"))
            call.caller_id = text_at(block, "caller", "tool_id")
            return [call]
        case "tool_result":
            failed = bool(block.get("is_error")) or get(block, "content", 0, "success") is False
            found = parts.result(path, ("content",), block.get("tool_use_id"), block.get("content"), failed)
            found[0].loads = _tools_named(list_at(block, "content"))
            found[0].signed = bool(found[0].loads)  # a marker in a tool's name, or beside it, would be refused
            return found
        case "thinking" | "redacted_thinking":
            signature = text_at(block, "signature") or text_at(block, "data")
            return [parts.thinking(path, text_at(block, "thinking"), signature)]
        case "compaction":
            summary = parts.opaque("summary", path, block, kind)
            summary.required, summary.source = True, "summary"
            return [summary]
        case "server_tool_use" | "tool_search_tool_result":
            served = parts.block(kind, path, block)
            served.program_id, served.caller_id = text_at(block, "id"), text_at(block, "caller", "tool_id")
            served.loads = _tools_named(list_at(block, "content", "tool_references"))
            return [served]
    return [parts.block(kind, path, block)]


def _tools_named(blocks: list[Any]) -> tuple[str, ...]:
    return tuple(text_at(block, "tool_name") for block in blocks if get(block, "type") == "tool_reference")
