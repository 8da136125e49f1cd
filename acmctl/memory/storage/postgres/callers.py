"""A ledger in PostgreSQL that records which project its caller's repository is."""

from contextlib import AbstractContextManager
from pathlib import Path

from acmctl.memory.projects import EVERYWHERE, NO_REPOSITORY, remote_of
from acmctl.memory.scopes import CallerDefaults, repository
from acmctl.memory.storage.postgres import PostgresStore
from acmctl.memory.storage.project_names import project_events, read_project_names
from acmctl.memory.storage.protocol import Index


class CallersStore(PostgresStore):
    """A `PostgresStore` that records the project of the caller's folder before its first write."""

    def __init__(self, url: str, folder: Path) -> None:
        super().__init__(url)
        self._folder = folder.resolve()
        self._caller_recorded = False

    def writing(self, dry_run: bool = False, alone: bool = False) -> AbstractContextManager[Index]:
        """Return a transaction for one write. Before the first real write, record the caller's project."""
        if not (dry_run or self._caller_recorded):
            self._record_caller()
            self._caller_recorded = True
        return super().writing(dry_run, alone)

    def _record_caller(self) -> None:
        """Record which project the caller's repository is, unless the ledger already says."""
        held = read_project_names(self) or {}
        if EVERYWHERE in held:
            return
        wanted = {NO_REPOSITORY: "."}
        if root := repository(self._folder):
            place = remote_of(root) or root.as_posix()
            wanted[place] = CallerDefaults(self.location, root, lambda: held).project_of(root)
        if events := project_events({**wanted, **held}, held):
            with super().writing() as index:
                self.append(index, events)  # type: ignore[arg-type]
