"""The MCP memory server's memory.jsonl. Each observation and each relation is a note, so that none conflict."""

from typing import Any

from acmctl.ingest.observations import PendingEvent, Position, ScopeResolver, note_key
from acmctl.memory.events import LONGEST_VALUE, Event, identified
from acmctl.trace.jsontext import dumps, list_at, text_at

_ORIGIN = "memory graph"  # the server rewrites its file at each change, so a statement's place in it means nothing


def is_graph_row(value: Any) -> bool:
    return isinstance(value, dict) and (
        {"name", "entityType"} <= value.keys() or {"from", "to", "relationType"} <= value.keys()
    )


def read_graph_row(row: dict[str, Any], position: Position, scopes: ScopeResolver) -> list[PendingEvent]:
    about: dict[str, Any] = {"at": position.at, "place": position.place, "scope": scopes.narrowed({}), "source": "tool"}
    about |= {"type": "observe", "evidence": position.cite(None)}
    events = (Event(key=note_key(text[:LONGEST_VALUE]), value=text, **about) for text in _statements(row))
    return [PendingEvent(identified(event, _ORIGIN)) for event in events]


def _statements(row: dict[str, Any]) -> list[str]:
    if "relationType" in row:
        return [f"{row['from']} {row['relationType']} {row['to']}"]
    entity = f"{row['name']} ({row['entityType']})" if row["entityType"] else str(row["name"])
    given = [row["observations"]] if isinstance(row.get("observations"), str) else list_at(row, "observations")
    texts = [one if isinstance(one, str) else text_at(one, "content") or dumps(one) for one in given]
    return [f"{entity}: {text}" for text in texts if text.strip()] or [entity]
