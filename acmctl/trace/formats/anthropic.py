"""Anthropic Messages, also as Cline stores them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import catalog, citations, marks, parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import DELETE, Edits, Path, dumps, edited, get, list_at, text_at
from acmctl.trace.model import Record, Segment

MARK = marks.ANTHROPIC
MOST_MARKS = 4
_ROLES: dict[str, Kind] = {"system": "system", "user": "user", "assistant": "reply"}
_OWN_BLOCKS = {"tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document"}
_OWN_BLOCKS |= {"tool_addition", "tool_removal", *catalog.SERVER_CALLS}


class Anthropic(Format):
    name = "anthropic"
    system_between_turns = True

    def recognises(self, episode: Episode) -> bool:
        """True for messages without OpenAI's calls or roles that have Anthropic's system text, tools or blocks."""
        messages = [record.value for record in episode.records if get(record.value, "role")]
        if any(get(message, "tool_calls") or parts.role(message) in ("tool", "developer") for message in messages):
            return False
        wrapper = episode.wrapper.value if episode.wrapper else None
        blocks = (block for message in messages for block in list_at(message, "content"))
        return bool(messages) and (
            any(
                get(wrapper, *at) for at in parts.request_paths("system", "system_prompt", ("tools", 0, "input_schema"))
            )
            or any(text_at(block, "type") in _OWN_BLOCKS or get(block, MARK) for block in blocks)
        )

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the request's tool schemas, output schema and system text, without the billing header."""
        found = parts.schemas(
            wrapper.value, *parts.request_paths("tools", "output_format", ("output_config", "format"))
        )
        found += parts.system(wrapper.value, *parts.request_paths("system", "system_prompt"))
        return [segment for segment in found if not is_billing(get(wrapper.value, *segment.path))]

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's segments. One that changes the output settings is always kept whole."""
        record.reply = record
        found = message_segments((), record.value)
        if setting := get(record.value, "output_config"):
            found.append(parts.directive("system", ("output_config",), setting))
            for segment in found:
                segment.required = True
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Note whether the history is on the server, protect unknown blocks, and count deferred tools once loaded."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        episode.remote = any(get(wrapper, *at) for at in parts.request_paths(("thread", "previous_message_id")))
        catalog.keep_unknown(episode)
        if loaders := [s for record in episode.records[episode.first_new_record :] for s in record.segments if s.loads]:
            tools = (tool for at in parts.request_paths("tools") for tool in list_at(wrapper, *at))
            deferred = {text_at(tool, "name"): tool for tool in tools if get(tool, "defer_loading")}
            for segment in loaders:  # the provider puts the definition where the reference stands
                segment.extra_tokens += sum(
                    len(dumps(deferred[name])) // 4 for name in segment.loads if name in deferred
                )

    def model(self, episode: Episode) -> str | None:
        """Return the model that the request names, or else the newest that a message names."""
        named = (text_at(r.value, "modelInfo", "id") or text_at(r.value, "model") for r in reversed(episode.records))
        wrapper = episode.wrapper.value if episode.wrapper else None
        return next(filter(None, chain((text_at(wrapper, *at) for at in parts.request_paths("model")), named)), None)

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that move cache marks off the blocks that are removed."""
        return marks.move_anthropic(episode, edits)

    def stale_citation_edits(self, episode: Episode, records: Collection[Record], edits: Edits) -> Edits:
        """Return edits that remove citations which no longer point at the text that they quote."""
        if not (cited := [record for record in records if citations.citation_paths(record.value)]):
            return {}
        own: dict[Path, dict[Path, Any]] = {record.path: {} for record in episode.records}
        for path, value in edits.items():
            for end in (end for end in range(len(path) + 1) if path[:end] in own):
                own[path[:end]][path[end:]] = value
        sources = citations.sources_in(edited(r.value, own[r.path]) for r in episode.records if () not in own[r.path])
        return {
            (*record.path, *path): DELETE
            for record in cited
            for path in citations.broken_citation_paths(record.value, sources)
            if own[record.path].keys().isdisjoint((path[:1], path[:2]))
        }

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each message that the Messages API would refuse, with the reason."""
        marked = 0
        messages = [record for record in records if get(record.value, "role")]
        if cited := [record for record in messages if citations.citation_paths(record.value)]:
            sources = citations.sources_in(record.value for record in messages)
            for record in (record for record in cited if citations.broken_citation_paths(record.value, sources)):
                yield record, "a citation that does not point at the text it quotes"
        for index, record in enumerate(messages):
            blocks = list_at(record.value, "content")
            types = [get(block, "type") for block in blocks]
            marked += sum(bool(get(block, MARK)) for block in blocks)
            if marked > MOST_MARKS and any(get(block, MARK) for block in blocks):
                yield record, f"more than {MOST_MARKS} cache marks"
            if "tool_result" in types[types.index("text") if "text" in types else len(types) :]:
                yield record, "text before a tool result"
            if record.value.get("content") in ([], "", None) and not record.value.get("output_config"):
                yield record, "a message without content"
            roles = [parts.role(other.value) for other in messages[max(index - 1, 0) : index + 2]]
            misplaced = roles[0] == "assistant" or (index + 1 < len(messages) and roles[-1] == "user")
            if parts.role(record.value) == "system" and index and misplaced:
                yield record, "a system message that is not between a user's turn and the assistant's"


def is_billing(block: Any) -> bool:
    """True for Claude Code's billing header, a system block that changes with each request and is not counted."""
    text = text_at(block, "text")
    return text.startswith("x-anthropic-billing-header:") and "\n" not in text


def message_segments(path: Path, message: Any, user: Kind = "user") -> list[Segment]:
    """Return the segments of the message at `path`. Text in the user's role is of the kind `user`."""
    role = parts.role(message)
    if not role:
        return []
    kind = user if role == "user" else _ROLES.get(role, "harness")
    path = (*path, "content")
    if not isinstance(message.get("content"), list):
        return parts.content(kind, path, message.get("content"))
    found = [
        segment for i, block in enumerate(message["content"]) for segment in _block_segments(kind, (*path, i), block)
    ]
    for segment in found:
        segment.keep_with_reply = segment.by_agent and segment.kind == "other"  # a server tool's call and result
    return found


def _block_segments(kind: Kind, path: Path, block: Any) -> list[Segment]:
    """Return the segments of one content block. Plain text gets the given `kind`."""
    match text_at(block, "type"):
        case "tool_use":
            call = parts.call(path, ("input",), block.get("name"), block.get("id"), block.get("input"))
            call.caller_id = text_at(block, "caller", "tool_id")
            return [call]
        case "tool_result":
            failed = bool(block.get("is_error")) or get(block, "content", 0, "success") is False
            failed |= block.get("status") == "failed"
            found = parts.result(path, ("content",), block.get("tool_use_id"), block.get("content"), failed)
            found[0].loads = _referenced_tools(list_at(block, "content"))
            found[0].stays_open = block.get("status") == "running"
            return found
        case "thinking" | "redacted_thinking":
            signature = text_at(block, "signature") or text_at(block, "data")
            return [parts.thinking(path, text_at(block, "thinking"), signature)]
        case "compaction" if block.get("content"):  # one without has failed, and stands for nothing
            summary = parts.directive("summary", path, block, kind)
            summary.source = "summary"
            return [summary]
        case name if name in catalog.DIRECTIVES:
            directive = parts.directive("system" if kind == "system" else "other", path, block, kind)
            if name == "tool_addition" and (tool := text_at(block, "tool", "name")):
                directive.loads = (tool,)
            return [directive]
        case name if name in catalog.SERVER_CALLS or name in catalog.SERVER_RESULTS:
            served = parts.opaque("other", path, block, kind)
            served.own_id = text_at(block, "id")
            served.caller_id = text_at(block, "tool_use_id") or text_at(block, "caller", "tool_id")
            served.loads = _referenced_tools(list_at(block, "content", "tool_references"))
            return [served]
    return [parts.block(kind, path, block)]


def _referenced_tools(blocks: list[Any]) -> tuple[str, ...]:
    """Return the names of the tools that the `tool_reference` blocks load."""
    return tuple(text_at(block, "tool_name") for block in blocks if get(block, "type") == "tool_reference")
