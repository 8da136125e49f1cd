"""Converts the message and tool objects of SDKs and frameworks to the JSON that they would send, and back."""

from copy import deepcopy
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from importlib import import_module
from operator import attrgetter
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import Message

_VARS = attrgetter("__dict__")  # quicker than `vars`, which counts where every old message is read on every call
_IMMUTABLE = (str, int, float, bytes, datetime, type(None))
_SNAPSHOT_DEPTH = 16  # a message that is nested deeper is converted on every request


def to_json(message: Any, index: int) -> Message:
    """Return a message as the JSON that it would send. An error names it by `index`, its place in the history."""
    value = message if type(message) is dict else fields_of(message)
    if not isinstance(value, dict):
        raise AcmError(f"messages[{index}]: expected a dict with a role or a type, got {type(value).__name__}.")
    blocks = value.get("content")
    if isinstance(blocks, list) and any(hasattr(block, "model_dump") for block in blocks):
        return {**value, "content": [fields_of(block) for block in blocks]}
    return value


def from_json(original: Any, before: Message, after: Message) -> Any:
    """Return what to send for `original`, whose JSON was cut from `before` to `after`.

    A message of LangChain or pydantic-ai stays one. Any other becomes a dict.
    """
    if _is_pydantic_ai(original):
        return _pydantic_ai_adapter().validate_json(dumps([after]))[0]
    if _is_langchain(original):
        changed = (key for key, value in before.items() if after.get(key) is not value)
        return original.model_copy(update={key: after.get(key) or type(before[key])() for key in changed})
    return after if before is original else deepcopy(after)  # the caller may edit it, and `before` is used again


def fields_of(item: Any) -> Any:
    """Return the fields of an SDK's object as plain data, or any other value as it is."""
    if _is_langchain(item):  # its fields are plain data, but for an artifact, which no model reads
        return vars(item) if vars(item).get("artifact") is None else {**vars(item), "artifact": None}
    if _is_pydantic_ai(item):
        return _pydantic_ai_adapter().dump_python([item], mode="json")[0]
    return item.model_dump(mode="json", exclude_none=True) if hasattr(item, "model_dump") else item


def tool_schema(tool: Any) -> Any:
    """Return the schema that the provider is sent for a framework's tool, or any other tool as it is."""
    if hasattr(tool := getattr(tool, "tool_def", tool), "parameters_json_schema"):
        parameters = tool.parameters_json_schema
    elif hasattr(tool, "params_json_schema"):
        parameters = tool.params_json_schema
    elif hasattr(tool, "tool_call_schema"):
        parameters = tool.tool_call_schema
        parameters = parameters if isinstance(parameters, dict) else parameters.model_json_schema()
        parameters = {key: value for key, value in parameters.items() if key not in ("title", "description")}
    elif callable(tool):
        raise AcmError("tools: expected JSON schemas, got a function. Pass the schemas that the provider is sent.")
    else:
        return tool
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


class HistoryConverter:
    """Converts a history that is sent again and again, doing the work only for new and edited messages."""

    def __init__(self) -> None:
        self.length = 0
        """The number of messages in the history that was last converted."""
        self._converted: dict[int, tuple[Any, Message]] = {}
        """By its place, each message that was costly to convert: a snapshot of it, and its JSON."""

    def convert_all(self, messages: list[Any]) -> list[Message]:
        """Return the JSON of each message, converting every one."""
        self.length = 0
        self._converted.clear()
        return self.convert_growth(messages)

    def convert_growth(self, messages: list[Any]) -> list[Any]:
        """Return the JSON of each message, on the assumption that the old ones that were plain data still are.

        Those are not looked into. If one differs from what it was, the caller must use `convert_all` instead.
        """
        if len(messages) < self.length:
            return self.convert_all(messages)
        values = _top_level_fields(messages[: self.length])
        for index, (snapshot, value) in list(self._converted.items()):
            values[index] = value if snapshot == messages[index] else self._convert(messages[index], index)
        values += [self._convert(messages[index], index) for index in range(self.length, len(messages))]
        self.length = len(messages)
        return values

    def _convert(self, message: Any, index: int) -> Message:
        """Return the message's JSON, and remember it unless the message is plain data already."""
        value = to_json(message, index)
        if value is message or _is_langchain(message):
            self._converted.pop(index, None)
        else:
            self._converted[index] = _snapshot(message, _SNAPSHOT_DEPTH), value
        return value


@dataclass(slots=True, eq=False)
class _ObjectSnapshot:
    """Equals any object with this type and these fields, and compares faster than a copy of a pydantic model would."""

    kind: type | None
    fields: Any = None
    extra_fields: Any = None

    def __eq__(self, other: Any) -> bool:
        return bool(
            type(other) is self.kind
            and self.fields == other.__dict__
            and self.extra_fields == getattr(other, "__pydantic_extra__", None)
        )


def _snapshot(value: Any, depth: int) -> Any:
    """Return something that equals `value` until that is edited. It equals nothing if an edit could go unnoticed."""
    if isinstance(value, _IMMUTABLE):
        return value
    if depth and isinstance(value, dict):
        return {key: _snapshot(item, depth - 1) for key, item in value.items()}
    if depth and type(value) in (list, tuple):
        return type(value)([_snapshot(item, depth - 1) for item in value])
    if depth and hasattr(value, "__dict__") and (is_dataclass(value) or hasattr(value, "model_dump")):
        extra_fields = getattr(value, "__pydantic_extra__", None)
        return _ObjectSnapshot(type(value), _snapshot(vars(value), depth - 1), _snapshot(extra_fields, depth - 1))
    return _ObjectSnapshot(None)


def _top_level_fields(messages: list[Any]) -> list[Any]:
    """Return the fields of each message if they are LangChain's, as `fields_of` would but faster, or else the list."""
    if not (messages and _is_langchain(messages[0])):
        return messages
    try:
        return [f if f.get("artifact") is None else {**f, "artifact": None} for f in map(_VARS, messages)]
    except AttributeError:  # there are dicts among them
        return messages


def _is_langchain(message: Any) -> bool:
    """True for a message object of LangChain, which is recognised without importing that library."""
    return "additional_kwargs" in getattr(message, "__dict__", ())


def _is_pydantic_ai(message: Any) -> bool:
    """True for a request or a response object of pydantic-ai."""
    return type(message).__module__ == "pydantic_ai.messages" and hasattr(message, "parts")


def _pydantic_ai_adapter() -> Any:
    """Return pydantic-ai's converter between its messages and JSON."""
    return import_module("pydantic_ai.messages").ModelMessagesTypeAdapter
