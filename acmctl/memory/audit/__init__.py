"""Stale entries, open conflicts and notes, each with the commands that settle it."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.findings import Finding
from acmctl.base.times import now
from acmctl.base.units import plural
from acmctl.memory.audit import judging
from acmctl.memory.audit.conflicts import open_conflicts, removal_verb, waiting_candidates
from acmctl.memory.audit.contradictions import disagreements
from acmctl.memory.audit.duplicates import duplicate_groups
from acmctl.memory.audit.workspace import CheckoutEvidence, Workspace
from acmctl.memory.entries import CONFLICT, Entry, has_value
from acmctl.memory.events import Event, Quote, Scope
from acmctl.memory.scopes import CallerDefaults, format_scope, scope_contains
from acmctl.memory.state import PRESENT, View, compute_state
from acmctl.memory.storage import lookup
from acmctl.memory.storage.locations import open_store
from acmctl.memory.storage.protocol import EventStore, Index
from acmctl.memory.writes import Effect, command_event, effects_of, record_events, time_after_newest
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.judges.protocol import NamedJudge
from acmctl.scanning.judges.verdicts import OnProgress

RECENT_PERIOD = timedelta(days=30)


@dataclass(frozen=True, kw_only=True)
class AuditFinding(Finding):
    """A finding about entries. It stands at the line of a rules file that states one, or else at the ledger's top."""

    entries: tuple[Entry, ...]
    """For `settled`, the old entry and then the new."""
    commands: tuple[str, ...] = ()
    """Any one of them settles it. They are quoted for a POSIX shell."""
    merely_old: bool = False
    """True for a stale entry against which nothing speaks but its age."""

    def to_json(self) -> dict[str, Any]:
        """Return the row that `memory audit --json` prints."""
        return {
            "level": self.level,
            "key": self.entries[0].key,
            "scope": self.entries[0].scope,
            "type": self.type,
            "message": self.message,
            "entries": tuple(entry.to_json() for entry in self.entries),
            "commands": self.commands,
            "merely_old": self.merely_old,
        }


@dataclass(frozen=True)
class Audit:
    """The result of an audit."""

    findings: list[AuditFinding]
    """Conflicts, stale entries, then notes. After a fix, those that remain."""
    fixed: list[Effect]
    """What `fix` changed, and what verdicts revoked under a policy that lets them."""
    active: int
    candidates: int = 0
    """Those that wait for a decision, apart from the ones in a conflict."""
    judged: int = 0
    """The pairs that the judge was asked about."""

    @property
    def ok(self) -> bool:
        """True if there are no conflicts and no stale entries."""
        return all(finding.level == "note" for finding in self.findings)


def run_audit(
    store: EventStore,
    policy: MemoryPolicy,
    defaults: CallerDefaults,
    scope: Scope,
    view: View,
    folder: Path | None,
    fix: bool,
    dry_run: bool,
    judge: NamedJudge | None = None,
    progress: OnProgress | None = None,
) -> Audit:
    """Return the findings for the entries within `scope`, compared with the checkout in `folder` if one is given.

    With `fix`, what the checkout shows is recorded first. With a `judge`, its verdicts are recorded too.
    """
    if fix and folder is None:
        raise AcmError("--fix records what a checkout shows. Name one, as in --workspace . --fix.")
    if fix and view != PRESENT:
        raise AcmError("--fix records the present, and cannot go with --as-of or --known-at. Leave those out.")
    if judge and view != PRESENT:
        raise AcmError("a judge's verdicts are recorded now, so --judge cannot go with --as-of or --known-at.")
    workspace = None if folder is None else Workspace(folder, defaults)
    store.require()
    home = defaults.home

    def auditor_of(events: list[Event]) -> _Auditor:
        """Return an auditor of these events, with this audit's settings."""
        return _Auditor(events, view, policy, scope, workspace, store.location, home)

    fixed: list[Effect] = []
    if fix:
        with store.writing(dry_run) as index:
            if events := auditor_of(lookup.events_within(index, policy, scope)).fixes(index):
                fixed = record_events(store, index, policy, events, dry_run).effects
    with store.reading() as index:
        events = lookup.events_within(index, policy, scope)
    before = auditor_of(events)
    if not judge:
        return before.audit(fixed)
    pairs = judging.unasked_pairs(before.active[::-1], events, judge)
    verdicts = judging.record_verdicts(store, pairs, judge, progress, dry_run)
    with store.reading() as index:
        after = auditor_of(lookup.events_within(index, policy, scope) + (verdicts if dry_run else []))
    doubted = {verdict.entry for verdict in verdicts}
    revoked = [effect for effect in effects_of(before.state, after.state, ()) if effect.entry.id in doubted]
    return after.audit(fixed + revoked, len(pairs))


class _Auditor:
    """Finds the problems in the events' entries. Their evidence names its files from the folder `home`."""

    def __init__(
        self,
        events: list[Event],
        view: View,
        policy: MemoryPolicy,
        scope: Scope,
        workspace: Workspace | None,
        ledger: Path | str,
        home: Path,
    ) -> None:
        self.state = compute_state(events, policy, now(), view)
        self._events = list(filter(view.sees, events))
        self._policy, self._scope, self._ledger, self._home = policy, scope, ledger, home
        self._options = [] if ledger == open_store(None).location else ["--ledger", str(ledger)]
        self._entries = [entry for entry in self.state.entries if scope_contains(scope, entry.scope)]
        self.active = [entry for entry in self._entries if entry.status == "active"]
        self._checkout_evidence = workspace.evidence_by_entry(self.active) if workspace else {}
        self._removal_verb = removal_verb(policy)

    def audit(self, fixed: list[Effect], judged: int = 0) -> Audit:
        """Return all the findings, with the errors first."""
        found = [*self._conflicts(), *self._stale(), *self._settled(), *self._duplicates(), *self._contradictions()]
        found.sort(key=lambda finding: (finding.level, finding.type, finding.entries[0].key))
        waiting = sum(1 for _ in waiting_candidates(self.state, self._policy, self._scope))
        return Audit(found, fixed, len(self.active), waiting, judged)

    def fixes(self, index: Index) -> list[Event]:
        """Return the events that record where the checkout contradicts an entry or confirms a stale one."""
        events: dict[tuple[str, str, str | None, str | None], Event] = {}
        for entry in self.active:
            renewals = [
                s for s in self._checkout_evidence.get(entry.id, ()) if entry.stale and self._has_value(entry, s.value)
            ]
            for seen in (seen for seen in self._evidence_against(entry) or renewals if seen.is_certain):
                spellings = self._policy.spellings(entry.key)
                at = time_after_newest(
                    lookup.events_of_slots(index, self._policy, [(entry.scope, entry.key)]), *spellings
                )
                fields: dict[str, Any] = {"type": "observe", "value": seen.value, "confidence": "high"}
                if seen.value is None:
                    fields = {"type": "gone", "entry": entry.id, "reason": seen.message, "rules_file": seen.rules_file}
                about = {"key": entry.key, "scope": entry.scope, "evidence": Quote(seen.message)}
                event = command_event(at, source="tool", **about, **fields)
                # What the checkout shows is one piece of evidence, however many entries it contradicts.
                events[entry.key, format_scope(entry.scope), event.entry or event.value, event.rules_file] = event
        return list(events.values())

    def _conflicts(self) -> Iterator[AuditFinding]:
        """Yield a finding for each open conflict."""
        for conflict in open_conflicts(self.state, self._policy, self._scope):
            commands = tuple(self._command(settlement.words) for settlement in conflict.choices.values())
            yield self._finding("conflict", conflict.message, conflict.entries, commands)

    def _stale(self) -> Iterator[AuditFinding]:
        """Yield findings for the entries that the checkout contradicts, or that have long been unconfirmed."""
        for entry in self.active:
            against = self._evidence_against(entry)
            if proofs := [seen.message for seen in against if seen.is_certain]:
                yield self._finding("stale", "; ".join(proofs), [entry], self._commands(self._removal_verb, [entry]))
                continue
            if against:
                yield self._finding("missing", against[0].message, [entry], self._commands(self._removal_verb, [entry]))
            if entry.stale:
                commands = self._commands("confirm", [entry]) + self._commands(self._removal_verb, [entry])
                days = (self.state.now - entry.confirmed_at).days
                yield self._finding(
                    "stale", f"unconfirmed for {plural(days, 'day')}", [entry], commands, merely_old=True
                )

    def _settled(self) -> Iterator[AuditFinding]:
        """Yield a note for each active entry that recently replaced another."""
        for new in self.active:
            if new.kind == "task_state":
                continue
            replaced = [
                (old.revocation.revoked_at, old)
                for old in map(self.state.names.get, new.supersedes)
                if old and old.revocation and old.revocation.reason == CONFLICT
            ]
            if replaced:
                at, old = max(replaced, key=lambda pair: pair[0])
                if self.state.now - at <= RECENT_PERIOD:
                    yield self._finding("settled", f"replaced on {at:%Y-%m-%d}", [old, new])

    def _duplicates(self) -> Iterator[AuditFinding]:
        """Yield a note for each group of entries that seem to say the same."""
        for group in duplicate_groups(self.active):
            yield self._finding(
                "duplicate", "these seem to say the same", group, self._keep_only_newest("archive", group)
            )

    def _contradictions(self) -> Iterator[AuditFinding]:
        """Yield a finding for each pair that seems to disagree. Between two rules files it is a conflict."""
        for older, newer, reason, files in disagreements(self.active[::-1], self._events):
            pair = [newer, older]
            if files:
                message = f"{' and '.join(files)} disagree: {reason}"
                yield self._finding("conflict", message, pair, self._commands(self._removal_verb, pair))
            else:
                message = f"these seem to disagree: {reason}"
                yield self._finding("contradiction", message, pair, self._keep_only_newest(self._removal_verb, pair))

    def _finding(
        self,
        rule: str,
        message: str,
        entries: Sequence[Entry],
        commands: tuple[str, ...] = (),
        merely_old: bool = False,
    ) -> AuditFinding:
        """Return the finding with its place and its level."""
        places = (
            (str(self._home / evidence.file), evidence.line)
            for entry in entries
            for evidence in reversed(entry.evidence)
            if evidence.file and evidence.file in entry.rules_files and evidence.line
        )
        file, line = next(places, (str(self._ledger), 1))
        about: dict[str, Any] = {"entries": tuple(entries), "commands": commands, "merely_old": merely_old}
        return AuditFinding(rule, file, line, message, "error" if rule in ("conflict", "stale") else "note", **about)

    def _evidence_against(self, entry: Entry) -> list[CheckoutEvidence]:
        """Return the checkout's evidence against the entry, except what is already an open conflict."""
        sides = [entry, *(self.state.names[name] for name in entry.conflicts_with)]
        evidence = self._checkout_evidence.get(entry.id, ())
        return [seen for seen in evidence if not any(self._has_value(side, seen.value) for side in sides)]

    def _has_value(self, entry: Entry, value: str | None) -> bool:
        """Return True if the value is given and equals the entry's."""
        return value is not None and has_value(entry, value, self._policy)

    def _commands(self, verb: str, entries: Sequence[Entry]) -> tuple[str, ...]:
        """Return one command with this verb for each entry."""
        return tuple(self._command([verb, entry.id]) for entry in entries)

    def _keep_only_newest(self, verb: str, group: list[Entry]) -> tuple[str, ...]:
        """Return the one command that applies the verb to all of the group but its newest entry."""
        return (self._command([verb, *(entry.id for entry in group[1:])]),)

    def _command(self, words: Sequence[str]) -> str:
        """Return the `acmctl memory` command with these words, quoted for a shell."""
        return shlex.join(["acmctl", "memory", *words, *self._options])
