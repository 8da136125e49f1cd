"""A cache of verdicts, each under a hash of the judge and the pair. It may be deleted at any time."""

import contextlib
import hashlib
import json
import sqlite3

from acmctl.base.folders import Cache
from acmctl.scanning.judges.protocol import TextPair, Verdict


class VerdictCache:
    """The cached verdicts of the judge with this `key`. It stays empty if `key` is None or its file is unusable."""

    def __init__(self, key: str | None) -> None:
        self._key = key
        self._database: sqlite3.Connection | None = None
        if key is not None:
            with contextlib.suppress(OSError, sqlite3.Error):
                folder = Cache.VERDICTS.folder
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._database = sqlite3.connect(folder / "1.sqlite", isolation_level=None)
                self._database.execute("PRAGMA synchronous = OFF")
                self._database.execute("CREATE TABLE IF NOT EXISTS verdicts (pair PRIMARY KEY, contradicts, reason)")

    def get(self, pair: TextPair) -> Verdict | None:
        """Return the cached verdict on the pair, without its quotes, or None if there is none."""
        rows = self._execute("SELECT contradicts, reason FROM verdicts WHERE pair = ?", pair)
        return next((Verdict(bool(contradicts), reason) for contradicts, reason in rows), None)

    def put(self, pair: TextPair, verdict: Verdict) -> None:
        """Store the verdict on the pair. Its quotes and the pair's text are not stored."""
        self._execute("REPLACE INTO verdicts VALUES (?, ?, ?)", pair, verdict.contradicts, verdict.reason)

    def close(self) -> None:
        """Close the cache's database."""
        if self._database:
            self._database.close()

    def _execute(self, statement: str, pair: TextPair, *values: object) -> list[tuple[int, str]]:
        """Run an SQL statement with the pair's hash and the values as parameters.

        Return its rows, or none if it fails.
        """
        if self._database:
            key = hashlib.sha256(json.dumps([self._key, *pair]).encode()).digest()
            with contextlib.suppress(sqlite3.Error):
                return self._database.execute(statement, (key, *values)).fetchall()
        return []
