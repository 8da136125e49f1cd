"""The Gemini API's `contents`, in the spelling of REST or of the Python SDK."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Record, Segment

IMAGE = 1120  # tokens, at the highest resolution
_HOMES: tuple[Path, ...] = ((), ("config",), ("generationConfig",))
_SCHEMAS = [(*home, key) for home in _HOMES for key in ("tools", "responseSchema", "response_schema")]
_RESPONSES = ("functionResponse", "function_response")


class Gemini(Format):
    name = "gemini"
    known_fields = frozenset({"executableCode", "executable_code", "codeExecutionResult", "code_execution_result"})
    home: ClassVar[Path] = ()
    """Where a record keeps its content."""

    def recognises(self, episode: Episode) -> bool:
        """True if the records hold `parts` under Gemini's roles."""
        turns = [record.value for record in episode.records if list_at(record.value, "parts")]
        if any(
            parts.role(turn) not in ("user", "model", "assistant", "function", "tool", "system", "") for turn in turns
        ):
            return False  # another protocol's, whose agent would pass for the user
        return any(parts.role(turn) in ("user", "model") or text_at(turn, "parts", 0, "text") for turn in turns)

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the request's tools, response schema and system instruction."""
        found = parts.schemas(wrapper.value, *_SCHEMAS)
        for path in ((*home, key) for home in _HOMES for key in ("systemInstruction", "system_instruction")):
            inner = (*path, "parts") if isinstance(get(wrapper.value, *path), dict) else path
            found += parts.content("system", inner, get(wrapper.value, *inner))
        return found

    def segments(self, record: Record) -> list[Segment]:
        """Return a turn's parts as segments, with responses first and calls last."""
        record.reply, by_model = record, _is_model_turn(record)
        found = read_parts((*self.home, "parts"), list_at(record.value, *self.home, "parts"), by_model)
        # Without ids, calls and responses pair by their order, so nothing may stand between them.
        found.sort(key=lambda segment: (segment.kind == "call") - (segment.kind == "result"))
        if not found and parts.role(record.value) in ("user", "model"):  # an empty turn still takes its place
            return [parts.opaque("other", (), record.value, "reply" if by_model else "user")]
        return parts.keep_reply_together(found)  # a signature stands on the first call alone

    def cross_reference(self, episode: Episode) -> None:
        """Join streamed replies, and clear a response's id if its call had none, so that they pair by order."""
        _join_steps(episode.records[max(episode.first_new_record - 1, 0) :])
        segments = [segment for record in episode.records[episode.first_new_record :] for segment in record.segments]
        named = {segment.call_id for segment in segments if segment.kind == "call"}
        earlier = episode.thread.call_ids
        for segment in segments if "" in named or "" in earlier else ():
            if segment.kind == "result" and segment.call_id not in named and segment.call_id not in earlier:
                segment.call_id = ""

    def text_block(self, text: str) -> dict[str, Any]:
        """Return a Gemini text part."""
        return {"text": text}

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each turn whose function calls or responses Gemini would refuse, with the reason."""
        for before, record in pairwise(records):
            asked, answered = _count_segments(before, "call"), _count_segments(record, "result")
            if asked != answered:
                yield record, "a turn whose function responses are not as many as the calls before it"
            if _count_segments(record, "call") and _is_model_turn(before):
                yield record, "a function call that does not follow a user's turn or a response"

    def malformed_records(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each turn that is empty, or has a call or response in the wrong role, with a description."""
        for record in records:
            by_model = _is_model_turn(record)
            if not record.segments:
                yield record, "a turn with neither a role nor parts"
            elif _count_segments(record, "result" if by_model else "call"):
                yield record, "a function response in the model's turn" if by_model else "a call not made by the model"


def _join_steps(records: Sequence[Record]) -> None:
    """Join the turns of a streamed reply into one step, and keep the function responses with it."""
    for before, record in pairwise(records):
        if _is_model_turn(before) and (_is_model_turn(record) or _count_segments(record, "result")):
            record.reply = before.reply
            for segment in record.segments:
                segment.keep_with_reply |= segment.kind == "result"


def read_parts(path: Path, listed: list[Any], by_model: bool) -> list[Segment]:
    """Return a segment for each of Gemini's parts in the list at `path`."""
    return [
        _with_signature(_part_segment((*path, index), part, by_model), part)
        for index, part in enumerate(listed)
        if part not in (None, "")
    ]


def is_media(part: Any) -> bool:
    """True if the part holds a file, inline or by reference."""
    return any(get(part, key) for key in ("inlineData", "inline_data", "fileData", "file_data"))


def result_segment(path: Path, call_id: Any, listed: dict[Path, Any]) -> Segment:
    """Return one result segment for the parts that answer a call, given by their paths. Media is never cut."""
    found = Segment("result", path, call_id=parts.identifier(call_id))
    bodies = []
    for place, part in listed.items():
        key = next((key for key in _RESPONSES if isinstance(get(part, key), dict)), None)
        found.extra_tokens += IMAGE * sum(map(is_media, [part, *list_at(part, key or "", "parts")]))
        if key and (response := part[key].get("response")) is not None:
            bodies.append(parts.json_body((*place, key, "response"), response))
            found.failed |= bool(get(response, "error"))
        elif not key and not is_media(part):
            bodies.append(parts.json_body(place, part))
    found.bodies = bodies
    return found


def _part_segment(path: Path, part: Any, by_model: bool) -> Segment:
    """Return the segment of one part: a call, a result, an image, a thought or a text."""
    for key in ("functionCall", "function_call"):
        if isinstance(call := get(part, key), dict):
            return parts.call(path, (key, "args"), call.get("name"), call.get("id"), call.get("args"))
    for key in _RESPONSES:
        if isinstance(get(part, key), dict):
            return result_segment(path, part[key].get("id"), {path: part})
    if is_media(part):
        return Segment("image", path, signed=True, extra_tokens=IMAGE, by_agent=by_model)
    return parts.block("reasoning" if get(part, "thought") else "reply" if by_model else "user", path, part)


def _with_signature(segment: Segment, part: Any) -> Segment:
    """Return the segment, marked as not to be cut if its part has a thought signature, which counts as tokens."""
    if signature := text_at(part, "thoughtSignature") or text_at(part, "thought_signature"):
        segment.signed, segment.extra_tokens = True, segment.extra_tokens + len(signature) // 4
    return segment


def _is_model_turn(record: Record) -> bool:
    """True if the record has the model's role."""
    return (parts.role(record.value) or parts.role(get(record.value, "content"))) in ("model", "assistant")


def _count_segments(record: Record, kind: str) -> int:
    """Return how many of the record's segments are of this kind."""
    return sum(segment.kind == kind for segment in record.segments)
