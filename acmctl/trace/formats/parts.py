"""Pieces that the formats share: texts, calls, results, and images."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.formats import marks
from acmctl.trace.formats.catalog import WHOLE
from acmctl.trace.formats.media import ANTHROPIC_IMAGE as ANTHROPIC_IMAGE
from acmctl.trace.formats.media import encoded_in, price, price_of
from acmctl.trace.jsontext import Path, dumps, get, loads, strings, text_at
from acmctl.trace.model import OVERLONG, Body, Segment

REQUESTS: tuple[Path, ...] = ((), ("request",), ("body",), ("responses_create_params",))
CACHE_MARKS = (marks.ANTHROPIC, marks.OPENAI)


def plain(path: Path, text: str) -> Body:
    return Body(path, text, [((), text)])


def structure(path: Path, value: Any) -> Body:
    """Any JSON value. Its strings may be cut; its keys and other values stay."""
    return Body(path, value, list(strings(value)))


def said(kind: Kind, path: Path, body: Body) -> Segment:
    """A text, of the kind that its role gives it."""
    return Segment(kind, path, [body], by_agent=kind in ("reply", "reasoning"))


def content(kind: Kind, path: Path, value: Any) -> list[Segment]:
    """A message's content, which is a string or a list of blocks."""
    if isinstance(value, list):
        return [block(kind, (*path, index), item) for index, item in enumerate(value)]
    return [said(kind, path, structure(path, value))] if value not in (None, "") else []


def block(kind: Kind, path: Path, value: Any) -> Segment:
    """A content block that is neither a call, a result nor reasoning."""
    if isinstance(value, str):
        return said(kind, path, plain(path, value))
    for key in ("text", "refusal"):
        if isinstance(get(value, key), str):
            return said(kind, path, plain((*path, key), value[key]))
    if picture := media(path, value):
        picture.by_agent = kind == "reply"
        return picture
    for inner in (("content",), ("source", "data")):
        if text_at(value, "type") in ("file", "document") and (text := text_at(value, *inner)):
            return Segment("document", path, [plain((*path, *inner), text)])
    return opaque("document" if text_at(value, "type") in ("document", "search_result") else "other", path, value, kind)


def opaque(kind: Kind, path: Path, value: Any, speaker: Kind = "user") -> Segment:
    """Something that acmctl does not understand: counted as its JSON, and never cut."""
    if isinstance(value, dict):  # a compaction may add these, and no model reads them
        value = {key: item for key, item in value.items() if key not in ("_acm", *CACHE_MARKS)}
    segment, shown = Segment(kind, path, signed=True, by_agent=speaker == "reply"), dumps(value)
    for text, cost in encoded_in(value):
        shown = shown.replace(dumps(text)[1:-1], "", 1)
        segment.extra_tokens, segment.warning = segment.extra_tokens + cost.tokens, segment.warning or cost.warning
    segment.bodies = [plain(path, shown)]
    return segment


def directive(kind: Kind, path: Path, value: Any, speaker: Kind = "user") -> Segment:
    """Something that changes what the provider does, and so stays whole."""
    segment = opaque(kind, path, value, speaker)
    segment.required = True
    return segment


def media(path: Path, value: Any) -> Segment | None:
    cost = price(value)
    return Segment("image", path, signed=True, extra_tokens=cost.tokens, warning=cost.warning) if cost else None


def attachment(path: Path, media_type: str, data: Any, by_agent: bool = False) -> Segment:
    cost = price_of(media_type, data)
    return Segment("image", path, signed=True, extra_tokens=cost.tokens, warning=cost.warning, by_agent=by_agent)


def reasoning(path: Path, part: Any, providers: Any) -> Segment:
    """A part of the AI SDK, which keeps each provider's seal under that provider's name."""
    seals = {str(at[-1]): text for at, text in strings(providers)}
    seal = next((text for key, text in seals.items() if key != "itemId"), "")
    thought = thinking(path, text_at(part, "text") or text_at(part, "reasoning"), seal)
    thought.keep_with_reply = "itemId" in seals  # a Responses reasoning item
    return thought


def summary(path: Path, text: str) -> Segment:
    """A harness's summary that is a record of its own."""
    return Segment("summary", (), [plain(path, text)], source="summary")


def thinking(path: Path, text: str, signature: str) -> Segment:
    """Anthropic's thinking. Where the text is withheld, the signature holds it encrypted."""
    flat = 0 if text else len(signature) // 4
    return Segment("reasoning", path, [plain(path, text)], by_agent=True, signed=True, extra_tokens=flat)


def call(path: Path, inner: Path, tool: Any, call_id: Any, arguments: Any) -> Segment:
    """A tool call at `path` whose arguments lie at `inner`, as an object, as JSON in a string, or as plain text."""
    body, parsed = structure((*path, *inner), arguments), arguments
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
    """A tool's result at `path` whose content lies at `inner`, followed by the images in it."""
    bodies, images, flat, signed = [], [], 0, False
    place = (*path, *inner)
    listed = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    for where, item in [((*place, i), item) for i, item in enumerate(value)] if listed else [(place, value)]:
        if image := media(where, item):
            images.append(image)
        elif listed and isinstance(item.get("text"), str):
            bodies.append(_output((*where, "text"), item["text"]))
        elif listed and text_at(item, "type") in WHOLE - {"search_result"}:  # a marker in one would be refused
            whole = opaque("other", where, item)
            bodies += whole.bodies
            flat, signed = flat + whole.extra_tokens, True
        elif item is not None:
            bodies.append(_output(where, item))
    answer = Segment(
        "result", path, bodies, call_id=identifier(call_id), failed=failed, extra_tokens=flat, signed=signed
    )
    for image in images:
        image.parent = answer
    return [answer, *images]


def paired(call: Segment, result: Segment) -> list[Segment]:
    """A call and the result that is stored inside it, whatever their ids: some models give all their calls one."""
    call.partner, result.partner = result, call
    return [call, result]


def as_one(segments: list[Segment]) -> list[Segment]:
    """Where a reply with calls cannot be taken apart, all of it stays or goes."""
    if any(segment.kind == "call" for segment in segments):
        for segment in segments:
            segment.keep_with_reply = segment.by_agent
    return segments


def in_steps(steps: Iterable[list[Segment]]) -> list[Segment]:
    """The segments of a record that holds several replies, each with its results, in the order that they are read."""
    found: list[Segment] = []
    for number, step in enumerate(filter(None, steps)):
        for segment in step:
            segment.reply = number
        found += sorted(step, key=lambda segment: not segment.by_agent) if step[0].by_agent else step
    return found


def schemas(wrapper: Any, *places: Path) -> list[Segment]:
    found = [(place, get(wrapper, *place)) for place in places]
    return [
        Segment("schemas", at, [plain(at, dumps(_loaded(tools)))], signed=True, required=True)
        for at, tools in found
        if tools
    ]


def system(wrapper: Any, *places: Path) -> list[Segment]:
    return [segment for at in places for segment in content("system", at, get(wrapper, *at))]


def preamble(wrapper: Any) -> list[Segment]:
    """The `tools` and `system` of a request."""
    return [*schemas(wrapper, *in_request("tools")), *system(wrapper, *in_request("system"))]


def _loaded(tools: Any) -> Any:
    """Without the deferred tools, which the model does not see until something loads them."""
    if isinstance(tools, list):
        return [_loaded(tool) for tool in tools if not get(tool, "defer_loading")]
    return {**tools, "tools": _loaded(get(tools, "tools"))} if get(tools, "type") == "namespace" else tools


def in_request(*names: str | Path) -> list[Path]:
    """Where a wrapper may hold these fields of its request."""
    return [(*at, *((name,) if isinstance(name, str) else name)) for at in REQUESTS for name in names]


def role(message: Any) -> str:
    """In lower case, however a person or an SDK's enum spelt it."""
    return text_at(message, "role").strip().lower()


def identifier(value: Any) -> str:
    return "" if value is None else str(value)


def _output(path: Path, value: Any) -> Body:
    """Output that a harness wrapped in JSON is cut inside the wrapping. Other JSON is text like any other."""
    if not isinstance(value, str) or not value.startswith(('{"', '"')) or "\n" in value:
        return structure(path, value)
    if body := _json_inside(path, value):
        wrapped = sum(len(text) for _, text in body.texts if len(text) > OVERLONG)
        respells = any(dumps(text) not in value for _, text in body.texts)  # a cut would change its escapes
        if (
            (2 * wrapped > len(value) and not respells)
            or value.startswith('{"output":')
            or '"wall_time_seconds":' in value[:200]
        ):
            return body
    return plain(path, value)


def _json_inside(path: Path, value: Any) -> Body | None:
    try:
        return Body(path, value, list(strings(loads(value))), encoded=True) if isinstance(value, str) else None
    except ValueError:
        return None
