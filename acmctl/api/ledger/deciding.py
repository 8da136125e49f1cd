"""The verbs that record a decision or an outcome."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acmctl.api.ledger.base import LedgerBase
from acmctl.api.paths import PathNames, as_paths
from acmctl.base.errors import AcmError
from acmctl.base.files import same_file
from acmctl.memory import commands
from acmctl.memory.events import Event, Quote, parse_choice
from acmctl.memory.quotes import PASSAGE_KEY
from acmctl.memory.scopes import ScopeChoice
from acmctl.memory.storage import lookup
from acmctl.memory.targets import Targets, as_target_list
from acmctl.memory.writes import Written
from acmctl.policy.memory import Source

if TYPE_CHECKING:
    from acmctl.memory.audit.conflicts import Settlement
    from acmctl.memory.audit.review import ReviewItem


class LedgerDecisions(LedgerBase):
    """The methods of `Ledger` that record a decision or an outcome."""

    def revoke(
        self,
        targets: Targets,
        *,
        reason: str | None = None,
        actor: str | None = None,
        evidence: str | None = None,
        source: str = "user",
        replaced_by: str | None = None,
        paths: PathNames = None,
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Take entries out of use, by key, id or whole text. `replaced_by` is the entry that takes their place.

        A key covers all of its earlier-dated evidence, whenever that is ingested. A passage's ref is recorded in
        the ledger of its session's project, and is looked for in the traces at `paths` first.
        """
        fields = {"reason": reason, "actor": actor, "source": parse_choice(source, Source, "source")}
        fields["replaced_by"] = replaced_by
        return self._decide_in_projects("revoke", targets, paths, scope, dry_run, evidence, fields)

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
        """Bring entries back, as if the user stated them now. A key means its newest entry.

        A passage's ref returns to search, and does not become an active entry.
        """
        fields = {"reason": reason, "actor": actor}
        return self._decide_in_projects("restore", targets, None, scope, dry_run, evidence, fields)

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
        source = parse_choice(source, Source, "source")
        return self._decide("outcome", target, scope, dry_run, evidence, success=bool(success), source=source)

    def review(self, *, scope: ScopeChoice = None, dry_run: bool = False) -> Iterator["ReviewItem"]:
        """Yield each open conflict, then each candidate. An item's `decide(key)` records one of its `choices`."""
        from acmctl.memory.audit.review import review_items

        def settle(how: "Settlement") -> Written:
            """Record the chosen decision, and return what it changed."""
            return self._decide(
                how.verb, how.targets, scope, dry_run, None, actor=None, replaced_by=how.replaced_by, reason=how.reason
            )

        self._store.require()
        return review_items(self._store, self._policy, self._resolved_scope(scope), settle, self._defaults, dry_run)

    def _decide_in_projects(
        self,
        type: str,
        targets: Targets,
        paths: PathNames,
        scope: ScopeChoice,
        dry_run: bool,
        evidence: str | None,
        fields: dict[str, Any],
    ) -> Written:
        """Record each decision on a passage in the ledger of its project, and any other in this one."""
        names, successor = as_target_list(targets), fields.get("replaced_by")
        refs = [name for name in [*names, successor] if isinstance(name, str) and PASSAGE_KEY.fullmatch(name)]
        if self._bound or not refs:  # a view has no sessions
            return self._decide(type, names, scope, dry_run, evidence, **fields)
        from acmctl.api.ledger.passages import locate

        located = {}
        for ref in refs:
            if type == "revoke" or not self._has_key(ref):
                try:
                    located[ref] = locate(ref, as_paths(paths, "paths"))
                except AcmError:
                    if not self._has_key(ref):  # else the ledger has outlasted the session
                        raise
        by_ledger: dict[str | None, list[str]] = {}
        for name in names:
            by_ledger.setdefault(located[name].ledger if name in located else None, []).append(name)

        def decide(location: str | None, some: list[str], dry_run: bool) -> Written:
            """Record the decision on some targets in the ledger at `location`, and return what it changed."""
            ledger, passages = self._ledger_at(location), []
            for one in (located[name] for name in [*some, successor] if name in located and type == "revoke"):
                home = ledger._resolved_scope(scope) or {"project": ledger._defaults.project_of(one.folder.resolve())}
                passages += one.observations(home)
            return ledger._decide(type, some, scope, dry_run, evidence, passages, **fields)

        written = [decide(*group, True) for group in by_ledger.items()]  # so that an error leaves every ledger as it is
        written = written if dry_run else [decide(*group, False) for group in by_ledger.items()]
        return Written([effect for one in written for effect in one.effects], sum(one.events for one in written))

    def _has_key(self, key: str) -> bool:
        """Return True if the ledger has an event with this key, in any scope."""
        if not self._store.exists():
            return False
        with self._store.reading() as index:
            return any(event.key == key for event in lookup.events_for_targets(index, self._policy, [key], {}))

    def _ledger_at(self, location: str | None) -> "LedgerDecisions":
        """Return the ledger at a location. One that the caller named is never exchanged for another."""
        path, policy = self._path_and_policy
        other = LedgerDecisions(location, policy) if location else self
        if other.path == self.path or (isinstance(other.path, Path) and same_file(other.path, Path(self.path))):
            return self
        if path:
            raise AcmError(
                f"search judges that passage by {other.path}, and would not look in {self.path}. Name no ledger, "
                "or set ACMCTL_LEDGER for both commands."
            )
        other._scope = self._scope
        return other

    def _decide(
        self,
        type: str,
        targets: Targets,
        scope: ScopeChoice,
        dry_run: bool,
        evidence: str | None,
        passages: Sequence[Event] = (),
        **fields: Any,
    ) -> Written:
        """Record an event of this type for each target in this ledger, and return the effects."""
        fields["evidence"] = Quote(evidence)
        if type != "outcome":
            fields["actor"] = fields["actor"] or self._defaults.default("user")
        selected = self._resolved_scope(scope)
        return self._without_outside_effects(
            commands.decide(
                self._store, self._policy, type, as_target_list(targets), selected, dry_run, fields, passages
            )
        )
