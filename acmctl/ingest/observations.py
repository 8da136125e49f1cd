"""Defines observations found in a file, and the positions and scopes that turn them into ledger events."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from acmctl.base.errors import AcmError
from acmctl.memory.events import Event, Quote, Scope, clean_key
from acmctl.memory.scopes import CallerDefaults, RequestedScope, working_tree
from acmctl.policy.memory import Confidence, EntryKind, Level, Source
from acmctl.signals.lifting import Lifts

PLACES_PER_RECORD = 1000
"""An event's `place` is its record's number times this, plus its own number within the record."""


class Remark(NamedTuple):
    """Marks an observation that is not recorded as it is, but compared with other sessions and with the ledger."""

    session: tuple[str, ...]
    """Names for its session, of which a fork shares at least one."""
    lifts: Lifts | None = None
    """What it lifts, whose subject is the observation's value. None for a request."""


class RemarkEvent(NamedTuple):
    """A remark with its time, place and scope."""

    event: Event
    remark: Remark
    origin: str
    may_be_retold: bool
    """It is undated and not the newest message, so it may have been heard before."""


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
    """What it belongs to: a test command to a project, a tool's version to a machine."""
    confidence: Confidence = "medium"
    weak: bool = False
    """A cue that makes only a candidate."""
    at: datetime | None = None
    """Its time, where that is not the record's."""
    call_id: str | None = None
    """A fork replays its parent's calls. Observations with one call id are one piece of evidence."""
    replaces: tuple[str, ...] = ()
    """If given, it is recorded only while the key has a value that starts with one of these."""
    is_repeat: bool = False
    """An earlier record of its undated history showed the same value."""
    remark: Remark | None = None


class Occasion(NamedTuple):
    """A record's place in its conversation, described so that a change of system prompt does not affect it."""

    origin: str
    """What goes into the ids of its events."""
    follows: tuple[str, ...]
    """Digests of the conversation's id and of turns before it. Empty if the record is dated."""
    answered_message: tuple[str, ...]
    """The digest of the user's message that was being answered just before it, if the history still has that."""
    is_newest: bool
    """It is the user's last message."""
    is_unanswered: bool
    """It is the user's, and ends the history."""
    is_past: bool
    """A reply follows it, and then another message of the user's."""
    has_id: bool
    history: object
    """The same object for all records of one episode."""


class PendingEvent(NamedTuple):
    """An event that waits for the ledger to be opened, with the conditions on which it is recorded."""

    event: Event
    replaces: tuple[str, ...] = ()
    """If given, the key's value at that moment must start with one of these."""
    repeats: str = ""
    """The id of an event that it adds nothing to, such as the one that an exported entry rests on."""
    origin: str = ""
    """What went into the id of any earlier reading of its record, unless its `occasion` did."""
    unmapped: Scope | None = None
    """The scope that it would have, were its owner not heeded."""
    is_whole_record: bool = False
    """It is all that one record of a memory file says."""
    is_dated: bool = True
    """False if nothing shows that it is newer than a purge, as for such a record without a time of its own."""
    occasion: Occasion | None = None
    """For evidence in a conversation."""
    former_id: str = ""
    """Its id in ledgers of 0.2.0 and before, which hashed the whole trace up to it."""

    @property
    def scopes(self) -> list[Scope]:
        """Where an earlier reading of its record may be."""
        return [self.event.scope, *filter(None, [self.unmapped])]


class Position(NamedTuple):
    """The file, segment and time of a record, with its order and the hash that goes into its events' ids."""

    file: str
    segment: str
    at: datetime
    place: int
    origin: str

    def cite(self, words: str | None) -> Quote:
        """Return the words as evidence quoted from this position."""
        return Quote(words, self.file, self.segment)


@dataclass
class ScopeResolver:
    """Gives the entries of one file their scopes."""

    defaults: CallerDefaults
    asked: RequestedScope
    """The pairs of `--scope`."""
    session: str | None = None
    folder: Path | None = None
    """Where the trace was made."""
    bound: Scope = field(default_factory=dict)
    """The pairs among those asked for that no record may contradict."""
    fields: dict[str, str] = field(default_factory=dict)
    """The current record's values for `mapping`."""
    _scopes: dict[object, Scope] = field(default_factory=dict)

    @property
    def mapping(self) -> dict[Level, str]:
        """The levels that are taken from each record, as in `user=@user_id`, and their fields."""
        named = {level: name for level, name in self.asked.items() if name and level not in self.bound}
        return {level: name[1:] for level, name in named.items() if name.startswith("@") and name != "@cwd"}

    @property
    def given(self) -> RequestedScope:
        """The pairs of `--scope`, with the current record's values."""
        for level, path in (mapping := self.mapping).items():
            if path not in self.fields:
                raise AcmError(
                    f"--scope {level}=@{path} needs the field {path}, which this record lacks. Check its name."
                )
        return self.asked | {level: clean_key(self.fields[path]) for level, path in mapping.items()}

    def is_customer(self, scope: Scope) -> bool:
        """Return True if whoever types in this scope is a service's customer, and not its operator."""
        return "tenant" in scope or "user" in self.bound

    def kind_of(self, observation: Event) -> EntryKind:
        """Return the observation's kind. What a service's customer types is at most that customer's preference."""
        is_customer = observation.source == "user" and self.is_customer(observation.scope)
        return "preference" if is_customer and observation.kind == "constraint" else observation.kind

    def unmapped(self) -> "ScopeResolver":
        """Return a resolver without the levels that are taken from each record's fields."""
        mapping = self.mapping
        return replace(self, asked={k: name for k, name in self.asked.items() if k not in mapping}) if mapping else self

    def scope(self, named: RequestedScope) -> Scope:
        """Return the scope with defaults filled in, taking the session and `@cwd` from this file."""
        if (pairs := tuple(named.items())) not in self._scopes:
            self._scopes[pairs] = self.defaults.resolve(named | self._names_from_trace(named))
        return self._scopes[pairs]

    def narrowed(self, named: RequestedScope) -> Scope:
        """Return a record's own scope with the pairs of `--scope` added, so that it never reaches more readers."""
        given = {level: name or named.get(level) for level, name in self.given.items()}
        own = {level: name for level, name in named.items() if name and level in self.bound}
        return self.scope(named | given | own or {"project": None})

    def owned(self, owner: Scope) -> Scope:
        """Return the scope for a record whose store names its owner.

        The owner overrides the pairs of `--scope`, except those that are taken from the record's fields.
        """
        own = {level: clean_key(name) for level, name in owner.items() if level not in self.mapping}
        return self.scope(self.given | own or {"project": None})

    def _names_from_trace(self, named: RequestedScope) -> RequestedScope:
        """Return the session, project and checkout that the trace supplies for the levels which ask for them."""
        own: RequestedScope = {"session": self.session} if named.get("session", "") is None else {}
        if self.folder and named.get("project") == "@cwd":
            own["project"] = self.defaults.project_of(self.folder)
        if self.folder and named.get("checkout") == "@cwd":
            own["checkout"] = (working_tree(self.folder) or self.folder).as_posix()
        return own
