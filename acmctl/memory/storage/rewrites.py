"""The two rewrites of a ledger: purge, which erases for good, and repair."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import orjson

from acmctl.base.files import write_files
from acmctl.base.times import now
from acmctl.memory.entries import DEPENDENCY, Entry, Value
from acmctl.memory.events import Event, Quote, Scope, encode, line_for
from acmctl.memory.scopes import within
from acmctl.memory.state import State
from acmctl.memory.storage import erasure
from acmctl.memory.storage.logfile import Line, Scan, scan
from acmctl.memory.storage.store import Store
from acmctl.policy.memory import MemoryPolicy


@dataclass(frozen=True)
class Purged:
    entries: list[Entry]
    events: int
    still_quoted: list[str]
    """The keys of other entries whose value, evidence or reasons hold a purged value."""


@dataclass(frozen=True)
class Loss(Value):
    line: int
    cause: str


@dataclass(frozen=True)
class Repaired:
    lines_kept: int
    losses: list[Loss]
    copy: Path | None
    """The file as it was. None if nothing was wrong, or in a dry run."""


def purge(
    store: Store, policy: MemoryPolicy, state: State, entries: Sequence[Entry], scope: Scope | None, dry_run: bool
) -> Purged:
    """Turn the events of `entries`, and all events within `scope`, into stubs. `state` is that of the whole ledger."""
    found, gone = store.scan(), {entry.id for entry in entries}
    names = {name for name, entry in state.names.items() if entry.id in gone}
    slots = {_slot(entry) for entry in entries} - {_slot(entry) for entry in state.entries if entry.id not in gone}

    def is_purged(event: Event) -> bool:
        own = event.names[:1] if event.value is not None or event.entry else []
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


def _stub(line: Line, superseded: dict[str, list[str]]) -> bytes:
    old = line.event
    stub = Event(type="stub", id=old.id, at=old.at, place=old.place, recorded_at=old.recorded_at)
    return line_for(msgspec.structs.replace(stub, supersedes=tuple(superseded.get(old.id, ()))), line.batch, line.size)


def repair(store: Store, dry_run: bool) -> Repaired:
    """Lines that are sound are saved even where damage has left their batch incomplete. Call it under the lock."""
    data = store.read()
    found = scan(data, str(store.path))
    batches = {line.batch for line in found.incomplete}
    hurt = {batch for batch in batches if _is_hurt(batch, found)}
    saved = [line for line in found.incomplete if line.batch in hurt]
    losses = [Loss(damage.number, damage.cause) for damage in found.damaged]
    unfinished = [line for line in found.leftovers if not (isinstance(line, Line) and line.batch in hurt)]
    losses += [Loss(line.number, "part of a write that did not finish") for line in unfinished]
    batch, size = os.urandom(6).hex(), len({line.event.id for line in saved})
    lines = [line.raw for line in found.kept()] + [_rebatched(line, batch, size) for line in saved]
    copy = store.beside(f"damaged-{now():%Y%m%dT%H%M%S%f}") if losses and not dry_run else None
    if copy:
        store.require_writable()
        write_files({copy: data}, store.mode)
        store.rewrite(lines)
    if not dry_run:
        store.drop_index()
    return Repaired(len(lines), sorted(losses, key=lambda loss: loss.line), copy)


def _is_hurt(batch: str, found: Scan) -> bool:
    """Whether a batch was whole before the damage: a damaged line names it, or stands next to one of its lines."""
    numbers = {line.number for line in found.incomplete if line.batch == batch}
    return any(batch.encode() in bad.raw or numbers & {bad.number - 1, bad.number + 1} for bad in found.damaged)


def _rebatched(line: Line, batch: str, size: int) -> bytes:
    fields = {name: value for name, value in orjson.loads(line.raw).items() if name != "sum"}
    return encode(fields | {"batch": batch, "batch_size": size})
