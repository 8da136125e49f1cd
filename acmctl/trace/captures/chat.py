"""Converts the messages and tools of a span to the form of OpenAI's Chat Completions."""

import ast
import contextlib
from itertools import pairwise
from typing import Any

from acmctl.trace.captures.attributes import as_text, parse_if_string
from acmctl.trace.formats.openai_chat import SMOLAGENTS
from acmctl.trace.jsontext import get, list_at, text_at
from acmctl.trace.model import Message

ROLES = {"model": "assistant", "ai": "assistant", "human": "user", **SMOLAGENTS}


def as_messages(message: Any, role: str) -> list[Message]:
    """Return a span's message as chat messages, one for each tool result in it. `role` is the default role."""
    role = ROLES.get(text_at(message, "role"), text_at(message, "role")) or role
    content = get(message, "content")
    blocks = list_at(content) or [{"text": as_text(content)}]
    blocks = blocks + list_at(message, "parts") + [get(one, "message_content") for one in list_at(message, "contents")]
    calls = [normalised_call(one) for one in list_at(message, "tool_calls")]
    if legacy := get(message, "function_call_name"):
        calls.append(as_call(None, legacy, message.get("function_call_arguments_json")))
    results, texts, thoughts, images = [], [], [], []
    for part in blocks:
        kind, text = text_at(part, "type"), as_text(get(part, "content") or get(part, "text"))
        if kind in ("tool_call", "tool_use"):
            calls.append(as_call(part.get("id"), part.get("name"), part.get("arguments", part.get("input"))))
        elif kind in ("tool_call_response", "tool_result"):
            text = text or as_text(part.get("response", part.get("result")))
            results.append({"role": "tool", "tool_call_id": part.get("id") or part.get("tool_use_id"), "content": text})
        elif kind == "tool-call":  # the AI SDK's
            calls.append(as_call(part.get("toolCallId"), part.get("toolName"), part.get("input", part.get("args"))))
        elif kind == "tool-result":
            text = as_text(get(part, "output", "value") or part.get("output", part.get("result")))
            results.append({"role": "tool", "tool_call_id": part.get("toolCallId"), "content": text})
        elif media := _media_block(kind, part):
            images.append(media)
        elif kind in ("reasoning", "thinking"):
            thoughts.append(text or text_at(part, "thinking"))
        else:
            texts.append(text or (as_text(part) if isinstance(part, str) or kind not in ("", "text") else ""))
    text = "\n".join(filter(None, texts))
    said: Message = {"role": role, "content": text or None}
    if images:
        said["content"] = [{"type": "text", "text": text}] * bool(text) + images
    if answered := get(message, "tool_call_id"):
        return [*results, said | {"content": said["content"] or "", "tool_call_id": answered}]
    extras = {"reasoning_content": "\n".join(filter(None, thoughts)), "tool_calls": calls}
    said |= {key: value for key, value in extras.items() if value}
    return [*results, said] if calls or said["content"] else results


def with_smolagents_calls(messages: list[Message]) -> list[Message]:
    """Return the messages with smolagents' printed calls and their results made real calls and results."""
    for reply, answer in pairwise(messages):
        said, _, printed = text_at(reply, "content").rpartition("Calling tools:\n")
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if reply["role"] == "assistant" and answer["role"] == "user" and printed.startswith("[{'id':"):
                [call] = ast.literal_eval(printed)
                reply |= {"content": said.rstrip() or None, "tool_calls": [normalised_call(call)]}
                answer |= {"role": "tool", "tool_call_id": call["id"]}
    return messages


def _media_block(kind: str, part: Any) -> dict[str, Any] | None:
    """Return a part of the type `kind` as a chat image or file block, or None if it is neither."""
    if kind == "image_url":
        return {"type": kind, kind: part.get(kind)}
    if kind == "file" and "file_id" in part:
        return {"type": kind, kind: {"file_id": part["file_id"]}}
    if kind not in ("blob", "uri", "image"):
        return None
    data = text_at(part, "content") or text_at(part, "source", "data")
    mime = text_at(part, "mime_type") or text_at(part, "source", "media_type")
    url = text_at(part, "uri") or text_at(part, "image", "image", "url") or f"data:{mime};base64,{data}"
    if part.get("modality", "image") == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data": url}}


def normalised_call(call: Any) -> dict[str, Any]:
    """Return a tool call in any span's spelling as a Chat Completions call."""
    call = get(call, "tool_call") or call
    function = get(call, "function") or call
    return as_call(get(call, "id"), get(function, "name"), get(function, "arguments"))


def as_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """Return a Chat Completions tool call with this id, name and arguments."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": as_text(arguments) or "{}"}}


def as_tool(tool: Any) -> Any:
    """Return a span's tool definition in the form of Chat Completions.

    OpenInference holds the provider's own definition, or only the schema of the parameters beside a name.
    """
    if isinstance(outer := get(tool, "tool"), dict):
        schema = parse_if_string(outer.get("json_schema"))
        named = {key: outer[key] for key in ("name", "description") if key in outer}
        tool = schema if get(schema, "name") or get(schema, "function") else named | {"parameters": schema}
    tool = parse_if_string(tool)
    if not get(tool, "name") or tool.get("type", "function") != "function":
        return tool
    parameters = parse_if_string(tool.get("parameters") or tool.get("input_schema"))
    function = {key: tool[key] for key in ("name", "description") if key in tool}
    return {"type": "function", "function": function | ({"parameters": parameters} if parameters else {})}
