"""Erases entries for good, and checks afterwards that their text is gone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import orjson
from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.memory.entries import DEPENDENCY, Entry, Value
from acmctl.memory.events import Event, Quote, Scope
from acmctl.memory.marks import events_repeating_purged, marks_for_purge, stub_of
from acmctl.memory.scopes import narrowest_level, scope_contains
from acmctl.memory.state import State, compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.home_files import empty_caches, recordings_holding
from acmctl.memory.storage.protocol import EventStore
from acmctl.memory.storage.text_search import TextSearch
from acmctl.memory.targets import Resolver
from acmctl.memory.writes import command_event
from acmctl.policy.memory import MemoryPolicy

_SHORTEST = 4  # characters; a shorter text stands in too many others by chance


@dataclass(frozen=True)
class Receipt(Value):
    """The proof of a purge. It holds none of the erased text, and the ledger keeps all of it but `checked`."""

    id: str
    at: datetime
    actor: str | None
    reason: str | None
    checked: tuple[str, ...]
    """The files or tables that were read again, and hold no erased text."""


@dataclass(frozen=True)
class Purged:
    """The result of a purge: what was erased, and where its text may still be found."""

    entries: list[Entry]
    events: int
    still_quoted: list[str]
    """The keys of other entries whose value, evidence or reasons hold a purged value."""
    still_named: list[Entry] = field(default_factory=list)
    """After the purge of a scope, the entries of other scopes that hold its narrowest name, such as the user's."""
    records: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """By entry, the records that other stores still have of it."""
    receipt: Receipt | None = None
    """None for a dry run."""
    recordings: list[Path] = field(default_factory=list)
    """The files in the proxy's own folder of recordings that hold purged text. They are not changed."""


@dataclass(frozen=True)
class Erasure:
    """What a purge takes out of the ledger, and puts in its place."""

    entries: list[Entry]
    erased_events: list[Event]
    stubs: dict[str, Event]
    event: Event
    records: dict[str, list[dict[str, Any]]]


def purge_entries(
    store: EventStore,
    policy: MemoryPolicy,
    targets: list[str],
    scope: Scope,
    bound: Scope,
    dry_run: bool,
    fields: dict[str, Any],
) -> Purged:
    """Erase the targets, or without any everything in `scope`, and return what was erased.

    `fields` are those of the purge event. Nothing outside the scope `bound` is reported.
    """
    if not (targets or scope):
        raise AcmError("name the keys or ids to purge, or a scope such as --scope user=ann.")
    store.require()
    whole_scope = None if targets else scope
    with store.writing(dry_run, alone=True) as index:
        resolver = Resolver.of(index, policy, targets, scope)
        found = {entry.id: entry for target in targets for entry in resolver.select(target, scope)[0]}
        prefixes = {tags.of_exact_scope(entry.scope) for entry in found.values()} or {tags.within_scope(scope)}
        events = lookup.related_events(index, policy, prefixes, dependents=True)
        state = compute_state(events, policy, now())
        if not (entries := list(found.values()) or [e for e in state.entries if scope_contains(scope, e.scope)]):
            raise AcmError("that scope holds no entries. `acmctl memory list --status all` shows what there is.")
        _refuse_namesakes(entries, whole_scope or {})
        erasure = _plan_erasure(
            events, state, policy, entries, whole_scope, command_event(now(), type="purge", **fields)
        )
        if not dry_run:
            empty_caches()  # first, since a purge can be run again only while the ledger has the entries
            store.erase(index, erasure.stubs, erasure.event)
    return _check_and_report(store, policy, erasure, whole_scope, bound, dry_run)


def _refuse_namesakes(entries: list[Entry], scope: Scope) -> None:
    """Raise if the scope names a user whom several tenants have, since those are different people."""
    tenants = sorted({entry.scope["tenant"] for entry in entries if "tenant" in entry.scope})
    if "user" in scope and len(tenants) > 1:
        raise AcmError(
            f"{len(tenants)} tenants have a user of that name, such as {tenants[0]!r} and {tenants[1]!r}. "
            "Nothing was purged. Name the tenant too, as in --scope tenant=NAME."
        )


def _plan_erasure(
    events: list[Event], state: State, policy: MemoryPolicy, entries: list[Entry], scope: Scope | None, purge: Event
) -> Erasure:
    """Return the plan to erase the events of `entries` and all events within `scope`. Nothing is written.

    `events` must include every event of those entries' scopes.
    """
    gone = {entry.id for entry in entries}
    names = {name for entry in entries for name in (entry.id, *entry.aliases)}
    slots = {_slot(entry) for entry in entries} - {_slot(entry) for entry in state.entries if entry.id not in gone}

    def is_purged(event: Event) -> bool:
        """Return True if the event belongs to a purged entry, key or scope, and is not a stub already."""
        own = event.names[:1] if event.value is not None or event.entry else []
        own += [event.newer] if event.newer else []  # a verdict's reason speaks of both entries
        is_theirs = any(name in names and state.names[name].id in gone for name in own)
        emptied = (policy.canonical(event.key), *sorted(event.scope.items())) in slots
        return event.type != "stub" and (emptied or is_theirs or bool(scope and scope_contains(scope, event.scope)))

    to_erase = [event for event in events if is_purged(event)]
    ids = {event.id for event in to_erase}
    staying = [event for event in events if event.id not in ids]
    purge = replace(purge, marks=marks_for_purge(to_erase, staying, scope), recorded_at=now())
    to_erase += events_repeating_purged(staying, [purge])  # such as the same words in an earlier entry of the key
    superseded = _entries_revoked_by(state, gone, {event.id for event in to_erase})
    stubs = {event.id: stub_of(event, superseded.get(event.id, ())) for event in to_erase}
    records = {name: [record.to_json() for record in state.records.get(name, ())] for name in gone}
    return Erasure(entries, to_erase, stubs, purge, records)


def _check_and_report(
    store: EventStore, policy: MemoryPolicy, erasure: Erasure, scope: Scope | None, bound: Scope, dry_run: bool
) -> Purged:
    """Read the ledger again, and return what the purge erased and where its text remains.

    Nothing outside the scope `bound` is reported.
    """
    with store.reading() as index:
        held = index.all_events()
    staying = [event for event in held if event.id not in erasure.stubs]
    seen = [event for event in staying if scope_contains(bound, event.scope)]
    values = TextSearch(entry.value.encode() for entry in erasure.entries if len(entry.value) >= _SHORTEST)
    quoting = {event.key or event.id for event in seen if values.any_in(_joined_texts(event).encode())}
    texts = {text for event in erasure.erased_events for text in _texts_of(event) if len(text) >= _SHORTEST}
    receipt = None
    if not dry_run:
        event, checked = erasure.event, tuple(_checked_places(store, erasure, texts, held))
        receipt = Receipt(event.id, event.at, event.actor, event.reason, checked)
    named = _entries_mentioning(scope, seen, staying, policy) if scope else []
    recordings = recordings_holding(texts)
    return Purged(
        erasure.entries, len(erasure.erased_events), sorted(quoting), named, erasure.records, receipt, recordings
    )


def _checked_places(store: EventStore, erasure: Erasure, texts: set[str], held: list[Event]) -> Iterator[str]:
    """Yield the name of each file or table of the store. Raise `AcmError` if one still holds purged text."""
    search = TextSearch(map(orjson.dumps, texts))
    whole = any(event.id in erasure.stubs and event.type != "stub" for event in held)
    said_by_others = search.found_in(msgspec.json.encode(held))
    for name, data in store.contents():
        if left := search.found_in(data) - said_by_others:
            left -= search.found_in(orjson.dumps(store.dump()))  # slower, but with the fields that we do not know
        if whole or left:
            raise AcmError(f"{name}: still holds purged text, so there is no receipt. Look at it, and purge again.")
        yield name


def _entries_mentioning(scope: Scope, seen: Iterable[Event], events: list[Event], policy: MemoryPolicy) -> list[Entry]:
    """Return the entries that mention the purged scope's narrowest name, such as the user's."""
    subject = scope[level := narrowest_level(scope)]
    word = re.compile(rf"(?<![^\W_]){re.escape(subject)}(?![^\W_])", re.IGNORECASE)

    def names_it(event: Event) -> bool:
        """Return True if the subject is in the event's key or texts, or is one part of a dotted name in its scope."""
        labels = event.scope.get(level, "").split(".")  # of a namespace, as in `ann.todos`
        return bool(word.search(f"{event.key}\0{_joined_texts(event)}")) or (len(labels) > 1 and subject in labels)

    naming = [] if subject in (".", "default") else filter(names_it, seen)
    ids = dict.fromkeys(name for event in naming for name in event.names[:1])
    names = compute_state(events, policy, now()).names if ids else {}
    return [*{names[id].id: names[id] for id in ids if id in names}.values()]


def _texts_of(event: Event) -> list[str]:
    """Return the event's value, reason and quote, as far as it has them."""
    return [*filter(None, [event.value, event.reason, (event.evidence or Quote()).quote])]


def _joined_texts(event: Event) -> str:
    """Return the event's texts as one string to search."""
    return "\0".join(_texts_of(event))


def _slot(entry: Entry) -> tuple[object, ...]:
    """Return the entry's key and scope as one hashable value."""
    return entry.key, *sorted(entry.scope.items())


def _entries_revoked_by(state: State, gone: set[str], to_erase: set[str]) -> dict[str, list[str]]:
    """Return, for each purged event, the ids of the remaining entries that it revoked."""
    superseded: dict[str, list[str]] = {}
    for change in state.changes:
        if change.status == "revoked" and change.id not in gone and change.evidence and change.evidence.id in to_erase:
            superseded.setdefault(change.evidence.id, []).append(change.id)
    last = {
        change.id: change.evidence.id for change in state.changes if change.evidence and change.evidence.id in to_erase
    }
    for entry in state.entries:
        if entry.id not in gone and entry.revocation and entry.revocation.reason == DEPENDENCY:
            for name in gone.intersection(entry.depends_on).intersection(last):
                superseded.setdefault(last[name], []).append(entry.id)
    return superseded
