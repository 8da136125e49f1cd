"""Exports of other memory stores: mem0, LangGraph's store, Letta and the MCP memory server."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.times import parse_time
from acmctl.policy.memory import Level
from acmctl.scan.memories import Memory
from acmctl.trace.jsontext import dumps, get, list_at, text_at
from acmctl.trace.source import JsonSource, parse

ExportRow = dict[str, Any]

OWNER_FIELDS: dict[Level, tuple[str, ...]] = {
    "user": ("user_id", "userId", "metadata.user_id"),
    "tenant": ("tenant_id", "tenantId", "tenant", "metadata.tenant_id", "metadata.tenant"),
    "agent": ("archive_id",),
}
"""Fields whose values tell one owner's records from another's."""
_LISTS = ("results", "memories", "items", "entities", "relations")
_LABELS = {"memories", "memory", "users", "user", "profiles", "profile", "preferences"}  # of namespaces, and no owners
_TEXTS = ("memory", "content", "text", "data", "value")
_OPAQUE = re.compile(r"\d+|.*[0-9a-f]{8}.*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class StoredMemory:
    """One memory of another store."""

    store: str
    address: dict[str, str | list[str]]
    """What the store needs to find it, in the store's own words."""
    text: str
    id: str | None = None
    key: str | None = None
    """Where the store has a name for it that means something."""
    owner: dict[Level, str] = field(default_factory=dict)
    subject: str = ""
    """Memories of one owner can clash only if they share this."""


def is_export(path: Path) -> bool:
    return bool({".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]})


def rows_in(source: JsonSource) -> Iterator[tuple[Any, int]]:
    """Each record and its line, whether they stand in a store's answer, in an array or one on each line."""
    for number, value in enumerate(source.values):
        lists: list[Any] = [(name,) for name in _LISTS if isinstance(get(value, name), list)]
        if isinstance(value, list) or (lists and value.keys().isdisjoint(("role", "content", "value", "messages"))):
            paths = [(*path, index) for path in lists or [()] for index in range(len(get(value, *path)))]
            places = source.locate((number, *path) for path in paths)
            yield from ((get(value, *path), place.line) for path, place in zip(paths, places, strict=True))
        else:
            yield value, source.items[number].line


def memories_in(row: Any) -> list[StoredMemory] | None:
    """None if the record is no store's. What is blank or deleted is left out."""
    reader = next((read for claims, read in _READERS if isinstance(row, dict) and claims(row)), None)
    return reader and [memory for memory in reader(row) if memory.text.strip() and not row.get("is_deleted")]


def written_at(row: ExportRow) -> datetime | None:
    name = next(filter(row.get, ("updated_at", "updatedAt", "created_at", "createdAt")), None)
    return parse_time(row[name], name) if name else None


def name_at(row: Any, path: str) -> str | None:
    """The text or number at a path such as `metadata.tenant` or `namespace.1`."""
    value = get(row, path) if "." not in path else get(row, *(int(p) if p.isdecimal() else p for p in path.split(".")))
    return str(value) if type(value) in (str, int) and str(value).strip() else None


def read_export(path: Path, name: str) -> list[Memory]:
    memories: list[Memory] = []
    for row, line in rows_in(parse(read_bytes(path), name)):
        if (stored := memories_in(row)) is None:
            cause = "this is no record of mem0, LangGraph's store, Letta or the MCP memory server."
            raise AcmError.at(name, line, cause, 'Give each record an "id" and a "memory", as mem0 does.')
        try:
            at = written_at(row)
        except AcmError as error:
            raise AcmError.at(name, line, str(error)) from None
        for one in stored:
            # What is known of a user holds whichever agent or run learnt it.
            apart = [(path, name_at(row, path) or "") for level in ("tenant", "agent") for path in OWNER_FIELDS[level]]
            scope = tuple(pair for pair in [*list(one.owner.items())[:1], *apart, ("about", one.subject)] if pair[1])
            texts = one.text.splitlines() if one.store == "letta-block" else [one.text]
            memories += (
                Memory(t.strip(), name, line, scope, id=one.id, at=at, author="agent") for t in texts if t.strip()
            )
    return memories


def _owner(row: ExportRow, **fields: str) -> dict[Any, str]:
    return {level: name for level, path in fields.items() if (name := name_at(row, path))}


def _mem0(row: ExportRow) -> Iterator[StoredMemory]:
    id, owner = name_at(row, "id"), _owner(row, user="user_id", agent="agent_id", session="run_id")
    yield StoredMemory("mem0", {"id": id} if id else {"memory": row["memory"]}, row["memory"], id, owner=owner)


def _langgraph(row: ExportRow) -> Iterator[StoredMemory]:
    """A namespace does not say which of its labels is the owner, so all of them are. None may hold a dot."""
    namespace, key, value = [str(label) for label in row["namespace"]], str(row["key"]), row["value"]
    while isinstance(value, dict) and len(names := value.keys() - {"kind"}) == 1 and (only := names.pop()) in _TEXTS:
        value = value[only]
    owner = ".".join(label for label in namespace if label not in _LABELS)
    yield StoredMemory(
        "langgraph",
        {"namespace": namespace, "key": key},
        value if isinstance(value, str) else dumps(value),
        key,
        None if _OPAQUE.fullmatch(key) else key,
        {"user": owner} if owner else {},
    )


def _letta_block(row: ExportRow) -> Iterator[StoredMemory]:
    id, owner = name_at(row, "id") or row["label"], _owner(row, agent="agent_id")
    yield StoredMemory("letta-block", {"id": id, "label": row["label"]}, row["value"], id, row["label"], owner, id)


def _letta_agent(row: ExportRow) -> Iterator[StoredMemory]:
    for block in filter(_is_block, list_at(row, "blocks") or list_at(row, "memory", "blocks")):
        yield from _letta_block({**block, "agent_id": row["id"]})


def _letta_passage(row: ExportRow) -> Iterator[StoredMemory]:
    address: dict[str, Any] = _owner(row, id="id", archive_id="archive_id")
    yield StoredMemory("letta-passage", address, row["text"], row["id"], owner=_owner(row, agent="agent_id"))


def _entity(row: ExportRow) -> Iterator[StoredMemory]:
    name = str(row["name"])
    entity = f"{name} ({row['entityType']})" if row["entityType"] else name
    given = [row["observations"]] if isinstance(row.get("observations"), str) else list_at(row, "observations")
    texts = [one if isinstance(one, str) else text_at(one, "content") or dumps(one) for one in given]
    for text in filter(str.strip, texts):
        yield StoredMemory("mcp", {"entityName": name, "observation": text}, f"{entity}: {text}", subject=name)
    if not any(map(str.strip, texts)):
        yield StoredMemory("mcp", {"entityName": name}, entity, subject=name)


def _relation(row: ExportRow) -> Iterator[StoredMemory]:
    address: dict[str, Any] = {name: str(row[name]) for name in ("from", "relationType", "to")}
    yield StoredMemory("mcp", address, " ".join(address.values()), subject=address["from"])


def _is_block(row: Any) -> bool:
    return bool(text_at(row, "label")) and isinstance(row.get("value"), str) and row.keys().isdisjoint(("key", "scope"))


_READERS: list[tuple[Any, Any]] = [
    (lambda row: {"from", "to", "relationType"} <= row.keys(), _relation),
    (lambda row: {"name", "entityType"} <= row.keys(), _entity),
    (lambda row: "key" in row and list_at(row, "namespace") and isinstance(row.get("value"), dict), _langgraph),
    (lambda row: isinstance(row.get("memory"), str) and row.keys().isdisjoint(("content", "value")), _mem0),
    (
        lambda row: text_at(row, "id").startswith("agent-") and not row.keys().isdisjoint(("blocks", "memory")),
        _letta_agent,
    ),
    (lambda row: text_at(row, "id").startswith("passage-") and isinstance(row.get("text"), str), _letta_passage),
    (_is_block, _letta_block),
]
