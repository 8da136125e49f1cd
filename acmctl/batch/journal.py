"""The results of a batch that has not ended, so that a rerun need not make them again.

They lie in the user's own cache folder, and go when the batch ends. Where it cannot be written, nothing is remembered.
"""

import contextlib
import hashlib
import io
import os
import pickle
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic

from acmctl import __version__
from acmctl.base.folders import Cache
from acmctl.batch.discover import is_stream
from acmctl.batch.jobs import Job, JobResult, T

LIFETIME = 7 * 86_400  # seconds


class Journal(Generic[T]):
    def __init__(self, job: Job[T], files: list[Path]) -> None:
        """The files are looked at now, so one that grows during its job is done again."""
        self._folder = Cache.BATCHES.folder
        release = __version__, _state(Path(__file__))  # installs from git share a version
        batch = _digest((release, str(Path.cwd()), job))
        self._entries = {
            file: self._folder / hashlib.sha256(ascii((batch, file, _state(file))).encode()).hexdigest()
            for file in files
            if not is_stream(file)
        }
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _refuse_shared(self._folder)
            for entry in self._folder.iterdir():
                with contextlib.suppress(FileNotFoundError):  # another batch has just ended
                    if entry.stat().st_mtime < time.time() - LIFETIME:
                        entry.unlink()
        except OSError:
            self._entries = {}

    def recall(self, file: Path) -> JobResult[T] | None:
        """The result, if all that it read and wrote is as it was."""
        try:
            result, states = pickle.loads(self._entries[file].read_bytes())
        except Exception:  # none, or torn
            return None
        return result if all(_state(path) == state for path, state in states.items()) else None

    def record(self, file: Path, result: JobResult[T]) -> None:
        if result.rests_on is not None and file in self._entries:
            states = {path: _state(path) for path in (*result.rests_on, *result.writes)}
            with contextlib.suppress(OSError):
                self._entries[file].write_bytes(pickle.dumps((replace(result, writes={}), states)))

    def forget(self) -> None:
        for entry in self._entries.values():
            with contextlib.suppress(OSError):
                entry.unlink()


class _Canonical(pickle.Pickler):
    """Equal values give equal bytes in every process, though sets are ordered by chance."""

    def persistent_id(self, value: Any) -> Any:
        return sorted(map(repr, value)) if isinstance(value, set | frozenset) else None


def _digest(value: Any) -> str:
    pickler = _Canonical(data := io.BytesIO())
    pickler.fast = True  # no references to objects seen before
    pickler.dump(value)
    return hashlib.sha256(data.getvalue()).hexdigest()


def _state(path: Path) -> Any:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns  # a copy that keeps the date changes the last


def _refuse_shared(folder: Path) -> None:
    """Loading a pickle runs code, so nobody else may be able to put one there."""
    found = folder.stat()
    if hasattr(os, "getuid") and (found.st_uid != os.getuid() or found.st_mode & 0o077):
        raise PermissionError(folder)
