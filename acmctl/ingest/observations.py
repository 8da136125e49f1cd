"""Observations, and what makes ledger events of them: a position and a scope."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from acmctl.base.secrets import mask
from acmctl.memory.entries import normalised
from acmctl.memory.events import Event, Quote, Scope
from acmctl.memory.scopes import CallerDefaults, RequestedScope, working_tree
from acmctl.policy.memory import Confidence, EntryKind, Level, Source


@dataclass(frozen=True)
class Observation:
    """A key's value as a trace shows it. With a scope, a time and an id it becomes an event."""

    key: str
    value: str
    quote: str
    """The words that show it, as they stand in the trace."""
    record: int = 0
    """The number of its record."""
    segment: str = ""
    """The id of the segment that holds the quote, or of the record where that is bookkeeping."""
    kind: EntryKind = "fact"
    source: Source = "tool"
    level: Level = "project"
    """What it belongs to: a branch to a checkout, a tool's version to a machine."""
    confidence: Confidence = "medium"
    weak: bool = False
    """A cue that makes only a candidate."""
    at: str | None = None
    """Its time, where that is not the record's."""
    call_id: str | None = None
    """A fork replays its parent's calls. Observations with one call id are one piece of evidence."""
    replaces: tuple[str, ...] = ()
    """If given, it is recorded only while the key has a value that starts with one of these."""
    supersedes: tuple[tuple[str, str], ...] = ()
    """The key and value of each entry in its scope that it makes needless."""


class PendingEvent(NamedTuple):
    """An event that waits for the ledger to be opened, with the conditions on which it is recorded."""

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
class ScopeResolver:
    """Gives the entries of one file their scopes."""

    where: CallerDefaults
    asked: RequestedScope
    """The pairs of `--scope`."""
    session: str | None = None
    folder: Path | None = None
    """Where the trace was made."""
    _scopes: dict[object, Scope] = field(default_factory=dict)

    def scope(self, named: RequestedScope) -> Scope:
        if (pairs := tuple(named.items())) not in self._scopes:
            self._scopes[pairs] = self.where.resolve(named | self._own(named))
        return self._scopes[pairs]

    def narrowed(self, named: RequestedScope) -> Scope:
        """A record's own scope with the pairs of `--scope` added, so that it never reaches more readers."""
        given = {level: name or named.get(level) for level, name in self.asked.items()}
        return self.scope(named | given or {"project": None})

    def _own(self, named: RequestedScope) -> RequestedScope:
        own: RequestedScope = {"session": self.session} if named.get("session", "") is None else {}
        if self.folder and named.get("project") == "@cwd":
            own["project"] = self.where.project_of(self.folder)
        if self.folder and named.get("checkout") == "@cwd":
            own["checkout"] = (working_tree(self.folder) or self.folder).as_posix()
        return own


def note_key(value: str) -> str:
    """The key of a value that has none: its hash, so that it conflicts with nothing."""
    return "note." + hashlib.sha256(normalised(mask(value)).encode(errors="replace")).hexdigest()[:12]
