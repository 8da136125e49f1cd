"""Walking through all that waits for a person, one decision at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.memory.audit.conflicts import Settlement, Undecided, open_conflicts, waiting_candidates
from acmctl.memory.entries import Entry
from acmctl.memory.events import Scope
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import CallerDefaults, working_tree
from acmctl.memory.state import compute_state
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import EventStore
from acmctl.memory.writes import Written
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.own_rules import add_rule, client_of, file_for

WRITE = "w"


@dataclass(frozen=True)
class ReviewItem(Undecided):
    """An open conflict or a candidate. To skip it, go on to the next."""

    left: int
    """How many come after it."""
    _settle: Callable[[Settlement], Written] = field(repr=False)
    _rules_file: Path | None = field(default=None, repr=False)
    """The file that the choice `w` changes. None in a dry run."""

    def decide(self, key: str) -> Written:
        """Record one of the `choices`."""
        if key not in self.choices:
            raise AcmError(f"{key!r} is no choice here. Give one of {', '.join(self.choices)}.")
        if key == WRITE and self._rules_file:
            add_rule(self._rules_file, self.entries[0].value)
        return self._settle(self.choices[key])


def review_items(
    store: EventStore,
    policy: MemoryPolicy,
    scope: Scope,
    settle: Callable[[Settlement], Written],
    caller: CallerDefaults,
    dry_run: bool,
) -> Iterator[ReviewItem]:
    """Yield each open conflict, then each candidate, rereading the ledger since a decision may settle several."""
    shown: set[frozenset[str]] = set()
    while True:
        with store.reading() as index:
            state = compute_state(lookup.events_within(index, policy, scope), policy, now())
        undecided = (*open_conflicts(state, policy, scope), *waiting_candidates(state, policy, scope))
        if not (waiting := [one for one in undecided if _entry_ids(one) not in shown]):
            return
        first = waiting[0]
        shown.add(_entry_ids(first))
        choices, entry = dict(first.choices), first.entries[0]
        if file := _rules_file(entry, caller) if first.type == "candidate" else None:
            # The file holds the rule from now on, and so the ledger needs no entry of its own for it.
            name = os.path.relpath(file, caller.folder)
            choices[WRITE] = Settlement(f"add to {name}", "archive", (entry.id,), reason=f"added to {file.name}")
        yield ReviewItem(
            first.type, first.message, first.entries, choices, len(waiting) - 1, settle, None if dry_run else file
        )


def _rules_file(entry: Entry, caller: CallerDefaults) -> Path | None:
    """Return the file for a rule of the caller's whole project: that of the client in which it was typed most."""
    is_rule = entry.kind in ("constraint", "preference") and entry.source == "user" and is_unkeyed(entry.key)
    if not is_rule or entry.scope != {"project": caller.default("project")}:
        return None
    root = working_tree(caller.folder) or (caller.home if caller.folder.is_relative_to(caller.home) else caller.folder)
    clients = Counter(filter(None, (client_of(Path(one.file)) for one in entry.evidence if one.file)))
    return file_for(root, max(clients, key=clients.__getitem__, default=None))


def _entry_ids(undecided: Undecided) -> frozenset[str]:
    """Return the ids of the entries that the conflict or candidate is about."""
    return frozenset(entry.id for entry in undecided.entries)
