"""The model calls in an export of Langfuse: a trace with its observations, or a list of either."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from acmctl.trace.captures.attributes import as_text, attributes_as_dict, parse_if_string
from acmctl.trace.captures.chat import as_tool, normalised_call
from acmctl.trace.captures.history import RoundTrip
from acmctl.trace.captures.spans import Span, model_calls
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Message

Observed = tuple[Path, dict[str, Any]]
_HOLDERS = ("trace", "traces", "observations", "data")
_DEEPEST = 8
_ANSWERS: tuple[Path, ...] = (("choices", 0, "message"), ("message",), ("candidates", 0, "content"), ("content",))
_ITEMS = ("message", "function_call", "reasoning")  # of a Responses output


def find_observations(values: list[Any]) -> list[Observed]:
    """Return each observation in a Langfuse export with its path, once, in the order of their start."""
    if not next(_observations_in(values[:1], ()), None):
        return []
    found = {text_at(value, "id"): (place, value) for place, value in _observations_in(values, ())}
    return sorted(found.values(), key=lambda one: text_at(one[1], "startTime") or text_at(one[1], "start_time"))


def _observations_in(value: Any, place: Path) -> Iterator[Observed]:
    """Yield the path and value of each observation nested in the value at `place`."""
    if text_at(value, "type").isupper() and any(text_at(value, key) for key in ("traceId", "trace_id")):
        yield place, value
    elif len(place) < _DEEPEST and isinstance(value, list | dict):
        keys: Any = range(len(value)) if isinstance(value, list) else filter(value.get, _HOLDERS)
        for key in keys:
            yield from _observations_in(value[key], (*place, key))


def generations(observations: list[Observed]) -> list[RoundTrip]:
    """Return the request and reply of each model call. One that only encloses other calls is left out."""
    asked = [(one, trip) for at, one in observations if one["type"] == "GENERATION" and (trip := _round_trip(at, one))]
    outer = {text_at(one, key) for one, _ in asked for key in ("parentObservationId", "parent_observation_id")}
    trips = [trip for one, trip in asked if text_at(one, "id") not in outer]
    for before, trip in pairwise(trips):
        if get(trip.body, "messages", 0, "role") == "tool":  # its SDK logs only what is new
            trip.body["messages"][:0] = [*before.body["messages"], *before.reply]
    for trip in trips:
        trip.body["messages"] = list(_with_result_ids(trip.body["messages"]))
    return trips


def _round_trip(place: Path, generation: dict[str, Any]) -> RoundTrip | None:
    """Return the request and reply of one model call, or None if it has no input messages.

    Messages stay in the form of the SDK that logged them. Those that came by OpenTelemetry are read as a span's.
    """
    body, output = _request_body(generation), generation.get("output")
    if body and not any(get(part, "type") for one in body["messages"] for part in list_at(one, "parts")):
        return RoundTrip(place, body, "messages", _reply_messages(output, body["messages"][-1]))
    logged = {"gen_ai.input.messages": body["messages"], "gen_ai.output.messages": output} if body else {}
    attributes = (
        attributes_as_dict(parse_if_string(get(parse_if_string(generation.get("metadata")), "attributes"))) | logged
    )
    attributes.setdefault("gen_ai.request.model", generation.get("model"))
    for trip in model_calls([Span(place, generation, attributes, "")]):
        return trip if trip.reply else trip._replace(reply=_reply_messages(output, {}))
    return None


def _request_body(generation: dict[str, Any]) -> dict[str, Any]:
    """Return a model call's input as a request body, or {} if it has no messages."""
    given = parse_if_string(generation.get("input"))
    listed = list_at(given) or next(
        filter(None, (list_at(given, key) for key in ("messages", "input", "contents"))), []
    )
    if prompt := text_at(given, "contents"):
        listed = [{"role": "user", "parts": [{"text": prompt}]}]
    tools = list_at(given, "tools") or list_at(parse_if_string(generation.get("metadata")), "tools")
    # LangChain's handler lists each tool's definition among the messages.
    defined = [one for one in listed if get(one, "role") == "tool" and get(one, "content", "function")]
    messages = [one for one in listed if (get(one, "role") or get(one, "type")) and one not in defined]
    tools = [as_tool(tool) if isinstance(tool, str) else tool for tool in tools] + [one["content"] for one in defined]
    body = {
        "model": generation.get("model"),
        "system": get(given, "system"),
        "config": {key: value for key in ("system_instruction", "tools") if (value := get(given, "config", key))},
        "messages": messages,
        "tools": tools,
    }
    return {key: value for key, value in body.items() if value} if messages else {}


def _with_result_ids(messages: list[Message]) -> Iterator[Message]:
    """Yield the messages, with each tool result given the `tool` role and the id of its call.

    Some SDKs log a result without its call's id, and LangChain's may give it its tool's name for a role.
    """
    waiting: list[dict[str, Any]] = []
    for message in messages:
        role = text_at(message, "role")
        call = next((one for one in waiting if role in ("tool", one["function"]["name"])), None)
        if (call or role == "tool") and "tool_call_id" not in message and isinstance(message.get("content"), str):
            waiting = [one for one in waiting if one is not call]
            yield message | {"role": "tool", "tool_call_id": get(call, "id")}
        else:
            calls = list_at(message, "tool_calls") or list_at(message, "additional_kwargs", "tool_calls")
            waiting = list(map(normalised_call, calls))
            yield message


def _reply_messages(output: Any, last: Message) -> list[Message]:
    """Return a model call's output as messages, in the same form as the request's `last` message."""
    value = parse_if_string(output)
    value = next((get(value, *home) for home in _ANSWERS if text_at(value, *home, "role")), value)
    if text_at(value, "role"):
        return [value]
    if (listed := list_at(value)) and all(get(one, "role") or get(one, "type") in _ITEMS for one in listed):
        return listed
    if listed and all(get(one, "toolCallId") for one in listed):  # the AI SDK logs its calls without their type
        return [{"role": "assistant", "content": [{"type": "tool-call", **call} for call in listed]}]
    if not output:
        return []
    if "parts" in last:
        return [{"role": "model", "parts": [{"text": as_text(output)}]}]
    return [{"role": "assistant", "content": listed if listed and text_at(listed, 0, "type") else as_text(output)}]
