"""Compares what the user typed with the ledger, to find rules that were repeated, lifted or contradicted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from acmctl.base.times import now
from acmctl.ingest.observations import PLACES_PER_RECORD, RemarkEvent
from acmctl.ingest.remark_cache import RemarkCache
from acmctl.ingest.repeated_rules import repeated_rules
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event, Scope, prepare_event
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope, owners_of
from acmctl.memory.state import compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.own_rules import loaded_rules
from acmctl.signals.alternatives import are_alternatives
from acmctl.signals.lifting import Lift

_RULE_KINDS = ("constraint", "preference")


def conclusions(
    remarks: Sequence[RemarkEvent],
    events: Sequence[Event],
    index: Index,
    policy: MemoryPolicy,
    cache: RemarkCache,
    home: Path,
) -> Iterator[Event]:
    """Yield the events for repeated, lifted and contradicted rules, given new remarks and `events`.

    `events` are about to be recorded. `home` is the folder of the project's rules files.
    """
    rules = [event for event in events if event.value and event.source == "user" and event.kind in _RULE_KINDS]
    typed = [event for event in rules if event.evidence and event.evidence.segment and not event.rules_file]
    scopes = {format_scope(event.scope): event.scope for event in (*typed, *(one.event for one in remarks))}
    said, new = defaultdict(list), defaultdict(list)
    for one in (*cache.others(remarks), *remarks) if scopes else ():
        said[format_scope(one.event.scope)].append(one)
    for event in events:
        new[format_scope(event.scope)].append(event)
    for name, scope in scopes.items():
        yield from _ScopeComparison(scope, new[name], index, policy, home).conclude(said[name])


@dataclass
class _ScopeComparison:
    """Compares the remarks and new events of one scope with the ledger."""

    scope: Scope
    new: list[Event]
    index: Index
    policy: MemoryPolicy
    home: Path

    def conclude(self, remarks: Sequence[RemarkEvent]) -> Iterator[Event]:
        """Yield this scope's candidates for repeated rules, revocations of lifted rules, and verdicts."""
        lifts = [one for one in remarks if one.remark.lifts]
        requests = [one for one in remarks if not one.remark.lifts]
        held = {event.id: event for event in (*self.new, *self._stored_rule_events(keyed_too=bool(lifts)))}
        known = lookup.stored_ids(self.index, (one.event.id for one in requests))
        events = list(held.values())
        repeated = list(repeated_rules(requests, events, known, lambda: self._rules_in_force(events)))
        yield from repeated
        rules = self._user_rules([*events, *repeated])
        for lift in lifts:
            yield from _revocations(lift, rules, [*events, *repeated])
        yield from _disputes({event.names[0] for event in self.new if event.value}, rules, events)

    def _stored_rule_events(self, keyed_too: bool) -> list[Event]:
        """Return the events of the rules that are sentences. `keyed_too` adds those of rules with keys of their own."""
        scope_prefix = tags.of_exact_scope(self.scope)
        prefixes = {tags.key_prefix(scope_prefix, "rule.")}
        if keyed_too:
            keys = {card.key for card in self.index.cards([scope_prefix]) if card.kind in _RULE_KINDS}
            prefixes |= lookup.key_tags(self.policy, [scope_prefix], keys | {event.key for event in self.new})
        return lookup.related_events(self.index, self.policy, prefixes)

    def _user_rules(self, events: Sequence[Event]) -> list[Entry]:
        """Return the user's constraints and preferences in this scope that are active or candidates."""
        entries = compute_state(events, self.policy, now()).entries
        standing = (entry for entry in entries if entry.status in ("active", "candidate") and entry.scope == self.scope)
        return [entry for entry in standing if entry.kind in _RULE_KINDS and entry.source == "user"]

    def _rules_in_force(self, events: Sequence[Event]) -> list[str]:
        """Return the rules that need no candidate: the active ones, and those that a client loads by itself."""
        offered = {event.key for event in events if event.repeated}
        active = [one.value for one in self._user_rules(events) if one.status == "active" and one.key not in offered]
        return active if owners_of(self.scope) else [*active, *loaded_rules(self.home)]


def _revocations(remarked: RemarkEvent, rules: Sequence[Entry], events: Sequence[Event]) -> Iterator[Event]:
    """Yield a revocation of each earlier rule that the remark lifts, except rules that a rules file states."""
    said = remarked.event
    lift = Lift("", remarked.remark.lifts or "any", said.value or "")
    place = said.place - said.place % PLACES_PER_RECORD  # before any rule that the same message states
    for rule in rules:
        wordings = [rule.value] if is_unkeyed(rule.key) else [rule.value, *(one.quote or "" for one in rule.evidence)]
        if rule.rules_files or not any(map(lift.covers, wordings)):
            continue
        history = [event for event in events if rule.id in event.names[:1]]
        is_earlier = any(event.value and (event.at, event.place) < (said.at, place) for event in history)
        is_retold = remarked.may_be_retold and any(event.type == "revoke" and event.evidence for event in history)
        if is_earlier and not is_retold:
            about = Event(
                type="revoke",
                at=said.at,
                place=place - 1,
                key=rule.key,
                scope=rule.scope,
                entry=rule.id,
                reason="lifted",
                evidence=said.evidence,
            )
            yield prepare_event(about, f"{said.evidence and said.evidence.quote} {remarked.origin}")


def _disputes(new: set[str], rules: Sequence[Entry], events: Sequence[Event]) -> Iterator[Event]:
    """Yield a verdict for each pair of typed rules that seem to exclude each other, if the newer one is new."""
    typed = [rule for rule in rules if rule.status == "active" and is_unkeyed(rule.key) and not rule.rules_files]
    for number, rule in enumerate(typed):
        for older in typed[number + 1 :] if rule.id in new else ():
            if are_alternatives(older.value, rule.value):
                last = max((event for event in events if rule.id in event.names[:1]), key=lambda event: event.order)
                verdict = Event(
                    type="verdict",
                    at=last.at,
                    place=last.place + 1,
                    key=older.key,
                    scope=older.scope,
                    source="agent_inference",
                    entry=older.id,
                    newer=rule.id,
                    contradicts=True,
                    actor="acmctl",
                    reason="they are worded alike, and choose differently",
                )
                yield prepare_event(verdict, rule.id)
