"""Leaves out undated evidence that the ledger already has from another copy of the same conversation.

docs/ledger-format.md gives the rules, under "What identifies evidence".
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from acmctl.ingest.observations import PLACES_PER_RECORD, Occasion, PendingEvent
from acmctl.memory.events import Event
from acmctl.memory.marks import is_purged_without_context, words_mark
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy

_Statement = tuple[object, ...]
"""An entry, who stated it, and in which words."""


def without_retold(
    pending: list[PendingEvent], index: Index, policy: MemoryPolicy, known: set[str]
) -> Iterator[PendingEvent]:
    """Yield the events, without the undated ones that the ledger has from another copy of their conversation.

    `known` has the ids that the ledger holds. An event that cannot show it is newer than a purge is marked undated.
    """
    unknown = [one.event for one in pending if one.event.follows and one.event.id not in known]
    purges = index.events({tags.of_mark(words_mark(event)) for event in unknown})
    recorded = _RecordedStatements()
    for event in lookup.events_of_slots(index, policy, [(event.scope, event.key) for event in unknown]):
        recorded.add(event)

    # For each history and statement, the occasions so far, and whether the ledger has the id of one of them.
    occasions: dict[tuple[object, _Statement], _Occurrences] = defaultdict(_Occurrences)
    for one in pending:
        event, occasion = one.event, one.occasion
        if not (occasion and event.follows):
            yield one
            continue
        so_far = occasions[occasion.history, _statement(event)]
        so_far.add(occasion)
        if event.id in known or one.former_id in known:
            so_far.has_known_id = True
            yield one
        elif not recorded.accounts_for(event, occasion, so_far):
            recorded.add(event)
            may_be_the_purged_one = so_far.total == 1 and is_purged_without_context(event, purges)
            is_fresh = so_far.has_known_id or (_was_just_said(occasion) and not may_be_the_purged_one)
            yield one._replace(is_dated=is_fresh)


class _Occurrences:
    """Counts the records of one history that make the same statement, up to the current record."""

    def __init__(self) -> None:
        self.total = 0
        self.by_context = Counter[tuple[str, ...]]()
        self.has_known_id = False

    def add(self, occasion: Occasion) -> None:
        """Count one more record that makes the statement."""
        self.total += 1
        self.by_context[_required_context(occasion)] += 1


class _RecordedStatements:
    """Counts the ledger's observations from conversations. Each can match one record of a history."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._by_context = Counter[tuple[_Statement, tuple[str, ...]]]()
        self._unanswered = Counter[tuple[_Statement, str]]()
        # Releases up to 0.2.0 stored no `follows`, so only the place in the history is known.
        self._without_context: dict[_Statement, list[Event]] = defaultdict(list)

    def add(self, event: Event) -> None:
        """Count the event, if it is an observation from a conversation and has not been counted yet."""
        if event.value is None or event.rules_file or event.id in self._ids:
            return
        self._ids.add(event.id)
        statement = _statement(event)
        if event.lacks_context:
            self._without_context[statement].append(event)
        elif event.follows:
            self._by_context.update((statement, context) for context in _contexts(event.follows))
            self._unanswered[statement, event.follows[0]] += event.unanswered

    def accounts_for(self, event: Event, occasion: Occasion, so_far: _Occurrences) -> bool:
        """Return True if the event is no new evidence, as the ledger has it from another copy of the conversation.

        That is so if the ledger has the statement, at a matching place, as often as this copy has made it so far.
        """
        statement, context = _statement(event), _required_context(occasion)
        if sum(_may_retell(event, occasion, old) for old in self._without_context[statement]) >= so_far.total:
            return True
        if occasion.is_unanswered and occasion.has_id:
            return False  # a retry would have the same id
        # Whoever ingests each request has sent every older message before, whatever now stands in front of it.
        if occasion.is_past and self._unanswered[statement, occasion.follows[0]] >= so_far.total:
            return True
        return self._by_context[statement, context] >= so_far.by_context[context]


def _may_retell(event: Event, occasion: Occasion, old: Event) -> bool:
    """Return True if the record may be the one that gave `old`, an observation of the same words without `follows`.

    A message that ends its history is told from a retry by its place. A system prompt moves it by one record at most,
    and trimming moves it only towards the start. With no turn before it, it opens a conversation.
    """
    if not occasion.is_unanswered:
        return True
    moved_by = event.place // PLACES_PER_RECORD - old.place // PLACES_PER_RECORD
    _conversation, *turns = occasion.follows
    return moved_by <= 1 if turns else abs(moved_by) <= 1


def _was_just_said(occasion: Occasion) -> bool:
    """Return True if it is the user's newest message, and not merely all that trimming left of an answered one."""
    return occasion.is_unanswered or (occasion.is_newest and bool(occasion.answered_message))


def _required_context(occasion: Occasion) -> tuple[str, ...]:
    """Return what an earlier observation must have followed, to be the same evidence.

    A message that waits for its answer has just been said, unless the request is a retry. For any other, a history
    may have lost all that came before, or all but its opening.
    """
    conversation, *turns = occasion.follows
    if occasion.is_unanswered:
        return "directly after", conversation, *turns[-2:]
    return "anywhere after", conversation, *occasion.answered_message


def _contexts(follows: tuple[str, ...]) -> set[tuple[str, ...]]:
    """Return each value of `_required_context` that an observation with this `follows` satisfies."""
    conversation, *turns = follows
    return {
        ("anywhere after", conversation),
        *(("anywhere after", conversation, turn) for turn in turns),
        *(("directly after", conversation, *turns[-size:]) for size in (1, 2)),
    }


def _statement(event: Event) -> _Statement:
    """Return the entry, source and quoted words, by which two observations count as the same statement."""
    return event.names[0], event.source, event.evidence and event.evidence.quote
