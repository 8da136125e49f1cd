"""Purge: erasing entries for good, from the ledger and from the files beside it."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from acmctl.memory.entries import DEPENDENCY, Entry
from acmctl.memory.events import Event, Quote, Scope, line_for
from acmctl.memory.scopes import within
from acmctl.memory.state import State
from acmctl.memory.storage import erasure
from acmctl.memory.storage.logfile import EventLine
from acmctl.memory.storage.store import Store
from acmctl.policy.memory import MemoryPolicy


@dataclass(frozen=True)
class Purged:
    entries: list[Entry]
    events: int
    still_quoted: list[str]
    """The keys of other entries whose value, evidence or reasons hold a purged value."""


def purge_entries(
    store: Store, policy: MemoryPolicy, state: State, entries: Sequence[Entry], scope: Scope | None, dry_run: bool
) -> Purged:
    """Turn the events of `entries`, and all events within `scope`, into stubs. `state` is that of the whole ledger."""
    found, gone = store.scan(), {entry.id for entry in entries}
    names = {name for name, entry in state.names.items() if entry.id in gone}
    slots = {_slot(entry) for entry in entries} - {_slot(entry) for entry in state.entries if entry.id not in gone}

    def is_purged(event: Event) -> bool:
        own = event.names[:1] if event.value is not None or event.entry else []
        own += [event.newer] if event.newer else []  # a verdict's reason speaks of both entries
        emptied = (policy.canonical(event.key), *sorted(event.scope.items())) in slots
        return event.type != "stub" and (
            emptied or not names.isdisjoint(own) or bool(scope and within(scope, event.scope))
        )

    doomed = {line.event.id for line in found.visible() if is_purged(line.event)}
    superseded = _superseded(state, gone, doomed)
    lines = [_stub(line, superseded) if line.event.id in doomed else line.raw for line in found.kept()]
    values = [entry.value for entry in entries if len(entry.value) >= 4]
    staying = (line.event for line in found.visible() if line.event.id not in doomed)
    quoting = {event.key or event.id for event in staying if _quotes(event, values[:1000])}
    if not dry_run:  # the ledger comes last, so that a purge that was interrupted can be run again
        store.require_writable()
        store.drop_index()
        if not found.appendable:
            store.tidy(found)
        erasure.erase(store.real, lambda event: event.id in doomed or is_purged(event))
        store.rewrite(lines)
    return Purged(list(entries), len(doomed), sorted(quoting))


def _quotes(event: Event, values: list[str]) -> bool:
    text = "\0".join(filter(None, [event.value, event.reason, (event.evidence or Quote()).quote]))
    return any(value in text for value in values)


def _slot(entry: Entry) -> tuple[object, ...]:
    return entry.key, *sorted(entry.scope.items())


def _superseded(state: State, gone: set[str], doomed: set[str]) -> dict[str, list[str]]:
    """For each purged event, the remaining entries that it revoked."""
    superseded: dict[str, list[str]] = {}
    for change in state.changes:
        if change.status == "revoked" and change.id not in gone and change.evidence and change.evidence.id in doomed:
            superseded.setdefault(change.evidence.id, []).append(change.id)
    last = {
        change.id: change.evidence.id for change in state.changes if change.evidence and change.evidence.id in doomed
    }
    for entry in state.entries:
        if entry.id not in gone and entry.revocation and entry.revocation.reason == DEPENDENCY:
            for name in gone.intersection(entry.depends_on).intersection(last):
                superseded.setdefault(last[name], []).append(entry.id)
    return superseded


def _stub(line: EventLine, superseded: dict[str, list[str]]) -> bytes:
    old = line.event
    stub = Event(type="stub", id=old.id, at=old.at, place=old.place, recorded_at=old.recorded_at)
    return line_for(msgspec.structs.replace(stub, supersedes=tuple(superseded.get(old.id, ()))), line.batch, line.size)
