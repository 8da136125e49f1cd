"""The index of a ledger file, in SQLite. It holds events, never status, and can be deleted at any time.

SQLite does not notice a changed byte. So each row carries a checksum, and the tags are kept twice: a row that damage
has hidden in one table is missed in the other.
"""

import contextlib
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import msgspec
import orjson

from acmctl.memory.events import Event
from acmctl.memory.storage.cards import Card, card_for, decode_card
from acmctl.memory.storage.tags import of_event, tags_of_event

P = ParamSpec("P")
T = TypeVar("T")

DAMAGE = (sqlite3.Error, UnicodeDecodeError, MemoryError)  # SQLite's message may quote the damaged bytes
_LAYOUT = 7  # changes with an event's fields, tags and card, so that no version reads an index that another has built
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (number INTEGER PRIMARY KEY, card BLOB, line BLOB);
CREATE TABLE tags (tag TEXT, event INTEGER, PRIMARY KEY (tag, event)) WITHOUT ROWID;
CREATE TABLE twins (tag TEXT, event INTEGER, PRIMARY KEY (tag, event)) WITHOUT ROWID;
CREATE TABLE vectors (model TEXT, event TEXT, vector BLOB, PRIMARY KEY (model, event));
CREATE TABLE mirrors (state BLOB);
PRAGMA user_version = {_LAYOUT};
COMMIT;
"""
_STARTS = "tag >= value AND tag < value || char(1114111)"
_ENCODE = msgspec.json.encode
_DECODE = msgspec.json.Decoder(Event).decode


class IndexedFile(NamedTuple):
    """The state of the ledger file when it was last indexed."""

    stat: list[int]
    size: int
    crc: int
    appendable: bool
    warning: str
    events: int = 0


def _retry_if_damaged(read: "Callable[Concatenate[SqliteIndex, P], T]") -> "Callable[Concatenate[SqliteIndex, P], T]":
    """Wrap a read so that it runs in one transaction, and again on a rebuilt index if this one is damaged."""

    @wraps(read)
    def read_or_retry(index: "SqliteIndex", /, *arguments: P.args, **options: P.kwargs) -> T:
        """Return what `read` returns. If the index is damaged and can be replaced, read the replacement."""
        try:
            with index._snapshot():
                return read(index, *arguments, **options)
        except DAMAGE:
            if not index.replacement:
                raise
            index.close()
            index._db = index.replacement()._db
            return read(index, *arguments, **options)

    return read_or_retry


class SqliteIndex:
    """An `Index` of a ledger file's events, in a SQLite database."""

    def __init__(self, location: str) -> None:
        """Open the index at a path or `:memory:`. Raise one of `DAMAGE` if the file is not an index of this layout."""
        self.replacement: Callable[[], SqliteIndex] | None = None
        """Gives a sound index, if this one turns out to be damaged."""
        self._db = sqlite3.connect(location, timeout=30)
        try:
            self._column("PRAGMA synchronous = NORMAL")  # else a power cut could leave it short, yet looking fresh
            self._column("PRAGMA secure_delete = ON")  # a rebuild after another clone's purge leaves no text behind
            if self._column("PRAGMA user_version")[0] not in (0, _LAYOUT):
                raise sqlite3.DatabaseError("another layout")
        except DAMAGE:
            self._db.close()
            raise

    @classmethod
    def empty(cls) -> "SqliteIndex":
        """Return an index in memory that has no events."""
        index = cls(":memory:")
        index.add([], IndexedFile([], 0, 0, True, ""))
        return index

    def close(self) -> None:
        """Close the database connection."""
        self._db.close()

    @_retry_if_damaged
    def indexed(self) -> IndexedFile | None:
        """Return the state of the ledger file when it was last indexed, or None for a new index."""
        return self._state()

    def add(self, events: Iterable[Event], indexed: IndexedFile, afresh: bool = False) -> None:
        """Add the events, or with `afresh` replace all events with them. The caller must hold the ledger's lock."""
        if not self._column("PRAGMA user_version")[0]:
            self._db.executescript(_SCHEMA)
        before = None if afresh else self._state()
        numbered = list(enumerate(events, before.events if before else 0))
        state = indexed._replace(events=(before.events if before else 0) + len(numbered))
        with self._db:
            for table in ("events", "tags", "twins", "mirrors") if afresh else ("mirrors",):
                self._db.execute(f"DELETE FROM {table}")
            _insert(self._db, numbered)
            if afresh:
                said = _json_array(event.id for _, event in numbered if event.value is not None)
                self._db.execute("DELETE FROM vectors WHERE event NOT IN (SELECT value FROM json_each(?))", [said])
            self._db.execute("INSERT INTO mirrors VALUES (?)", [_with_checksum(_ENCODE(list(state)))])

    def copy_with_stubs(self, location: str, stubs: Mapping[str, Event]) -> None:
        """Write a copy in which each stub takes the place of the event with its id. Raises one of `DAMAGE`."""
        with contextlib.closing(sqlite3.connect(":memory:")) as copy:
            self._db.backup(copy)
            sql = "SELECT number, line FROM json_each(?) CROSS JOIN tags ON tag = value JOIN events ON number = event"
            rows = copy.execute(sql, [_json_array(map(of_event, stubs))])
            old = {number: _DECODE(_checked_data(line, number)) for number, line in rows}
            _require_equal({event.id for event in old.values()}, set(stubs))
            with copy:
                for table in ("tags", "twins"):
                    copy.executemany(f"DELETE FROM {table} WHERE tag = ? AND event = ?", _tag_rows(old.items()))
                copy.execute("DELETE FROM events WHERE number IN (SELECT value FROM json_each(?))", [str(list(old))])
                copy.execute(
                    "DELETE FROM vectors WHERE event IN (SELECT value FROM json_each(?))", [_json_array(stubs)]
                )
                _insert(copy, [(number, stubs[event.id]) for number, event in old.items()])
            copy.execute("VACUUM INTO ?", [location])  # the pages that were changed still have bytes of deleted rows

    def all_events(self) -> list[Event]:
        """Return every event."""
        return [_DECODE(line) for line in self._all_lines()]

    @_retry_if_damaged
    def _all_lines(self) -> list[bytes]:
        """Return every event still encoded, so that writers need not wait while the events are decoded."""
        rows, state = dict(self._db.execute("SELECT number, line FROM events")), self._state()
        _require_equal(len(rows), state and state.events)
        return [_checked_data(line, number) for number, line in rows.items()]

    @_retry_if_damaged
    def events(self, prefixes: Collection[str]) -> list[Event]:
        """Return the events that have a tag with one of these prefixes."""
        return [_DECODE(line) for line in self._column_by_tag("line", prefixes)]

    @_retry_if_damaged
    def cards(self, prefixes: Collection[str]) -> list[Card]:
        """Return the search cards of the observations that have a tag with one of these prefixes."""
        return [decode_card(card) for card in self._column_by_tag("card", prefixes) if card]

    @_retry_if_damaged
    def tags(self, prefixes: Collection[str]) -> set[str]:
        """Return the tags that start with one of these prefixes."""
        return self._query_both_tag_tables(f"SELECT tag FROM json_each(?) CROSS JOIN {{}} ON {_STARTS}", prefixes)

    @_retry_if_damaged
    def occupied(self, prefixes: Collection[str]) -> set[str]:
        """Return those of the prefixes that some tag starts with."""
        return self._query_both_tag_tables(
            f"SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM {{}} WHERE {_STARTS})", prefixes
        )

    @_retry_if_damaged
    def vectors(self, model: str, events: Collection[str]) -> dict[str, bytes]:
        """Return the stored embeddings of these events, by event id."""
        sql = "SELECT value, vector FROM json_each(?) CROSS JOIN vectors ON model = ? AND event = value"
        return {
            id: _checked_data(vector, _seed(id)) for id, vector in self._db.execute(sql, [_json_array(events), model])
        }

    def keep_vectors(self, model: str, by_event: Mapping[str, bytes]) -> None:
        """Store the embeddings of events. No lock is needed, since a purge replaces the whole file."""
        rows = [(model, event, _with_checksum(vector, _seed(event))) for event, vector in by_event.items()]
        with contextlib.suppress(*DAMAGE), self._db:
            self._db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def _column_by_tag(self, column: str, prefixes: Collection[str]) -> list[bytes]:
        """Return one column of each event that has a tag with one of these prefixes."""
        found, sought = f"json_each(?) CROSS JOIN {{}} ON {_STARTS}", [_json_array(prefixes)]
        sql = f"SELECT event, {column} FROM {found.format('tags')} CROSS JOIN events ON number = event"
        rows = self._db.execute(sql, sought).fetchall()
        blobs = [_checked_data(blob, number) for number, blob in dict(rows).items()]
        twins = self._db.execute(f"SELECT count(*), total(event) FROM {found.format('twins')}", sought).fetchone()
        _require_equal((len(rows), sum(number for number, _ in rows)), twins)
        return blobs

    def _query_both_tag_tables(self, sql: str, prefixes: Collection[str]) -> set[str]:
        """Return the query's result, after checking that both copies of the tags give the same."""
        one, other = (set(self._column(sql.format(table), _json_array(prefixes))) for table in ("tags", "twins"))
        _require_equal(one, other)
        return one

    def _state(self) -> IndexedFile | None:
        """Return what `indexed` returns, within the current transaction."""
        states = self._column("SELECT state FROM mirrors") if self._column("PRAGMA user_version")[0] else []
        return IndexedFile(*orjson.loads(_checked_data(states[0]))) if states else None

    @contextlib.contextmanager
    def _snapshot(self) -> Iterator[None]:
        """Run the block in one transaction, so that all its reads see the same state."""
        with self._db:
            self._db.execute("BEGIN")
            yield

    def _column(self, sql: str, *parameters: Any) -> list[Any]:
        """Return the first column of the query's rows."""
        return [row[0] for row in self._db.execute(sql, parameters)]


def _insert(db: sqlite3.Connection, numbered: list[tuple[int, Event]]) -> None:
    """Insert the numbered events, with their search cards and both copies of their tags."""
    rows = ((n, _with_checksum(card_for(event), n), _with_checksum(_ENCODE(event), n)) for n, event in numbered)
    db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
    tags = _tag_rows(numbered)
    for table in ("tags", "twins"):
        db.executemany(f"INSERT INTO {table} VALUES (?, ?)", tags)


def _tag_rows(numbered: Iterable[tuple[int, Event]]) -> list[tuple[str, int]]:
    """Return the sorted pairs of a tag and an event's number."""
    return sorted((tag, number) for number, event in numbered for tag in tags_of_event(event))


def _require_equal(found: object, expected: object) -> None:
    """Raise `sqlite3.DatabaseError` if two values that a sound index keeps equal differ."""
    if found != expected:
        raise sqlite3.DatabaseError("its parts disagree")


def _seed(id: str) -> int:
    """Return the checksum seed for the embedding of the event with this id."""
    return zlib.crc32(id.encode())


def _with_checksum(data: bytes, seed: int = 0) -> bytes:
    """Return the data with a checksum in front. The seed ties the checksum to one row."""
    return zlib.crc32(data, seed).to_bytes(4, "big") + data


def _checked_data(blob: object, seed: object = 0) -> bytes:
    """Return the data without its checksum. Raise `sqlite3.DatabaseError` if the checksum is wrong."""
    if isinstance(blob, bytes) and isinstance(seed, int) and _with_checksum(data := blob[4:], seed) == blob:
        return data
    raise sqlite3.DatabaseError("a row's checksum does not match")


def _json_array(texts: Iterable[str]) -> str:
    """Return the texts as a sorted JSON array, for SQLite's `json_each`."""
    return orjson.dumps(sorted(texts)).decode()
