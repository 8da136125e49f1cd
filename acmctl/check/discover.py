"""The files under a folder that may be traces or check files."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from acmctl.base import git
from acmctl.batch.discover import is_json, walk
from acmctl.batch.jobs import Failure

_CHECK_FILES = (".check.yaml", ".check.yml")


def is_check_file(path: Path) -> bool:
    """Return True if the name ends in `.check.yaml` or `.check.yml`."""
    return path.name.lower().endswith(_CHECK_FILES)


def files_to_check(root: Path, unreadable: Callable[[Path, Failure], None]) -> Iterator[Path]:
    """Yield the check files and JSON files under a folder, except those that any repository there ignores."""
    ignored = _ignored_by_git(root)

    def left_out(path: Path) -> bool:
        """Return True if git ignores the path. At a repository's root, learn what it ignores."""
        if path not in ignored and os.path.lexists(path / ".git"):
            ignored.update(_ignored_by_git(path))
        return path in ignored

    return (path for path in walk(root, unreadable, left_out) if is_check_file(path) or is_json(path))


def _ignored_by_git(folder: Path) -> set[Path]:
    """Return the paths under a folder that git ignores.

    There are none without git, outside a repository, or in a folder that is itself ignored.
    """
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {folder / name for name in git.names(git.output(folder, "ls-files", *options, timeout=None))}
