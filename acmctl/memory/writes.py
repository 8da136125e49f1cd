"""Appends events to a store, and reports how they changed the entries."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from acmctl.base.times import TICK, now
from acmctl.memory.entries import Entry, Status, Value
from acmctl.memory.events import Event, prepare_event
from acmctl.memory.state import CLOCK_SKEW, State, compute_state
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import EventStore, Index
from acmctl.policy.memory import MemoryPolicy


@dataclass(frozen=True)
class Effect(Value):
    """What a write did to one entry. `before` is None for a new one."""

    entry: Entry
    before: Status | None

    @property
    def change(self) -> str:
        """One word for it: added, supported, unchanged, activated, revoked, archived or doubted (now a candidate)."""
        if self.before is None:
            return "added"
        if self.before == self.entry.status:
            return "supported" if self.before in ("active", "candidate") else "unchanged"
        return _CHANGE_TO[self.entry.status]

    def to_json(self) -> dict[str, Any]:
        """Return the entry's fields as JSON values, with `change` and `before` added."""
        return {**self.entry.to_json(), "change": self.change, "before": self.before}


_CHANGE_TO: dict[Status, str] = {
    "active": "activated",
    "revoked": "revoked",
    "archived": "archived",
    "candidate": "doubted",
}


@dataclass(frozen=True)
class Written:
    """The result of a write."""

    effects: list[Effect]
    """First the entries that were written or named, then others whose status changed with them."""
    events: int
    """How many were new to the ledger."""

    @property
    def entry(self) -> Entry:
        """The entry that was written, or the first that was named."""
        return self.effects[0].entry


def record_events(
    store: EventStore, index: Index, policy: MemoryPolicy, events: Sequence[Event], dry_run: bool
) -> Written:
    """Append the events that the store lacks, and return their effects. Call it inside `EventStore.writing`."""
    unique = {event.id: event for event in reversed(events)}
    known = lookup.stored_ids(index, unique)
    new = [event for event in reversed(unique.values()) if event.id not in known]
    old = lookup.events_around(index, policy, new)
    before, after = compute_state(old, policy, now()), compute_state(old + new, policy, now())
    if not dry_run:
        store.append(index, new)
    return Written(effects_of(before, after, [name for event in new for name in event.names[:1]]), len(new))


def effects_of(before: State, after: State, subjects: Iterable[str]) -> list[Effect]:
    """Return the effects on the entries with these ids, followed by those on others whose status changed."""
    direct = [after.names[name] for name in subjects if name in after.names]
    effects: dict[str, Effect] = {}
    for number, entry in enumerate([*direct, *after.entries]):
        was = next((before.names[name] for name in (entry.id, *entry.aliases) if name in before.names), None)
        was = was if was and (was.key, was.scope) == (entry.key, entry.scope) else None
        if number < len(direct) or not was or was.status != entry.status:
            effects.setdefault(entry.id, Effect(entry, was.status if was else None))
    return list(effects.values())


def command_event(at: datetime, **fields: Any) -> Event:
    """Return a new event for a command, with a unique id. Of two with the same time, the later call sorts last."""
    return prepare_event(Event(at=at, place=time.time_ns() // 1000, **fields), os.urandom(16).hex())


def time_after_newest(events: Iterable[Event], *keys: str) -> datetime:
    """Return the current time, or just after these keys' newest event if another clock has dated that ahead."""
    moment = now()
    return max([moment, *(event.at + TICK for event in events if event.key in keys and event.at < moment + CLOCK_SKEW)])
