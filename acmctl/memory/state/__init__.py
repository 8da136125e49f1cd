"""Computes each entry's status from the events, the policy and a time, by replaying the events in order."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from acmctl.memory.entries import Cause, Change, Entry
from acmctl.memory.events import Event, StoreRecord
from acmctl.memory.state.decisions import decide, open_dispute, replace_by_stub, revoke_dependents
from acmctl.memory.state.duplicates import Duplicates
from acmctl.memory.state.observations import observe, observe_future
from acmctl.memory.state.table import EntryTable, Transition
from acmctl.policy.memory import MemoryPolicy


@dataclass(frozen=True)
class View:
    """Limits a replay to the events dated by `as_of` and recorded by `known_at`.

    Without `as_of`, an event counts even if another machine's clock has dated it in the future.
    """

    as_of: datetime | None = None
    known_at: datetime | None = None

    def sees(self, event: Event) -> bool:
        """Return True if the event is within both of the view's time limits."""
        recorded = not self.known_at or (event.recorded_at or event.at) <= self.known_at
        return recorded and (not self.as_of or event.at <= self.as_of)


PRESENT = View()
CLOCK_SKEW = timedelta(days=1)
"""How far a clock may be ahead, as it is in a wrong time zone. An observation dated later has not come true yet."""


@dataclass(frozen=True)
class State:
    """The entries and their history at one time."""

    entries: list[Entry]
    """The most recently supported first."""
    transitions: list[Transition]
    names: dict[str, Entry]
    """By id and by alias."""
    causes: dict[str, Cause]
    """Why each entry has its status, by id."""
    records_to_delete: dict[str, list[StoreRecord]]
    """By entry, the records that their store should delete."""
    now: datetime
    disputes: list[Event]
    """The verdicts whose conflict is open."""
    records: dict[str, list[StoreRecord]]
    """By entry, the records of other stores that have its text, as far as the ledger knows."""

    @cached_property
    def changes(self) -> list[Change]:
        """Every change of an entry's status, oldest first."""
        return [transition.as_change() for transition in sorted(self.transitions, key=lambda one: one.at)]

    def replaced_by(self, entry: Entry) -> str | None:
        """Return the id of the entry that replaced this one, or None if it was not replaced."""
        cause = self.causes[entry.id]
        return cause.entry if cause.entry and cause.type == "replacement" else None


def compute_state(events: Iterable[Event], policy: MemoryPolicy, now: datetime, view: View = PRESENT) -> State:
    """Replay the events and return the state at `now`, or at the view's time if it has one.

    The order of `events` does not matter.
    """
    table, now = EntryTable(policy), view.as_of or view.known_at or now
    duplicates = Duplicates(table)
    for event in sorted(filter(view.sees, events), key=lambda event: event.order):
        if event.type == "observe" and event.value is not None:
            (observe_future if event.at - now > CLOCK_SKEW else observe)(table, event, event.value)
        elif event.type == "verdict":
            open_dispute(table, event)
        elif event.type == "stub":
            replace_by_stub(table, event)
        elif not duplicates.note_record_decision(event):
            decide(table, event)
        duplicates.update_entry(event)
    table.expire(table.entries(), now)
    revoke_dependents(table)

    entries = sorted(table.entries(), key=lambda entry: entry.confirmed, reverse=True)
    frozen = {entry: entry.freeze(policy, now) for entry in entries}
    names = {name: frozen[aliased[-1]] for name, aliased in table.by_alias.items()}
    names |= {name: frozen[entry] for name, entry in table.by_id.items()}
    disputes = [dispute.verdict for dispute in table.disputes if dispute.is_open]
    causes = {entry.id: entry.cause for entry in entries}
    records = {entry.id: list(entry.records.values()) for entry in entries if entry.records}
    unwanted = {entry.id: duplicates.records_to_delete(entry, now) for entry in entries if entry.records}
    return State(list(frozen.values()), table.transitions, names, causes, unwanted, now, disputes, records)
