"""Open conflicts and waiting candidates, each with the decisions that settle it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from acmctl.memory.entries import Entry
from acmctl.memory.events import Event, Scope
from acmctl.memory.scopes import scope_contains
from acmctl.memory.state import State
from acmctl.policy.memory import MemoryPolicy

Removal = Literal["revoke", "archive"]


@dataclass(frozen=True)
class Settlement:
    """One decision, as a verb of the ledger and its arguments."""

    label: str
    verb: Literal["confirm", "revoke", "archive"]
    targets: tuple[str, ...]
    replaced_by: str | None = None
    reason: str | None = None

    @property
    def words(self) -> list[str]:
        """What follows `acmctl memory`."""
        return [self.verb, *self.targets, *(["--replaced-by", self.replaced_by] if self.replaced_by else [])]


@dataclass(frozen=True)
class Undecided:
    """A conflict or a candidate on which a person has to decide."""

    type: Literal["conflict", "candidate"]
    message: str
    entries: tuple[Entry, ...]
    choices: dict[str, Settlement]
    """By the key that chooses it. A number keeps that entry, counting from 1."""


def removal_verb(policy: MemoryPolicy) -> Removal:
    """Return the verb by which a person takes an entry out of use under this policy."""
    return "revoke" if "decision" in policy.revoke_on else "archive"


def open_conflicts(state: State, policy: MemoryPolicy, scope: Scope) -> Iterator[Undecided]:
    """Yield the open conflicts within the scope: those between a key's values, then those a judge found."""
    judged = {frozenset(side.id for side in _sides(state, verdict)) for verdict in state.disputes}
    reported: set[str] = set()
    for entry in state.entries:
        rivals = [state.names[name] for name in entry.conflicts_with if {entry.id, name} not in judged]
        if rivals and entry.status == "active" and entry.id not in reported and scope_contains(scope, entry.scope):
            reported.update(side.id for side in (entry, *rivals))
            yield _conflict_between_values((entry, *rivals))
    yield from (
        _conflict_from_verdict(state, one, removal_verb(policy))
        for one in state.disputes
        if scope_contains(scope, one.scope)
    )


def waiting_candidates(state: State, policy: MemoryPolicy, scope: Scope) -> Iterator[Undecided]:
    """Yield the candidates within the scope that are in no conflict, the best supported first."""
    drop = removal_verb(policy)
    for entry in sorted(state.entries, key=lambda entry: -entry.supports):
        if entry.status == "candidate" and not entry.conflicts_with and scope_contains(scope, entry.scope):
            choices = {"y": Settlement("confirm", "confirm", (entry.id,)), "n": Settlement(drop, drop, (entry.id,))}
            yield Undecided("candidate", entry.why, (entry,), choices)


def _conflict_between_values(sides: tuple[Entry, ...]) -> Undecided:
    """Return the conflict between these values of one key, with a choice to keep each."""
    ruled = any(side.rules_files for side in sides) and sum(side.status == "active" for side in sides) > 1
    cause = "a rules file and a tool disagree" if ruled else "a candidate contradicts the active entry"
    if ruled and all(side.rules_files for side in sides if side.status == "active"):
        cause = f"{' and '.join(sorted({name for side in sides for name in side.rules_files}))} disagree"
    choices = {str(n): Settlement(f"keep {n}", "confirm", (side.id,)) for n, side in enumerate(sides, 1)}
    return Undecided("conflict", cause, sides, choices)


def _conflict_from_verdict(state: State, verdict: Event, drop: Removal) -> Undecided:
    """Return the conflict that a verdict opened, with choices to keep either entry or both."""
    older, newer = _sides(state, verdict)

    def keep(label: str, kept: Entry, dropped: Entry) -> Settlement:
        """Return the decision that settles the conflict in favour of `kept`."""
        return Settlement(label, drop, (dropped.id,), kept.id if drop == "revoke" else None)

    choices = {
        "2": keep("keep the newer", newer, older),
        "1": keep("keep the older", older, newer),
        "b": Settlement("keep both", "confirm", (older.id, newer.id)),
    }
    message = f"the judge {verdict.actor} says that both cannot hold"
    message += f": {verdict.reason}" if verdict.reason else ""
    return Undecided("conflict", message, (older, newer), choices)


def _sides(state: State, verdict: Event) -> tuple[Entry, Entry]:
    """Return the older and the newer entry of a verdict."""
    return state.names[verdict.entry or ""], state.names[verdict.newer or ""]
