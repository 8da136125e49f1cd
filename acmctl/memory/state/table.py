"""Holds the entries during a replay of events, finds them by name, and records changes of their status."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct, field

from acmctl.memory.entries import Cause, Change, Entry, Evidence, Revocation, Status
from acmctl.memory.events import Event, Quote, Scope, StoreRecord, normalised
from acmctl.memory.scopes import have_different_owners
from acmctl.policy.memory import Confidence, EntryKind, MemoryPolicy, Source, Terms

MOST_EVIDENCE = 10


class Slot(Struct, eq=False):
    """The entries of one key in one scope. Unless the key allows `many` values, they compete to be active."""

    key: str
    scope: Scope
    many: bool
    exact: bool
    entries: dict[str, "ReplayedEntry"] = field(default_factory=dict)
    live: dict["ReplayedEntry", None] = field(default_factory=dict)
    """The entries that are active or candidates."""
    active: dict["ReplayedEntry", None] = field(default_factory=dict)

    def comparable(self, value: str) -> str:
        """Return the form of the value by which this key's values are compared."""
        return value if self.exact else normalised(value)


class Dispute(Struct, eq=False):
    """Two entries that contradict each other, according to a judge."""

    older: "ReplayedEntry"
    newer: "ReplayedEntry"
    verdict: Event
    confirmed_sides: set["ReplayedEntry"] = field(default_factory=set)
    """The sides that a person has confirmed since. To confirm both is to overrule the judge."""

    @property
    def is_open(self) -> bool:
        """True while both entries are active and a person has not confirmed both."""
        return self.older.status == self.newer.status == "active" and len(self.confirmed_sides) < 2


class ReplayedEntry(Struct, eq=False):
    """An entry that replay may still change. `freeze` gives the `Entry` that callers see."""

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
    cause: Cause = Cause("")
    expires_at: datetime | None = None
    evidence: list[Event] = field(default_factory=list)
    supersedes: dict[str, None] = field(default_factory=dict)
    depends_on: dict[str, None] = field(default_factory=dict)
    aliases: dict[str, None] = field(default_factory=dict)
    rules_files: dict[tuple[str, str | None], Event] = field(default_factory=dict)
    """The latest observation of each rules file that holds it, by the file's name and project."""
    observed_elsewhere: bool = False
    """Something other than a rules file has stated it since it was last revoked or archived."""
    records: dict[str, StoreRecord] = field(default_factory=dict)
    """Those of other stores that have its text, by name."""
    supporting_sources: set[Source] = field(default_factory=set)
    """The sources, rules files aside, that have supported it since it was last revoked or archived."""
    supports: int = 0
    outcomes: list[bool] = field(default_factory=list)
    successes: int = 0
    retired_on_purpose: bool = False
    """A person took it out of use."""
    revocation: Revocation | None = None
    disputes: dict["ReplayedEntry", Dispute] = field(default_factory=dict)
    """By the other side."""
    _terms: dict[EntryKind, Terms] = field(default_factory=dict)

    @property
    def is_live(self) -> bool:
        """True if the entry is active or a candidate."""
        return self.status in ("active", "candidate")

    @property
    def score(self) -> float:
        """The share of uses that succeeded, smoothed so that an unused entry scores 0.5."""
        return (self.successes + 1) / (len(self.outcomes) + 2)

    @property
    def applies_to(self) -> tuple[str, ...]:
        """The paths that the entry is limited to. It is empty if any source states the entry without a limit."""
        if self.observed_elsewhere or not self.rules_files:
            return ()
        paths = [paths_of(event) for event in self.rules_files.values()]
        return tuple(sorted({path for some in paths for path in some})) if all(paths) else ()

    def terms(self, policy: MemoryPolicy) -> Terms:
        """Return the policy's settings for this entry. They are cached, since finding them tries every key pattern."""
        if self.kind not in self._terms:
            self._terms[self.kind] = policy.terms(self.slot.key, self.value, self.kind)
        return self._terms[self.kind]

    def expiry(self, policy: MemoryPolicy) -> datetime | None:
        """Return when the entry expires, by its own date or else the policy's lifetime, or None if it never does."""
        lifetime = None if self.rules_files else self.terms(policy).lifetime
        return self.expires_at or (None if lifetime is None else self.confirmed[0] + lifetime)

    def freeze(self, policy: MemoryPolicy, now: datetime) -> Entry:
        """Return the immutable `Entry` that callers see at the time `now`."""
        stale_after = self.terms(policy).stale_after
        old = stale_after is not None and not self.rules_files and now - self.confirmed[0] > stale_after
        is_alone = len(self.slot.live) < 2 and not self.disputes
        return Entry(
            id=self.id,
            key=self.slot.key,
            value=self.value,
            status=self.status or "candidate",
            why=str(self.cause),
            scope=dict(self.slot.scope),
            kind=self.kind,
            source=self.source,
            confidence=self.confidence,
            evidence=tuple(map(evidence_of, self.evidence[-MOST_EVIDENCE:])),
            supersedes=tuple(self.supersedes),
            depends_on=tuple(self.depends_on),
            aliases=tuple(self.aliases),
            conflicts_with=() if is_alone else self._rival_ids(policy),
            rules_files=tuple(dict.fromkeys(name for name, _ in self.rules_files)) if self.rules_files else (),
            created_at=self.created_at,
            confirmed_at=self.confirmed[0],
            expires_at=self.expiry(policy),
            stale=old and self.status == "active",
            supports=self.supports,
            successes=self.successes,
            trials=len(self.outcomes),
            revocation=self.revocation,
            applies_to=self.applies_to,
        )

    def _rival_ids(self, policy: MemoryPolicy) -> tuple[str, ...]:
        """Return the ids of the entries with which this one has an open conflict."""
        contested = self in self.slot.live and not self.slot.many and "conflict" in policy.revoke_on
        others = self.slot.live if self.status == "active" else self.slot.active
        paths = self.applies_to
        rivals = [other for other in others if other is not self and other.applies_to == paths] if contested else []
        rivals += [other for other, dispute in self.disputes.items() if dispute.is_open and other not in rivals]
        return tuple(rival.id for rival in rivals)


class Transition(NamedTuple):
    """A change of an entry's status, as a replay notes it. Few callers need it as a `Change`, which is slow to make."""

    at: datetime
    entry: ReplayedEntry
    before: Status | None
    status: Status
    cause: Cause
    event: Event | None

    def as_change(self) -> Change:
        """Return the transition in the form that callers see."""
        at, entry, before, status, cause, event = self
        slot, evidence = entry.slot, evidence_of(event) if event else None
        return Change(at, entry.id, slot.key, entry.value, slot.scope, before, status, str(cause), evidence, cause)


def paths_of(rule: Event) -> tuple[str, ...]:
    """Return the paths for which a rule holds. An event that does not say holds for the folder of its nested file."""
    if rule.applies_to is not None or "/" not in (name := rule.rules_file or ""):
        return rule.applies_to or ()
    from acmctl.scanning.clients import place_of  # slow to import, and seldom needed

    folder = (place_of(name) or ("", ""))[1]
    return (folder,) if folder and not folder.startswith(".") else ()


def evidence_of(event: Event) -> Evidence:
    """Return the event in the form in which an entry lists it as evidence."""
    quote = event.evidence or Quote()
    return Evidence(event.id, event.at, event.source, quote.file, quote.segment, quote.quote)


class EntryTable:
    """The entries met so far in a replay, and the changes of their status."""

    def __init__(self, policy: MemoryPolicy) -> None:
        self.policy = policy
        self.slots: dict[tuple[object, ...], Slot] = {}
        self.by_id: dict[str, ReplayedEntry] = {}
        self.by_alias: dict[str, list[ReplayedEntry]] = {}
        self.by_record: dict[tuple[object, ...], ReplayedEntry] = {}
        self.transitions: list[Transition] = []
        self.disputes: list[Dispute] = []

    def entries(self) -> list[ReplayedEntry]:
        """Return each entry once."""
        return list(dict.fromkeys(self.by_id.values()))

    def slot(self, event: Event) -> Slot:
        """Return the slot of the event's key and scope, creating it if need be."""
        key = self.policy.canonical(event.key)
        place = (key, *sorted(event.scope.items()))
        if not (slot := self.slots.get(place)):
            rules = self.policy.key_rules(key)
            slot = self.slots[place] = Slot(key, event.scope, bool(rules.many), bool(rules.exact))
        return slot

    def entries_named(self, name: str, event: Event) -> list[ReplayedEntry]:
        """Return the entries with this id or alias. An alias may be reused, so it is looked up by scope."""
        if name in self.by_id:
            return [self.by_id[name]]
        aliased = dict.fromkeys(self._aliased(name, event.scope))
        return [entry for entry in aliased if not event.key or entry.slot.scope == event.scope]

    def _aliased(self, name: str, scope: Scope) -> list[ReplayedEntry]:
        """Return the entries with this alias, except those whose scope is separate from `scope`."""
        return [entry for entry in self.by_alias.get(name, []) if not have_different_owners(scope, entry.slot.scope)]

    def superseded_by(self, event: Event) -> list[ReplayedEntry]:
        """Return the active or candidate entries that the event says it replaces, if the policy allows replacing."""
        names = event.supersedes if "conflict" in self.policy.revoke_on else ()
        return list(dict.fromkeys(old for name in names for old in self.entries_named(name, event) if old.is_live))

    def revoked_among(self, names: Iterable[str], scope: Scope) -> ReplayedEntry | None:
        """Return a revoked entry among the named ones and all that they depend on, or None if there is none.

        The result is always None if the policy does not revoke by dependency.
        """
        reached = [(name, scope) for name in names] if "dependency" in self.policy.revoke_on else []
        seen = set()
        for name, where in reached:
            for entry in [self.by_id[name]] if name in self.by_id else self._aliased(name, where)[-1:]:
                if entry.status == "revoked":
                    return entry
                if entry not in seen:
                    seen.add(entry)
                    reached += [(further, entry.slot.scope) for further in entry.depends_on]
        return None

    def source_counts(self, source: Source, entry: ReplayedEntry) -> bool:
        """Return True if the policy lets this source set an entry of this kind."""
        return self.policy.rank(entry.kind, source) > 0

    def may_overrule(self, source: Source, entry: ReplayedEntry) -> bool:
        """Return True if the source is trusted at least as much as the entry's own source."""
        return self.policy.rank(entry.kind, source) >= self.policy.rank(entry.kind, entry.source)

    def expire(self, entries: Iterable[ReplayedEntry], at: datetime) -> None:
        """Archive those of the entries that have expired by the time `at`."""
        for entry in entries:
            if entry.is_live and (expiry := entry.expiry(self.policy)) and expiry <= at:
                self.set_status(
                    entry, "archived", max(expiry, entry.confirmed[0]), Cause(f"expired on {expiry:%Y-%m-%d}")
                )

    def revoke(self, entry: ReplayedEntry, event: Event, reason: str, cause: Cause) -> None:
        """Mark the entry as revoked, and record who revoked it, when and why."""
        self.set_status(entry, "revoked", event.at, cause, event)
        evidence = event.id if event.type != "revoke" or event.evidence else None
        entry.revocation = Revocation(entry.id, reason, evidence, event.actor or event.source, event.at)

    def set_status(
        self, entry: ReplayedEntry, status: Status, at: datetime, cause: Cause, event: Event | None = None
    ) -> None:
        """Set the entry's status, and add the change to the history."""
        slot, before = entry.slot, entry.status
        if status != before or (event and event.type in ("restore", "confirm")):
            self.transitions.append(Transition(at, entry, before, status, cause, event))
        entry.status, entry.cause, entry.revocation = status, cause, None
        for members, belongs in ((slot.live, entry.is_live), (slot.active, status == "active")):
            if belongs:
                members[entry] = None
            else:
                members.pop(entry, None)
