"""Verdicts that took time or money, kept under a hash of the judge and the pair. Without them all still works."""

import contextlib
import hashlib
import json
import sqlite3

from acmctl.base.folders import Cache
from acmctl.scanning.judges.protocol import TextPair, Verdict


class VerdictCache:
    """Holds nothing if `key` is None, or if its file is damaged or cannot be written."""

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
        """Without its quotes, which were checked and then dropped."""
        rows = self._run("SELECT contradicts, reason FROM verdicts WHERE pair = ?", pair)
        return next((Verdict(bool(contradicts), reason) for contradicts, reason in rows), None)

    def put(self, pair: TextPair, verdict: Verdict) -> None:
        self._run("REPLACE INTO verdicts VALUES (?, ?, ?)", pair, verdict.contradicts, verdict.reason)

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _run(self, statement: str, pair: TextPair, *values: object) -> list[tuple[int, str]]:
        if self._database:
            key = hashlib.sha256(json.dumps([self._key, *pair]).encode()).digest()
            with contextlib.suppress(sqlite3.Error):
                return self._database.execute(statement, (key, *values)).fetchall()
        return []
