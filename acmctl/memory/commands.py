"""The ledger's verbs that take keys or ids. `fields` are those of the event to be written."""

from datetime import datetime
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.memory.entries import Change
from acmctl.memory.events import Scope
from acmctl.memory.scopes import within
from acmctl.memory.state import View, derive
from acmctl.memory.storage.purge import Purged, purge_entries
from acmctl.memory.storage.store import Store
from acmctl.memory.targets import Resolver, listed, texts_as_ids
from acmctl.memory.writes import Written, after_all, command_event, effects_of, record
from acmctl.policy.memory import MemoryPolicy


def add(
    store: Store,
    policy: MemoryPolicy,
    at: datetime | None,
    depends_on: list[str],
    dry_run: bool,
    fields: dict[str, Any],
) -> Written:
    """Record an observation. Without `at`, it comes after all that is known of its key."""
    checked = command_event(now(), type="observe", **fields)  # before any file is made
    if depends_on:
        store.require()
    with store.writing(dry_run) as index:
        resolver = Resolver.of(index, policy, depends_on)
        needed = tuple(resolver.dependency(target, checked) for target in depends_on)
        spellings = policy.spellings(checked.key)
        known = [event for event in index.events_of(spellings) if event.scope == checked.scope]
        event = command_event(at or after_all(known, *spellings), type="observe", depends_on=needed, **fields)
        return record(store, index, policy, [event], dry_run)


def decide(
    store: Store,
    policy: MemoryPolicy,
    type: str,
    targets: list[str],
    scope: Scope,
    dry_run: bool,
    fields: dict[str, Any],
) -> Written:
    """Record a decision or an outcome for each target, all or nothing."""
    if not targets:
        raise AcmError("name at least one key or id.")
    store.require()
    with store.writing(dry_run) as index:
        successors = [] if fields.get("replaced_by") is None else [fields["replaced_by"]]
        if type == "revoke":
            targets, successors = (listed(texts_as_ids(index, policy, names, scope)) for names in (targets, successors))
        resolver = Resolver.of(index, policy, targets + successors)
        if successors:
            fields = fields | {"replaced_by": resolver.successor(successors[0], targets, scope)}
        made = [resolver.decision(type, target, scope, **fields) for target in targets]
        events = [event for event, _ in made]
        after = derive(resolver.events + events, policy, now())
        if not dry_run:
            store.append(index, events)
    return Written(effects_of(resolver.state, after, [entry.id for _, entry in made]), len(events))


def history(store: Store, policy: MemoryPolicy, target: str, scope: Scope, view: View) -> list[Change]:
    """The changes of all the values of the target's key, oldest first."""
    with store.reading() as index:
        resolver = Resolver.of(index, policy, [target], view)
        (entry, *_), _ = resolver.select(target, scope)
    return [change for change in resolver.state.changes if (change.key, change.scope) == (entry.key, entry.scope)]


def purge(store: Store, policy: MemoryPolicy, targets: list[str], scope: Scope, dry_run: bool) -> Purged:
    """Erase the targets, or without any all that is in `scope`."""
    if not (targets or scope):
        raise AcmError("name the keys or ids to purge, or a scope such as --scope user=ann.")
    store.require()
    with store.writing(dry_run) as index:
        resolver = Resolver(index, policy, index.all_events())
        if targets:
            found = [entry for target in targets for entry in resolver.select(target, scope)[0]]
        else:
            found = [entry for entry in resolver.state.entries if within(scope, entry.scope)]
        if not found:
            raise AcmError("that scope holds no entries. `acmctl memory list --status all` shows what there is.")
        index.close()
        entries = [*{entry.id: entry for entry in found}.values()]
        return purge_entries(store, policy, resolver.state, entries, None if targets else scope, dry_run)
