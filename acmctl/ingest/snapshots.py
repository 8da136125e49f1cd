"""A snapshot of another store against the ledger: the records that have left that store."""

from collections.abc import Callable

from acmctl.base.units import plural
from acmctl.ingest.observations import PendingEvent, ScopeResolver
from acmctl.ingest.repeats import departures
from acmctl.memory.events import Event
from acmctl.memory.scopes import format_scope
from acmctl.memory.storage.protocol import Index


def snapshot_changes(
    pending: list[PendingEvent], index: Index, scopes: ScopeResolver, warn: Callable[[str], None]
) -> list[Event]:
    """Return a `gone` event for each record that the ledger has from these stores and the snapshot lacks."""
    gone = list(departures(pending, index, scopes.where.resolve(scopes.unmapped().asked)))
    present = {format_scope(one.event.scope) for one in pending}
    if emptied := sorted({format_scope(event.scope) for event in gone} - present):
        warn(
            f"the snapshot has no record of {plural(len(emptied), 'scope')}, such as {emptied[0]}. If it is only a "
            "part of its store, ingest the whole with --snapshot to undo this, and name the part with --scope."
        )
    return gone
