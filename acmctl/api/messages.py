"""Compaction of message lists, for programs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import parse_size
from acmctl.compaction.apply import Applied
from acmctl.compaction.engine import compact_trace
from acmctl.compaction.incremental import IncrementalCompactor
from acmctl.compaction.lineage import Row, all_rows
from acmctl.compaction.originals import refuse_own_output
from acmctl.compaction.planning.planner import Settings
from acmctl.policy import PolicyChoice, load_policy
from acmctl.signals.reading import READER
from acmctl.trace.jsontext import DELETE, edited
from acmctl.trace.model import Message
from acmctl.trace.request import read_request


class _SystemMessage(Protocol):
    content: Any


System = str | Sequence[Mapping[str, Any]] | _SystemMessage | None
Tools = Sequence[Any] | None


@dataclass(frozen=True)
class Result:
    """What to send. Messages that were not changed are the caller's own objects."""

    messages: list[Any]
    tokens: int
    """The size of the request, with `system` and `tools`."""
    warnings: list[str]
    _rows: Callable[[], list[Row]] = field(repr=False, compare=False)

    @cached_property
    def lineage(self) -> list[Row]:
        """One row for each segment of the input. `line` is the message's place in the list, from 1."""
        return self._rows()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with its rows worked out, so that it can leave a worker process."""
        return Result, (self.messages, self.tokens, self.warnings, partial(list, self.lineage))


def compact(
    messages: Sequence[Any],
    budget: int | str = "32k",
    policy: PolicyChoice = None,
    *,
    tokenizer: str = "auto",
    format: str | None = None,
    as_original: bool = False,
    system: System = None,
    tools: Tools = None,
    model: str | None = None,
) -> Result:
    """Fill `budget` with the most useful parts of a history: OpenAI chat, Responses, Anthropic, Gemini or LangChain.

    `system` and `tools` count against the budget and are never cut. `model` chooses the tokenizer under `auto`, and
    tells whether Anthropic's thinking must be kept or removed. The input is not changed.

    Raises `BudgetError` if what may not be cut does not fit, and `AlreadyCompactedError` for acmctl's own output.
    """
    settings = Settings(parse_size(budget), load_policy(policy).compact, tokenizer_for(tokenizer, model))
    values = _as_values(given := _listed(messages))
    trace = read_request(READER, _request(values, system, tools, model), format, fixed_preamble=True)
    if not as_original:
        refuse_own_output(trace.records, "messages")
    return _result(compact_trace(trace, settings).episodes[0], given, values)


class Compactor:
    """Stable mode, for a history that is sent again and again. Call it with the whole original history each time.

    Between two compactions the output only grows at its end, so the provider's prompt cache holds. Each call does only
    the new work, and a history that was edited or rewound gives what a new `Compactor` would. The arguments are those
    of `compact`. Use one for each conversation, from one thread at a time.
    """

    def __init__(
        self,
        budget: int | str = "32k",
        policy: PolicyChoice = None,
        *,
        tokenizer: str = "auto",
        format: str | None = None,
        as_original: bool = False,
        system: System = None,
        tools: Tools = None,
        model: str | None = None,
    ) -> None:
        settings = Settings(parse_size(budget), load_policy(policy).compact, tokenizer_for(tokenizer, model), True)
        self._session = IncrementalCompactor(settings, format, as_original, fixed_preamble=True)
        self._system, self._tools, self._model = system, tools, model

    def __call__(self, messages: Sequence[Any], *, system: System = None, tools: Tools = None) -> Result:
        """`system` and `tools`, where given, stand for the constructor's in this call."""
        values = _as_values(given := _listed(messages))
        system, tools = self._system if system is None else system, self._tools if tools is None else tools
        return _result(self._session.advance(_request(values, system, tools, self._model)), given, values)


def _listed(messages: Sequence[Any]) -> list[Any]:
    if not isinstance(messages, Sequence) or isinstance(messages, str | bytes):
        raise AcmError(f"messages: expected a list of messages, got {type(messages).__name__}.")
    return list(messages)


def _as_values(messages: list[Any]) -> list[Message]:
    """Message objects are read as the JSON that they would send. Every call pays for this, so little is copied."""
    values = [message if type(message) is dict else _fields(message) for message in messages]
    for index, value in enumerate(values):
        if not isinstance(value, dict):
            raise AcmError(f"messages[{index}]: expected a dict with a role or a type, got {type(value).__name__}.")
        if isinstance(blocks := value.get("content"), list):
            for block in blocks:
                if type(block) is not dict and hasattr(block, "model_dump"):
                    values[index] = {**value, "content": [_fields(block) for block in blocks]}
                    break
    return values


def _fields(message: Any) -> Any:
    fields = getattr(message, "__dict__", {})
    if "additional_kwargs" in fields:  # LangChain's are plain data, but for an artifact, which no model reads
        return fields if fields.get("artifact") is None else {**fields, "artifact": None}
    return message.model_dump(mode="json", exclude_none=True) if hasattr(message, "model_dump") else message


def _request(messages: list[Message], system: System, tools: Tools, model: str | None) -> dict[str, Any]:
    for name, value in (("system", system), ("tools", tools)):
        if isinstance(value, Mapping):  # only its keys would be counted
            raise AcmError(f"{name}: expected a list, got {type(value).__name__}. Put it in a list.")
    text: Any = getattr(system, "content", system)  # LangChain's SystemMessage
    text = text if text is None or isinstance(text, str) else list(text)
    return {"model": model, "system": text, "tools": list(map(_schema, tools or ())), "messages": messages}


def _schema(tool: Any) -> Any:
    """What the provider is sent for a tool of LangChain or of the OpenAI Agents SDK. Others count as they are."""
    if hasattr(tool, "params_json_schema"):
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


def _like(original: Any, before: Message, after: Message) -> Any:
    """A LangChain message stays one when it is cut, with all that did not change. Any other becomes a dict."""
    if not hasattr(original, "additional_kwargs"):
        return after
    changed = (key for key, value in before.items() if after.get(key) is not value)
    return original.model_copy(update={key: after.get(key) or type(before[key])() for key in changed})


def _result(applied: Applied, given: list[Any], values: list[Message]) -> Result:
    edits = {path[2:]: value for path, value in applied.edits.items() if path[1] == "messages"}
    kept = (index for index in range(len(values)) if edits.get((index,)) is not DELETE)
    messages = [
        given[index] if value is values[index] else _like(given[index], values[index], value)
        for index, value in zip(kept, edited(values, edits), strict=True)
    ]
    episode = applied.episode
    records = len(episode.records) + 1  # a Compactor's episode grows later

    def rows() -> list[Row]:
        return [row for row in all_rows(applied) if row["line"] < records]

    return Result(messages, applied.tokens, list(applied.plan.warnings), rows)
