"""Stable mode for a request that is sent again and again, doing only the new work each time."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, takewhile
from operator import ne
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.compaction.apply import Applied, apply
from acmctl.compaction.originals import refuse_own_output
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.planner import Settings
from acmctl.compaction.planning.scorer import study
from acmctl.compaction.planning.selection import shape_of
from acmctl.compaction.planning.stable import StablePlanner
from acmctl.trace.containers import Episode
from acmctl.trace.formats import FORMATS
from acmctl.trace.formats import parts as format_parts
from acmctl.trace.formats.anthropic import MARK, is_billing
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import DEEPEST, TooDeepError, check_depth, get, list_at, text_at
from acmctl.trace.model import Record
from acmctl.trace.reader import ParsedTrace, count, named_format, read_episode

Request = dict[str, Any]
_PREAMBLE = (
    "model",
    "system",
    "system_prompt",
    "instructions",
    "tools",
    "functions",
    "response_format",
    "output_format",
    "output_config",
    "text",
    "previous_response_id",
    "conversation",
)


def read_messages(request: Request, format: str | None, fixed_preamble: bool, key: str = "messages") -> ParsedTrace:
    """A request whose history is the list under `key`. With `fixed_preamble` its system text may not be cut."""
    _check_depth(request, DEEPEST)
    wrapper = Record(0, (0,), request, essential=True)
    episode = Episode(_records(request[key], 0, key), wrapper)
    chosen = _format(episode.records, request, format)
    if fixed_preamble:
        fixed = format_parts.schemas(request, ("tools",)) + format_parts.content(
            "system", ("system",), request["system"]
        )
        for segment in fixed:
            segment.required = True
        read_episode(episode, chosen, fixed)
    else:
        read_episode(episode, chosen)
    unread = episode.records and not any(record.segments for record in episode.records)
    if format and unread and not chosen.claims(episode):  # they would count as nothing, and pass any budget
        raise AcmError(f"messages: none is in the format {format}. Leave out the format to have it detected.")
    return ParsedTrace("messages", [request], chosen, [episode])


class IncrementalCompactor:
    """Holds a copy of the history that it last saw, to tell growth from an edit or a rewind."""

    def __init__(
        self, settings: Settings, format: str | None, as_original: bool, fixed_preamble: bool, key: str = "messages"
    ) -> None:
        self._settings, self._format, self._key = settings, format, key
        self._as_original, self._fixed_preamble = as_original, fixed_preamble
        self._state: tuple[ParsedTrace, StablePlanner] | None = None
        self._applied: Applied | None = None
        self._studied = 0
        self._forms = Counter[object]()  # of the messages in the history
        self._detected: set[object] = set()  # the forms that there were when the format was last detected

    def advance(self, request: Request, ends: Sequence[int] = ()) -> Applied:
        """The paths of the edits start with 0, which stands for the request.

        `ends` spares a new session some work. It is `shared_ends` of another with the same settings.
        """
        state, self._state = self._state, None  # after an error, start afresh
        trace, replay = state if state and self._extend(state[0], request) else self._start(request, ends)
        episode = trace.episodes[0]
        plan = Plan() if episode.remote else replay.advance(episode.model)
        if not (self._applied and self._applied.plan is plan):
            self._applied = apply(episode, trace.format, plan)
        self._state = trace, replay
        return self._applied.mended(trace.format) if plan.end else self._applied

    def is_continued_by(self, request: Request) -> bool:
        """Whether the request starts with all that was seen. Cache marks that have moved are taken over."""
        return self._state is not None and self._catch_up(self._state[0].values[0], self._state[0].episodes[0], request)

    def shared_ends(self, request: Request) -> list[int]:
        """Where the history was compacted before this request branches off from it."""
        if not self._state or not self._state[1].ends:
            return []
        trace, replay = self._state
        seen = trace.values[0]
        if not all(_same_preamble(seen.get(name), request.get(name)) for name in _PREAMBLE):
            return []
        shared = sum(takewhile(bool, map(_same, seen[self._key], request[self._key])))
        return [end for end in replay.ends if replay.thread.segments[end - 1].record.number < shared]

    def study_next(self) -> bool:
        """Analyse one more segment ahead of the compaction that will need it. False when none is left."""
        segments = self._state[1].thread.segments if self._state and not self._settings.hints else []
        if self._studied >= len(segments):
            return False
        segment = segments[self._studied]
        self._studied += 1
        if segment.partner or segment.call_id is None:  # half of a pair may read otherwise once the other has come
            study(segment)
            shape_of(segment, self._settings.tokenizer)
        return True

    def _start(self, request: Request, ends: Sequence[int]) -> tuple[ParsedTrace, StablePlanner]:
        self._studied = 0
        _check_depth(request, DEEPEST)
        trace = read_messages(_copy(request), self._format, self._fixed_preamble, self._key)
        if not self._as_original:
            refuse_own_output(trace.records, "messages")
        trace.count(self._settings.tokenizer)
        self._forms = Counter(map(_form, request[self._key]))
        self._detected = set(self._forms)
        return trace, StablePlanner(trace.episodes[0].thread, self._settings, ends)

    def _extend(self, trace: ParsedTrace, request: Request) -> bool:
        """Add what is new, unless the request no longer starts with what was seen."""
        seen, episode, key = trace.values[0], trace.episodes[0], self._key
        if not self._catch_up(seen, episode, request):
            return False
        _check_depth(added := request[key][len(seen[key]) :], DEEPEST - 1)
        records = _records(_copy(added), len(seen[key]), key)
        episode.records += records
        seen[key] += [record.value for record in records]
        self._forms.update(map(_form, added))
        if not self._keeps_format(trace):
            return False
        for record in records:
            record.segments = trace.format.segments(record)
        trace.format.relate(episode)
        for record in records:
            episode.thread.add(record)
        if not self._as_original:
            refuse_own_output(records, "messages")
        count([segment for record in records for segment in record.segments], self._settings.tokenizer)
        if any(record.copies for record in records):
            self._applied = None
        return trace.format.model(episode) == episode.model

    def _keeps_format(self, trace: ParsedTrace) -> bool:
        """Detection reads the whole history, so it runs only when a form of message has come or gone."""
        before, self._detected = self._detected, set(+self._forms)
        if before == self._detected and trace.format.name != "events":  # that one goes by a majority
            return True
        return _format(trace.episodes[0].records, trace.values[0], self._format) is trace.format

    def _catch_up(self, seen: Request, episode: Episode, request: Request) -> bool:
        """Take over the cache marks that moved. False if anything else has changed."""
        old, new = seen[self._key], request[self._key]
        if len(new) < len(old):
            return False
        changed = []
        for index in compress(range(len(old)), map(ne, old, new)):
            if not _same(old[index], new[index]):
                return False
            changed.append(index)
        for name in [name for name in _PREAMBLE if seen.get(name) != request.get(name)]:
            if not _same_preamble(seen.get(name), request.get(name)):
                return False
            seen[name] = _copy(request[name])
        for index in changed:
            respelt = type(get(old[index], "content")) is not type(get(new[index], "content"))
            self._forms[_form(old[index])] -= 1
            self._forms[_form(new[index])] += 1
            old[index] = episode.records[index].value = _copy(new[index])
            if respelt:
                self._move_text(episode.records[index])
        return True

    def _move_text(self, record: Record) -> None:
        """A lone text has become a block, to carry a cache mark, or a string again."""
        content = record.value["content"]
        (fresh,) = format_parts.content("other", ("content",), content)
        for segment in record.segments:
            if segment.path[:1] == ("content",):
                segment.path, segment.bodies = fresh.path, fresh.bodies
        self._applied = None


def _check_depth(value: Any, depth: int) -> None:
    try:
        check_depth(value, depth)
    except TooDeepError as error:
        raise AcmError(f"messages: a value is {error}. Flatten it.") from None


def _records(messages: list[Any], first: int, key: str) -> list[Record]:
    return [Record(index + 1, (0, key, index), value, index + 1) for index, value in enumerate(messages, first)]


def _format(records: list[Record], request: Request, named: str | None) -> Format:
    if named:
        return named_format(named)
    episode = Episode(records, Record(0, (0,), request))
    return next((format for format in FORMATS.values() if format.claims(episode)), FORMATS["openai-chat"])


def _form(value: Any) -> object:
    """What formats are told apart by: role, type and the fields in use, of a message and of its blocks."""
    used = frozenset((key, bool(item)) for key, item in value.items()) if isinstance(value, dict) else None
    blocks = frozenset(map(_form, list_at(value, "content") or list_at(value, "parts")))
    return text_at(value, "role"), text_at(value, "type"), used, blocks


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _same(one: Any, other: Any) -> bool:
    return bool(one == other or unmarked(one) == unmarked(other))


def _same_preamble(one: Any, other: Any) -> bool:
    billed = all(is_billing(get(value, 0)) for value in (one, other))
    return _same(one[1:], other[1:]) if billed else _same(one, other)


def unmarked(value: Any) -> Any:
    """Cache marks move from request to request, so they are no part of a message; nor is a block made to carry one."""
    if isinstance(value, dict):
        plain = {key: unmarked(item) for key, item in value.items() if key != MARK}
        match plain:
            case {"role": _, "content": [{"type": "text", "text": str(text), **rest}]} if text and not rest:
                plain["content"] = text
        return plain
    return [unmarked(item) for item in value] if isinstance(value, list) else value
