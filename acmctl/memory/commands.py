"""The ledger's commands that take keys or ids. In each, `fields` are those of the event to be written."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.times import TICK, now
from acmctl.memory.entries import Change
from acmctl.memory.events import Event, Scope
from acmctl.memory.quotes import PASSAGE_KEY
from acmctl.memory.state import View, compute_state
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import EventStore
from acmctl.memory.targets import Resolver, as_target_list, texts_as_ids
from acmctl.memory.writes import Written, command_event, effects_of, record_events, time_after_newest
from acmctl.policy.memory import MemoryPolicy


def add(
    store: EventStore,
    policy: MemoryPolicy,
    at: datetime | None,
    depends_on: list[str],
    bound: Scope,
    dry_run: bool,
    fields: dict[str, Any],
) -> Written:
    """Record an observation and return its effects. Without `at`, it is dated after every event of its key."""
    checked = command_event(now(), type="observe", **fields)  # before any file is made
    if depends_on:
        store.require()
    with store.writing(dry_run) as index:
        resolver = Resolver.of(index, policy, depends_on, bound)
        needed = tuple(resolver.dependency(target, checked, bound) for target in depends_on)
        spellings = policy.spellings(checked.key)
        known = lookup.events_of_slots(index, policy, [(checked.scope, checked.key)])
        event = command_event(at or time_after_newest(known, *spellings), type="observe", depends_on=needed, **fields)
        return record_events(store, index, policy, [event], dry_run)


def decide(
    store: EventStore,
    policy: MemoryPolicy,
    type: str,
    targets: list[str],
    scope: Scope,
    dry_run: bool,
    fields: dict[str, Any],
    passages: Sequence[Event] = (),
) -> Written:
    """Record a decision or an outcome for every target or for none, and return the effects.

    `passages` are the observations to record first for targets that are refs of passages.
    """
    if not targets:
        raise AcmError("name at least one key or id.")
    if not passages:
        store.require()
    with store.writing(dry_run) as index:
        successors = [] if fields.get("replaced_by") is None else [fields["replaced_by"]]
        if type == "revoke":
            targets, successors = (
                as_target_list(texts_as_ids(index, policy, names, scope)) for names in (targets, successors)
            )
        stored = lookup.events_for_targets(index, policy, targets + successors, scope)
        known = lookup.stored_ids(index, (event.id for event in passages))
        new = list({event.id: event for event in passages if event.id not in known}.values())
        resolver = Resolver(index, policy, stored + new)
        if successors:
            fields = fields | {"replaced_by": resolver.successor(successors[0], targets, scope)}
        made = [resolver.decision(type, target, scope, **fields) for target in targets]
        events = [event for event, _ in made]
        if type == "restore":  # a passage goes back into search, and does not become a memory
            events += [_archived(event) for event in events if PASSAGE_KEY.fullmatch(event.key)]
        after = compute_state(resolver.events + events, policy, now())
        if not dry_run:
            store.append(index, new + events)
    return Written(effects_of(resolver.state, after, [entry.id for _, entry in made]), len(new + events))


def _archived(restore: Event) -> Event:
    """Return an `archive` event that directly follows this `restore` of a passage."""
    about = {"key": restore.key, "scope": restore.scope, "entry": restore.entry, "actor": restore.actor}
    return command_event(restore.at + TICK, type="archive", reason="search shows the passage again", **about)


def history(store: EventStore, policy: MemoryPolicy, target: str, scope: Scope, view: View) -> list[Change]:
    """Return the status changes of all values of the target's key, oldest first."""
    with store.reading() as index:
        resolver = Resolver.of(index, policy, [target], scope, view)
        (entry, *_), _ = resolver.select(target, scope)
    return [change for change in resolver.state.changes if (change.key, change.scope) == (entry.key, entry.scope)]
