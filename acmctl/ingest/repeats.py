"""Compares another store's records with the ledger, to tell repeats from new texts and purged ones."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.times import TICK, now
from acmctl.ingest.observations import PendingEvent
from acmctl.memory.events import Event, prepare_event
from acmctl.memory.marks import events_repeating_purged, marks_of
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope
from acmctl.memory.state import compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy

_RecordHistory = list[Event]
"""The texts that one record has had, and the times that it left its store, oldest first."""


def without_repeats(
    pending: list[PendingEvent], index: Index, policy: MemoryPolicy, snapshot: bool
) -> Iterator[PendingEvent]:
    """Yield the pending events, without the records that the ledger already has.

    A record is recognised by its id, or else by its words and time, and never by its position in the file.
    """
    yield from (one for one in pending if not one.is_whole_record)
    records = [one for one in pending if one.is_whole_record]
    ids = {one.event.id for one in pending}
    held = lookup.events_around(index, policy, [one.event for one in records])
    _require_distinct_keys([one.event for one in records], [] if snapshot else held, policy)
    histories, known = histories_of(held), {event.id for event in held}
    moved = Counter(_content_key(event) for event in held if event.value and event.id not in ids)
    for one in records:
        event, record = one.event, one.event.store_record
        if event.id in known and not (record and (record.store or snapshot)):
            yield one
        elif record:
            history = histories[record_identity(event)]
            if fresh := _event_if_changed(one, history, snapshot):
                history[:] = sorted([*history, fresh], key=lambda event: event.order)
                yield one._replace(event=fresh)
        elif one.is_dated and moved[_content_key(event)]:
            moved[_content_key(event)] -= 1
        else:
            yield one


def purged_among(events: Sequence[Event], undated: set[str], index: Index, policy: MemoryPolicy) -> list[Event]:
    """Return the events that repeat purged content. An undated event cannot show that it is newer than the purge."""
    if not (purges := index.events({tags.of_mark(mark) for event in events for mark in marks_of(event)})):
        return []
    ids = {
        event.id
        for event in events_repeating_purged([*events, *lookup.events_around(index, policy, events)], purges, undated)
    }
    return [event for event in events if event.id in ids]


def _event_if_changed(one: PendingEvent, history: _RecordHistory, snapshot: bool) -> Event | None:
    """Return the event to record for a record's text, or None if the ledger already knows that version."""
    event = one.event
    if not history:
        return event
    last, same = history[-1], [earlier for earlier in history if _has_same_text(earlier, event)]
    is_old = bool(same) and one.is_dated and event.at <= same[-1].at
    if last in same:
        if event.record and _has_new_expiry(last, event):
            renewed = replace(event, value=last.value, key=last.key, at=max(event.at, last.at + TICK))
            return prepare_event(renewed, f"{event.id} {len(history)}")
        return None if event.record or is_old or not one.is_dated else event
    if not snapshot and (is_old or (same and not last.value and not one.is_dated)):
        return None  # an earlier export
    at = max(event.at, last.at + TICK) if snapshot or event.at == last.at else event.at
    return prepare_event(replace(event, at=at), f"{event.id} {len(history)}") if event.record else event


def _has_same_text(earlier: Event, event: Event) -> bool:
    """Return True if both events have the same text. The order of keys in LangGraph's JSON values is ignored."""
    if not (earlier.value and event.value):
        return False
    if earlier.names[0] == event.names[0]:
        return True
    try:
        return bool(event.record and event.record.store == "langgraph") and _sorted_json(earlier.value) == _sorted_json(
            event.value
        )
    except ValueError:
        return False


def _sorted_json(text: str) -> str:
    """Return the JSON text with its keys sorted."""
    return json.dumps(json.loads(text), sort_keys=True)


def _has_new_expiry(last: Event, event: Event) -> bool:
    """Return True if the record's expiry was set, moved or cleared since `last`."""
    is_news = event.at > last.at or (event.at == last.at and not last.expires_at)
    return is_news and event.expires_at != last.expires_at


def _require_distinct_keys(events: list[Event], held: list[Event], policy: MemoryPolicy) -> None:
    """Raise `AcmError` if two records of a store share a key and scope, since one would revoke the other."""
    keyed = [event for event in events if event.record and event.record.store and not is_unkeyed(event.key)]
    state = compute_state(held if keyed else [], policy, now())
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


def histories_of(events: Iterable[Event]) -> dict[tuple[str, str], _RecordHistory]:
    """Return each record's `observe` and `gone` events, oldest first, by the record's identity."""
    histories = defaultdict(list)
    for event in sorted(events, key=lambda event: event.order):
        if event.store_record and event.type in ("observe", "gone"):
            histories[record_identity(event)].append(event)
    return histories


def record_identity(event: Event) -> tuple[str, str]:
    """Return the scope and the name of the event's record, which together identify it."""
    return format_scope(event.scope), record.name if (record := event.store_record) else ""


def _content_key(event: Event) -> tuple[object, ...]:
    """Return the entry, time, source and kind, by which a record without an id is recognised."""
    return event.names[0], event.at, event.source, event.kind
