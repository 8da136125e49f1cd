"""Marks are the digests that a purge keeps, to recognise erased content if a merge or an export brings it back."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations

from acmctl.memory.events import Event, Scope, digest, normalised
from acmctl.memory.quotes import quote_marks

_PERSONAL = {"user", "tenant"}


def marks_of(event: Event) -> list[str]:
    """Return the marks by which an earlier purge could recognise this event."""
    return [*_own_marks(event), *_scope_marks(*sorted(event.scope.items()))]


def marks_for_purge(purged: Sequence[Event], staying: Iterable[Event], scope: Scope | None) -> tuple[str, ...]:
    """Return the marks that a purge must keep for the events that it erases.

    `scope` is given when a whole scope is purged. For a user or a tenant, that also covers earlier events which the
    ledger has not received yet.
    """
    seen = [event for event in purged if event.value is not None]
    emptied = set(map(_slot_mark, seen)).difference(_slot_mark(event) for event in staying if event.value is not None)
    whole = [_mark([scope])] if scope and _PERSONAL & scope.keys() else []
    retries = {_retry_mark(event) for event in seen if len(event.follows or ()) > 1}
    with_context = set(map(_context_mark, seen)) - {_context_mark(event) for event in seen if event.lacks_context}
    own = {mark for event in seen for mark in (event.names[0], *_own_marks(event))}
    quoted = {mark for event in seen if event.source != "tool" for mark in quote_marks(event)}
    owners = {owner_mark(event.scope) for event in seen if _PERSONAL & event.scope.keys()}
    return tuple(sorted({*whole, *emptied, *retries, *with_context, *own, *quoted, *owners}))


def owner_mark(scope: Scope) -> str:
    """Return the mark of every purge that erased something of this scope's user or tenant."""
    return _mark(["owner", {level: name for level, name in scope.items() if level in _PERSONAL}])


def words_mark(event: Event) -> str:
    """Return the mark of an observation's key, scope and value."""
    return _own_marks(event)[0]


def is_purged_without_context(event: Event, purges: Iterable[Event]) -> bool:
    """Return True if a purge erased the observation's words, and left nothing by which to know a retry of them."""
    return any(words_mark(event) in purge.marks and _context_mark(event) not in purge.marks for purge in purges)


def events_repeating_purged(
    events: Sequence[Event], purges: Iterable[Event], undated: Container[str] = ()
) -> Iterator[Event]:
    """Yield the events that repeat purged content and are not new evidence for it.

    Evidence is new if it is dated after the purge, or a command has given it since. Another store's record is never
    new, nor are purged words in an event whose id is in `undated`.
    """
    latest = {mark: purge for purge in sorted(purges, key=lambda purge: purge.order) for mark in purge.marks}
    hidden, returned = set(latest), set[str]()
    for event in sorted(events, key=lambda event: event.order) if latest else ():
        wiped = any(_predates(event, latest.get(mark)) for mark in _scope_marks(*sorted(event.scope.items())))
        if event.value is not None:
            words, *record = map(latest.get, _own_marks(event))
            is_retry = len(event.follows or ()) == 2 and _retry_mark(event) in latest
            if wiped or is_retry or any(record) or _predates(event, words) or (words and event.id in undated):
                hidden |= {event.names[0], _slot_mark(event)} if wiped else set()
                yield event
            else:
                returned |= {event.names[0], _slot_mark(event)}
        elif wiped or (event.key and any(mark in hidden and mark not in returned for mark in _own_marks(event))):
            yield event


def stub_of(event: Event, supersedes: Iterable[str] = ()) -> Event:
    """Return the stub that replaces a purged event. It keeps the id and the times, and no text."""
    return Event(
        type="stub",
        id=event.id,
        at=event.at,
        place=event.place,
        recorded_at=event.recorded_at,
        supersedes=tuple(supersedes),
    )


def _predates(event: Event, purge: Event | None) -> bool:
    """Return True if there is a purge and the event came before it."""
    return bool(purge and event.at <= purge.at and event.place < purge.place)


def _own_marks(event: Event) -> list[str]:
    """Return the marks of an observation's words and store record, or of the entry or key of a decision."""
    if event.value is None:
        return [*filter(None, [event.entry, event.newer])] or [_slot_mark(event)]
    said = [event.key, event.scope, normalised(event.value)]
    return [_mark(said), *([_mark([*said, record.name])] if (record := event.store_record) else [])]


def _retry_mark(event: Event) -> str:
    """Return a mark of an observation's words, conversation and previous turn, which a retry shares with it."""
    conversation, *turns = event.follows or ()
    return _mark([event.key, event.scope, normalised(event.value or ""), conversation, turns[-1]])


def _context_mark(event: Event) -> str:
    """Return the mark which says that no erased observation of these words lacked its context."""
    return _mark([words_mark(event), "context"])


def _slot_mark(event: Event) -> str:
    """Return the mark of the event's key and scope."""
    return _mark([event.key, event.scope])


@lru_cache(4096)
def _scope_marks(*pairs: tuple[str, str]) -> list[str]:
    """Return the marks of all user and tenant scopes that contain the scope with these pairs."""
    wider = (dict(some) for size in range(len(pairs)) for some in combinations(pairs, size + 1))
    return [_mark([scope]) for scope in wider if _PERSONAL & scope.keys()]


def _mark(parts: Sequence[object]) -> str:
    """Return the short digest by which a purge remembers these parts."""
    return digest(parts)[:16]
