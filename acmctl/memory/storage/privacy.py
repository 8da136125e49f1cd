"""Keeping the files that hold a ledger's text as private as that ledger."""

import contextlib
from pathlib import Path

from acmctl.base.files import mode_like
from acmctl.memory.storage import side_files

OWNER_ONLY = 0o600


def restrict(file: Path, source: Path | str) -> None:
    """Take from `file` each permission that the ledger `source` lacks.

    A database admits only those who log in, so a file with its text is for the owner alone.
    """
    held = file.stat()
    allowed = mode_like(source) if isinstance(source, Path) else OWNER_ONLY
    if isinstance(source, Path) and held.st_gid != source.stat().st_gid:
        allowed &= 0o606 | (allowed & 0o006) << 3  # another group gets no more than everyone does
    if held.st_mode & 0o666 & ~allowed:
        file.chmod(held.st_mode & allowed)


def restrict_side_files(ledger: Path) -> None:
    """Make the files beside a ledger as private as it now is. Those of another owner stay as they are."""
    with contextlib.suppress(OSError):
        for file in ledger.parent.iterdir():
            if side_files.is_side_file(file, ledger):
                with contextlib.suppress(OSError):
                    restrict(file, ledger)
