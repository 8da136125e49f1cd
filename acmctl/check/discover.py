"""The files under a folder that may be traces or check files."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from acmctl.batch.discover import is_json, walk
from acmctl.batch.jobs import Failure

_CHECK_FILES = (".check.yaml", ".check.yml")
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # in a git hook they name one repository


def is_check_file(path: Path) -> bool:
    return path.name.lower().endswith(_CHECK_FILES)


def checkable(root: Path, unreadable: Callable[[Path, Failure], None]) -> Iterator[Path]:
    """Without what git ignores, in this repository or in one under it."""
    ignored = _ignored_by_git(root)

    def left_out(path: Path) -> bool:
        if path not in ignored and os.path.lexists(path / ".git"):
            ignored.update(_ignored_by_git(path))
        return path in ignored

    return (path for path in walk(root, unreadable, left_out) if is_check_file(path) or is_json(path))


def _ignored_by_git(folder: Path) -> set[Path]:
    """Nothing without git, outside a repository, or in a folder that is itself ignored."""
    listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *listing],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return set()
    return {folder / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}
