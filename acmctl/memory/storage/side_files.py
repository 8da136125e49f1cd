"""Erasing purged text from the files beside a ledger: unfinished writes, and the copies that repair keeps."""

from collections.abc import Callable
from pathlib import Path

import orjson

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.memory.events import Event
from acmctl.memory.storage.logfile import event_in


def erase(ledger: Path, is_purged: Callable[[Event], bool]) -> None:
    """Remove purged events from the side files, and unreadable lines, which may hold anything.

    The caller must hold the lock.
    """

    def verdict(raw: bytes) -> bool | None:
        """Return whether the line's event is purged, or None if the line cannot be read."""
        try:
            return is_purged(event_in(orjson.loads(raw)))
        except ValueError:
            return None

    try:
        for path in ledger.parent.iterdir():
            if path.name.startswith((f"{ledger.name}.incomplete", f"{ledger.name}.damaged-")):
                rows = path.read_bytes().split(b"\n")
                write_files({path: b"".join(raw + b"\n" for raw in rows if verdict(raw) is False)})
            elif path.match(".acmctl-*.tmp") and _holds_purged_text(path, verdict):
                path.unlink(missing_ok=True)
    except OSError as error:
        raise AcmError(f"{error.filename}: cannot be cleaned ({error.strerror}). Delete it and try again.") from None


def is_side_file(path: Path, ledger: Path) -> bool:
    """Return True if the path is one of the ledger's side files that hold its text."""
    return path.name.startswith(tuple(f"{ledger.name}.{ending}" for ending in ("incomplete", "damaged-", "index")))


def _holds_purged_text(path: Path, verdict: Callable[[bytes], bool | None]) -> bool:
    """Return True if a temporary file, left by a killed rewrite, has purged or unreadable ledger lines."""
    try:
        rows = path.read_bytes().split(b"\n")
    except FileNotFoundError:
        return False
    return any(row.startswith(b'{"v":') and verdict(row) is not False for row in rows)
