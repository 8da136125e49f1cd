"""Connections to one database. Every failure is an `AcmError`, and none holds the password."""

import contextlib
import logging
import re
import threading
import weakref
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from acmctl.base.errors import AcmError

Connection = psycopg.Connection[tuple[Any, ...]]
WAIT_SECONDS = 10
_MOST_CONNECTIONS = 8
_URL = re.compile(
    r"(\w+://)(?:([^:@/?]*)(?::[^@/?]*)?@)?((?:\[[^\]@]*\]|[^:@/?]|:\d+(?=[,/?]|$))*(?:/[^@?]*)?)(?:\?(.*))?"
)

logging.getLogger("psycopg").addHandler(logging.NullHandler())  # else Python prints the pool's retries on stderr


class ConnectionLostError(AcmError):
    pass


class Database:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url) if (parts := _URL.fullmatch(url)) else None
        except (psycopg.Error, UnicodeError):  # its message would quote the URL
            given = None
        if given is None or parts is None:
            raise AcmError(
                "the ledger's URL cannot be read. Write it like postgresql://USER@HOST:5432/DATABASE, "
                "and percent-encode a password, or put it in PGPASSWORD."
            )
        scheme, user, place, query = parts.groups("")
        options = "&".join(pair for pair in query.split("&") if not re.match(r"\w*(?:password|secret)=", unquote(pair)))
        self.name = f"{scheme}{user and f'{user}@'}{place}{options and f'?{options}'}"
        self._settings: dict[str, Any] = {"connect_timeout": WAIT_SECONDS, "application_name": "acmctl", **given}
        self._settings |= {"client_encoding": "utf8", "prepare_threshold": None}  # a pooler may change sessions
        self._pool: ConnectionPool[Connection] | None = None
        self._opening = threading.Lock()

    @contextlib.contextmanager
    def connection(self) -> Iterator[Connection]:
        """One that works. What is not committed by the end is rolled back."""
        try:
            with self._opened().connection() as connection:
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

    def failure(self, error: psycopg.Error) -> AcmError:
        cause = " ".join((error.diag.message_primary or str(error).partition("\n")[0]).split()).rstrip(".")
        if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57P")):
            return ConnectionLostError(f"{self.name}: {cause}. Check the server and the URL, and try again.")
        return AcmError(f"{self.name}: PostgreSQL refused: {cause}. Nothing was written.")

    def _opened(self) -> ConnectionPool[Connection]:
        with self._opening:
            if not self._pool:
                psycopg.connect(**self._settings).close()  # a pool would retry in silence, and never give the cause
                self._pool = ConnectionPool(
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
