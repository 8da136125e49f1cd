"""`Ledger`: the commands of `acmctl memory` and `acmctl ingest` as Python calls."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from acmctl.base.errors import AcmError
from acmctl.base.times import Time, now, parse_time
from acmctl.memory import commands, diffs
from acmctl.memory.diffs import Diff
from acmctl.memory.entries import Change, Entry, Status
from acmctl.memory.events import Quote, Scope, choice
from acmctl.memory.export import FORMS
from acmctl.memory.retrieval import Retrieved, question_of, retrieve
from acmctl.memory.scopes import CallerDefaults, RequestedScope, ScopeChoice, find_ledger, parse_scope, within
from acmctl.memory.state import State, View, derive
from acmctl.memory.storage.purge import Purged
from acmctl.memory.storage.repair import Repaired, repair_ledger
from acmctl.memory.storage.store import Store
from acmctl.memory.targets import Targets, listed
from acmctl.memory.writes import Written
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.memory import Confidence, EntryKind, Source

if TYPE_CHECKING:
    from acmctl.ingest.intake import Ingested, Ingestible, Intake
    from acmctl.memory.audit import Audit

Entries = list[Entry]  # inside the class, `list` is the verb
ChangeList = list[Change]


class Ledger:
    """What an agent remembers, with the verbs of `acmctl memory` and `acmctl ingest`. Errors are `AcmError`.

    Every verb takes `scope`, which replaces the one given here. Writers take `dry_run`, and then write nothing.

    Readers take `as_of`, by the time of the evidence, and `known_at`, by when it was recorded.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, policy: PolicyChoice = None, scope: ScopeChoice = None
    ) -> None:
        """`path` defaults to `ACMCTL_LEDGER`, else `.acmctl/ledger.jsonl` found upward. The first write creates it."""
        self.path = Path(path or find_ledger(Path.cwd())).absolute()
        beside = self.path.with_name("policy.yaml") if self.path.parent.name == ".acmctl" else None
        self._policy = load_policy(policy or (beside if beside and beside.is_file() else None)).memory
        self._scope = parse_scope(scope)
        self._store, self._defaults = Store(self.path), CallerDefaults(self.path, Path.cwd())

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
            "key": key,
            "value": value,
            "kind": choice(kind, EntryKind, "kind"),
            "source": choice(source, Source, "source"),
            "confidence": choice(confidence, Confidence, "confidence"),
            "scope": self._defaults.resolve(self._named(scope) or {"project": None}),
            "expires_at": None if expires is None else parse_time(expires, "--expires", ahead=True, since=moment),
            "evidence": Quote(evidence),
        }
        return commands.add(self._store, self._policy, moment, listed(depends_on), dry_run, fields)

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
    ) -> ChangeList:
        """Every value of a key, or of an entry's key, and why it changed. The oldest comes first."""
        return commands.history(self._store, self._policy, target, self._selected(scope), _view(as_of, known_at))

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
        question, view = question_of(query, key, kind, budget, limit, hops), _view(as_of, known_at)
        with self._store.reading() as index:
            return retrieve(index, self._policy, view, self._defaults, self._named(scope), question, explain)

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
        return commands.purge(self._store, self._policy, listed(targets), self._selected(scope), dry_run)

    def repair(self, *, dry_run: bool = False) -> Repaired:
        """Check the file. If it is damaged, keep a copy and save what can be saved."""
        return repair_ledger(self._store, dry_run)

    def audit(
        self,
        workspace: str | Path | None = None,
        *,
        fix: bool = False,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
        dry_run: bool = False,
    ) -> "Audit":
        """Stale entries, open conflicts and notes. `fix` records what the checkout at `workspace` shows."""
        from acmctl.memory.audit import run_audit

        view, folder = _view(as_of, known_at), None if workspace is None else Path(workspace)
        return run_audit(self._store, self._policy, self._defaults, self._selected(scope), view, folder, fix, dry_run)

    def ingest(
        self,
        paths: "Ingestible | Iterable[Ingestible]",
        *,
        scope: ScopeChoice = None,
        dry_run: bool = False,
        skip_bad_lines: bool = False,
        format: str | None = None,
        progress: Callable[[], object] | None = None,
    ) -> "Ingested":
        """Record what traces, memory writes and rules files say, all or nothing. Bytes are a JSON file's content.

        `progress` is called after each file.
        """
        intake = intake_for(self, scope, format, skip_bad_lines)
        for given in [paths] if isinstance(paths, str | bytes | os.PathLike) else paths:
            intake.add(intake.reader.read(given))
            if progress:
                progress()
        return intake.write(dry_run)

    def diff(
        self,
        before: PolicyChoice,
        after: PolicyChoice = None,
        *,
        queries: Sequence[str] = (),
        kind: str | None = None,
        budget: int | str | None = None,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> Diff:
        """How retrieval differs between two sides.

        A side is a policy, `as-of:TIME`, `known-at:TIME` or `file:PATH`. None is the policy in force.
        """
        queries = [queries] if isinstance(queries, str) else queries
        sides = diffs.Sides(self._store, self._policy, _view(as_of, known_at), self._defaults, self._named(scope))
        return sides.diff(before, after, queries, kind, budget)

    def export(
        self,
        to: str = "json",
        *,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> str:
        """The entries as text: `json` has a line for each, which `ingest` reads back, `markdown` the active ones."""
        write = FORMS[choice(to, Literal["json", "markdown"], "form")]
        entries, selected = self._state(as_of, known_at).entries, self._selected(scope)
        return write([entry for entry in reversed(entries) if within(selected, entry.scope)])

    def _state(self, as_of: Time | None = None, known_at: Time | None = None) -> State:
        with self._store.reading() as index:
            return derive(index.all_events(), self._policy, now(), _view(as_of, known_at))

    def _named(self, scope: ScopeChoice) -> RequestedScope:
        return self._scope if scope is None else parse_scope(scope)

    def _selected(self, scope: ScopeChoice) -> Scope:
        return self._defaults.resolve(self._named(scope))

    def _decide(
        self, type: str, targets: Targets, scope: ScopeChoice, dry_run: bool, evidence: str | None, **fields: Any
    ) -> Written:
        fields["evidence"] = Quote(evidence)
        if type != "outcome":
            fields["actor"] = fields["actor"] or self._defaults.default("user")
        return commands.decide(self._store, self._policy, type, listed(targets), self._selected(scope), dry_run, fields)


def _view(as_of: Time | None, known_at: Time | None) -> View:
    return View(
        None if as_of is None else parse_time(as_of, "--as-of"),
        None if known_at is None else parse_time(known_at, "--known-at"),
    )


def intake_for(ledger: Ledger, scope: ScopeChoice, format: str | None, skip_bad_lines: bool) -> "Intake":
    """An `Intake` for this ledger: `ingest` in steps, for the command line, which reads files in parallel."""
    from acmctl.ingest.intake import Intake, IntakeReader

    return Intake(
        ledger._store, IntakeReader(ledger._defaults, ledger._policy, ledger._named(scope), format, skip_bad_lines)
    )
