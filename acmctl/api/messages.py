"""Compaction of message lists, for programs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol

from acmctl.api.hints import find_hints, ledger_entries
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import parse_size
from acmctl.compaction.apply import Applied
from acmctl.compaction.engine import compact_trace
from acmctl.compaction.incremental import IncrementalCompactor
from acmctl.compaction.lineage import Row, all_rows
from acmctl.compaction.originals import refuse_own_output
from acmctl.compaction.planning.settings import Settings, checked_focus
from acmctl.compaction.recall import TOOL_NAME, TOOL_OFFER, recall
from acmctl.policy import PolicyChoice, load_policy
from acmctl.signals.reading import READER
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import dumps, get, list_at
from acmctl.trace.model import Message
from acmctl.trace.request import read_request

if TYPE_CHECKING:
    from acmctl.api.ledger import Ledger
    from acmctl.api.paths import PathName


class _SystemMessage(Protocol):
    content: Any


System = str | Sequence[Mapping[str, Any]] | _SystemMessage | None
Tools = Sequence[Any] | None
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_VARS = attrgetter("__dict__")  # quicker than `vars`, which counts where every old message is read on every call


@dataclass(frozen=True)
class _Recallable:
    """The history that a result was made from. It is pickled as its request, and read again."""

    episode: Episode
    format: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        assert self.episode.wrapper
        return _read_again, (self.episode.wrapper.value, self.format)


def _read_again(request: dict[str, Any], format: str | None) -> _Recallable:
    return _Recallable(read_request(READER, request, format, fixed_preamble=True).episodes[0], format)


@dataclass(frozen=True)
class Result:
    """What to send. Messages that were not changed are the caller's own objects."""

    messages: list[Any]
    tokens: int
    """The size of the request, with `system` and `tools`."""
    warnings: list[str]
    _rows: Callable[[], list[Row]] = field(repr=False, compare=False)
    _history: _Recallable | None = field(default=None, repr=False, compare=False)

    @cached_property
    def lineage(self) -> list[Row]:
        """One row for each segment of the input. `line` is the message's place in the list, from 1."""
        return self._rows()

    def recall(self, query: str) -> str:
        """The answer to a call of `RECALL_TOOL`: the original text of ids such as `s10-s40`, or the lines that match.

        It is a page of some 8,000 characters at most, which says how to go on. A bad query gets advice, not an error.
        """
        return recall(list(self._history.episode.all_records) if self._history else [], query)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with its rows worked out, so that it can leave a worker process."""
        return Result, (self.messages, self.tokens, self.warnings, partial(list, self.lineage), self._history)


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
    ledger: "PathName | Ledger | None" = None,
    focus: str | None = None,
) -> Result:
    """Fill `budget` with the most useful parts of a history, in a provider's or a framework's messages.

    `system` and `tools` count against the budget and are never cut. `model` chooses the tokenizer under `auto`, and
    tells whether Anthropic's thinking must be kept or removed. `ledger` keeps the evidence of its active entries, and
    leaves out what it has revoked. Text that matches the words of `focus` is kept first. The input is not changed.

    Raises `BudgetError` if what may not be cut does not fit, and `AlreadyCompactedError` for acmctl's own output.
    """
    settings = Settings(parse_size(budget), load_policy(policy).compact, tokenizer_for(tokenizer, model))
    values = _as_values(given := _listed(messages))
    trace = read_request(READER, request := _request(values, system, tools, model), format, fixed_preamble=True)
    if not as_original:
        refuse_own_output(trace.records, "messages")
    entries = ledger_entries(ledger, policy)
    hints = find_hints(entries, trace.segments) if entries else ()
    settings = replace(settings, read_back=_offer(request), hints=hints, focus=checked_focus(focus))
    applied = compact_trace(trace, settings).episodes[0]
    return replace(_result(applied, given, request), _history=_Recallable(applied.episode, format))


class Compactor:
    """Stable mode, for a history that is sent again and again. Call it with the whole original history each time.

    Between two compactions the output only grows at its end, so the provider's prompt cache holds. Each call does only
    the new work, and a history that was edited or rewound gives what a new `Compactor` would. The arguments are those
    of `compact`, less `ledger`. Use one for each conversation, from one thread at a time.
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
        focus: str | None = None,
    ) -> None:
        settings = Settings(parse_size(budget), load_policy(policy).compact, tokenizer_for(tokenizer, model), True)
        settings = replace(settings, focus=checked_focus(focus))
        self._settings, self._format, self._as_original = settings, format, as_original
        self._session = self._new_session()
        self._last = Result([], 0, [], list)
        self._system, self._tools, self._model = system, tools, model
        self._seen = 0

    def __call__(self, messages: Sequence[Any], *, system: System = None, tools: Tools = None) -> Result:
        """`system` and `tools`, where given, stand for the constructor's in this call."""
        given, seen = _listed(messages), self._seen
        system, tools = self._system if system is None else system, self._tools if tools is None else tools
        request = _request(_unconverted(given[:seen]) + _as_values(given[seen:], seen), system, tools, self._model)
        if (offer := _offer(request)) != self._settings.read_back:
            self._settings = replace(self._settings, read_back=offer)
            self._session = self._new_session()
        if seen and not self._session.is_continued_by(request):  # a message changed, or is no plain data
            request = {**request, "messages": _as_values(given)}
        applied, self._seen = self._session.advance(request), len(given)
        self._last = replace(_result(applied, given, request), _history=_Recallable(applied.episode, self._format))
        return self._last

    def recall(self, query: str) -> str:
        """`Result.recall` for the history of the latest call."""
        return self._last.recall(query)

    def __getstate__(self) -> dict[str, Any]:
        """Pickled without its analysis. The next call does that again, and gives the same messages."""
        return {**vars(self), "_session": self._new_session(), "_seen": 0}

    def _new_session(self) -> IncrementalCompactor:
        return IncrementalCompactor(self._settings, self._format, self._as_original, fixed_preamble=True)


def _offer(request: dict[str, Any]) -> str:
    """The way to get text back, which only a model with the recall tool has."""
    tools = request["tools"]
    gemini = [one for tool in tools for key in _DECLARATIONS for one in list_at(_fields(tool), key)]
    names = (
        get(tool, "function", "name") or get(tool, "name") or get(tool, "toolSpec", "name")
        for tool in map(_fields, tools + gemini)
    )
    return TOOL_OFFER if TOOL_NAME in names else ""


def _listed(messages: Sequence[Any]) -> list[Any]:
    if not isinstance(messages, Sequence) or isinstance(messages, str | bytes):
        raise AcmError(f"messages: expected a list of messages, got {type(messages).__name__}.")
    return list(messages)


def _unconverted(messages: list[Any]) -> list[Any]:
    """Dicts as they are, and objects as their fields. Where that equals what was read before, it needs no more work."""
    if not messages or type(messages[0]) is dict:
        return messages
    try:
        return [f if f.get("artifact") is None else {**f, "artifact": None} for f in map(_VARS, messages)]
    except AttributeError:
        return messages


def _as_values(messages: list[Any], first: int = 0) -> list[Message]:
    """Message objects are read as the JSON that they would send. `first` is the place of the first in the history."""
    values = [message if type(message) is dict else _fields(message) for message in messages]
    for index, value in enumerate(values):
        if not isinstance(value, dict):
            got = type(value).__name__
            raise AcmError(f"messages[{first + index}]: expected a dict with a role or a type, got {got}.")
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
    if _is_pydantic_ai(message):
        return import_module("pydantic_ai.messages").ModelMessagesTypeAdapter.dump_python([message], mode="json")[0]
    return message.model_dump(mode="json", exclude_none=True) if hasattr(message, "model_dump") else message


def _is_pydantic_ai(message: Any) -> bool:
    return type(message).__module__ == "pydantic_ai.messages" and hasattr(message, "parts")


def _request(messages: list[Message], system: System, tools: Tools, model: str | None) -> dict[str, Any]:
    for name, value in (("system", system), ("tools", tools)):
        if isinstance(value, Mapping):  # only its keys would be counted
            raise AcmError(f"{name}: expected a list, got {type(value).__name__}. Put it in a list.")
    text: Any = getattr(system, "content", system)  # LangChain's SystemMessage
    text = text if text is None or isinstance(text, str) else list(text)
    return {"model": model, "system": text, "tools": list(map(_schema, tools or ())), "messages": messages}


def _schema(tool: Any) -> Any:
    """What the provider is sent for a framework's tool. Others count as they are."""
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


def _like(original: Any, before: Message, after: Message) -> Any:
    """A message of LangChain or pydantic-ai stays one when it is cut. Any other becomes a dict."""
    if _is_pydantic_ai(original):
        return import_module("pydantic_ai.messages").ModelMessagesTypeAdapter.validate_json(dumps([after]))[0]
    if not hasattr(original, "additional_kwargs"):
        return after
    changed = (key for key, value in before.items() if after.get(key) is not value)
    return original.model_copy(update={key: after.get(key) or type(before[key])() for key in changed})


def _result(applied: Applied, given: list[Any], request: dict[str, Any]) -> Result:
    values = request["messages"]
    messages = [
        given[index] if value is values[index] else _like(given[index], values[index], value)
        for index, value in applied.sent(request, "messages")["messages"].items()
    ]
    episode = applied.episode
    records = len(episode.records) + 1  # a Compactor's episode grows later

    def rows() -> list[Row]:
        return [row for row in all_rows(applied) if row["line"] < records]

    return Result(messages, applied.tokens, applied.warnings, rows)
