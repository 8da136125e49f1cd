"""Entries, as callers see them. `to_json` gives what `--json` prints."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec

from acmctl.memory.events import Scope
from acmctl.policy.memory import Confidence, EntryKind, Source

Status = Literal["active", "candidate", "revoked", "archived"]

ENTRY_ID = re.compile("mem_[0-9a-f]{12}")

CONFLICT = "conflicting_new_evidence"
OUTCOMES = "failed_outcomes"
DEPENDENCY = "dependency_revoked"
GONE = "evidence_gone"


class Value:
    def to_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Evidence(Value):
    id: str
    at: datetime
    source: Source
    file: str | None
    segment: str | None
    quote: str | None


@dataclass(frozen=True)
class Revocation(Value):
    revoked_memory_id: str
    reason: str
    new_evidence_id: str | None
    actor: str
    revoked_at: datetime


@dataclass(frozen=True)
class Entry(Value):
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


@dataclass(frozen=True)
class Change(Value):
    """One moment in an entry's history. `before` is None where it began."""

    at: datetime
    id: str
    key: str
    value: str
    scope: Scope
    before: Status | None
    status: Status
    why: str
    evidence: Evidence | None
