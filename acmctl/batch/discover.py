"""The files under a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.batch.jobs import STDIN, Failure

LINEAGE = ".lineage.jsonl"
_JSON = (".json", ".jsonl", ".ndjson", ".traj")
_PACKAGES = ("node_modules", "site-packages", "__pycache__")
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")


def is_folder(path: Path | str) -> bool:
    """Unlike `Path.is_dir`, it never raises: what is wrong with a file is for its job to say."""
    return os.path.isdir(path)  # noqa: PTH112


def is_stream(path: Path) -> bool:
    """Stdin, a pipe or a device, which only this process can read, and only once."""
    return path == STDIN or (os.path.exists(path) and not os.path.isfile(path))  # noqa: PTH110, PTH113


def absolute(path: Path) -> Path:
    """Without `..`, and with links as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_json(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").removesuffix(".zst").endswith(_JSON)


def may_be_trace(file: Path) -> bool:
    return is_json(file) and not file.name.endswith(LINEAGE)


def walk(
    root: Path, unreadable: Callable[[Path, Failure], None], left_out: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """In order of name, without hidden folders, packages and environments. Links to folders are not followed."""

    def refuse(error: OSError) -> None:
        why = f"cannot be searched ({error.strerror}). Check its permissions, or name the other folders."
        unreadable(Path(error.filename), Failure(AcmError.at(error.filename, None, why)))

    for name, folders, files in os.walk(root, onerror=refuse):
        folder = Path(name)
        folders[:] = sorted(name for name in folders if not (_foreign(folder / name) or left_out(folder / name)))
        for path in (folder / name for name in sorted(files)):
            if not (left_out(path) or is_stream(path)):
                yield path


def _foreign(folder: Path) -> bool:
    is_environment = any(os.path.lexists(folder / sign) for sign in _ENVIRONMENT_SIGNS)
    return folder.name.startswith(".") or folder.name in _PACKAGES or is_environment
