"""The paths that callers give."""

import os
from collections.abc import Iterable
from pathlib import Path

from acmctl.base.errors import AcmError

PathName = str | os.PathLike[str]
PathNames = PathName | Iterable[PathName] | None


def as_path(name: PathName, argument: str) -> Path:
    """Return the value of the argument named `argument` as a path. An empty one is refused, as it would mean `.`."""
    if not isinstance(name, str | os.PathLike):
        raise AcmError(f"{argument}: expected a path, got {type(name).__name__}. Pass a str or a Path.")
    if not (text := os.fspath(name)) or "\0" in text:
        raise AcmError(f"{argument}: {text!r:.80} is no file name. Check the path.")
    return Path(name)


def ledger_name(name: PathName) -> PathName:
    """Return a ledger's path or URL unchanged, or raise `AcmError` if it is empty or of the wrong type."""
    as_path(name, "ledger")
    return name


def optional_path(name: PathName | None, argument: str) -> Path | None:
    """Return the value of the argument named `argument` as a path, or None if it is None."""
    return None if name is None else as_path(name, argument)


def as_paths(names: PathNames, argument: str = "original") -> list[Path]:
    """Return the paths in an argument that takes none, one or many."""
    if isinstance(names, Iterable) and not isinstance(names, str | bytes):
        return [as_path(name, argument) for name in names]
    return [] if names is None else [as_path(names, argument)]
