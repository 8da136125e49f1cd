"""Where recordings go by default, and how long they stay there."""

import contextlib
import os
import time
from pathlib import Path

from acmctl.base.folders import recordings_folder

MAX_AGE = 14 * 86_400  # seconds
MAX_STORED = 2**30  # bytes
_IN_USE = 3600  # seconds


def new_run_folder() -> Path:
    """Return the path for a new run's recordings. Each run has its own, so that its agent can read no other's."""
    return recordings_folder() / os.urandom(4).hex()


def prune() -> None:
    """Delete the recordings that are too old, and then the oldest while they take too much space.

    Another proxy may be doing the same, so a file that has gone is no error.
    """
    files, stored, now = [], 0, time.time()
    runs = [run for run in recordings_folder().glob("*") if not run.is_symlink()]
    for file in (file for run in runs for file in run.glob("*")):
        with contextlib.suppress(OSError):
            about = file.lstat()
            files.append((now - about.st_mtime, about.st_size, file))
    for age, size, file in sorted(files):
        stored += size
        if age > MAX_AGE or (stored > MAX_STORED and age > _IN_USE):
            with contextlib.suppress(OSError):
                file.unlink()
                file.parent.rmdir()
