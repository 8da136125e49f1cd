"""From what a person names, a path or a URL, to a store."""

import os
import re
from pathlib import Path

from acmctl.base import extras
from acmctl.base.errors import AcmError
from acmctl.memory.scopes import FOLDER, repository, working_tree
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.storage.protocol import EventStore

Location = str | os.PathLike[str]
_SCHEME = re.compile(r"\s*([A-Za-z][\w+.-]+):/")  # a `Path` keeps one slash of the two


def open_store(location: Location | None) -> EventStore:
    """Nothing is read or connected to yet."""
    name = os.fspath(location or find_ledger(Path.cwd()))
    if name.startswith(("postgresql://", "postgres://")):
        extras.require("postgres", "psycopg", "psycopg_pool")
        from acmctl.memory.storage.postgres import PostgresStore

        return PostgresStore(name)
    if scheme := _SCHEME.match(name):
        raise AcmError(f"a ledger cannot be kept at {scheme[1]}:/... Name a file, or give postgresql://HOST/DATABASE.")
    return FileStore(Path(name).absolute())


def find_ledger(folder: Path) -> Location:
    """`ACMCTL_LEDGER`, else the nearest ledger upward, else a new one at the repository's root."""
    if named := os.environ.get("ACMCTL_LEDGER"):
        return os.path.expanduser(named)  # noqa: PTH111
    tree, main = working_tree(folder), repository(folder)
    upward = [folder, *folder.parents]
    inside = upward[: upward.index(tree) + 1] if tree else []
    homes = [home for home in [*inside, main or folder, *upward] if (home / FOLDER).is_dir()]
    in_use = [home for home in homes if (home / FOLDER / "ledger.jsonl").exists()]
    prepared = [home for home in homes if home in inside]
    return [*in_use, *prepared, main or folder][0] / FOLDER / "ledger.jsonl"
