"""The model calls in an export of Langfuse: a trace with its observations, or a list of either."""

from collections.abc import Iterator
from typing import Any

from acmctl.trace.captures.attributes import as_text, parsed
from acmctl.trace.captures.chat import as_tool
from acmctl.trace.captures.history import RoundTrip
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Message

Observed = tuple[Path, dict[str, Any]]
_HOLDERS = ("trace", "traces", "observations", "data")
_DEEPEST = 8
_ITEMS = ("message", "function_call", "reasoning")  # of a Responses output


def find_observations(values: list[Any]) -> list[Observed]:
    """In the order of their start. A download has each twice, within its trace and beside it."""
    if not next(_inside(values[:1], ()), None):
        return []
    found = {text_at(value, "id"): (place, value) for place, value in _inside(values, ())}
    return sorted(found.values(), key=lambda one: text_at(one[1], "startTime") or text_at(one[1], "start_time"))


def _inside(value: Any, place: Path) -> Iterator[Observed]:
    if text_at(value, "type").isupper() and any(text_at(value, key) for key in ("traceId", "trace_id")):
        yield place, value
    elif len(place) < _DEEPEST and isinstance(value, list | dict):
        keys: Any = range(len(value)) if isinstance(value, list) else filter(value.get, _HOLDERS)
        for key in keys:
            yield from _inside(value[key], (*place, key))


def generations(observations: list[Observed]) -> list[RoundTrip]:
    """Messages stay in the form of the SDK that logged them. A generation around others only repeats their prompt."""
    asked = [(place, one, body) for place, one in observations if one["type"] == "GENERATION" and (body := _body(one))]
    outer = {text_at(one, key) for _, one, _ in asked for key in ("parentObservationId", "parent_observation_id")}
    return [
        RoundTrip(place, body, "messages", _reply(one.get("output"), body["messages"][-1]))
        for place, one, body in asked
        if text_at(one, "id") not in outer
    ]


def _body(generation: dict[str, Any]) -> dict[str, Any]:
    given = parsed(generation.get("input"))
    listed = list_at(given) or next(
        filter(None, (list_at(given, key) for key in ("messages", "input", "contents"))), []
    )
    tools = list_at(given, "tools") or list_at(parsed(generation.get("metadata")), "tools")
    # LangChain's handler lists each tool's definition among the messages.
    defined = [one for one in listed if get(one, "role") == "tool" and get(one, "content", "function")]
    messages = [one for one in listed if (get(one, "role") or get(one, "type")) and one not in defined]
    tools = [as_tool(tool) if isinstance(tool, str) else tool for tool in tools] + [one["content"] for one in defined]
    body = {"model": generation.get("model"), "system": get(given, "system"), "messages": messages, "tools": tools}
    return {key: value for key, value in body.items() if value} if messages else {}


def _reply(output: Any, last: Message) -> list[Message]:
    value = parsed(output)
    value = get(value, "choices", 0, "message") or value
    if text_at(value, "role"):
        return [value]
    if (listed := list_at(value)) and all(get(one, "role") or get(one, "type") in _ITEMS for one in listed):
        return listed
    if not output:
        return []
    if "parts" in last:
        return [{"role": "model", "parts": [{"text": as_text(output)}]}]
    return [{"role": "assistant", "content": listed if listed and text_at(listed, 0, "type") else as_text(output)}]
