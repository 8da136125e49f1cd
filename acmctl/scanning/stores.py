"""Reads exports of other memory stores: mem0, LangGraph's store, Letta and the MCP memory server."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.times import parse_time
from acmctl.policy.memory import Level
from acmctl.scanning.memories import Memory
from acmctl.trace.jsontext import dumps, get, list_at, text_at
from acmctl.trace.source import JsonSource, parse

ExportRow = dict[str, Any]

OWNER_FIELDS: dict[Level, tuple[str, ...]] = {
    "user": ("user_id", "metadata.user_id"),
    "tenant": ("tenant_id", "tenant", "metadata.tenant_id", "metadata.tenant"),
    "agent": ("archive_id",),
}
"""Fields whose values tell one owner's records from another's."""
PAGE_SIZES = {"mem0": (20, 100), "langgraph": (10,), "letta-block": (50, 100), "letta-passage": (50, 100)}
"""How many records a store gives unless it is asked for more, in its various versions."""
_LIST_FIELDS = ("results", "memories", "items", "entities", "relations")
_TOPIC_LABELS = {"profiles", "profile", "preferences"}
_GENERIC_LABELS = {"memories", "memory", "users", "user", *_TOPIC_LABELS}  # of namespaces, and no owners
_TEXT_FIELDS = ("memory", "content", "text", "data", "value")
_GENERATED_ID = re.compile(r"\d+|.*[0-9a-f]{8}.*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class StoredMemory:
    """One memory of another store."""

    store: str
    address: dict[str, str | list[str]]
    """What the store needs to find it, in the store's own words."""
    text: str
    id: str | None = None
    key: str | None = None
    """The store's name for the memory, if it is a meaningful name and not a generated id."""
    owner: dict[Level, str] = field(default_factory=dict)
    subject: str = ""
    """Memories of one owner can clash only if they share this."""
    labels: tuple[str, ...] = ()
    """The labels of its namespace that may name an owner. Together they are its user, unless the caller picks one."""


class Page(NamedTuple):
    """One page of a store's paged answer, with what it says about the other pages."""

    file: str
    records: list[str]
    """The id of each record, or all its JSON if it has no id."""
    total: int | None
    has_previous: bool
    has_next: bool


def pages_in(source: JsonSource) -> list[Page]:
    """Return a `Page` for each API response in the file that holds a list of a memory store's records."""
    pages = []
    for value in source.values:
        if name := next((name for name in _LIST_FIELDS[:3] if isinstance(get(value, name), list)), None):
            records = [name_at(row, "id") or dumps(row) for row in value[name]]
            total = next((value[key] for key in ("total", "count") if type(value.get(key)) is int), None)
            more = any(name_at(value, key) for key in ("next", "next_cursor", "next_page", "next_page_token"))
            more |= value.get("has_more") is True or value.get("hasMore") is True
            pages.append(Page(source.name, records, total, bool(value.get("previous")), more))
    return pages


def is_export(path: Path) -> bool:
    """Return True if the file's name shows that it is JSON, and so a store's export and not a Markdown file."""
    return bool({".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]})


def rows_in(source: JsonSource) -> Iterator[tuple[Any, int]]:
    """Yield each record with its line number, whether the file holds a store's answers, an array or JSON Lines."""
    for number, value in enumerate(source.values):
        lists: list[Any] = [(name,) for name in _LIST_FIELDS if isinstance(get(value, name), list)]
        if isinstance(value, list) or (lists and value.keys().isdisjoint(("role", "content", "value", "messages"))):
            paths = [(*path, index) for path in lists or [()] for index in range(len(get(value, *path)))]
            places = source.locate((number, *path) for path in paths)
            yield from ((get(value, *path), place.line) for path, place in zip(paths, places, strict=True))
        else:
            yield value, source.items[number].line


def memories_in(row: Any) -> list[StoredMemory] | None:
    """Return the memories in one record, except blank and deleted ones, or None if no known store has such records."""
    reader = next((read for claims, read in _READERS if isinstance(row, dict) and claims(row)), None)
    return reader and [memory for memory in reader(row) if memory.text.strip() and not row.get("is_deleted")]


def written_at(row: ExportRow) -> datetime | None:
    """Return when the record was last updated or else created, or None if it does not say."""
    name = next(filter(row.get, ("updated_at", "updatedAt", "created_at", "createdAt")), None)
    return parse_time(row[name], name) if name else None


def expiry_of(row: ExportRow, store: str) -> datetime | None:
    """Return when the record expires, or None if it never does.

    mem0 shows a record until the end of its expiry day in UTC, and ignores a malformed date.
    """
    day = store == "mem0" and (name_at(row, "expiration_date") or name_at(row, "metadata.expiration_date"))
    if not day:
        expiry = row.get("expiration_date") or row.get("expires_at")
        return parse_time(expiry, "the expiry") if expiry else None
    with suppress(ValueError, OverflowError, AcmError):
        if len(day) > len("YYYY-MM-DD"):  # the platform has also given times
            return parse_time(day)
        return parse_time(datetime.combine(date.fromisoformat(day) + timedelta(days=1), time(), UTC))
    return None


def name_at(row: Any, path: str) -> str | None:
    """Return the value at a dotted path such as `metadata.tenant` as text, or None if it is missing or blank.

    Field names match in any case and with any separators. A table's export may spell 7 as 7.0, which gives "7". An id
    that a database wrapped in an object is returned as JSON.
    """
    value = row
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step) if step in value else value.get(_by_normalized_name(*value).get(_normalized(step)))
        else:
            value = get(value, int(step)) if step.isdecimal() and len(step) < 10 else None
    if isinstance(value, float):
        value = int(value) if value.is_integer() else value if math.isfinite(value) else None
    if value is None or isinstance(value, bool) or value in ([], {}):
        return None
    return (value if value.strip() else None) if isinstance(value, str) else dumps(value)


def read_export(path: Path, name: str) -> list[Memory]:
    """Return the memories in a store's export. Raise `AcmError`, calling the file `name`, at an unknown record."""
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


@lru_cache(1024)
def _by_normalized_name(*names: str) -> dict[str, str]:
    """Return the field names, each under its normalized form."""
    return {_normalized(name): name for name in names}


@lru_cache(1024)
def _normalized(name: str) -> str:
    """Return a field's name in lower case and without separators, so that `userId` equals `user_id`."""
    return re.sub(r"[\s_-]", "", name.lower())


def _values_at(row: ExportRow, **fields: str) -> dict[Any, str]:
    """Return, under each keyword, the record's value at the path given for it. Missing values are left out."""
    return {level: name for level, path in fields.items() if (name := name_at(row, path))}


def _read_mem0(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield the memory in a record of mem0."""
    id, owner = name_at(row, "id"), _values_at(row, user="user_id", agent="agent_id", session="run_id")
    yield StoredMemory("mem0", {"id": id} if id else {"memory": row["memory"]}, row["memory"], id, owner=owner)


def _read_langgraph(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield the memory in an item of LangGraph's store.

    A namespace does not say which label is the owner, so they are joined by dots, which no label may contain.
    """
    namespace, key, value = [str(label) for label in row["namespace"]], str(row["key"]), row["value"]
    while (
        isinstance(value, dict) and len(names := value.keys() - {"kind"}) == 1 and (only := names.pop()) in _TEXT_FIELDS
    ):
        value = value[only]
    labels = tuple(label for label in namespace if label not in _GENERIC_LABELS)
    topics = [label for label in namespace if label in _TOPIC_LABELS and not label.startswith(key)]
    yield StoredMemory(
        "langgraph",
        {"namespace": namespace, "key": key},
        value if isinstance(value, str) else dumps(value),
        key,
        None if _GENERATED_ID.fullmatch(key) else ".".join([*topics, key]),
        {"user": ".".join(labels)} if any(labels) else {},
        labels=labels,
    )


def _read_letta_block(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield the memory in one of Letta's memory blocks."""
    id, owner = name_at(row, "id") or row["label"], _values_at(row, agent="agent_id")
    yield StoredMemory("letta-block", {"id": id, "label": row["label"]}, row["value"], id, row["label"], owner, id)


def _read_letta_agent(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield a memory for each memory block of a Letta agent."""
    for block in filter(_is_letta_block, list_at(row, "blocks") or list_at(row, "memory", "blocks")):
        yield from _read_letta_block({**block, "agent_id": row["id"]})


def _read_letta_passage(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield the memory in a passage of Letta's archival memory."""
    address: dict[str, Any] = _values_at(row, id="id", archive_id="archive_id")
    yield StoredMemory("letta-passage", address, row["text"], row["id"], owner=_values_at(row, agent="agent_id"))


def _read_mcp_entity(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield a memory for each observation on an entity of the MCP memory server, or for the entity if it has none."""
    name = str(row["name"])
    entity = f"{name} ({row['entityType']})" if row["entityType"] else name
    given = [row["observations"]] if isinstance(row.get("observations"), str) else list_at(row, "observations")
    texts = [one if isinstance(one, str) else text_at(one, "content") or dumps(one) for one in given]
    for text in filter(str.strip, texts):
        yield StoredMemory("mcp", {"entityName": name, "observation": text}, f"{entity}: {text}", subject=name)
    if not any(map(str.strip, texts)):
        yield StoredMemory("mcp", {"entityName": name}, entity, subject=name)


def _read_mcp_relation(row: ExportRow) -> Iterator[StoredMemory]:
    """Yield a relation of the MCP memory server as a memory, such as "Ann works_at Acme"."""
    address: dict[str, Any] = {name: str(row[name]) for name in ("from", "relationType", "to")}
    yield StoredMemory("mcp", address, " ".join(address.values()), subject=address["from"])


def _is_letta_block(row: Any) -> bool:
    """Return True if the record has the shape of one of Letta's memory blocks."""
    return bool(text_at(row, "label")) and isinstance(row.get("value"), str) and row.keys().isdisjoint(("key", "scope"))


_READERS: list[tuple[Any, Any]] = [
    (lambda row: {"from", "to", "relationType"} <= row.keys(), _read_mcp_relation),
    (lambda row: {"name", "entityType"} <= row.keys(), _read_mcp_entity),
    (lambda row: "key" in row and list_at(row, "namespace") and isinstance(row.get("value"), dict), _read_langgraph),
    (lambda row: isinstance(row.get("memory"), str) and row.keys().isdisjoint(("content", "value")), _read_mem0),
    (
        lambda row: text_at(row, "id").startswith("agent-") and not row.keys().isdisjoint(("blocks", "memory")),
        _read_letta_agent,
    ),
    (lambda row: text_at(row, "id").startswith("passage-") and isinstance(row.get("text"), str), _read_letta_passage),
    (_is_letta_block, _read_letta_block),
    (
        lambda row: row.keys() >= {"id", "memory"} and not any(map(row.get, ("role", *_TEXT_FIELDS))),
        lambda _: (),
    ),  # mem0's, empty
    (lambda row: {"source", "relationship", "target"} <= row.keys(), lambda _: ()),  # of mem0's graph: it has no owner
]
"""Pairs of a test for a record's shape and the reader for that shape. The first test that passes decides."""
