"""The entries of a ledger, for another program or for people."""

import re
from collections.abc import Mapping
from itertools import groupby

import orjson

from acmctl.memory.entries import Entry
from acmctl.memory.events import StoreRecord
from acmctl.memory.prompt import inline, is_unkeyed
from acmctl.memory.scopes import format_scope

_HEADINGS = {
    "constraint": "Constraints",
    "preference": "Preferences",
    "fact": "Facts",
    "lesson": "Lessons",
    "task_state": "Task state",
}
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#]|(?<![^\W_])_|_(?![^\W_])")


def as_json(entries: list[Entry]) -> str:
    return "".join(orjson.dumps(entry.to_json()).decode() + "\n" for entry in entries)


def as_changes(entries: list[Entry], records: Mapping[str, list[StoreRecord]]) -> str:
    """The records that still have the text of an entry that is out of use."""
    rows = (
        {"action": "delete", **record.to_json(), "entry": e.id, "scope": e.scope, "status": e.status, "why": e.why}
        for e in entries
        if e.status in ("revoked", "archived")
        for record in records.get(e.id, ())
    )
    return "".join(orjson.dumps(row).decode() + "\n" for row in rows)


def as_markdown(entries: list[Entry]) -> str:
    kinds = list(_HEADINGS)
    active = sorted((e for e in entries if e.status == "active"), key=lambda e: (kinds.index(e.kind), e.key))
    lines = ["# Memory"]
    for kind, group in groupby(active, lambda entry: entry.kind):
        lines += ["", f"## {_HEADINGS[kind]}", "", *map(_item, group)]
    return "\n".join(lines) + "\n"


def _item(entry: Entry) -> str:
    key = "" if is_unkeyed(entry.key) else f"**{_text(entry.key)}**: "
    scope = _text(format_scope(entry.scope))
    return f"- {key}{_text(entry.value)} ({entry.source}, {entry.confirmed_at:%Y-%m-%d}, {scope})"


def _text(text: str) -> str:
    return _MARKUP.sub(lambda match: f"\\{match[0]}", inline(text))
