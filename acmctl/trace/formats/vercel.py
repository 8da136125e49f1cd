"""The Vercel AI SDK's messages: those for a model, with `content`, and those of `useChat`, with `parts`."""

from collections.abc import Collection
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.openai_chat import ROLES
from acmctl.trace.jsontext import DELETE, Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SHOWN_ONLY = ("step-start", "source", "data-")  # the starts of types that are not sent to a model
_OUTPUTS = ("output", "result", "errorText")


class Vercel(Format):
    name = "vercel"
    known_fields = frozenset(
        {"tool-approval-request", "tool-approval-response", "providerOptions", "title", "filename"}
    )

    def recognises(self, episode: Episode) -> bool:
        """True for messages with the AI SDK's typed parts or tool invocations, and without OpenAI's calls."""
        messages = [record.value for record in episode.records if parts.role(record.value) in (*ROLES, "tool")]
        if any(get(message, "tool_calls") for message in messages):
            return False
        return any(
            list_at(message, "toolInvocations")
            or any(get(part, "type") == "text" and "text" in part for part in list_at(message, "parts"))
            or any(get(part, "toolCallId") and get(part, "type") for part in _message_parts(message))
            for message in messages
        )

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the tool schemas and system text of the request around the messages."""
        return parts.tools_and_system(wrapper.value)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a message, which may hold several steps. Parts for display only are left out."""
        message, record.reply = record.value, record
        if not parts.role(message):
            return []
        kind, key = ROLES.get(parts.role(message), "harness"), "parts" if list_at(message, "parts") else "content"
        repeated = ("content", "reasoning", "toolInvocations") if key == "parts" else ()  # for older clients
        copies = [Copy((name,)) for name in repeated if message.get(name)]
        steps: list[list[Segment]] = [[] if _message_parts(message) else parts.content(kind, (key,), message.get(key))]
        for index, part in enumerate(_message_parts(message)):
            steps += [[]] if get(part, "type") == "step-start" else []
            if text_at(part, "type").startswith(_SHOWN_ONLY):
                copies.append(Copy((key, index), False))
            else:
                steps[-1] += _part_segments(kind, (key, index), part)
        for index, invocation in enumerate(list_at(message, "toolInvocations") if key == "content" else ()):
            steps[-1] += _invocation_segments(("toolInvocations", index), (), invocation)
        record.copies = copies
        return parts.in_steps(steps)

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that make dropped content an empty string, so that the message still loads."""
        homes = {record.path for record in kept if not record.essential}
        return {
            p: "" for p, value in edits.items() if value in (None, DELETE) and p[-1] == "content" and p[:-1] in homes
        }


def _message_parts(message: Any) -> list[Any]:
    """Return the message's list of `parts`, or else of `content`."""
    return list_at(message, "parts") or list_at(message, "content")


def _part_segments(kind: Kind, path: Path, part: Any) -> list[Segment]:
    """Return the segments of one part of a message. Plain text gets the given `kind`."""
    match text_at(part, "type"):
        case "tool-call" if "state" not in part:
            key = "args" if "args" in part else "input"
            call = parts.call(path, (key,), part.get("toolName"), part.get("toolCallId"), part.get(key))
            call.own_id = call.call_id or ""
            return [call]
        case "tool-result" if "state" not in part:
            sort = text_at(part, "output", "type")
            inner = ("output", "reason" if sort == "execution-denied" else "value") if sort else (_output_key(part),)
            failed = sort.startswith(("error", "execution")) or part.get("isError") is True
            return parts.result(path, inner, part.get("toolCallId"), get(part, *inner), failed, _media_segment)
        case "tool-approval-request" | "tool-approval-response" as name:
            approval, asks = parts.opaque("other", path, part, kind), name.endswith("request")
            approval.own_id = text_at(part, "approvalId") if asks else ""
            approval.caller_id = text_at(part, "toolCallId" if asks else "approvalId")
            return [approval]
        case "tool-invocation" if "toolInvocation" in part:
            return _invocation_segments(path, ("toolInvocation",), part["toolInvocation"])
        case name if name.startswith("tool-") or name == "dynamic-tool":
            return _invocation_segments(path, (), {"toolName": name.removeprefix("tool-"), **part})
        case "reasoning":
            return [parts.ai_sdk_reasoning(path, part, part.get("providerOptions") or part.get("providerMetadata"))]
        case "text" | "" if "" in (part, get(part, "text")):
            return []
    return [_media_segment(path, part, kind == "reply") or parts.block(kind, path, part)]


def _invocation_segments(path: Path, inner: Path, fields: Any) -> list[Segment]:
    """Return the call in a tool part, and its result if the same part holds one."""
    call_id, given = (
        get(fields, "toolCallId"),
        next((k for k in ("input", "args", "rawInput") if get(fields, k)), "input"),
    )
    call = parts.call(path, (*inner, given), get(fields, "toolName"), call_id, get(fields, given))
    if get(fields, key := _output_key(fields)) is None:
        call.call_id = None if text_at(fields, "state").startswith(("output", "result")) else call.call_id
        return [call]
    result = parts.result((*path, *inner, key), (), call_id, fields[key], key == "errorText", lambda *_: None)[0]
    return parts.paired(call, result)


def _output_key(fields: Any) -> str:
    """Return the key under which a tool part holds its output or error."""
    return next((key for key in _OUTPUTS if get(fields, key) is not None), "output")


def _media_segment(path: Path, part: Any, by_agent: bool = False) -> Segment | None:
    """Return the segment of an image or file part, or None for any other part."""
    if not (kind := text_at(part, "type")).startswith(("image", "file", "media")):
        return None
    data = part.get("data") or part.get("url") or part.get("image")
    return parts.attachment(path, text_at(part, "mediaType") or text_at(part, "mimeType") or kind, data, by_agent)
