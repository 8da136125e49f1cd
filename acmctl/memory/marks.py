"""How a purge knows what it erased, when a merge or another export brings that again. It keeps digests, and no text."""

from collections.abc import Iterable, Iterator, Sequence

from acmctl.memory.events import Event, digest, normalised


def marks_of(event: Event) -> list[str]:
    """For an observation, of its words and of its record in another store. For a decision, of what it is about."""
    if event.value is None:
        return [*filter(None, [event.entry, event.newer])] or [slot_mark(event)]
    said = [event.key, event.scope, normalised(event.value)]
    return [_mark(said), *([_mark([*said, record.name])] if (record := event.store_record) else [])]


def marks_for_purge(doomed: Sequence[Event], staying: Iterable[Event]) -> tuple[str, ...]:
    seen = [event for event in doomed if event.value is not None]
    emptied = set(map(slot_mark, seen)).difference(slot_mark(event) for event in staying if event.value is not None)
    return tuple(sorted({*emptied, *(mark for event in seen for mark in (event.names[0], *marks_of(event)))}))


def slot_mark(event: Event) -> str:
    return _mark([event.key, event.scope])


def erased(events: Sequence[Event], purges: Iterable[Event]) -> Iterator[Event]:
    """Those of the events that are about something purged, and that are no fresh evidence for it.

    Evidence is fresh if it is dated after the purge, or a command gave it since. A store's record never is.
    """
    latest = {mark: purge for purge in sorted(purges, key=lambda purge: purge.order) for mark in purge.marks}
    returned: set[str] = set()
    for event in sorted(events, key=lambda event: event.order) if latest else ():
        if event.value is not None:
            words, *record = map(latest.get, marks_of(event))
            if any(record) or (words and event.at <= words.at and event.place < words.place):
                yield event
            else:
                returned |= {event.names[0], slot_mark(event)}
        elif event.key and any(mark in latest and mark not in returned for mark in marks_of(event)):
            yield event


def stub_of(event: Event, supersedes: Iterable[str] = ()) -> Event:
    return Event(
        type="stub",
        id=event.id,
        at=event.at,
        place=event.place,
        recorded_at=event.recorded_at,
        supersedes=tuple(supersedes),
    )


def _mark(parts: Sequence[object]) -> str:
    return digest(parts)[:16]
