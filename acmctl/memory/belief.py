"""An entry while its events are being replayed."""

import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from typing import get_args

from acmctl.memory.entries import Entry, Evidence, Revocation, Status
from acmctl.memory.events import Event, Quote, Scope
from acmctl.policy.memory import Confidence, EntryKind, MemoryPolicy, Source, Terms

MOST_EVIDENCE = 10
CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)


@dataclass(eq=False, slots=True)
class Slot:
    """One key in one scope. Its values compete."""

    key: str
    scope: Scope
    many: bool
    exact: bool
    beliefs: dict[str, "Belief"] = field(default_factory=dict)
    standing: dict["Belief", None] = field(default_factory=dict)
    """Those that are active or candidates."""

    def comparable(self, value: str) -> str:
        return value if self.exact else normalised(value)


@dataclass(eq=False, slots=True)
class Belief:
    id: str
    slot: Slot
    value: str
    kind: EntryKind
    source: Source
    confidence: Confidence
    created_at: datetime
    confirmed: tuple[datetime, int, str]
    """The place of its last support in the order of events."""
    status: Status | None = None
    why: str = ""
    expires_at: datetime | None = None
    evidence: list[Event] = field(default_factory=list)
    supersedes: dict[str, None] = field(default_factory=dict)
    depends_on: dict[str, None] = field(default_factory=dict)
    aliases: dict[str, None] = field(default_factory=dict)
    rules_files: dict[str, None] = field(default_factory=dict)
    witnesses: set[Source] = field(default_factory=set)
    """The sources, rules files aside, that have borne it out since it last came back."""
    supports: int = 0
    outcomes: list[bool] = field(default_factory=list)
    successes: int = 0
    decided: bool = False
    """A person took it out of use."""
    revocation: Revocation | None = None
    _terms: dict[EntryKind, Terms] = field(default_factory=dict)

    @property
    def stands(self) -> bool:
        return self.status in ("active", "candidate")

    @property
    def score(self) -> float:
        return (self.successes + 1) / (len(self.outcomes) + 2)

    def terms(self, policy: MemoryPolicy) -> Terms:
        """Kept, since every event asks, and the policy answers by trying each of its patterns."""
        if self.kind not in self._terms:
            self._terms[self.kind] = policy.terms(self.slot.key, self.value, self.kind)
        return self._terms[self.kind]

    def expiry(self, policy: MemoryPolicy) -> datetime | None:
        lifetime = None if self.rules_files else self.terms(policy).lifetime
        return self.expires_at or (None if lifetime is None else self.confirmed[0] + lifetime)

    def entry(self, policy: MemoryPolicy, now: datetime) -> Entry:
        stale_after = self.terms(policy).stale_after
        old = stale_after is not None and not self.rules_files and now - self.confirmed[0] > stale_after
        contested = self.stands and not self.slot.many and "conflict" in policy.revoke_on
        others = self.slot.standing if contested else ()
        rivals = [other for other in others if other is not self and "active" in (other.status, self.status)]
        return Entry(
            id=self.id,
            key=self.slot.key,
            value=self.value,
            status=self.status or "candidate",
            why=self.why,
            scope=dict(self.slot.scope),
            kind=self.kind,
            source=self.source,
            confidence=self.confidence,
            evidence=tuple(map(evidence_of, self.evidence[-MOST_EVIDENCE:])),
            supersedes=tuple(self.supersedes),
            depends_on=tuple(self.depends_on),
            aliases=tuple(self.aliases),
            conflicts_with=tuple(rival.id for rival in rivals),
            rules_files=tuple(self.rules_files),
            created_at=self.created_at,
            confirmed_at=self.confirmed[0],
            expires_at=self.expiry(policy),
            stale=old and self.status == "active",
            supports=self.supports,
            successes=self.successes,
            trials=len(self.outcomes),
            revocation=self.revocation,
        )


def evidence_of(event: Event) -> Evidence:
    quote = event.evidence or Quote()
    return Evidence(event.id, event.at, event.source, quote.file, quote.segment, quote.quote)


def normalised(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())


def has_value(entry: Entry, value: str, policy: MemoryPolicy) -> bool:
    """Whether the policy takes `value` for the entry's own."""
    if policy.key_rules(entry.key).exact:
        return value == entry.value
    return normalised(value) == normalised(entry.value)
