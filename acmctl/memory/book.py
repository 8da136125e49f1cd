"""The verbs of a ledger that need nothing but the ledger. `acmctl.Ledger` adds those that read other files."""

import os
from pathlib import Path
from typing import Any, Literal

from acmctl.base.errors import AcmError
from acmctl.base.times import Time, now, parse_time
from acmctl.memory.entries import Change, Entry, Status
from acmctl.memory.events import Quote, Scope, choice
from acmctl.memory.retrieval import Retrieved, question_of, retrieve
from acmctl.memory.scopes import CallerDefaults, Named, ScopeChoice, find_ledger, parse_scope, within
from acmctl.memory.state import State, View, derive, view_of
from acmctl.memory.storage import rewrites
from acmctl.memory.storage.rewrites import Purged, Repaired
from acmctl.memory.storage.store import Store
from acmctl.memory.targets import Resolver, Targets, listed
from acmctl.memory.writes import Written, after_all, command_event, effects_of, record
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.memory import Confidence, EntryKind, Source

Entries = list[Entry]  # inside the class, `list` is the verb
Changes = list[Change]


class Book:
    """Every verb takes `scope`, which replaces the one given here. Writers take `dry_run`, and then write nothing.

    Readers take `as_of`, by the time of the evidence, and `known_at`, by when it was recorded.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, policy: PolicyChoice = None, scope: ScopeChoice = None
    ) -> None:
        """Without `path`: `ACMCTL_LEDGER`, else `.acmctl/ledger.jsonl` found upward. The first write creates it."""
        self.path = Path(path or find_ledger(Path.cwd())).absolute()
        beside = self.path.with_name("policy.yaml") if self.path.parent.name == ".acmctl" else None
        self._policy = load_policy(policy or (beside if beside and beside.is_file() else None))
        self._rules, self._scope = self._policy.memory, parse_scope(scope)
        self._store, self._where = Store(self.path), CallerDefaults(self.path, Path.cwd())

    def add(
        self,
        key: str,
        value: str,
        *,
        kind: str = "fact",
        source: str = "user",
        confidence: str = "medium",
        scope: ScopeChoice = None,
        at: Time | None = None,
        expires: Time | None = None,
        depends_on: Targets = (),
        evidence: str | None = None,
        dry_run: bool = False,
    ) -> Written:
        """Record that a key has a value. `expires="7d"` counts from `at`."""
        if not isinstance(key, str) or not isinstance(value, str):
            raise AcmError(f"a key and its value are text, not {type(key).__name__} and {type(value).__name__}.")
        moment = None if at is None else parse_time(at, "--at")
        fields = {
            "kind": choice(kind, EntryKind, "kind"),
            "source": choice(source, Source, "source"),
            "confidence": choice(confidence, Confidence, "confidence"),
            "scope": self._where.resolve(self._named(scope) or {"project": None}),
            "expires_at": None if expires is None else parse_time(expires, "--expires", ahead=True, since=moment),
            "evidence": Quote(evidence),
        }
        checked = command_event(now(), type="observe", key=key, value=value, **fields)  # before any file is made
        if depends_on:
            self._store.require()
        with self._store.writing(dry_run) as index:
            resolver = Resolver.of(index, self._rules, listed(depends_on))
            needed = tuple(resolver.dependency(target, checked) for target in listed(depends_on))
            spellings = self._rules.spellings(checked.key)
            known = [event for event in index.events_of(spellings) if event.scope == checked.scope]
            moment = moment or after_all(known, *spellings)
            event = command_event(moment, type="observe", key=key, value=value, depends_on=needed, **fields)
            return record(self._store, index, self._rules, [event], dry_run)

    def list(
        self,
        status: str = "active",
        *,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> Entries:
        """The entries of one status, or `all`, by key."""
        status, selected = choice(status, Literal[Status, "all"], "status"), self._selected(scope)
        entries = self._state(as_of, known_at).entries
        wanted = [entry for entry in entries if status in (entry.status, "all") and within(selected, entry.scope)]
        return sorted(wanted, key=lambda entry: entry.key)

    def history(
        self, target: str, *, scope: ScopeChoice = None, as_of: Time | None = None, known_at: Time | None = None
    ) -> Changes:
        """Every value of a key, or of an entry's key, and why it changed. The oldest comes first."""
        with self._store.reading() as index:
            resolver = Resolver.of(index, self._rules, [target], view_of(as_of, known_at))
            (entry, *_), _ = resolver.select(target, self._selected(scope))
        return [change for change in resolver.state.changes if (change.key, change.scope) == (entry.key, entry.scope)]

    def retrieve(
        self,
        query: str | None = None,
        *,
        key: str | None = None,
        kind: str | None = None,
        budget: int | str | None = None,
        limit: int | None = None,
        hops: int = 0,
        explain: bool = False,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> Retrieved:
        """The active entries that the caller, `scope`, may see. `key` is a glob. `hops` follows values to keys."""
        question, view = question_of(query, key, kind, budget, limit, hops), view_of(as_of, known_at)
        with self._store.reading() as index:
            return retrieve(index, self._rules, view, self._where, self._named(scope), question, explain)

    def revoke(
        self,
        targets: Targets,
        *,
        reason: str | None = None,
        actor: str | None = None,
        evidence: str | None = None,
        source: str = "user",
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Take entries out of use. A key covers all of its earlier-dated evidence, whenever that is ingested."""
        source = choice(source, Source, "source")
        return self._decide("revoke", targets, scope, dry_run, evidence, reason=reason, actor=actor, source=source)

    def restore(
        self,
        targets: Targets,
        *,
        reason: str | None = None,
        actor: str | None = None,
        evidence: str | None = None,
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Bring entries back, as if the user stated them now. A key means its newest entry."""
        return self._decide("restore", targets, scope, dry_run, evidence, reason=reason, actor=actor)

    def archive(
        self,
        targets: Targets,
        *,
        reason: str | None = None,
        actor: str | None = None,
        evidence: str | None = None,
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Put away entries that are not wrong but no longer needed. What depends on them stays."""
        return self._decide("archive", targets, scope, dry_run, evidence, reason=reason, actor=actor)

    def confirm(
        self,
        targets: Targets,
        *,
        reason: str | None = None,
        actor: str | None = None,
        evidence: str | None = None,
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Make a candidate active, or vouch for a stale entry. Its rivals are revoked."""
        return self._decide("confirm", targets, scope, dry_run, evidence, reason=reason, actor=actor)

    def feedback(
        self,
        target: str,
        success: bool,
        *,
        evidence: str | None = None,
        source: str = "user",
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Record that using an entry worked or failed. A key means its active entry."""
        source = choice(source, Source, "source")
        return self._decide("outcome", target, scope, dry_run, evidence, success=bool(success), source=source)

    def purge(self, targets: Targets = (), *, scope: ScopeChoice = None, dry_run: bool = False) -> Purged:
        """Erase entries for good, or without targets all that is in `scope`. Git history and traces keep their text."""
        selected = self._selected(scope)
        if not (targets or selected):
            raise AcmError("name the keys or ids to purge, or a scope such as --scope user=ann.")
        self._store.require()
        with self._store.writing(dry_run) as index:
            resolver = Resolver(index, self._rules, index.all_events())
            state = resolver.state
            if targets:
                found = [entry for target in listed(targets) for entry in resolver.select(target, selected)[0]]
            else:
                found = [entry for entry in state.entries if within(selected, entry.scope)]
            if not found:
                raise AcmError("that scope holds no entries. `acmctl memory list --status all` shows what there is.")
            index.close()
            entries = [*{entry.id: entry for entry in found}.values()]
            return rewrites.purge(self._store, self._rules, state, entries, None if targets else selected, dry_run)

    def repair(self, *, dry_run: bool = False) -> Repaired:
        """Check the file. If it is damaged, keep a copy and save what can be saved."""
        self._store.require()
        if dry_run:
            return rewrites.repair(self._store, True)
        with self._store.locked():
            return rewrites.repair(self._store, False)

    def _state(self, as_of: Time | None = None, known_at: Time | None = None) -> State:
        with self._store.reading() as index:
            return derive(index.all_events(), self._rules, view_of(as_of, known_at))

    def _named(self, scope: ScopeChoice) -> Named:
        return self._scope if scope is None else parse_scope(scope)

    def _selected(self, scope: ScopeChoice) -> Scope:
        return self._where.resolve(self._named(scope))

    def _decide(
        self, type: str, targets: Targets, scope: ScopeChoice, dry_run: bool, evidence: str | None, **fields: Any
    ) -> Written:
        if not targets:
            raise AcmError("name at least one key or id.")
        self._store.require()
        fields["evidence"] = Quote(evidence)
        if type != "outcome":
            fields["actor"] = fields["actor"] or self._where.default("user")
        with self._store.writing(dry_run) as index:
            resolver, selected = Resolver.of(index, self._rules, listed(targets)), self._selected(scope)
            made = [resolver.decision(type, target, selected, **fields) for target in listed(targets)]
            events = [event for event, _ in made]
            after = derive(resolver.events + events, self._rules, View())
            if not dry_run:
                self._store.append(index, events)
        return Written(effects_of(resolver.state, after, [entry.id for _, entry in made]), len(events))
