"""Builds the segments that all formats share: texts, calls, results and images."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.formats import marks
from acmctl.trace.formats.catalog import WHOLE
from acmctl.trace.formats.media import ANTHROPIC_IMAGE as ANTHROPIC_IMAGE
from acmctl.trace.formats.media import attachment_price, block_price, encoded_strings
from acmctl.trace.jsontext import Path, dumps, get, loads, strings, text_at
from acmctl.trace.model import OVERLONG, Body, Segment

REQUESTS: tuple[Path, ...] = ((), ("request",), ("body",), ("responses_create_params",))
IDENTIFYING_FIELDS = ("uuid", "role", "type", "tool_call_id", "call_id")
"""The fields by which the formats tell one record from another. Compaction leaves them as they are."""
WORKING_FOLDER = "cwd"
CACHE_MARKS = (marks.ANTHROPIC, marks.OPENAI)


def text_body(path: Path, text: str) -> Body:
    """Return the body for one plain string at `path`."""
    return Body(path, text, [((), text)])


def json_body(path: Path, value: Any) -> Body:
    """Return the body for any JSON value at `path`. Its strings may be cut, and its keys and other values stay."""
    return Body(path, value, list(strings(value)))


def text_segment(kind: Kind, path: Path, body: Body) -> Segment:
    """Return a text segment of this kind, at `path` in its record."""
    return Segment(kind, path, [body], by_agent=kind in ("reply", "reasoning"))


def content(kind: Kind, path: Path, value: Any) -> list[Segment]:
    """Return the segments of a message's content, which is a string or a list of blocks."""
    if isinstance(value, list):
        return [block(kind, (*path, index), item) for index, item in enumerate(value)]
    return [text_segment(kind, path, json_body(path, value))] if value not in (None, "") else []


def block(kind: Kind, path: Path, value: Any) -> Segment:
    """Return the segment of a content block that is not a call, a result or reasoning."""
    if isinstance(value, str):
        return text_segment(kind, path, text_body(path, value))
    for key in ("text", "refusal"):
        if isinstance(get(value, key), str):
            return text_segment(kind, path, text_body((*path, key), value[key]))
    if picture := media(path, value):
        picture.by_agent = kind == "reply"
        return picture
    for inner in (("content",), ("source", "data")):
        if text_at(value, "type") in ("file", "document") and (text := text_at(value, *inner)):
            return Segment("document", path, [text_body((*path, *inner), text)])
    return opaque("document" if text_at(value, "type") in ("document", "search_result") else "other", path, value, kind)


def opaque(kind: Kind, path: Path, value: Any, speaker: Kind = "user") -> Segment:
    """Return a segment for a value that acmctl does not understand. It is counted as its JSON, and never cut."""
    if isinstance(value, dict):  # a compaction may add these, and no model reads them
        value = {key: item for key, item in value.items() if key not in ("_acm", *CACHE_MARKS)}
    segment, shown = Segment(kind, path, signed=True, by_agent=speaker == "reply"), dumps(value)
    for text, cost in encoded_strings(value):
        shown = shown.replace(dumps(text)[1:-1], "", 1)
        segment.extra_tokens, segment.warning = segment.extra_tokens + cost.tokens, segment.warning or cost.warning
    segment.bodies = [text_body(path, shown)]
    return segment


def directive(kind: Kind, path: Path, value: Any, speaker: Kind = "user") -> Segment:
    """Return a segment that is always kept whole, for a value that changes what the provider does."""
    segment = opaque(kind, path, value, speaker)
    segment.required = True
    return segment


def media(path: Path, value: Any) -> Segment | None:
    """Return the segment of an image, PDF or recording, or None if the block is none of those."""
    cost = block_price(value)
    return Segment("image", path, signed=True, extra_tokens=cost.tokens, warning=cost.warning) if cost else None


def attachment(path: Path, media_type: str, data: Any, by_agent: bool = False) -> Segment:
    """Return the segment of an attached file, given as bytes, in base64 or as a link."""
    cost = attachment_price(media_type, data)
    return Segment("image", path, signed=True, extra_tokens=cost.tokens, warning=cost.warning, by_agent=by_agent)


def ai_sdk_reasoning(path: Path, part: Any, providers: Any) -> Segment:
    """Return the segment of a reasoning part of the AI SDK. `providers` holds each provider's signature."""
    seals = {str(at[-1]): text for at, text in strings(providers)}
    seal = next((text for key, text in seals.items() if key != "itemId"), "")
    thought = thinking(path, text_at(part, "text") or text_at(part, "reasoning"), seal)
    thought.keep_with_reply = "itemId" in seals  # a Responses reasoning item
    return thought


def summary(path: Path, text: str) -> Segment:
    """Return the segment of a harness's summary that is a record of its own."""
    return Segment("summary", (), [text_body(path, text)], source="summary")


def thinking(path: Path, text: str, signature: str) -> Segment:
    """Return the segment of signed thinking. If the text is withheld, its size is estimated from the signature."""
    flat = 0 if text else len(signature) // 4
    return Segment("reasoning", path, [text_body(path, text)], by_agent=True, signed=True, extra_tokens=flat)


def call(path: Path, inner: Path, tool: Any, call_id: Any, arguments: Any) -> Segment:
    """Return the segment of the tool call at `path`. Its arguments are at `inner`, relative to that path.

    They may be an object, JSON in a string, or plain text.
    """
    body, parsed = json_body((*path, *inner), arguments), arguments
    if isinstance(arguments, str):
        with contextlib.suppress(ValueError):  # parsed once, so that its strings are held once
            body = Body(body.path, arguments, list(strings(parsed := loads(arguments))), encoded=True)
    bodies = [] if arguments is None else [body]
    return Segment("call", path, bodies, str(tool or ""), identifier(call_id), parsed, by_agent=True)


def result(
    path: Path,
    inner: Path,
    call_id: Any,
    value: Any,
    failed: bool = False,
    media: Callable[[Path, Any], Segment | None] = media,
) -> list[Segment]:
    """Return the segment of the tool result at `path`, followed by those of the images in it.

    Its content, `value`, is at `inner`, relative to that path.
    """
    bodies, images, flat, signed = [], [], 0, False
    place = (*path, *inner)
    listed = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    for where, item in [((*place, i), item) for i, item in enumerate(value)] if listed else [(place, value)]:
        if image := media(where, item):
            images.append(image)
        elif listed and isinstance(item.get("text"), str):
            bodies.append(_output_body((*where, "text"), item["text"]))
        elif listed and text_at(item, "type") in WHOLE - {"search_result"}:  # a marker in one would be refused
            whole = opaque("other", where, item)
            bodies += whole.bodies
            flat, signed = flat + whole.extra_tokens, True
        elif item is not None:
            bodies.append(_output_body(where, item))
    answer = Segment(
        "result", path, bodies, call_id=identifier(call_id), failed=failed, extra_tokens=flat, signed=signed
    )
    for image in images:
        image.parent = answer
    return [answer, *images]


def paired(call: Segment, result: Segment) -> list[Segment]:
    """Make a call and its result partners whatever their ids, and return both. Some models reuse one id."""
    call.partner, result.partner = result, call
    return [call, result]


def keep_reply_together(segments: list[Segment]) -> list[Segment]:
    """Return the segments, marked so that a reply with calls is kept or dropped as a whole."""
    if any(segment.kind == "call" for segment in segments):
        for segment in segments:
            segment.keep_with_reply = segment.by_agent
    return segments


def in_steps(steps: Iterable[list[Segment]]) -> list[Segment]:
    """Return the segments of a record that holds several replies, numbered by reply and in reading order."""
    found: list[Segment] = []
    for number, step in enumerate(filter(None, steps)):
        for segment in step:
            segment.reply = number
        found += sorted(step, key=lambda segment: not segment.by_agent) if step[0].by_agent else step
    return found


def schemas(wrapper: Any, *places: Path) -> list[Segment]:
    """Return a segment, always kept whole, for each of the paths at which the wrapper has tool schemas."""
    found = [(place, get(wrapper, *place)) for place in places]
    return [
        Segment("schemas", at, [text_body(at, dumps(_without_deferred_tools(tools)))], signed=True, required=True)
        for at, tools in found
        if tools
    ]


def system(wrapper: Any, *places: Path) -> list[Segment]:
    """Return the segments of the system text at these paths of the wrapper."""
    return [segment for at in places for segment in content("system", at, get(wrapper, *at))]


def tools_and_system(wrapper: Any) -> list[Segment]:
    """Return the segments of a request's `tools` and `system`."""
    return [*schemas(wrapper, *request_paths("tools")), *system(wrapper, *request_paths("system"))]


def _without_deferred_tools(tools: Any) -> Any:
    """Return the tools without the deferred ones, which the model does not see until they are loaded."""
    if isinstance(tools, list):
        return [_without_deferred_tools(tool) for tool in tools if not get(tool, "defer_loading")]
    return (
        {**tools, "tools": _without_deferred_tools(get(tools, "tools"))} if get(tools, "type") == "namespace" else tools
    )


def request_paths(*names: str | Path) -> list[Path]:
    """Return every path at which a wrapper may hold these fields of its request."""
    return [(*at, *((name,) if isinstance(name, str) else name)) for at in REQUESTS for name in names]


def role(message: Any) -> str:
    """Return the message's role in lower case, or ""."""
    return text_at(message, "role").strip().lower()


def identifier(value: Any) -> str:
    """Return an id as a string, which is empty for None."""
    return "" if value is None else str(value)


def _output_body(path: Path, value: Any) -> Body:
    """Return the body of a tool's output. If a harness wrapped it in JSON, only the strings inside may be cut."""
    if not isinstance(value, str) or not value.startswith(('{"', '"')) or "\n" in value:
        return json_body(path, value)
    if body := _encoded_json_body(path, value):
        wrapped = sum(len(text) for _, text in body.texts if len(text) > OVERLONG)
        respells = any(dumps(text) not in value for _, text in body.texts)  # a cut would change its escapes
        if (
            (2 * wrapped > len(value) and not respells)
            or value.startswith('{"output":')
            or '"wall_time_seconds":' in value[:200]
        ):
            return body
    return text_body(path, value)


def _encoded_json_body(path: Path, value: Any) -> Body | None:
    """Return the body of a string that holds JSON, or None if the value is not such a string."""
    try:
        return Body(path, value, list(strings(loads(value))), encoded=True) if isinstance(value, str) else None
    except ValueError:
        return None
