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

from acmctl.base.folders import Cache
from acmctl.base.version import __version__
from acmctl.batch.discover import is_stream
from acmctl.batch.jobs import Job, JobResult, T

LIFETIME = 7 * 86_400  # seconds


class Journal(Generic[T]):
    """Saves each file's result on disk, so that an interrupted batch can carry on where it stopped."""

    def __init__(self, job: Job[T], files: list[Path]) -> None:
        """Open the journal, and note each file's size and times, so that one that grows during its job is redone."""
        self._folder = Cache.BATCHES.folder
        release = __version__, _size_and_times(Path(__file__))  # installs from git share a version
        batch = _digest((release, str(Path.cwd()), job))
        self._entries = {
            file: self._folder / hashlib.sha256(ascii((batch, file, _size_and_times(file))).encode()).hexdigest()
            for file in files
            if not is_stream(file)
        }
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _require_private(self._folder)
            for entry in self._folder.iterdir():
                with contextlib.suppress(FileNotFoundError):  # another batch has just ended
                    if entry.stat().st_mtime < time.time() - LIFETIME:
                        entry.unlink()
        except OSError:
            self._entries = {}

    def saved_result(self, file: Path) -> JobResult[T] | None:
        """Return the result that an earlier run saved for a file, or None if a file that it used has changed."""
        try:
            result, states = pickle.loads(self._entries[file].read_bytes())
        except Exception:  # none, or torn
            return None
        return result if all(_size_and_times(path) == state for path, state in states.items()) else None

    def save(self, file: Path, result: JobResult[T]) -> None:
        """Save a file's result, unless it is not known which other files it depends on."""
        if result.rests_on is not None and file in self._entries:
            states = {path: _size_and_times(path) for path in (*result.rests_on, *result.writes)}
            with contextlib.suppress(OSError):
                self._entries[file].write_bytes(pickle.dumps((replace(result, writes={}), states)))

    def clear(self) -> None:
        """Delete the saved results of this batch."""
        for entry in self._entries.values():
            with contextlib.suppress(OSError):
                entry.unlink()


class _StablePickler(pickle.Pickler):
    """A pickler that gives equal bytes for equal values in every process, although sets have no fixed order."""

    def persistent_id(self, value: Any) -> Any:
        """Return a set's members in sorted order, or None to pickle any other value as usual."""
        return sorted(map(repr, value)) if isinstance(value, set | frozenset) else None


def _digest(value: Any) -> str:
    """Return a hash of a value that is the same in every process."""
    pickler = _StablePickler(data := io.BytesIO())
    pickler.fast = True  # no references to objects seen before
    pickler.dump(value)
    return hashlib.sha256(data.getvalue()).hexdigest()


def _size_and_times(path: Path) -> Any:
    """Return a file's size and times, which change whenever it does, or None if it is missing."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns  # a copy that keeps the date changes the last


def _require_private(folder: Path) -> None:
    """Raise `PermissionError` unless only this user can use the folder, since loading a pickle runs code."""
    found = folder.stat()
    if hasattr(os, "getuid") and (found.st_uid != os.getuid() or found.st_mode & 0o077):
        raise PermissionError(folder)
