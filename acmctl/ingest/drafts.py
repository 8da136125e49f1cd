"""What reading a file gives, before the ledger is opened."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from acmctl.base.secrets import mask
from acmctl.memory.belief import normalised
from acmctl.memory.events import Event, Quote, Scope
from acmctl.memory.scopes import CallerDefaults, Named, working_tree


class Draft(NamedTuple):
    """An event, and when it is not worth recording."""

    event: Event
    replaces: tuple[str, ...] = ()
    """If given, the key's value at that moment must start with one of these."""
    repeats: str = ""
    """The id of the event that an exported entry rests on. A ledger that holds it learns nothing."""


class Position(NamedTuple):
    """Where and when a record stands."""

    file: str
    segment: str
    at: datetime
    place: int
    origin: str

    def cite(self, words: str | None) -> Quote:
        return Quote(words, self.file, self.segment)


@dataclass
class Placer:
    """Gives the entries of one file their scopes."""

    where: CallerDefaults
    asked: Named
    """`--scope`."""
    session: str | None = None
    folder: Path | None = None
    """Where the trace was made."""
    _scopes: dict[object, Scope] = field(default_factory=dict)

    def scope(self, named: Named) -> Scope:
        if (pairs := tuple(named.items())) not in self._scopes:
            self._scopes[pairs] = self.where.resolve(named | self._own(named))
        return self._scopes[pairs]

    def narrowed(self, named: Named) -> Scope:
        """A record's own scope with the pairs of `--scope` added, so that it never reaches more readers."""
        given = {level: name or named.get(level) for level, name in self.asked.items()}
        return self.scope(named | given or {"project": None})

    def _own(self, named: Named) -> Named:
        own: Named = {"session": self.session} if named.get("session", "") is None else {}
        if self.folder and named.get("project") == "@cwd":
            own["project"] = self.where.project_of(self.folder)
        if self.folder and named.get("checkout") == "@cwd":
            own["checkout"] = (working_tree(self.folder) or self.folder).as_posix()
        return own


def note_key(value: str) -> str:
    """For a value without a key. It conflicts with nothing."""
    return "note." + hashlib.sha256(normalised(mask(value)).encode(errors="replace")).hexdigest()[:12]
