"""Rules whose files were deleted, which are withheld until an ingest of their folder revokes them."""

import os
from pathlib import Path

from acmctl.memory.entries import Entry
from acmctl.memory.scopes import repository


def has_lost_its_files(entry: Entry, home: Path) -> bool:
    """Return True for a project's rule that only rules files stated, none of which is at its path from `home` now."""
    files = entry.rules_files
    only_theirs = bool(files) and all(evidence.file in files for evidence in entry.evidence)
    return "project" in entry.scope and only_theirs and not any(os.path.exists(home / name) for name in files)  # noqa: PTH110


def was_deleted_here(entry: Entry, home: Path, caller: Path) -> bool:
    """Return True if the lost files lay in the caller's repository.

    A ledger that is deployed without them keeps its rules.
    """
    if not (has_lost_its_files(entry, home) and (root := repository(caller))):
        return False
    return all((home / name).resolve().is_relative_to(root) for name in entry.rules_files)
