"""pydantic-ai's requests and responses, as `all_messages_json` writes them."""

from collections.abc import Collection
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.media import attachment_price
from acmctl.trace.jsontext import DELETE, Edits, Path, get, list_at, text_at
from acmctl.trace.model import Record, Segment

_TEXTS: dict[str, Kind] = {
    "system-prompt": "system",
    "user-prompt": "user",
    "retry-prompt": "harness",
    "retry-feedback": "harness",
    "text": "reply",
}
_ITEMS = (
    "text-content",
    "cache-point",
    "binary",
    "uploaded-file",
    "image-url",
    "audio-url",
    "video-url",
    "document-url",
)
_STAY = ("capability", "instruction-baseline", "compaction")  # as does each kind of delta


class PydanticAi(Format):
    name = "pydantic-ai"
    known_fields = frozenset(
        {"instructions", "provider_details", "failed_attempts", "provider_name", "transcript", "url"}
    )

    def recognises(self, episode: Episode) -> bool:
        """True if a message's first part has a `part_kind`."""
        return any(text_at(record.value, "parts", 0, "part_kind") for record in episode.records)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a request's or a response's parts."""
        record.reply, by_agent = record, get(record.value, "kind") == "response"
        listed = enumerate(list_at(record.value, "parts"))
        return [segment for index, part in listed for segment in _part_segments(("parts", index), part, by_agent)]

    def cross_reference(self, episode: Episode) -> None:
        """Add a system segment for the first `instructions`.

        Each request repeats them, but the model reads them once.
        """
        if not any(text_at(record.value, "instructions") for record in episode.records[episode.first_new_record :]):
            return  # so that a growing history without any is not searched again on each request
        first = next(record for record in episode.records if text_at(record.value, "instructions"))
        given = episode.wrapper and get(episode.wrapper.value, "system")
        if not given and first in episode.records[episode.first_new_record :]:
            text = parts.text_body(("instructions",), first.value["instructions"])
            first.segments.insert(0, Segment("system", ("instructions",), [text], signed=True, required=True))

    def model(self, episode: Episode) -> str | None:
        """Return the model that the wrapper names, or else that of the newest response."""
        return super().model(episode) or episode.newest_text("model_name")

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that leave an empty list of parts where all were dropped, so that the message still loads."""
        homes = {record.path for record in kept}
        return {
            path: [] for path, value in edits.items() if value is DELETE and path[-1] == "parts" and path[:-1] in homes
        }

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a pydantic-ai text part."""
        return {"part_kind": "text", "content": text}


def _part_segments(path: Path, part: Any, by_agent: bool) -> list[Segment]:
    """Return the segments of one part of a request, or of a response if `by_agent`."""
    kind, content, call_id = text_at(part, "part_kind"), get(part, "content"), get(part, "tool_call_id")
    speaker: Kind = "reply" if by_agent else "user"
    if kind == "tool-call":
        return [parts.call(path, ("args",), part.get("tool_name"), call_id, part.get("args"))]
    if kind == "tool-return" or (kind == "retry-prompt" and part.get("tool_name")):
        failed = kind == "retry-prompt" or part.get("outcome") not in (None, "success")
        return [_with_content(Segment("result", path, call_id=parts.identifier(call_id), failed=failed), content)]
    if kind in _TEXTS and content is not None:
        return [_with_content(Segment(_TEXTS[kind], path, by_agent=kind == "text"), content)] if content else []
    if kind == "thinking":
        thought = parts.thinking(path, text_at(part, "content"), text_at(part, "signature"))
        thought.keep_with_reply = text_at(part, "id").startswith("rs_")  # a Responses reasoning item
        return [thought]
    if kind == "file":
        return [parts.attachment(path, text_at(content, "media_type"), get(content, "data"), by_agent)]
    if kind in _STAY or kind.endswith("-delta"):
        return [parts.directive("other", path, part, speaker)]
    other = parts.opaque("other", path, part, speaker)
    other.keep_with_reply = by_agent  # a call that the provider ran, and its result
    return [other]


def _with_content(segment: Segment, content: Any) -> Segment:
    """Return the segment with `content` as its bodies. Each file in the content adds its cost in tokens."""
    path = (*segment.path, "content")
    if not any(text_at(item, "kind") in _ITEMS for item in list_at(content)):
        segment.bodies = [] if content is None else [parts.json_body(path, content)]
        return segment
    for index, item in enumerate(content):
        if (kind := text_at(item, "kind")) == "text-content":
            segment.bodies = [*segment.bodies, parts.text_body((*path, index, "content"), text_at(item, "content"))]
        elif kind not in _ITEMS:
            segment.bodies = [*segment.bodies, parts.json_body((*path, index), item)]
        elif kind != "cache-point":
            segment.extra_tokens += attachment_price(text_at(item, "media_type") or kind, item.get("data")).tokens
    return segment
