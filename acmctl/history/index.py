"""The index of sessions: a private SQLite cache that follows their files, and may be deleted at any time.

An exchange is stored once, however many files hold it. A search sees only the exchanges of the files that it names,
and counts words in those alone.
"""

import hashlib
import heapq
import os
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, json, msgpack

from acmctl.base import bm25
from acmctl.base.errors import AcmError
from acmctl.base.folders import Cache
from acmctl.base.version import __version__
from acmctl.history.passages import Passage, Session, StoredExchange
from acmctl.trace.sessions import SessionStart

T = TypeVar("T")
Starts = dict[str, tuple[list[int], SessionStart | None]]
"""For each of the clients' files, its stamp and where its session was started."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, file BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS exchanges (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, ended REAL, passages BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS starts (id INTEGER PRIMARY KEY, starts BLOB NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(
    text, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '+#'"
);
"""
_VERSION = zlib.crc32(f"{__version__} {Path(__file__).stat().st_mtime_ns}".encode()) >> 1 or 1
"""Changes with each installation, since another commit of one release may read sessions or mask secrets differently."""
_LOCK_TIMEOUT = 60  # seconds for which another run may hold the index
_USUAL_COUNT = 3  # how often an exchange is taken to have a term, until it is read
_MATCHES = "FROM terms WHERE terms MATCH :query AND substr(:wanted, rowid, 1) = x'01'"
_decode_passages = msgpack.Decoder(list[Passage]).decode


class IndexedFile(Struct, array_like=True):
    """What the index knows of one file: its session and the ids of its exchanges, or why it could not be read."""

    session: Session
    stamp: list[int]
    """The sizes and times of its file and originals when they were read."""
    exchanges: list[int] = []
    lengths: list[int] = []
    """The number of terms in each of those."""
    error: str = ""
    """Why it could not be read."""
    is_trace: bool = True


def stamp_of(*files: str) -> list[int]:
    """Return the files' sizes and times, which change whenever one of them does. It is empty if one is gone."""
    try:
        return [part for stat in map(os.stat, files) for part in (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)]
    except OSError:
        return []


def with_index(work: Callable[["Index"], T]) -> T:
    """Open the user's index, and return what `work` makes of it. A damaged or outdated index is built anew."""
    path = Cache.SESSIONS.folder / "index.sqlite"
    for is_retry in (False, True):
        opened = None
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            opened = path.stat()
            with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT, isolation_level=None)) as connection:
                return work(Index(connection))
        except (sqlite3.DatabaseError, DecodeError, OSError) as error:
            if is_retry or isinstance(error, OSError) or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                advice = "Try again, or set XDG_CACHE_HOME to a folder that you can write to."
                raise AcmError.at(path, None, f"the index of sessions cannot be used ({error}).", advice) from None
            with suppress(FileNotFoundError):
                if opened and os.path.samestat(opened, path.stat()):  # else another run is building it anew
                    path.unlink()
    raise AssertionError


class Index:
    """The SQLite database of every session that has been searched."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
        if (version := self._sql("PRAGMA user_version").fetchone()[0]) == 0:
            connection.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {_VERSION}; COMMIT")
        elif version != _VERSION:
            raise sqlite3.DatabaseError("another version of acmctl wrote it")

    def files(self) -> dict[str, IndexedFile]:
        """Return every file in the index, by its path."""
        decode = msgpack.Decoder(IndexedFile).decode
        return {os.fsdecode(path): decode(file) for path, file in self._sql("SELECT path, file FROM files")}

    def starts(self) -> Starts:
        """Return the saved record of where each client session was started."""
        rows = self._sql("SELECT starts FROM starts").fetchall()
        return msgpack.decode(rows[0][0], type=Starts) if rows else {}

    def save_starts(self, starts: Starts) -> None:
        """Save where each client session was started, so that the next search need not open the files."""
        with suppress(UnicodeEncodeError):  # a name that is no Unicode; the files are then opened each time
            self._sql("REPLACE INTO starts VALUES (1, ?)", (msgpack.encode(starts),))

    def put(self, file: IndexedFile, exchanges: Sequence[list[Passage]] = ()) -> None:
        """Record a file with its exchanges, in place of what it held before."""
        path = os.fsencode(file.session.file)
        with self._transaction("IMMEDIATE"):
            rows = self._sql("SELECT file FROM files WHERE path = ?", (path,))
            before = {id for (old,) in rows for id in msgpack.decode(old, type=IndexedFile).exchanges}
            file.exchanges = [self._add_exchange(passages) for passages in exchanges]
            file.lengths = [sum(passage.terms.count(" ") - 1 for passage in passages) for passages in exchanges]
            self._sql("REPLACE INTO files VALUES (?, ?)", (path, msgpack.encode(file)))
            self._delete_unused(before.difference(file.exchanges))

    def forget(self, files: Sequence[IndexedFile]) -> None:
        """Erase files, and the exchanges that no other file holds."""
        with self._transaction("IMMEDIATE"):
            for file in files:
                self._sql("DELETE FROM files WHERE path = ?", (os.fsencode(file.session.file),))
            if self._delete_unused({id for file in files for id in file.exchanges}):
                self._sql("INSERT INTO terms (terms) VALUES ('optimize')")  # or their words would stay in the file

    @contextmanager
    def reading(self, paths: Iterable[str] | None, since: float | None = None) -> Iterator["Sessions"]:
        """Yield a consistent view of those files' exchanges, or of all. With `since`, older ones are left out."""
        with self._transaction("DEFERRED"):
            files = self.files()
            chosen = files.values() if paths is None else [files[path] for path in paths if path in files]
            yield Sessions(self._sql, chosen, since)

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        """Run the block in one SQLite transaction of this kind, such as `IMMEDIATE`."""
        with self._sql(f"BEGIN {kind}").connection:
            yield

    def _add_exchange(self, passages: list[Passage]) -> int:
        """Store an exchange unless the same one is there already, and return its id."""
        content = msgpack.encode(passages)
        digest = hashlib.sha256(content).digest()[:16]
        if known := self._sql("SELECT id FROM exchanges WHERE digest = ?", (digest,)).fetchone():
            return int(known[0])
        ended = passages[-1].at and passages[-1].at.timestamp()
        id = self._sql("INSERT INTO exchanges VALUES (NULL, ?, ?, ?)", (digest, ended, content)).lastrowid
        self._sql("INSERT INTO terms (rowid, text) VALUES (?, ?)", (id, _terms(passages)))
        return id or 0

    def _delete_unused(self, ids: set[int]) -> set[int]:
        """Delete those of the exchanges that no file holds any more, and return their ids."""
        unheld = ids and ids.difference(*(file.exchanges for file in self.files().values()))
        for id in sorted(unheld):
            for (content,) in self._sql("SELECT passages FROM exchanges WHERE id = ?", (id,)).fetchall():
                terms = _terms(_decode_passages(content))
                self._sql("INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?, ?)", (id, terms))
                self._sql("DELETE FROM exchanges WHERE id = ?", (id,))
        return unheld


class Sessions:
    """The exchanges of some files in the index."""

    def __init__(self, sql: Callable[..., sqlite3.Cursor], files: Iterable[IndexedFile], since: float | None) -> None:
        files = sorted(files, key=_precedence)
        self._sql, self.files = sql, files
        self._holders = {id: file for file in files for id in file.exchanges}
        if since is not None:
            for (id,) in sql("SELECT id FROM exchanges WHERE ended < ?", (since,)):
                self._holders.pop(id, None)
        wanted = bytearray(max(self._holders, default=0))
        for id in self._holders:
            wanted[id - 1] = 1
        self._wanted = bytes(wanted)
        self.count = len(self._holders)
        lengths = (pair for file in files for pair in zip(file.exchanges, file.lengths, strict=True))
        self._lengths = {id: length for id, length in lengths if id in self._holders}
        self.usual_length = sum(self._lengths.values()) / max(self.count, 1) or 1

    def count_exchanges_with(self, term: str, most: int = -1) -> int:
        """Return the number of exchanges that have a term. The count stops at `most`, unless that is -1."""
        values = {"query": _fts_query(term), "wanted": self._wanted, "most": most}
        return int(self._sql(f"SELECT count(*) FROM (SELECT 1 {_MATCHES} LIMIT :most)", values).fetchone()[0])

    def best_matches(self, weights: Mapping[str, float], most: int) -> list[int]:
        """Return the ids of the `most` exchanges that best match the weighted terms, allowing for their length.

        FTS5's own ranking would count words in other projects' sessions too, and is slower.
        """
        held: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            values = {"query": _fts_query(term), "wanted": self._wanted}
            for id in json.decode(self._sql(f"SELECT json_group_array(rowid) {_MATCHES}", values).fetchone()[0]):
                held[id] += weight
        scores = {
            id: held[id] * bm25.term_score(_USUAL_COUNT, length / self.usual_length)
            for id, length in self._lengths.items()
            if id in held
        }
        return heapq.nlargest(most, scores, key=scores.__getitem__)

    def with_ref(self, ref: str) -> list[int]:
        """Return the ids of the exchanges that may have a passage with this ref."""
        rows = self._sql("SELECT id FROM exchanges WHERE instr(passages, ?)", (ref.encode(),))
        return [id for (id,) in rows if id in self._holders]

    def is_last(self, id: int) -> bool:
        """True if no exchange follows that one in its session."""
        return self._holders[id].exchanges[-1] == id

    def exchange(self, id: int) -> StoredExchange:
        """Return the exchange with this id, with its passages and its session."""
        if not (row := self._sql("SELECT passages FROM exchanges WHERE id = ?", (id,)).fetchone()):
            raise sqlite3.DatabaseError("an exchange is missing")
        passages, file = _decode_passages(row[0]), self._holders[id]
        time = passages[-1].at.timestamp() if passages[-1].at else file.stamp[1] / 1e9
        return StoredExchange(file.exchanges.index(id), file.session, time, passages)


def _precedence(file: IndexedFile) -> tuple[bool, int, int]:
    """Return the sort key that decides which file is named for a shared exchange. The greatest wins.

    An original beats what was made from it, and then a longer session beats a shorter one.
    """
    return not file.session.originals, len(file.exchanges), -len(file.session.file)


def _terms(passages: Iterable[Passage]) -> str:
    """Return the search terms of the passages, as one text."""
    return "".join(passage.terms for passage in passages)


def _fts_query(term: str) -> str:
    """Return the FTS5 query for a term. A term without a closing space matches every word that starts with it."""
    return f'"{term.strip()}"' + "*" * (not term.endswith(" "))
