"""Entries, as callers see them. `to_json` gives what `--json` prints."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from acmctl.memory.events import Scope, normalised
from acmctl.policy.memory import Confidence, EntryKind, MemoryPolicy, Source

Status = Literal["active", "candidate", "revoked", "archived"]

ENTRY_ID = re.compile("mem_[0-9a-f]{12}")
CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)
SOURCE_NAMES = {"user": "the user", "tool": "a tool", "system": "the system", "agent_inference": "an inference"}

# The reasons of revocations that follow from the policy.
CONFLICT = "conflicting_new_evidence"
OUTCOMES = "failed_outcomes"
DEPENDENCY = "dependency_revoked"
GONE = "evidence_gone"


class Cause(NamedTuple):
    """Why an entry has its status. An entry's `why` is this in words."""

    wording: str
    """Our own words, with `{entry}` and `{note}` where those belong."""
    entry: str = ""
    """The id of the other entry that had a part in it."""
    note: str = ""
    """Text that came with the event, such as a person's reason."""
    type: Literal["replacement", "revocation", "other"] = "other"

    def __str__(self) -> str:
        return self.wording.format(entry=self.entry, note=self.note)

    def redacted(self, is_hidden: Callable[[str], bool], stand_in: str) -> "Cause":
        """Return the cause with `stand_in` in place of each hidden id, including any id in the note."""

        def shown(name: str) -> str:
            """Return the name, or its stand-in if it is hidden."""
            return stand_in if name and is_hidden(name) else name

        return self._replace(entry=shown(self.entry), note=ENTRY_ID.sub(lambda match: shown(match[0]), self.note))


class Value:
    """A dataclass that has a JSON form."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields as `--json` prints them."""
        return msgspec.to_builtins(self)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Evidence(Value):
    """An event that supports an entry, with the words that it quotes and where they were found."""

    id: str
    at: datetime
    source: Source
    file: str | None
    segment: str | None
    quote: str | None

    @property
    def line(self) -> int | None:
        """The line of `file`, if the evidence names one. The ledger's format stores it as the segment `line N`."""
        match = re.fullmatch(r"line (\d{1,9})", self.segment or "")
        return int(match[1]) if match else None


@dataclass(frozen=True)
class Revocation(Value):
    """A record of who revoked an entry, when and why."""

    revoked_memory_id: str
    reason: str
    new_evidence_id: str | None
    actor: str
    revoked_at: datetime


@dataclass(frozen=True)
class Entry(Value):
    """One value of a key in a scope, with its status and evidence."""

    id: str
    key: str
    value: str
    status: Status
    why: str
    """The cause of its status, in words."""
    scope: Scope
    kind: EntryKind
    source: Source
    confidence: Confidence
    evidence: tuple[Evidence, ...]
    """The newest ten at most, oldest first."""
    supersedes: tuple[str, ...]
    depends_on: tuple[str, ...]
    aliases: tuple[str, ...]
    """Its other ids: those of other systems, and of other spellings of its value."""
    conflicts_with: tuple[str, ...]
    """The other side of an open conflict."""
    rules_files: tuple[str, ...]
    """The rules files that hold it."""
    created_at: datetime
    confirmed_at: datetime
    """Its last support: an observation, a success, or a person's word."""
    expires_at: datetime | None
    stale: bool
    supports: int
    successes: int
    trials: int
    revocation: Revocation | None
    applies_to: tuple[str, ...] = ()
    """The folders or globs for which it holds. Empty if it holds everywhere in its scope."""


@dataclass(frozen=True)
class Change(Value):
    """One change of an entry's status. `before` is None when the entry was created."""

    at: datetime
    id: str
    key: str
    value: str
    scope: Scope
    before: Status | None
    status: Status
    why: str
    evidence: Evidence | None
    cause: Cause = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values, without `cause`."""
        return {name: value for name, value in super().to_json().items() if name != "cause"}


def has_value(entry: Entry, value: str, policy: MemoryPolicy) -> bool:
    """Return True if `value` equals the entry's value, compared as the policy asks for its key."""
    if policy.key_rules(entry.key).exact:
        return value == entry.value
    return normalised(value) == normalised(entry.value)
