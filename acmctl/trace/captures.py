"""Captures that repeat the history in every request or span. They are read as one request body."""

from collections.abc import Iterator
from typing import Any

from acmctl.trace.jsontext import dumps, get, list_at, loads, text_at
from acmctl.trace.source import Source
from acmctl.units import plural

Message = dict[str, Any]
_INPUTS = ("llm.input_messages", "gen_ai.prompt", "gen_ai.input.messages")
_OUTPUTS = ("llm.output_messages", "gen_ai.completion", "gen_ai.output.messages")
_HOLDERS = ("spans", "batches", "resourceSpans", "scopeSpans", "instrumentationLibrarySpans")


def unrepeated(source: Source) -> Source:
    """`source` itself if it is no capture."""
    requests = (
        [get(packet, "request", "body") for packet in list_at(source.items[0].value, "packets")] if source.items else []
    )
    if requests := [body for body in requests if list_at(body, "messages") or list_at(body, "input")]:
        # Side requests carry no tools, and one that names an earlier response holds only the new part.
        body = max(reversed(requests), key=lambda body: (not body.get("previous_response_id"), bool(body.get("tools"))))
        return _as_body(source, body, f"is a capture of {plural(len(requests), 'request')}; the newest full one")
    if spans := _spans(source.values[:1]):
        spans = sorted(spans + _spans(source.values[1:]), key=_started)
    if body := _conversation([_attributes(span) for span in spans]):
        return _as_body(source, body, f"holds {plural(len(spans), 'span')}; the longest conversation in them")
    return source


def _as_body(source: Source, body: dict[str, Any], what: str) -> Source:
    warning = f"{source.name}: {what} is read, and written as one request body"
    return source.replaced(body, warning)


def _spans(value: Any, depth: int = 0) -> list[dict[str, Any]]:
    if isinstance(value, dict) and "attributes" in value and "name" in value:
        return [value]
    inner = (
        value if isinstance(value, list) else [value.get(key) for key in _HOLDERS] if isinstance(value, dict) else []
    )
    return [span for item in inner if item and depth < 12 for span in _spans(item, depth + 1)]


def _started(span: dict[str, Any]) -> tuple[int, str]:
    """Nanoseconds are too large for a float, and some exporters write dates."""
    time = str(span.get("startTimeUnixNano") or span.get("start_time") or "")
    return len(time), time


def _attributes(span: dict[str, Any]) -> dict[str, Any]:
    if isinstance(span["attributes"], dict):
        return span["attributes"]
    typed = [(text_at(pair, "key"), get(pair, "value")) for pair in list_at(span, "attributes")]
    return {key: next(iter(value.values()), None) if isinstance(value, dict) else value for key, value in typed}


def _conversation(spans: list[dict[str, Any]]) -> dict[str, Any] | None:
    histories = [list(_messages(span, _INPUTS)) for span in spans]
    if not any(histories):
        return None
    last = max(reversed(range(len(spans))), key=lambda index: len(histories[index]))
    span = spans[last]
    messages = histories[last] + (list(_messages(span, _OUTPUTS)) or list(_unrolled(spans[last:])))
    if instructions := _parsed(span.get("gen_ai.system_instructions")):
        messages[:0] = _chat({"role": "system", "parts": instructions})
    body = {"model": span.get("gen_ai.request.model") or span.get("llm.model_name"), "messages": messages}
    tools = _numbered(span, "llm.request.functions") or _numbered(span, "llm.tools")
    tools = [_parsed(get(tool, "tool", "json_schema")) or {"type": "function", "function": tool} for tool in tools]
    return body | ({"tools": tools} if tools else {})


def _messages(span: dict[str, Any], prefixes: tuple[str, ...]) -> Iterator[Message]:
    for prefix in prefixes:
        if isinstance(found := _parsed(span.get(prefix)) or _numbered(span, prefix), list) and found:
            yield from (message for one in found if isinstance(one, dict) for message in _chat(one.get("message", one)))
            return


def _unrolled(spans: list[dict[str, Any]]) -> Iterator[Message]:
    """Where only the first span holds the input, the rest of the conversation is each later span's output."""
    waiting: list[str] = []
    for number, span in enumerate(span for span in spans if span.get("gen_ai.output") is not None):
        output = span["gen_ai.output"]
        asked = [call for call in list_at(_parsed(output)) if get(call, "tool.name")]
        if span.get("gen_ai.operation.name") == "execute_tool" and waiting:
            yield {"role": "tool", "tool_call_id": waiting.pop(0), "content": _text(output)}
        elif asked:
            waiting = [f"call_{number}_{index}" for index in range(len(asked))]
            calls = [
                _call(name, call["tool.name"], call.get("tool.args")) for name, call in zip(waiting, asked, strict=True)
            ]
            yield {"role": "assistant", "content": None, "tool_calls": calls}
        else:
            yield {"role": "assistant", "content": _text(output)}


def _chat(message: Any) -> Iterator[Message]:
    """One message of any of the three conventions, as OpenAI chat messages."""
    role = {"model": "assistant", "ai": "assistant", "human": "user"}.get(
        text_at(message, "role"), text_at(message, "role")
    )
    texts, calls = [_text(get(message, "content"))], []
    for call in (get(one, "tool_call") or one for one in list_at(message, "tool_calls")):
        function = get(call, "function") or call
        calls.append(_call(get(call, "id"), get(function, "name"), get(function, "arguments")))
    for part in list_at(message, "parts") + [get(one, "message_content") for one in list_at(message, "contents")]:
        if get(part, "type") == "tool_call":
            calls.append(_call(part.get("id"), part.get("name"), part.get("arguments")))
        elif get(part, "type") == "tool_call_response":
            yield {
                "role": "tool",
                "tool_call_id": part.get("id"),
                "content": _text(part.get("response", part.get("result"))),
            }
        else:
            texts.append(_text(get(part, "content") or get(part, "text")))
    said: Message = {"role": role or "assistant", "content": "\n".join(filter(None, texts)) or None}
    if answered := get(message, "tool_call_id"):
        yield {**said, "tool_call_id": answered}
    elif calls or said["content"]:
        yield said | ({"tool_calls": calls} if calls else {})


def _call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": _text(arguments) or "{}"}}


def _numbered(span: dict[str, Any], prefix: str) -> list[Any]:
    """The list that keys such as `prefix.0.message.role` spell out."""
    tree: dict[str, Any] = {}
    for key, value in span.items():
        *path, last = key.removeprefix(f"{prefix}.").split(".")[:12]
        node: Any = tree if key.startswith(f"{prefix}.") else None
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else None
        if isinstance(node, dict):
            node[last] = value
    return list_at(_listed(tree))


def _listed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isascii() and key.isdigit() and len(key) < 9 for key in node):
        return [_listed(node[key]) for key in sorted(node, key=int)]
    return {key: _listed(value) for key, value in node.items()}


def _parsed(value: Any) -> Any:
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError:
        return None


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else dumps(value)
