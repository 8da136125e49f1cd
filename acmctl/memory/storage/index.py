"""A SQLite index of the ledger. It holds events, never status, and can be deleted at any time."""

import contextlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import orjson

from acmctl.base.words import match_expression, words
from acmctl.memory.events import Event

_LAYOUT = 5  # changes with the fields of an event, so that no version reads an index that another has built
_CONTEXT_WEIGHT = 0.5  # of a word in the evidence, against one in the key or the value
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (id TEXT PRIMARY KEY, key TEXT NOT NULL, kind TEXT, event BLOB NOT NULL);
CREATE INDEX events_by_key ON events (key);
CREATE INDEX events_by_kind ON events (kind, key);
CREATE TABLE names (name TEXT, key TEXT, PRIMARY KEY (name, key)) WITHOUT ROWID;
CREATE TABLE entries (number INTEGER PRIMARY KEY, id TEXT UNIQUE, key TEXT, first TEXT UNIQUE);
CREATE TABLE vectors (model TEXT, event TEXT, vector BLOB, PRIMARY KEY (model, event));
CREATE VIRTUAL TABLE texts USING fts5 (words, context, content='', tokenize='porter unicode61 remove_diacritics 2');
CREATE TABLE mirrors (state BLOB);
PRAGMA user_version = {_LAYOUT};
COMMIT;
"""
_ENCODE = msgspec.json.encode
_DECODE = msgspec.json.Decoder(Event).decode
_ANY = "IN (SELECT value FROM json_each(?))"


class IndexedFile(NamedTuple):
    """The state of the file that the index stands for."""

    stat: list[int]
    size: int
    crc: int
    appendable: bool
    warning: str


class Hit(NamedTuple):
    entry: str
    key: str
    score: float


class Embedded(NamedTuple):
    entry: str
    key: str
    event: str
    vector: bytes | None


class Index:
    def __init__(self, location: str) -> None:
        """`location` is a path, or `:memory:`. Raises `sqlite3.Error` for a file that is no index of this layout."""
        self._db = sqlite3.connect(location, timeout=30)
        try:
            self._column("PRAGMA synchronous = NORMAL")  # else a power cut could leave it short, yet looking fresh
            self._column("PRAGMA secure_delete = ON")  # a rebuild after another clone's purge leaves no text behind
            if (layout := self._column("PRAGMA user_version")[0]) not in (0, _LAYOUT):
                raise sqlite3.DatabaseError("another layout")
        except sqlite3.Error:
            self._db.close()
            raise
        self._is_new = not layout

    def close(self) -> None:
        self._db.close()

    @property
    def indexed(self) -> IndexedFile | None:
        states = [] if self._is_new else self._column("SELECT state FROM mirrors")
        return IndexedFile(*orjson.loads(_opened(states[0]))) if states else None

    def add(self, events: Iterable[Event], indexed: IndexedFile, afresh: bool = False) -> None:
        """Call it only while holding the ledger's lock."""
        if self._is_new and not self._column("PRAGMA user_version")[0]:
            self._db.executescript(_SCHEMA)
        self._is_new = False
        with self._db:
            for table in ("events", "names", "entries", "mirrors") if afresh else ("mirrors",):
                self._db.execute(f"DELETE FROM {table}")
            if afresh:
                self._db.execute("INSERT INTO texts (texts) VALUES ('delete-all')")
            for event in events:
                self._insert(event)
            if afresh:
                self._db.execute("DELETE FROM vectors WHERE event NOT IN (SELECT first FROM entries)")
            self._db.execute("INSERT INTO mirrors VALUES (?)", [_sealed(_ENCODE(list(indexed)))])

    def _insert(self, event: Event) -> None:
        key, names, run = event.key or f"\x01{event.id}", event.names, self._db.execute
        kind = None if event.value is None else event.kind
        run("INSERT INTO events VALUES (?, ?, ?, ?)", [event.id, key, kind, _sealed(_ENCODE(event))])
        self._db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", [(name, key) for name in names])
        if event.value is not None:
            self._enter(names[0], key, event)

    def _enter(self, name: str, key: str, event: Event) -> None:
        """An entry is searched by its earliest observation, so that the order of the ledger's lines does not matter."""
        run = self._db.execute
        entry = run("INSERT OR IGNORE INTO entries (id, key, first) VALUES (?, ?, ?)", [name, key, event.id])
        number = entry.lastrowid
        if not entry.rowcount:
            sql = "SELECT number, event FROM entries JOIN events ON events.id = first WHERE entries.id = ?"
            number, blob = run(sql, [name]).fetchone()
            if (first := _DECODE(_opened(blob))).order < event.order:
                return
            run(
                "INSERT INTO texts (texts, rowid, words, context) VALUES ('delete', ?, ?, ?)",
                [number, *_columns(first)],
            )
            run("UPDATE entries SET first = ? WHERE number = ?", [event.id, number])
        run("INSERT INTO texts (rowid, words, context) VALUES (?, ?, ?)", [number, *_columns(event)])

    def known(self, ids: Sequence[str]) -> set[str]:
        return set(self._column(f"SELECT id FROM events WHERE id {_ANY}", _list(ids)))

    def all_events(self) -> list[Event]:
        return self._events("SELECT event FROM events")

    def events_with(self, ids: Iterable[str]) -> list[Event]:
        return self._events(f"SELECT event FROM events WHERE id {_ANY}", _list(ids))

    def events_of(self, keys: Iterable[str]) -> list[Event]:
        return self._events(f"SELECT event FROM events WHERE key {_ANY}", _list(keys))

    def keys_naming(self, names: Iterable[str]) -> list[str]:
        return self._column(f"SELECT DISTINCT key FROM names WHERE name {_ANY}", _list(names))

    def keys_matching(self, glob: str) -> list[str]:
        return self._column("SELECT DISTINCT key FROM events WHERE key GLOB ?", glob.replace("[!", "[^"))

    def keys_of_kinds(self, kinds: Iterable[str]) -> list[str]:
        return self._column(f"SELECT DISTINCT key FROM events WHERE kind {_ANY}", _list(kinds))

    def search(self, query: str) -> Iterator[Hit]:
        """Every entry that holds a word of the query, whatever its status and scope, the best first."""
        sql = (
            f"SELECT id, key, round(-bm25(texts, 1, {_CONTEXT_WEIGHT}), 9) AS score "
            "FROM texts JOIN entries ON number = texts.rowid WHERE texts MATCH ? ORDER BY score DESC, id"
        )
        expression = match_expression(query)
        return map(Hit._make, self._db.execute(sql, [expression]).fetchall() if expression else ())

    def vectors(self, model: str) -> list[Embedded]:
        """Every entry, with the vector that is kept for it."""
        sql = "SELECT id, key, first, vector FROM entries LEFT JOIN vectors ON model = ? AND event = first"
        rows = self._db.execute(sql, [model])
        return [Embedded(entry, key, event, blob and _opened(blob)) for entry, key, event, blob in rows]

    def keep_vectors(self, model: str, by_event: Mapping[str, bytes]) -> None:
        """Needs no lock: an event that was purged meanwhile is passed over, as is an index that cannot be written."""
        sql = "INSERT OR REPLACE INTO vectors SELECT ?, first, ? FROM entries WHERE first = ?"
        with contextlib.suppress(sqlite3.OperationalError), self._db:
            self._db.executemany(sql, [(model, _sealed(vector), event) for event, vector in by_event.items()])

    def _events(self, sql: str, *parameters: Any) -> list[Event]:
        return [_DECODE(_opened(blob)) for blob in self._column(sql, *parameters)]

    def _column(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            return [row[0] for row in self._db.execute(sql, parameters)]
        except UnicodeDecodeError:  # SQLite's message quotes the damaged bytes
            raise sqlite3.DatabaseError("its schema is malformed") from None


def searched_text(event: Event) -> tuple[str, str]:
    """What an entry says, and the words of its evidence."""
    said = f"{_searched_key(event)} {event.value}".strip()
    return said, (event.evidence and event.evidence.quote) or ""


def _searched_key(event: Event) -> str:
    return "" if event.key.startswith("note.") else event.key


def _columns(event: Event) -> list[str]:
    """The key counts twice: a question is more often about what an entry is about than about its value."""
    said, context = searched_text(event)
    return [" ".join(words(text)) for text in (f"{_searched_key(event)} {said}", context)]


def _sealed(data: bytes) -> bytes:
    """SQLite does not notice a changed byte in a row, so each carries a checksum."""
    return zlib.crc32(data).to_bytes(4, "big") + data


def _opened(blob: object) -> bytes:
    if not isinstance(blob, bytes) or zlib.crc32(blob[4:]).to_bytes(4, "big") != blob[:4]:
        raise sqlite3.DatabaseError("a row's checksum does not match")
    return blob[4:]


def _list(texts: Iterable[str]) -> str:
    return orjson.dumps(list(texts)).decode()
