"""OpenAI Responses items: in a request, an item list, or a set of rollouts."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.formats import catalog, marks, parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.openai_chat import ROLES
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_OWN_BLOCKS = {"input_text", "output_text", "input_image", "input_file"}
_WRAPPER_COPIES = (
    ("response", "instructions"),
    ("response", "output_text"),
    ("output_text",),
    ("metadata", "model_patch"),
)


class Responses(Format):
    name = "responses"

    def recognises(self, episode: Episode) -> bool:
        """True if a record is a Responses item by its shape, or lies in a request's `input`."""
        return any(_is_responses_item(record.value) or "input" in record.path[-2:] for record in episode.records)

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the request's tools, output schema and instructions, and its input if that is one string."""
        found = parts.schemas(wrapper.value, *parts.request_paths("tools", ("text", "format", "schema")))
        for at in parts.REQUESTS:
            found += parts.content("system", (*at, "instructions"), text_at(wrapper.value, *at, "instructions"))
            found += parts.content("user", (*at, "input"), text_at(wrapper.value, *at, "input"))
        wrapper.copies = [Copy(path, False) for path in _WRAPPER_COPIES if get(wrapper.value, *path)]
        return found

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of one Responses item."""
        return item_segments((), record.value)

    def cross_reference(self, episode: Episode) -> None:
        """Note whether the history is on the provider's server, and protect items of unknown type."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        keys = ("previous_response_id", "conversation")
        episode.remote = any(get(wrapper, *at, key) for at in parts.REQUESTS for key in keys)
        catalog.keep_unknown(episode)

    def model(self, episode: Episode) -> str | None:
        """Return the model that the request or the response names."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        return next(filter(None, (text_at(wrapper, *at, "model") for at in (*parts.REQUESTS, ("response",)))), None)

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a Responses text block."""
        return {"type": "input_text", "text": text}

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that move cache marks off the blocks that are removed."""
        return marks.move_openai(episode, edits)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each reasoning item that nothing follows, which the API would refuse."""
        for segment in (segment for record in records for segment in record.segments):
            if segment.kind == "reasoning" and segment.step and segment.step.segments[-1] is segment:
                yield segment.record, "a reasoning item that nothing follows"


def _is_responses_item(value: Any) -> bool:
    """True if the value has a shape that only the Responses API uses."""
    kind = text_at(value, "type")
    return (
        (kind.endswith(("_call", "_output")) and kind != "tool_call" and kind != "tool_output" and "call_id" in value)
        or (kind == "reasoning" and "summary" in value)
        or (kind == "compaction" and "encrypted_content" in value)
        or any(text_at(block, "type") in _OWN_BLOCKS for block in list_at(value, "content"))
    )


def item_segments(path: Path, item: Any) -> list[Segment]:
    """Return the segments of the Responses item at `path`."""
    kind, role = text_at(item, "type"), parts.role(item)
    if role and kind in ("message", ""):
        speaker = ROLES.get(role, "harness")
        found = parts.content(speaker, (*path, "content"), item.get("content"))
        return found or [parts.opaque("other", path, item, speaker)]
    if kind in catalog.DIRECTIVES:
        return [parts.directive("schemas" if kind.endswith("_tools") else "other", path, item)]
    if kind in catalog.SUMMARIES and item.get("encrypted_content"):
        summary = parts.directive("summary", path, item)
        summary.source = "summary"
        return [summary]
    if kind == "agent_message":
        return [parts.opaque("harness", path, item)]
    if kind == "reasoning":
        texts = [text_at(part, "text") for key in ("summary", "content") for part in list_at(item, key)]
        flat = len(text_at(item, "encrypted_content")) // 4
        bodies = [parts.text_body(path, "\n".join(texts))]
        return [Segment("reasoning", path, bodies, extra_tokens=flat, by_agent=True, signed=True, keep_with_reply=True)]
    if kind in ("function_call", "custom_tool_call"):
        key = "arguments" if kind == "function_call" else "input"
        call = parts.call(path, (key,), item.get("name"), item.get("call_id"), item.get(key))
        call.caller_id = text_at(item, "caller", "caller_id")
        call.stays_open = bool(item.get("async")) or kind == "custom_tool_call"  # a script reports as it runs
        return [call]
    if kind.endswith("_output") and isinstance(item.get("output"), str | list):
        call_id = item.get("call_id") or (item.get("id") if kind == "local_shell_call_output" else None)
        return parts.result(path, ("output",), call_id, item["output"])
    return [_uncuttable_segment(path, item, kind)] if kind and kind != "memory_write" else []


def _uncuttable_segment(path: Path, item: dict[str, Any], kind: str) -> Segment:
    """Return a segment that is kept or dropped whole, for an item of a built-in tool or of an unknown type."""
    asks = kind.endswith(("_call", "_request")) or kind == "program"
    if picture := parts.media(path, item.get("output")):
        segment = Segment("result", path, signed=True, extra_tokens=picture.extra_tokens)
    else:
        segment = parts.opaque("other", path, item, "reply" if asks else "user")
    if asks:
        segment.kind, segment.tool = "call", kind.removesuffix("_call")
        segment.caller_id = text_at(item, "caller", "caller_id") or text_at(item, "approval_request_id")
    if kind in ("program", "mcp_approval_request"):
        segment.own_id = text_at(item, "call_id") or text_at(item, "id")
    call_id = item.get("call_id") or segment.own_id or (not asks and item.get("approval_request_id"))
    if call_id or kind.startswith("tool_search_"):  # a search that the server ran has no id, and pairs by order
        segment.kind, segment.call_id = "call" if asks else "result", str(call_id or "")
    if kind == "tool_search_output":
        tools = [tool for listed in list_at(item, "tools") for tool in list_at(listed, "tools") or [listed]]
        segment.loads = tuple(text_at(tool, "name") for tool in tools)  # a namespace lists its own
    return segment
