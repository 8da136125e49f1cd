"""Connections to one database. Every failure is an `AcmError`, and none holds the password."""

import contextlib
import logging
import re
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import unquote

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from acmctl.base.errors import AcmError

T = TypeVar("T")

WAIT_SECONDS = 10
"""The time limit for connecting, and for the silence of a server that is not at work on our statement."""
LONGEST_STATEMENT_SECONDS = 600
_MOST_CONNECTIONS = 8
_URL = re.compile(
    r"(\w+://)(?:([^:@/?]*)(?::[^@/?]*)?@)?((?:\[[^\]@]*\]|[^:@/?]|:\d+(?=[,/?]|$))*(?:/[^@?]*)?)(?:\?(.*))?"
)
# libpq would take these for a part of the host, the user or the database's name, and its errors would quote them.
_MISPLACED_PASSWORD = re.compile(r"\w+://(?:[^/]*\?[^/]*@|(?:[^/?]*@)?[^@?]*(?:password|pwd)\s*=[^@]*$)", re.IGNORECASE)

logging.getLogger("psycopg").addHandler(logging.NullHandler())  # else Python prints the pool's retries on stderr


class ConnectionLostError(AcmError):
    """The server could not be reached, or the connection broke."""


class _SilenceError(psycopg.OperationalError):
    """The server has stopped answering."""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A connection that gives up on a silent server. TCP's limits miss one that hangs, as its host still answers."""

    settings: dict[str, Any] | None = None
    """How to open a second connection, which asks whether a slow statement is still running."""

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        """Return the result of a psycopg operation. If the server stays silent, close the connection and raise."""
        try:
            return super().wait(self._with_silence_limit(gen), *args, **kwargs)
        except _SilenceError:
            self.pgconn.finish()
            raise

    def _with_silence_limit(self, exchange: PQGen[T]) -> PQGen[T]:
        """Run psycopg's exchange with the server, and raise `_SilenceError` if the server is silent for too long."""
        heard = asked = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard = asked = time.monotonic()
                elif time.monotonic() - asked > WAIT_SECONDS:
                    silence = time.monotonic() - heard
                    if silence > LONGEST_STATEMENT_SECONDS or not self._is_running():
                        raise _SilenceError(f"the server has not answered for {silence:.0f} seconds")
                    asked = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result

    def _is_running(self) -> bool:
        """Return True if the server says that it is at work on our statement, or has only just finished it."""
        if not self.settings:
            return False
        sql = (
            "SELECT FROM pg_stat_activity WHERE pid = %s AND (state = 'active' "
            "AND wait_event_type IS DISTINCT FROM 'Client' OR state_change > now() - make_interval(secs => %s))"
        )
        try:
            with contextlib.closing(Connection.connect(**self.settings)) as second:
                return bool(second.execute(sql, [self.info.backend_pid, WAIT_SECONDS / 2]).fetchall())
        except psycopg.Error:
            return False


class Database:
    """A pool of connections to one database, with a name that is safe to print."""

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url) if (parts := _URL.fullmatch(url)) else None
        except (psycopg.Error, UnicodeError):  # its message would quote the URL
            given = None
        if given is None or parts is None or _MISPLACED_PASSWORD.match(url):
            raise AcmError(
                "the ledger's URL cannot be read. Write it like postgresql://USER@HOST:5432/DATABASE, "
                "and percent-encode a password, or put it in PGPASSWORD."
            )
        scheme, user, place, query = parts.groups("")
        options = "&".join(
            pair for pair in query.split("&") if not re.match(r"\w*(?:password|secret|_key)=", unquote(pair))
        )
        self.name = f"{scheme}{user and f'{user}@'}{place}{options and f'?{options}'}"
        self._settings: dict[str, Any] = {"connect_timeout": WAIT_SECONDS, "application_name": "acmctl", **given}
        self._settings |= {"client_encoding": "utf8", "prepare_threshold": None}  # a pooler may change sessions
        self._pool: ConnectionPool[Connection] | None = None
        self._opening = threading.Lock()
        self._borrowers: set[int] = set()

    @contextlib.contextmanager
    def connection(self) -> Iterator[Connection]:
        """Yield a working connection, and roll back whatever is not committed by the end."""
        try:
            with self._borrowed() as connection:
                connection.settings = self._settings
                try:
                    yield connection
                finally:
                    with contextlib.suppress(psycopg.OperationalError):
                        connection.rollback()
        except PoolTimeout:
            raise ConnectionLostError(
                f"{self.name}: gave no connection within {WAIT_SECONDS} seconds. Check that the server is running."
            ) from None
        except psycopg.Error as error:
            raise self.failure(error) from None

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        """Yield a connection from the pool, or a separate one if this thread already holds one, to avoid deadlock."""
        if (thread := threading.get_ident()) in self._borrowers:
            with Connection.connect(**self._settings) as connection:
                yield connection
            return
        with self._open_pool().connection() as connection:
            self._borrowers.add(thread)
            try:
                yield connection
            finally:
                self._borrowers.remove(thread)

    def failure(self, error: psycopg.Error) -> AcmError:
        """Return the `AcmError` to raise for an error of psycopg."""
        cause = " ".join((error.diag.message_primary or str(error).partition("\n")[0]).split()).rstrip(".")
        if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57P")):
            return ConnectionLostError(f"{self.name}: {cause}. Check the server and the URL, and try again.")
        return AcmError(f"{self.name}: PostgreSQL refused: {cause}. Nothing was written.")

    def _open_pool(self) -> ConnectionPool[Connection]:
        """Return the connection pool, opening it at first use."""
        if not self._pool:
            psycopg.connect(**self._settings).close()  # a pool would retry in silence, and never give the cause
        with self._opening:
            if not self._pool:
                self._pool = ConnectionPool(
                    connection_class=Connection,
                    kwargs=self._settings,
                    min_size=1,
                    max_size=_MOST_CONNECTIONS,
                    open=True,
                    check=ConnectionPool.check_connection,
                    timeout=WAIT_SECONDS,
                    num_workers=1,
                )
                weakref.finalize(self, self._pool.close)
            return self._pool
