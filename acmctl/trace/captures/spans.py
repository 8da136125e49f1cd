"""The model calls in an export of OpenTelemetry spans, in the GenAI and OpenInference conventions."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from acmctl.trace.captures.attributes import as_text, attributes_as_dict, list_attribute, parse_if_string
from acmctl.trace.captures.chat import as_call, as_messages, as_tool, with_smolagents_calls
from acmctl.trace.captures.history import RoundTrip
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Message

INPUTS = ("llm.input_messages", "gen_ai.prompt", "gen_ai.input.messages")
OUTPUTS = ("llm.output_messages", "gen_ai.completion", "gen_ai.output.messages")
_TOOLS = ("gen_ai.tool.definitions", "llm.request.functions", "llm.tools")
_HOLDERS = ("spans", "batches", "resourceSpans", "scopeSpans", "instrumentationLibrarySpans")
_DETAILS = "gen_ai.client.inference.operation.details"
_DEEPEST = 12


class Span(NamedTuple):
    """One OpenTelemetry span, with its path in the file, its decoded attributes and its trace id."""

    place: Path
    value: dict[str, Any]
    attributes: dict[str, Any]
    trace: str


def find_spans(values: list[Any]) -> list[Span]:
    """Return the spans in a file's values, in the order of their start."""
    exported = any(get(value, "resourceSpans") for value in values[:20])
    if not exported and not next(_spans_in(values[:1], ()), None):
        return []
    return sorted((_read_span(place, value) for place, value in _spans_in(values, ())), key=_start_order)


def _spans_in(value: Any, place: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the path and value of each span nested in the value at `place`."""
    if isinstance(value, dict) and "name" in value and ("attributes" in value or "spanId" in value):
        yield place, value
    elif len(place) < _DEEPEST and isinstance(value, list | dict):
        keys: Any = range(len(value)) if isinstance(value, list) else filter(value.get, _HOLDERS)
        for key in keys:
            yield from _spans_in(value[key], (*place, key))


def _read_span(place: Path, value: dict[str, Any]) -> Span:
    """Return the span at `place`, with the attributes of its inference event merged in."""
    attributes = attributes_as_dict(value.get("attributes"))
    for event in list_at(value, "events"):
        if get(event, "name") == _DETAILS:
            attributes = attributes_as_dict(event.get("attributes")) | attributes
    trace = text_at(value, "traceId") or text_at(value, "trace_id") or text_at(value, "context", "trace_id")
    return Span(place, value, attributes, trace)


def _start_order(span: Span) -> tuple[int, str]:
    """Return a sort key for the span's start. It compares text, since nanoseconds are too large for a float."""
    time = str(span.value.get("startTimeUnixNano") or span.value.get("start_time") or "")
    return len(time), time


def model_calls(spans: list[Span]) -> list[RoundTrip]:
    """Return the request and reply of each model call in the spans.

    Spans of agents and chains repeat the prompt too, so they count only where there are no others.
    """
    asked = {index: sent for index, span in enumerate(spans) if (sent := _span_messages(span, INPUTS, "user"))}
    asked = {index: sent for index, sent in asked.items() if _is_inference(spans[index])} or asked
    results = {text_at(span.attributes, "gen_ai.tool.call.id"): span.attributes for span in spans}
    exchanges = []
    for index, sent in asked.items():
        span = spans[index]
        later = takewhile(lambda other: other not in asked, range(index + 1, len(spans)))
        run = [spans[other].attributes for other in (index, *later) if spans[other].trace == span.trace]
        reply = _span_messages(span, OUTPUTS, "assistant") or list(messages_from_outputs(run))
        exchanges.append(
            RoundTrip(span.place, _request_body(span.attributes, sent), "messages", _with_tool_results(reply, results))
        )
    return exchanges


def _is_inference(span: Span) -> bool:
    """True if the span is a call of a model, and not an agent or a chain around one."""
    operation = text_at(span.attributes, "gen_ai.operation.name")
    return span.attributes.get("openinference.span.kind", "LLM") == "LLM" and not operation.startswith("invoke_")


def _span_messages(span: Span, prefixes: tuple[str, ...], role: str) -> list[Message]:
    """Return the chat messages under the first of the attribute `prefixes` that the span has."""
    found = next(filter(None, (list_attribute(span.attributes, prefix) for prefix in prefixes)), [])
    if prefixes is OUTPUTS and all(get(one, "finish_reason") for one in found):  # then each is another choice
        found = found[:1]
    return [message for one in found for message in as_messages(get(one, "message") or one, role)]


def _request_body(attributes: dict[str, Any], messages: list[Message]) -> dict[str, Any]:
    """Return a chat request with these messages, and the span's model, system text and tools."""
    given = attributes.get("gen_ai.system_instructions")
    system = as_messages({"parts": list_at(parse_if_string(given)) or [{"content": given}]}, "system")
    system = [] if system == messages[:1] else system
    model = attributes.get("gen_ai.request.model") or attributes.get("llm.model_name")
    tools = next(filter(None, (list_attribute(attributes, prefix) for prefix in _TOOLS)), [])
    tools = tools or list_at(parse_if_string(attributes.get("llm.invocation_parameters")), "tools")
    body = {
        "model": model,
        "messages": system + _with_call_ids(with_smolagents_calls(messages)),
        "tools": list(map(as_tool, tools)),
    }
    return {key: value for key, value in body.items() if value}


def _with_call_ids(messages: list[Message]) -> list[Message]:
    """Return the messages, with each call that lacks an id given that of its result."""
    for index, message in enumerate(messages):
        calls = list_at(message, "tool_calls")
        for call, answer in zip(calls, messages[index + 1 : index + 1 + len(calls)], strict=False):
            call["id"] = call["id"] or answer.get("tool_call_id")
    return messages


def _with_tool_results(reply: list[Message], results: dict[str, dict[str, Any]]) -> list[Message]:
    """Return the reply followed by the results of its calls, which only the tools' own spans hold."""
    ids = filter(None, (text_at(call, "id") for call in list_at(reply, -1, "tool_calls")))
    found = ((name, get(results, name, "gen_ai.tool.call.result")) for name in ids)
    return reply + [{"role": "tool", "tool_call_id": name, "content": as_text(text)} for name, text in found if text]


def messages_from_outputs(run: list[dict[str, Any]]) -> Iterator[Message]:
    """Yield a message for each span's output, for exports in which only the first span holds the input."""
    waiting: list[str] = []
    for number, span in enumerate(span for span in run if span.get("gen_ai.output") is not None):
        output = span["gen_ai.output"]
        asked = [call for call in list_at(parse_if_string(output)) if get(call, "tool.name")]
        if span.get("gen_ai.operation.name") == "execute_tool" and waiting:
            yield {"role": "tool", "tool_call_id": waiting.pop(0), "content": as_text(output)}
        elif asked:
            waiting = [f"call_{number}_{index}" for index in range(len(asked))]
            named = zip(waiting, asked, strict=True)
            calls = [as_call(name, call["tool.name"], call.get("tool.args")) for name, call in named]
            yield {"role": "assistant", "content": None, "tool_calls": calls}
        else:
            yield {"role": "assistant", "content": as_text(output)}
