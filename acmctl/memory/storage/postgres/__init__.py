"""A ledger in PostgreSQL, for many hosts.

Status does not depend on the order in which events arrive, so writers do not wait for each other. They only share a
lock that a purge or a copy takes for itself.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import orjson
import psycopg
from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.memory.events import Event, fields_of
from acmctl.memory.storage.postgres import statistics
from acmctl.memory.storage.postgres.connections import Connection, ConnectionLostError, Database
from acmctl.memory.storage.postgres.tables import SCHEMA, VERSION, PostgresIndex
from acmctl.memory.storage.protocol import Index, LineFields
from acmctl.memory.storage.sqlite import SqliteIndex

_LOCK = "SELECT pg_advisory_xact_lock{}(hashtext('acmctl'), hashtext(current_schema()))"
_SETTINGS = "SET LOCAL jit = off; SET LOCAL lock_timeout = '20s'"
_DURABLE = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"


class PostgresStore:
    """An `EventStore` that keeps its events in PostgreSQL tables."""

    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.location = self._database.name
        self._exists = False

    def exists(self) -> bool:
        """Return True if the database has the ledger's tables."""
        if not self._exists:
            with self._database.connection() as connection:
                self._exists = self._has_tables(connection)
        return self._exists

    def require(self) -> None:
        """Raise `AcmError` unless the database has a ledger."""
        if not self.exists():
            raise AcmError(
                f"{self.location}: there is no ledger yet. Make one with `acmctl memory add`, `acmctl ingest` or "
                "`acmctl memory copy`."
            )

    @contextlib.contextmanager
    def reading(self) -> Iterator[PostgresIndex]:
        """Yield an index over one read-only snapshot, then try to save the embeddings that were computed meanwhile."""
        self.require()
        with self._transaction("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY") as index:
            try:
                yield index
            finally:
                with contextlib.suppress(psycopg.Error):
                    index.save_vectors()

    def writing(self, dry_run: bool = False, alone: bool = False) -> contextlib.AbstractContextManager[Index]:
        """Return a transaction for one write, creating the tables if needed. With `alone`, other writers wait."""
        if dry_run:
            return self.reading() if self.exists() else contextlib.closing(SqliteIndex.empty())
        if not self.exists():
            self._create()
        if alone:
            with self._database.connection() as connection:
                statistics.stop_sampling(connection)
        lock = _LOCK.format("" if alone else "_shared")
        return self._transaction("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", _DURABLE, lock)

    def append(self, index: PostgresIndex, events: Sequence[Event]) -> None:
        """Add the events, with the present time as their `recorded_at`."""
        moment = now()
        self.load(index, [fields_of(replace(event, recorded_at=moment)) for event in events])

    def load(self, index: PostgresIndex, lines: Sequence[LineFields]) -> None:
        """Insert the lines and commit. If the connection is lost, send them once more; their ids prevent repeats."""
        try:
            index.insert(lines)
            index.connection.commit()
        except psycopg.OperationalError:
            if not index.connection.broken:
                raise
            try:
                with self._transaction(_DURABLE, _LOCK.format("_shared")) as again:
                    again.insert(lines)
                    again.connection.commit()
            except ConnectionLostError:
                raise ConnectionLostError(
                    f"{self.location}: the connection was lost in a write, which is recorded whole or not at all. "
                    "When the server is back, `acmctl memory history` shows which. An ingest can simply be repeated."
                ) from None

    def erase(self, index: PostgresIndex, stubs: Mapping[str, Event], purge: Event) -> None:
        """Replace events by their stubs, add `purge` and commit. Raise `AcmError` if statistics may keep samples."""
        index.delete(stubs)
        index.insert([*map(fields_of, stubs.values()), fields_of(purge)])
        index.connection.commit()
        if statements := statistics.statements_to_drop_samples(index.connection):
            raise AcmError(
                f"{self.location}: the entries are erased, but pg_stats may hold samples of them, so there is no "
                f"receipt. Have the tables' owner run this once: {' '.join(statements)}"
            )

    def dump(self) -> list[LineFields]:
        """Return the stored fields of every event."""
        with self.reading() as index:
            return index.lines()

    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Yield the events' table as JSON. The other tables hold only what is derived from it."""
        yield "the table acmctl_events", orjson.dumps(self.dump())

    @contextlib.contextmanager
    def _transaction(self, first: str, *statements: str) -> Iterator[PostgresIndex]:
        """Yield an index inside a new transaction that has run these statements."""
        with self._database.connection() as connection:
            connection.execute("; ".join([first, _SETTINGS, *statements]))
            yield PostgresIndex(connection)

    def _create(self) -> None:
        """Create the tables, unless another writer has just done so."""
        with self._transaction("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", _LOCK.format("")) as index:
            if not self._has_tables(index.connection):
                index.connection.execute(SCHEMA)
                index.connection.commit()
                statistics.stop_sampling(index.connection)

    def _has_tables(self, connection: Connection) -> bool:
        """Return True if the ledger's tables exist. Raise `AcmError` if they have another schema version."""
        sql = "SELECT FROM pg_tables WHERE tablename = 'acmctl_schema' AND schemaname = current_schema()"
        if not connection.execute(sql).fetchall():
            return False
        if (versions := connection.execute("SELECT version FROM acmctl_schema").fetchall()) != [(VERSION,)]:
            found = ", ".join(str(version) for (version,) in versions) or "none"
            raise AcmError(f"{self.location}: has schema version {found}, and this acmctl reads {VERSION}. Upgrade it.")
        return True
