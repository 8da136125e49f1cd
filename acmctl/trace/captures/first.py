"""Captures as the first release read them: the newest full request, or the longest history in the spans.

Its outputs hold a hash of that body, so what this module returns must never change.
"""

from collections.abc import Iterator
from typing import Any

from acmctl.trace.captures.attributes import as_text, numbered, parsed
from acmctl.trace.captures.chat import ROLES, as_call, named_call
from acmctl.trace.captures.history import Message
from acmctl.trace.captures.spans import INPUTS, OUTPUTS, find_spans, unrolled
from acmctl.trace.jsontext import get, list_at, text_at


def first_reading(values: list[Any]) -> dict[str, Any] | None:
    requests = [get(packet, "request", "body") for packet in list_at(values, 0, "packets")]
    if requests := [body for body in requests if list_at(body, "messages") or list_at(body, "input")]:
        newest: dict[str, Any] = max(
            reversed(requests), key=lambda body: (not body.get("previous_response_id"), bool(body.get("tools")))
        )
        return newest
    spans = [_attributes(span.value.get("attributes")) for span in find_spans(values)]
    histories = [list(_messages(span, INPUTS)) for span in spans]
    if not any(histories):
        return None
    last = max(reversed(range(len(spans))), key=lambda index: len(histories[index]))
    span = spans[last]
    messages = histories[last] + (list(_messages(span, OUTPUTS)) or list(unrolled(spans[last:])))
    if instructions := parsed(span.get("gen_ai.system_instructions")):
        messages[:0] = _chat({"role": "system", "parts": instructions})
    body = {"model": span.get("gen_ai.request.model") or span.get("llm.model_name"), "messages": messages}
    tools = numbered(span, "llm.request.functions") or numbered(span, "llm.tools")
    tools = [parsed(get(tool, "tool", "json_schema")) or {"type": "function", "function": tool} for tool in tools]
    return body | ({"tools": tools} if tools else {})


def _attributes(attributes: Any) -> dict[str, Any]:
    if isinstance(attributes, dict):
        return attributes
    typed = [(text_at(pair, "key"), get(pair, "value")) for pair in list_at(attributes)]
    return {key: next(iter(value.values()), None) if isinstance(value, dict) else value for key, value in typed}


def _messages(span: dict[str, Any], prefixes: tuple[str, ...]) -> Iterator[Message]:
    for prefix in prefixes:
        if isinstance(found := parsed(span.get(prefix)) or numbered(span, prefix), list) and found:
            yield from (message for one in found if isinstance(one, dict) for message in _chat(one.get("message", one)))
            return


def _chat(message: Any) -> Iterator[Message]:
    role = ROLES.get(text_at(message, "role"), text_at(message, "role"))
    texts, calls = [as_text(get(message, "content"))], list(map(named_call, list_at(message, "tool_calls")))
    for part in list_at(message, "parts") + [get(one, "message_content") for one in list_at(message, "contents")]:
        if get(part, "type") == "tool_call":
            calls.append(as_call(part.get("id"), part.get("name"), part.get("arguments")))
        elif get(part, "type") == "tool_call_response":
            output = as_text(part.get("response", part.get("result")))
            yield {"role": "tool", "tool_call_id": part.get("id"), "content": output}
        else:
            texts.append(as_text(get(part, "content") or get(part, "text")))
    said: Message = {"role": role or "assistant", "content": "\n".join(filter(None, texts)) or None}
    if answered := get(message, "tool_call_id"):
        yield {**said, "tool_call_id": answered}
    elif calls or said["content"]:
        yield said | ({"tool_calls": calls} if calls else {})
