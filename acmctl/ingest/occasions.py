"""What identifies a piece of evidence in a conversation, which may come again with a new system prompt or trimmed.

docs/ledger-format.md gives the rules, under "What identifies evidence".
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from acmctl.ingest.observations import Occasion, PendingEvent
from acmctl.memory.events import Event, digest, normalised
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy
from acmctl.signals.harness import unwrapped
from acmctl.signals.memory_block import without_memory
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import dumps, text_at
from acmctl.trace.model import Record

_FIRST_TURNS, _LAST_TURNS = 4, 12  # an event remembers the opening too, since many ways of trimming keep that


class _Turn(NamedTuple):
    digest: str
    by_user: bool


def find_occasions(
    episode: Episode, conversation_id: str, times: dict[int, datetime | None]
) -> Iterator[tuple[int, Occasion]]:
    """Yield the number and the occasion of each record in `times`, which has None for an undated one."""
    conversation, seen = _digest(conversation_id), Counter[str]()
    records, history = episode.all_records, object()
    turns: list[_Turn] = []
    last_exchange: tuple[str, ...] = ()
    last_spoken = max((n for n, record in enumerate(records) if record.segments), default=-1)
    last_typed = max((n for n, record in enumerate(records) if _is_typed(record)), default=-1)
    replies = [n for n, record in enumerate(records) if any(segment.kind == "reply" for segment in record.segments)]
    last_closed = max((n for n in replies if n < last_typed), default=-1)
    for place, record in enumerate(records):
        if record.number in times:
            time, before = times[record.number], tuple(turn.digest for turn in turns[-2:])
            own_id = text_at(record.value, "id")
            setting = [time.timestamp()] if time else [_digest(own_id), *before]
            name = digest([conversation, _digest(_words(record)), *setting])
            seen[name] += 1
            kept = [*turns[:_FIRST_TURNS], *turns[_FIRST_TURNS:][-_LAST_TURNS:]]
            is_typed = _is_typed(record)
            yield (
                record.number,
                Occasion(
                    origin=f"{name} {seen[name]}",
                    follows=() if time else (conversation, *(turn.digest for turn in kept)),
                    answered_message=last_exchange if is_typed else _last_typed(turns),
                    is_newest=is_typed and place == last_typed,
                    is_unanswered=is_typed and place == last_spoken,
                    is_past=place < last_closed,
                    has_id=bool(own_id),
                    history=history,
                ),
            )
        if _is_typed(record):
            turns.append(_Turn(_digest(_words(record)), True))
            last_exchange = ()
        elif reply := " ".join(segment.text for segment in record.segments if segment.kind == "reply").strip():
            if turns and not turns[-1].by_user:
                turns.pop()  # the replies between tool calls are often dropped with those calls
            last_exchange = _last_typed(turns)
            turns.append(_Turn(_digest(reply), False))


def without_retold(
    pending: list[PendingEvent], index: Index, policy: MemoryPolicy, known: set[str]
) -> Iterator[PendingEvent]:
    """Yield the events, without the undated ones that the ledger has heard in another form of their conversation.

    `known` has the ids that the ledger holds. An event that cannot show it is newer than a purge is marked undated.
    """
    undated = [one.event for one in pending if one.event.follows and one.event.id not in known]
    heard = _Heard()
    for event in lookup.of_slots(index, policy, [(event.scope, event.key) for event in undated]):
        heard.add(event)
    asked = Counter[object]()
    recognised: set[object] = set()
    for one in pending:
        event, occasion = one.event, one.occasion
        if not (occasion and event.follows):
            yield one
            continue
        saying = _saying(event)
        here, clue = (occasion.history, saying), _clue(occasion)
        asked[here] += 1
        asked[here, clue] += 1
        is_retold = heard.counts[saying, clue] >= asked[here, clue] or (
            not occasion.is_unanswered and heard.counts[saying, None] >= asked[here]
        )
        # Whoever ingests each request has sent every older message before, whatever now stands in front of it.
        is_retold |= occasion.is_past and heard.counts[saying, ("unanswered", event.follows[0])] >= asked[here]
        is_retold &= not (occasion.is_unanswered and occasion.has_id)  # a retry would have the same id
        if event.id in known:
            recognised.add(here)
            yield one
        elif not (is_retold or one.former_id in known):
            heard.add(event)
            just_said = occasion.is_unanswered or (occasion.is_newest and bool(occasion.answered_message))
            yield one._replace(dated=just_said or here in recognised)


class _Heard:
    """Counts the observations of each saying by the clues that they fit. Those with no context count under None."""

    def __init__(self) -> None:
        self.counts = Counter[object]()
        self._ids: set[str] = set()

    def add(self, event: Event) -> None:
        if event.value is None or event.rules_file or event.id in self._ids:
            return
        self._ids.add(event.id)
        if event.follows is None:
            self.counts[_saying(event), None] += bool(event.evidence and event.evidence.segment)
        elif event.follows:
            conversation, *turns = event.follows
            clues = {("within", conversation), *(("within", conversation, turn) for turn in turns)}
            clues |= {("after", conversation, *turns[-size:]) for size in (1, 2)}
            clues |= {("unanswered", conversation)} if event.unanswered else set()
            self.counts.update((_saying(event), clue) for clue in clues)


def _clue(occasion: Occasion) -> tuple[str, ...]:
    """Return what an earlier observation must have followed, to be the same evidence.

    A message that waits for its answer has just been said, unless the request is a retry. For any other, a history
    may have lost all that came before, or all but its opening.
    """
    conversation, *turns = occasion.follows
    if occasion.is_unanswered:
        return "after", conversation, *turns[-2:]
    return "within", conversation, *occasion.answered_message


def _saying(event: Event) -> tuple[object, ...]:
    return event.names[0], event.source, event.evidence and event.evidence.quote


def _is_typed(record: Record) -> bool:
    return any(segment.kind == "user" for segment in record.segments)


def _last_typed(turns: Sequence[_Turn]) -> tuple[str, ...]:
    return next(((turn.digest,) for turn in reversed(turns) if turn.by_user), ())


def _words(record: Record) -> str:
    """Return what a record says, without what a harness or acmctl has added to a typed message."""
    if typed := [segment.text for segment in record.segments if segment.kind == "user"]:
        return " ".join(without_memory(unwrapped(text)) for text in typed)
    return " ".join(segment.text for segment in record.segments) or dumps(record.value)


def _digest(text: str) -> str:
    return digest(normalised(text).encode(errors="replace").decode())[:12]
