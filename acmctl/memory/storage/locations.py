"""Finds the ledger and opens the store for a path or a URL."""

import os
import re
from pathlib import Path

from acmctl.base import extras
from acmctl.base.errors import AcmError
from acmctl.memory.scopes import FOLDER, repository, working_tree
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.storage.protocol import EventStore

Location = str | os.PathLike[str]
_CONNECTION_STRING = re.compile(
    r"""
    (?!\.{0,2}[/\\]|[a-z]:[/\\])  # what begins as a path is one
    (?:
        [^/]*[\w+.-]{2}:/  # a URL, also quoted or prefixed. A `Path` keeps one slash of the two
      | \W*(?:postgres(?:ql)?|jdbc|pgsql|mysql|sqlite):
      | [^/:]*:.*@  # user:password@host
      | (?:.*[\s;&?"'])?(?:pg|ssl)?(?:password|pwd)\s*=
      | (?!.*\.jsonl$)(?:.*[\s;"'])?(?:host|hostaddr|port|dbname|user|service|sslmode|server|database)\s*=
    )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def open_store(location: Location | None, caller: Path | None = None) -> EventStore:
    """Return the store at a path or PostgreSQL URL, or else the nearest ledger. Nothing is read or connected yet.

    A database records the project of the folder `caller` at its first write.
    """
    name = os.fspath(location or find_ledger(Path.cwd()))
    if name.startswith(("postgresql://", "postgres://")):
        extras.require("postgres", "psycopg", "psycopg_pool")
        from acmctl.memory.storage.postgres import PostgresStore
        from acmctl.memory.storage.postgres.callers import CallersStore

        return CallersStore(name, caller) if caller else PostgresStore(name)
    if _CONNECTION_STRING.match(name):  # no part of it is quoted, since any part may be a password
        raise AcmError(
            "the ledger's location looks like a connection string, in a form that acmctl does not read. Write it like "
            "postgresql://USER@HOST:5432/DATABASE, without quotes. For a file of that name, put ./ before it."
        )
    return FileStore(Path(name).absolute())


def policy_beside(ledger: Path | str) -> Path | None:
    """Return the policy file in the ledger's `.acmctl` folder, if there is one."""
    beside = ledger.with_name("policy.yaml") if isinstance(ledger, Path) and ledger.parent.name == FOLDER else None
    return beside if beside and beside.is_file() else None


def find_ledger(folder: Path) -> Location:
    """Return `ACMCTL_LEDGER`, or else the nearest ledger upward, or else a new path at the repository's root."""
    if named := os.environ.get("ACMCTL_LEDGER"):
        return os.path.expanduser(named)  # noqa: PTH111
    tree, main = working_tree(folder), repository(folder)
    upward = [folder, *folder.parents]
    inside = upward[: upward.index(tree) + 1] if tree else []
    homes = [home for home in [*inside, main or folder, *upward] if (home / FOLDER).is_dir()]
    in_use = [home for home in homes if (home / FOLDER / "ledger.jsonl").exists()]
    prepared = [home for home in homes if home in inside]
    return [*in_use, *prepared, main or folder][0] / FOLDER / "ledger.jsonl"
