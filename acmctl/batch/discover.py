"""The files under a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.batch.jobs import STDIN, Failure

LINEAGE = ".lineage.jsonl"
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
_PACKAGES = ("node_modules", "site-packages", "__pycache__")
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")


def is_folder(path: Path | str) -> bool:
    """Return True for a folder. Unlike `Path.is_dir`, it never raises, so a file's own job reports its fault."""
    return os.path.isdir(path)  # noqa: PTH112


def is_stream(path: Path) -> bool:
    """Return True for stdin, a pipe or a device, which only this process can read, and only once."""
    return path == STDIN or (os.path.exists(path) and not os.path.isfile(path))  # noqa: PTH110, PTH113


def absolute(path: Path) -> Path:
    """Return the absolute path without any `..`. Links are not resolved."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_json(path: Path) -> bool:
    """Return True if the file's name has a JSON or JSON Lines suffix, compressed or not."""
    return path.name.lower().removesuffix(".gz").removesuffix(".zst").endswith(_JSON_SUFFIXES)


def may_be_trace(file: Path) -> bool:
    """Return True if the name is that of a JSON file other than a lineage file."""
    return is_json(file) and not file.name.endswith(LINEAGE)


def walk(
    root: Path, unreadable: Callable[[Path, Failure], None], left_out: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """Yield the files under a folder by name, skipping hidden folders, packages, environments and links to folders.

    `unreadable` is called for a folder that cannot be listed. `left_out` says which other paths to skip.
    """

    def refuse(error: OSError) -> None:
        """Report a folder that cannot be searched to `unreadable`."""
        why = f"cannot be searched ({error.strerror}). Check its permissions, or name the other folders."
        unreadable(Path(error.filename), Failure(AcmError.at(error.filename, None, why)))

    for name, folders, files in os.walk(root, onerror=refuse):
        folder = Path(name)
        folders[:] = sorted(
            name for name in folders if not (_is_skipped_folder(folder / name) or left_out(folder / name))
        )
        for path in (folder / name for name in sorted(files)):
            if not (left_out(path) or is_stream(path)):
                yield path


def _is_skipped_folder(folder: Path) -> bool:
    """Return True for a hidden folder, a folder of installed packages, or a Python or conda environment."""
    is_environment = any(os.path.lexists(folder / sign) for sign in _ENVIRONMENT_SIGNS)
    return folder.name.startswith(".") or folder.name in _PACKAGES or is_environment
