"""Compaction of message lists, for programs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

from acmctl.api.hints import find_hints, ledger_entries
from acmctl.api.sdk_messages import HistoryConverter, fields_of, from_json, to_json, tool_schema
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
from acmctl.trace.jsontext import get, list_at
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


@dataclass(frozen=True)
class _Recallable:
    """The history that a result was made from. It is pickled as its request, and read again."""

    episode: Episode
    format: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        assert self.episode.wrapper
        return _read_again, (self.episode.wrapper.value, self.format)


def _read_again(request: dict[str, Any], format: str | None) -> _Recallable:
    """Return the history of a request that was pickled."""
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
        """Answer a call of `RECALL_TOOL` with the original text of ids such as `s10-s40`, or the lines that match.

        It is a page of some 8,000 characters at most, which says how to go on. A bad query gets advice, not an error.
        """
        return recall(list(self._history.episode.all_records) if self._history else [], query)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the result with its rows worked out, so that it can leave a worker process."""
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
    given = _listed(messages)
    values = [to_json(message, index) for index, message in enumerate(given)]
    trace = read_request(READER, request := _request(values, system, tools, model), format, fixed_preamble=True)
    if not as_original:
        refuse_own_output(trace.records, "messages")
    entries = ledger_entries(ledger, policy)
    hints = find_hints(entries, trace.segments) if entries else ()
    settings = replace(settings, read_back=_recall_offer(request), hints=hints, focus=checked_focus(focus))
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
        self._converter = HistoryConverter()

    def __call__(self, messages: Sequence[Any], *, system: System = None, tools: Tools = None) -> Result:
        """Return what to send for this history. `system` and `tools`, if given, replace the constructor's this time."""
        given, has_history = _listed(messages), self._converter.length > 0
        system, tools = self._system if system is None else system, self._tools if tools is None else tools
        request = _request(self._converter.convert_growth(given), system, tools, self._model)
        if (offer := _recall_offer(request)) != self._settings.read_back:
            self._settings = replace(self._settings, read_back=offer)
            self._session = self._new_session()
        if has_history and not self._session.is_continued_by(request):
            request = {**request, "messages": self._converter.convert_all(given)}
        applied = self._session.advance(request)
        self._last = replace(_result(applied, given, request), _history=_Recallable(applied.episode, self._format))
        return self._last

    def recall(self, query: str) -> str:
        """Answer a call of `RECALL_TOOL` from the history of the latest call, as `Result.recall` does."""
        return self._last.recall(query)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the compactor without its analysis. The next call does that again, and gives the same messages."""
        return {**vars(self), "_session": self._new_session(), "_converter": HistoryConverter()}

    def _new_session(self) -> IncrementalCompactor:
        """Return an incremental compactor with these settings, which has seen no messages."""
        return IncrementalCompactor(self._settings, self._format, self._as_original, fixed_preamble=True)


def _recall_offer(request: dict[str, Any]) -> str:
    """Return the words that offer the recall tool in the first marker, or "" if the request lacks that tool."""
    tools = request["tools"]
    gemini = [one for tool in tools for key in _DECLARATIONS for one in list_at(fields_of(tool), key)]
    names = (
        get(tool, "function", "name") or get(tool, "name") or get(tool, "toolSpec", "name")
        for tool in map(fields_of, tools + gemini)
    )
    return TOOL_OFFER if TOOL_NAME in names else ""


def _listed(messages: Sequence[Any]) -> list[Any]:
    """Return the messages as a new list, or raise if they are no sequence."""
    if not isinstance(messages, Sequence) or isinstance(messages, str | bytes):
        raise AcmError(f"messages: expected a list of messages, got {type(messages).__name__}.")
    return list(messages)


def _request(messages: list[Message], system: System, tools: Tools, model: str | None) -> dict[str, Any]:
    """Return the arguments as the body of one request."""
    for name, value in (("system", system), ("tools", tools)):
        if isinstance(value, Mapping):  # only its keys would be counted
            raise AcmError(f"{name}: expected a list, got {type(value).__name__}. Put it in a list.")
    text: Any = getattr(system, "content", system)  # LangChain's SystemMessage
    text = text if text is None or isinstance(text, str) else list(text)
    return {"model": model, "system": text, "tools": list(map(tool_schema, tools or ())), "messages": messages}


def _result(applied: Applied, given: list[Any], request: dict[str, Any]) -> Result:
    """Return the result of a compaction, in which each uncut message is the caller's own object from `given`."""
    values = request["messages"]
    messages = [
        given[index] if value is values[index] else from_json(given[index], values[index], value)
        for index, value in applied.sent(request, "messages")["messages"].items()
    ]
    episode = applied.episode
    records = len(episode.records) + 1  # a Compactor's episode grows later

    def rows() -> list[Row]:
        """Return the lineage rows of the caller's messages."""
        return [row for row in all_rows(applied) if row["line"] < records]

    return Result(messages, applied.tokens, applied.warnings, rows)
