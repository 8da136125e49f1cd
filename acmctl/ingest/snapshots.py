"""A snapshot of another store against the ledger: the records that have left that store.

What a snapshot lacks is revoked, so it must be whole. Stores answer for one owner, and one page at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.times import TICK, now
from acmctl.base.units import plural
from acmctl.ingest.observations import PendingEvent
from acmctl.ingest.repeats import histories_of, record_identity
from acmctl.memory.events import Event, Scope, StoreRecord, prepare_event
from acmctl.memory.scopes import owners_of, scope_contains
from acmctl.memory.state import compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.stores import PAGE_SIZES, Page

_MANY, _LARGE_SHARE = 5, 1 / 3  # a revocation is sweeping if it reaches both
_NARROWINGS = ({"session"}, {"agent"}, {"session", "agent"})
_WAY_OUT = (
    "Nothing was written. Export all of the store, or if they are really gone, add --yes "
    '(in Python, snapshot="confirmed"). --dry-run lists them.'
)


class _Collection(NamedTuple):
    """The part of a store that one request returns, apart from the scope."""

    store: str
    place: str
    """LangGraph's namespace, or Letta's archive."""

    @classmethod
    def of(cls, record: StoreRecord) -> "_Collection":
        """Return the collection that the record belongs to."""
        return cls(record.store, str(record.address.get("namespace") or record.address.get("archive_id") or ""))


def require_all_pages(pages: Sequence[Page]) -> None:
    """Raise `AcmError` if the answers say that their store has more than they hold together."""
    by_total: dict[int | None, list[Page]] = defaultdict(list)
    for page in pages:
        by_total[page.total].append(page)
    for total, group in by_total.items():
        held = len({record for page in group for record in page.records})
        has_ends = not all(page.has_previous for page in group) and not all(page.has_next for page in group)
        if not has_ends or (total and (not held or held % total)):  # several owners may have the same total
            short = next((page for page in group if page.has_next or page.has_previous), group[0])
            raise AcmError.at(
                short.file,
                None,
                f"is one page of several{f' ({held:,} records, of {total:,})' if total and held < total else ''}, "
                "and a snapshot would revoke the rest.",
                "Name all the pages in one command, or leave out --snapshot.",
            )


def snapshot_changes(
    pending: list[PendingEvent],
    pages: Sequence[Page],
    index: Index,
    policy: MemoryPolicy,
    scope: Scope,
    is_confirmed: bool,
) -> list[Event]:
    """Return a `gone` event for each record within `scope` that the snapshot speaks for and lacks.

    Unless `is_confirmed`, raise `AcmError` where that looks like the work of a partial export.
    """
    require_all_pages(pages)
    given = [(one.event, record) for one in pending if (record := one.event.store_record)]
    if not given:
        raise AcmError("--snapshot needs records with ids, and these files have none. An empty export revokes nothing.")
    coverage, present = _Coverage(given, scope), {record_identity(event) for event, _ in given}
    held = index.events([tags.within_scope(scope)] if scope else {tags.of_store(record.store) for _, record in given})
    latest = [history[-1] for history in histories_of(held).values() if history[-1].value]
    covered = [event for event in latest if scope_contains(scope, event.scope) and coverage.includes(event)]
    absent = [event for event in covered if record_identity(event) not in present]
    if not is_confirmed:
        lost = _still_in_use([event for event in absent if not coverage.has_moved(event)], index, policy)
        if lost and not (pages and all(page.total is not None for page in pages)):
            _refuse_full_page(given, lost)
        if len(lost) >= _MANY and len(lost) > _LARGE_SHARE * len(covered):
            raise AcmError(f"the snapshot would revoke {len(lost):,} of {len(covered):,} records. {_WAY_OUT}")
    return [_gone_event(event) for event in absent]


class _Coverage:
    """The owners for whom a snapshot speaks: those of its records, and a user or an agent that the caller names."""

    def __init__(self, given: Iterable[tuple[Event, StoreRecord]], named: Scope) -> None:
        self._names_owner = bool(named.keys() & {"user", "agent"})
        self._scopes: dict[_Collection, set[frozenset[Any]]] = defaultdict(set)
        self._homes: dict[str, list[Scope]] = defaultdict(list)
        for event, record in given:
            self._scopes[_Collection.of(record)].add(frozenset(event.scope.items()))
            self._homes[record.name].append(event.scope)

    def includes(self, event: Event) -> bool:
        """Return True if the snapshot should contain the event's record, were it still in its store.

        A record that names only a user shows that the export was not limited to one of that user's agents or sessions.
        """
        record = event.store_record
        if not record or not (scopes := self._scopes.get(_Collection.of(record))):
            return False
        wider = [{level: event.scope[level] for level in event.scope.keys() - less} for less in _NARROWINGS]
        owned = [scope for scope in wider if scope.keys() & {"user", "agent"}]
        return (
            self._names_owner
            or any(frozenset(scope.items()) in scopes for scope in (event.scope, *owned))
            or self.has_moved(event)
        )

    def has_moved(self, event: Event) -> bool:
        """Return True if the snapshot has this record under further owners, as it does after a change of `--scope`."""
        homes = self._homes.get(event.store_record.name, ()) if event.store_record else ()
        return any(scope_contains(owners_of(event.scope), home) for home in homes)


def _still_in_use(events: list[Event], index: Index, policy: MemoryPolicy) -> list[Event]:
    """Return the events whose record should still be in its store, being neither expired nor listed for deletion."""
    state = compute_state(lookup.events_around(index, policy, events), policy, now())
    return [
        event
        for event in events
        if (entry := state.names[event.names[0]]).status in ("active", "candidate")
        and event.store_record not in state.records_to_delete.get(entry.id, ())
    ]


def _refuse_full_page(given: list[tuple[Event, StoreRecord]], lost: list[Event]) -> None:
    """Raise `AcmError` if the snapshot has exactly a page of records, in total or for its largest owner."""
    for store in {record.store for event in lost if (record := event.store_record)}:
        sizes = Counter(
            (_Collection.of(record), event.scope.get("tenant"), event.scope.get("user") or event.scope.get("agent"))
            for event, record in given
            if record.store == store
        )
        for size in {sizes.total(), max(sizes.values())} & set(PAGE_SIZES.get(store, ())):
            raise AcmError(
                f"the snapshot has {size} records of {store}, the size of one page of its answers, "
                f"and would revoke {plural(len(lost), 'other record')}. {_WAY_OUT}"
            )


def _gone_event(last: Event) -> Event:
    """Return the event which says that the record of `last` is no longer in its store."""
    gone = Event(
        type="gone",
        at=max(now(), last.at + TICK),
        key=last.key,
        scope=last.scope,
        source="tool",
        entry=last.names[0],
        record=last.store_record,
        reason="it has left its store",
    )
    return prepare_event(gone, last.id)
