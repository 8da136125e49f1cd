"""The entries of a ledger, for another program or for people."""

import re
from collections import defaultdict
from itertools import groupby

import orjson

from acmctl.memory.entries import Entry
from acmctl.memory.events import StoreRecord
from acmctl.memory.prompt import inline, is_unkeyed
from acmctl.memory.scopes import format_scope, have_different_owners
from acmctl.memory.state import State

_HEADINGS = {
    "constraint": "Constraints",
    "preference": "Preferences",
    "fact": "Facts",
    "lesson": "Lessons",
    "task_state": "Task state",
}
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#]|(?<![^\W_])_|_(?![^\W_])")


def as_json(entries: list[Entry]) -> str:
    """Return the entries as JSON Lines."""
    return "".join(orjson.dumps(entry.to_json()).decode() + "\n" for entry in entries)


def as_changes(entries: list[Entry], state: State) -> str:
    """Return a JSON line for each record that its store should delete, unless it holds something still in use."""
    in_use: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        for record in state.records.get(entry.id, ()) if entry.status in ("active", "candidate") else ():
            for holder in (record, *_entities(record)):
                in_use[holder.name].append(entry)
    rows = (
        {"action": "delete", **record.to_json(), "entry": e.id, "scope": e.scope, **_reason(e)}
        for e in entries
        for record in state.records_to_delete.get(e.id, ())
        if all(other.value == e.value or have_different_owners(other.scope, e.scope) for other in in_use[record.name])
    )
    return "".join(orjson.dumps(row).decode() + "\n" for row in rows)


def as_markdown(entries: list[Entry]) -> str:
    """Return the active entries as a Markdown document, grouped by kind."""
    kinds = list(_HEADINGS)
    active = sorted((e for e in entries if e.status == "active"), key=lambda e: (kinds.index(e.kind), e.key))
    lines = ["# Memory"]
    for kind, group in groupby(active, lambda entry: entry.kind):
        lines += ["", f"## {_HEADINGS[kind]}", "", *map(_item, group)]
    return "\n".join(lines) + "\n"


def _reason(entry: Entry) -> dict[str, str]:
    """Return the status and the reason to give for deleting one of the entry's records."""
    if entry.status in ("revoked", "archived"):
        return {"status": entry.status, "why": entry.why}
    return {"status": "revoked", "why": "a duplicate of a record that stays"}


def _entities(record: StoreRecord) -> list[StoreRecord]:
    """Return the MCP entities that the record belongs to. Deleting one of them would delete the record too."""
    names = filter(None, map(record.address.get, ("entityName", "from", "to")))
    return [StoreRecord(record.store, {"entityName": name}) for name in names]


def _item(entry: Entry) -> str:
    """Return the entry as an item of a Markdown list."""
    key = "" if is_unkeyed(entry.key) else f"**{_escaped(entry.key)}**: "
    scope = _escaped(format_scope(entry.scope))
    scope += f", only for {_escaped(', '.join(entry.applies_to))}" if entry.applies_to else ""
    return f"- {key}{_escaped(entry.value)} ({entry.source}, {entry.confirmed_at:%Y-%m-%d}, {scope})"


def _escaped(text: str) -> str:
    """Return the text on one line, with Markdown's special characters escaped."""
    return _MARKUP.sub(lambda match: f"\\{match[0]}", inline(text))
