"""Status, as a pure function of the events, the policy and a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from acmctl.base.times import Time, parse_time
from acmctl.base.times import now as clock
from acmctl.memory.entries import Change, Entry
from acmctl.memory.events import Event
from acmctl.memory.state.decisions import decide, follow_dependencies, replace_by_stub
from acmctl.memory.state.observations import observe
from acmctl.memory.state.register import Register
from acmctl.policy.memory import MemoryPolicy


@dataclass(frozen=True)
class View:
    """A moment to look from. Without `as_of` every event counts, even one dated ahead by another machine's clock."""

    as_of: datetime | None = None
    known_at: datetime | None = None

    def sees(self, event: Event) -> bool:
        recorded = not self.known_at or (event.recorded_at or event.at) <= self.known_at
        return recorded and (not self.as_of or event.at <= self.as_of)


def view_of(as_of: Time | None, known_at: Time | None) -> View:
    return View(
        None if as_of is None else parse_time(as_of, "--as-of"),
        None if known_at is None else parse_time(known_at, "--known-at"),
    )


@dataclass(frozen=True)
class State:
    entries: list[Entry]
    """The most recently supported first."""
    changes: list[Change]
    names: dict[str, Entry]
    """By id and by alias."""
    now: datetime


def derive(events: Iterable[Event], policy: MemoryPolicy, view: View) -> State:
    """The order of `events` does not matter."""
    register, now = Register(policy), view.as_of or view.known_at or clock()
    for event in sorted(filter(view.sees, events), key=lambda event: event.order):
        if event.type == "observe" and event.value is not None:
            observe(register, event, event.value)
        elif event.type == "stub":
            replace_by_stub(register, event)
        else:
            decide(register, event)
    register.expire(register.beliefs(), now)
    follow_dependencies(register)

    beliefs = sorted(register.beliefs(), key=lambda belief: belief.confirmed, reverse=True)
    entries = {belief: belief.entry(policy, now) for belief in beliefs}
    names = {name: entries[aliased[-1]] for name, aliased in register.by_alias.items()}
    names |= {name: entries[belief] for name, belief in register.by_id.items()}
    return State(list(entries.values()), sorted(register.changes, key=lambda change: change.at), names, now)
