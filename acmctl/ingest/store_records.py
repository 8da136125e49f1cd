"""Another store's memories as events. Each is under its owner, and its id is its identity wherever it stands."""

from acmctl.ingest.observations import PendingEvent, Position, ScopeResolver
from acmctl.memory.events import LONGEST_VALUE, Event, StoreRecord, note_key, prepare_event
from acmctl.scanning.stores import ExportRow, StoredMemory, expiry_of

_GRAPH = "memory graph"  # the origin that ledgers of 0.1.0 give the MCP server's statements


def read_stored(memory: StoredMemory, row: ExportRow, position: Position, scopes: ScopeResolver) -> PendingEvent:
    """Return the event for one memory of another store, in its owner's scope."""
    user_given = scopes.given.get("user") in memory.labels
    record, scope = StoreRecord(memory.store, memory.address), scopes.owned({} if user_given else memory.owner)
    # Labels that the scope leaves out keep one owner's namespaces apart.
    labels = [label for label in memory.labels if label and label not in scope.values()]
    apart = labels if scope.get("user") != memory.owner.get("user") else []
    event = Event(
        type="observe",
        at=position.at,
        place=position.place,
        key=".".join([*apart, memory.key]) if memory.key else note_key(memory.text[:LONGEST_VALUE]),
        value=memory.text,
        scope=scope,
        source="tool",
        evidence=position.cite(None),
        expires_at=expiry_of(row, memory.store),
        aliases=(memory.id,) if memory.id else (),
        record=record,
    )
    origin = _GRAPH if memory.store == "mcp" else record.name
    return PendingEvent(
        prepare_event(event, origin), origin=f"{position.origin} 0", unmapped=scopes.unmapped().narrowed({})
    )
