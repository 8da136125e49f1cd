"""Where recordings go by default, and how long they stay there."""

import contextlib
import os
import time
from pathlib import Path

from acmctl.base.folders import recordings_folder

OLDEST = 14 * 86_400  # seconds
MOST_STORED = 2**30  # bytes
_IN_USE = 3600  # seconds


def new_run_folder() -> Path:
    """Each run has its own, so that its agent may be let read that one and no other."""
    return recordings_folder() / os.urandom(4).hex()


def prune() -> None:
    """Delete what is too old, and the oldest of what is too much. Another proxy may be doing the same."""
    files, stored, now = [], 0, time.time()
    runs = [run for run in recordings_folder().glob("*") if not run.is_symlink()]
    for file in (file for run in runs for file in run.glob("*")):
        with contextlib.suppress(OSError):
            about = file.lstat()
            files.append((now - about.st_mtime, about.st_size, file))
    for age, size, file in sorted(files):
        stored += size
        if age > OLDEST or (stored > MOST_STORED and age > _IN_USE):
            with contextlib.suppress(OSError):
                file.unlink()
                file.parent.rmdir()
