"""Records against what the ledger holds of them: the same again, a new text, one that has left, one that was purged."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.times import TICK, now
from acmctl.ingest.observations import PendingEvent
from acmctl.memory.events import Event, identified
from acmctl.memory.marks import erased, marks_of
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope
from acmctl.memory.state import derive
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy

_Story = list[Event]
"""The texts that one record has had, and the times that it left its store, oldest first."""


def without_repeats(
    pending: list[PendingEvent], index: Index, policy: MemoryPolicy, snapshot: bool
) -> Iterator[PendingEvent]:
    """A record is known by its id, else by its words and its time. Where it stands in its file means nothing."""
    yield from (one for one in pending if not one.alone)
    records = [one for one in pending if one.alone]
    ids = {one.event.id for one in pending}
    held = lookup.around(index, policy, [one.event for one in records])
    _require_own_keys([one.event for one in records], [] if snapshot else held, policy)
    stories, known = stories_of(held), {event.id for event in held}
    moved = Counter(_saying(event) for event in held if event.value and event.id not in ids)
    for one in records:
        event, record = one.event, one.event.store_record
        if event.id in known and not (record and (record.store or snapshot)):
            yield one
        elif record:
            story = stories[identity(event)]
            if fresh := _version(one, story, snapshot):
                story[:] = sorted([*story, fresh], key=lambda event: event.order)
                yield one._replace(event=fresh)
        elif one.dated and moved[_saying(event)]:
            moved[_saying(event)] -= 1
        else:
            yield one


def purged_among(events: Sequence[Event], undated: set[str], index: Index, policy: MemoryPolicy) -> list[Event]:
    """A record without a time cannot show that it is newer than the purge of its words."""
    if not (purges := index.events({tags.of_mark(mark) for event in events for mark in marks_of(event)})):
        return []
    ids = {event.id for event in erased([*events, *lookup.around(index, policy, events)], purges, undated)}
    return [event for event in events if event.id in ids]


def _version(one: PendingEvent, story: _Story, snapshot: bool) -> Event | None:
    """The event for a record's text, unless that is no news."""
    event = one.event
    if not story:
        return event
    last, same = story[-1], [told for told in story if _has_same_text(told, event)]
    is_old = bool(same) and one.dated and event.at <= same[-1].at
    if last in same:
        if event.record and _has_new_expiry(last, event):
            renewed = replace(event, value=last.value, key=last.key, at=max(event.at, last.at + TICK))
            return identified(renewed, f"{event.id} {len(story)}")
        return None if event.record or is_old or not one.dated else event
    if not snapshot and (is_old or (same and not last.value and not one.dated)):
        return None  # an earlier export
    at = max(event.at, last.at + TICK) if snapshot or event.at == last.at else event.at
    return identified(replace(event, at=at), f"{event.id} {len(story)}") if event.record else event


def _has_same_text(told: Event, event: Event) -> bool:
    """LangGraph's values are JSON objects, whose keys come back in whatever order its database keeps them."""
    if not (told.value and event.value):
        return False
    if told.names[0] == event.names[0]:
        return True
    try:
        return bool(event.record and event.record.store == "langgraph") and _sorted_json(told.value) == _sorted_json(
            event.value
        )
    except ValueError:
        return False


def _sorted_json(text: str) -> str:
    return json.dumps(json.loads(text), sort_keys=True)


def _has_new_expiry(last: Event, event: Event) -> bool:
    """True if the record's expiry was set, moved or cleared since `last`."""
    is_news = event.at > last.at or (event.at == last.at and not last.expires_at)
    return is_news and event.expires_at != last.expires_at


def _require_own_keys(events: list[Event], held: list[Event], policy: MemoryPolicy) -> None:
    """Two of a store's records under one key would revoke each other, and the loser would be listed for deletion."""
    keyed = [event for event in events if event.record and event.record.store and not is_unkeyed(event.key)]
    state = derive(held if keyed else [], policy, now())
    first = {
        (format_scope(entry.scope), entry.key, record.store): record
        for entry in state.entries
        if entry.status == "active"
        for record in state.records.get(entry.id, ())
    }
    for event in keyed:
        scope, record = format_scope(event.scope), event.record
        if record and first.setdefault((scope, policy.canonical(event.key), record.store), record) != record:
            raise AcmError(
                f"several records have the key {event.key!r:.80} in the scope {scope}, so they have several owners. "
                "Name each owner, as in --scope agent=@FIELD or agent=NAME. If one has left its store, use --snapshot."
            )


def stories_of(events: Iterable[Event]) -> dict[tuple[str, str], _Story]:
    """The story of each record, by its identity."""
    stories = defaultdict(list)
    for event in sorted(events, key=lambda event: event.order):
        if event.store_record and event.type in ("observe", "gone"):
            stories[identity(event)].append(event)
    return stories


def identity(event: Event) -> tuple[str, str]:
    """What tells the event's record from all others: its scope and its name."""
    return format_scope(event.scope), record.name if (record := event.store_record) else ""


def _saying(event: Event) -> tuple[object, ...]:
    return event.names[0], event.at, event.source, event.kind
