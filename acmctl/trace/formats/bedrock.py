"""Bedrock's Converse API, whose messages Strands keeps too. A block's one key says what it is."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import marks, parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.openai_chat import ROLES
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at
from acmctl.trace.model import Record, Segment

_MEDIA = ("image", "document", "video", "audio")
_GUARDED = ("guardContent", "text", "text")
_OWN = {"toolUse", "toolResult", "reasoningContent", "cachePoint", "guardContent", "citationsContent", *_MEDIA}


class Bedrock(Format):
    name = "bedrock"
    takes_turns = True
    known_fields = frozenset({"guardContent", "citationsContent", "searchResult", "redact_message"})

    def recognises(self, episode: Episode) -> bool:
        """True if blocks without a `type` have Converse's keys, or belong to a request with a `modelId`."""
        blocks = [block for r in episode.records for block in list_at(r.value, *_message_path(r.value), "content")]
        untyped = [block for block in blocks if isinstance(block, dict) and "type" not in block]
        named = episode.wrapper and any(get(episode.wrapper.value, *at) for at in parts.request_paths("modelId"))
        return any(named or _OWN.intersection(block) for block in untyped)

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the request's tool configuration and system text, without cache points."""
        found = parts.schemas(wrapper.value, *parts.request_paths("toolConfig"))
        said = parts.system(wrapper.value, *parts.request_paths("system"), ("data", "system_prompt"))
        return found + [segment for segment in said if not get(wrapper.value, *segment.path, "cachePoint")]

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a message's content blocks."""
        home, record.reply = _message_path(record.value), record
        message, path = get(record.value, *home), (*home, "content")
        kind = ROLES.get(parts.role(message), "harness")
        if not isinstance(blocks := get(message, "content"), list):
            return parts.content(kind, path, blocks)
        return [
            segment for index, block in enumerate(blocks) for segment in _block_segments(kind, (*path, index), block)
        ]

    def model(self, episode: Episode) -> str | None:
        """Return the request's `modelId`, or else its `model`."""
        return text_at(episode.wrapper and episode.wrapper.value, "modelId") or super().model(episode)

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a Converse text block."""
        return {"text": text}

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that move cache points out of the messages that are removed."""
        places = ((record, (*_message_path(record.value), "content")) for record in episode.records)
        return marks.move_bedrock(((*r.path, *at), list_at(r.value, *at), r in kept) for r, at in places)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each message that has the same role as the one before it, with a description."""
        for before, record in pairwise(records):
            if (role := _role(record)) and role == _role(before):
                yield record, "two messages of one role in a row"

    def malformed_records(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each message with a bad role, no content, or a misplaced call or result, with a description."""
        for record in records:
            role = _role(record)
            if role not in ("user", "assistant") or not record.segments:
                yield record, "a message with no content, or a role that Converse lacks"
            elif any(segment.kind == ("result" if role == "assistant" else "call") for segment in record.segments):
                yield record, "a result in the assistant's message" if role == "assistant" else "a call by the user"
            elif any(
                s.kind == "call" and s.partner and s.partner.record.number != record.number + 1 for s in record.segments
            ):
                yield record, "a call whose result is not in the next message"


def _message_path(value: Any) -> Path:
    """Return the path of the message in a record. Strands' session files wrap each one."""
    return ("message",) if get(value, "message_id") is not None and get(value, "message", "role") else ()


def _role(record: Record) -> str:
    """Return the role of the record's message, in lower case."""
    return parts.role(get(record.value, *_message_path(record.value)))


def _block_segments(kind: Kind, path: Path, block: Any) -> list[Segment]:
    """Return the segments of one content block. Plain text gets the given `kind`."""
    if isinstance(use := get(block, "toolUse"), dict):
        return [parts.call(path, ("toolUse", "input"), use.get("name"), use.get("toolUseId"), use.get("input"))]
    if isinstance(answer := get(block, "toolResult"), dict):
        failed, inner = answer.get("status") == "error", ("toolResult", "content")
        return parts.result(path, inner, answer.get("toolUseId"), answer.get("content"), failed, _media_segment)
    if thought := get(block, "reasoningContent"):
        sealed = text_at(thought, "reasoningText", "signature") or str(get(thought, "redactedContent") or "")
        return [parts.thinking(path, text_at(thought, "reasoningText", "text"), sealed)]
    if text := text_at(block, *_GUARDED):
        return [parts.text_segment(kind, path, parts.text_body((*path, *_GUARDED), text))]
    if text := text_at(block, "document", "source", "text"):
        return [Segment("document", path, [parts.text_body((*path, "document", "source", "text"), text)])]
    if get(block, "toolAddition") or get(block, "toolRemoval"):
        return [parts.directive("other", path, block, kind)]
    return [] if get(block, "cachePoint") else [_media_segment(path, block) or parts.block(kind, path, block)]


def _media_segment(path: Path, block: Any) -> Segment | None:
    """Return the segment of an image, document, video or audio block, or None for any other block."""
    kind = next((kind for kind in _MEDIA if get(block, kind, "source") and not get(block, kind, "source", "text")), "")
    return parts.attachment(path, kind, get(block, kind, "source", "bytes")) if kind else None
