"""Walking through all that waits for a person, one decision at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.memory.audit.conflicts import Settlement, Undecided, open_conflicts, waiting_candidates
from acmctl.memory.events import Scope
from acmctl.memory.state import derive
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import EventStore
from acmctl.memory.writes import Written
from acmctl.policy.memory import MemoryPolicy


@dataclass(frozen=True)
class ReviewItem(Undecided):
    """An open conflict or a candidate. To skip it, go on to the next."""

    left: int
    """How many come after it."""
    _settle: Callable[[Settlement], Written] = field(repr=False)

    def decide(self, key: str) -> Written:
        """Record one of the `choices`."""
        if key not in self.choices:
            raise AcmError(f"{key!r} is no choice here. Give one of {', '.join(self.choices)}.")
        return self._settle(self.choices[key])


def review_items(
    store: EventStore, policy: MemoryPolicy, scope: Scope, settle: Callable[[Settlement], Written]
) -> Iterator[ReviewItem]:
    """Conflicts, then candidates. The ledger is read again for each, since one decision can settle several."""
    shown: set[frozenset[str]] = set()
    while True:
        with store.reading() as index:
            state = derive(lookup.within(index, policy, scope), policy, now())
        undecided = (*open_conflicts(state, policy, scope), *waiting_candidates(state, policy, scope))
        if not (waiting := [one for one in undecided if _ids(one) not in shown]):
            return
        first = waiting[0]
        shown.add(_ids(first))
        yield ReviewItem(first.type, first.message, first.entries, first.choices, len(waiting) - 1, settle)


def _ids(undecided: Undecided) -> frozenset[str]:
    return frozenset(entry.id for entry in undecided.entries)
