"""The verbs that record a decision or an outcome."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from acmctl.api.ledger.base import LedgerBase
from acmctl.memory import commands
from acmctl.memory.events import Quote, choice
from acmctl.memory.scopes import ScopeChoice
from acmctl.memory.targets import Targets, listed
from acmctl.memory.writes import Written
from acmctl.policy.memory import Source

if TYPE_CHECKING:
    from acmctl.memory.audit.conflicts import Settlement
    from acmctl.memory.audit.review import ReviewItem


class LedgerDecisions(LedgerBase):
    def revoke(
        self,
        targets: Targets,
        *,
        reason: str | None = None,
        actor: str | None = None,
        evidence: str | None = None,
        source: str = "user",
        replaced_by: str | None = None,
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> Written:
        """Take entries out of use, by key, id or whole text. `replaced_by` is the entry that takes their place.

        A key covers all of its earlier-dated evidence, whenever that is ingested.
        """
        fields = {"reason": reason, "actor": actor, "source": choice(source, Source, "source")}
        return self._decide("revoke", targets, scope, dry_run, evidence, replaced_by=replaced_by, **fields)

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

    def review(self, *, scope: ScopeChoice = None, dry_run: bool = False) -> Iterator["ReviewItem"]:
        """Each open conflict, then each candidate. An item's `decide(key)` records one of its `choices`."""
        from acmctl.memory.audit.review import review_items

        def settle(how: "Settlement") -> Written:
            return self._decide(how.verb, how.targets, scope, dry_run, None, actor=None, replaced_by=how.replaced_by)

        self._store.require()
        return review_items(self._store, self._policy, self._selected(scope), settle)

    def _decide(
        self, type: str, targets: Targets, scope: ScopeChoice, dry_run: bool, evidence: str | None, **fields: Any
    ) -> Written:
        fields["evidence"] = Quote(evidence)
        if type != "outcome":
            fields["actor"] = fields["actor"] or self._defaults.default("user")
        selected = self._selected(scope)
        return self._inside(
            commands.decide(self._store, self._policy, type, listed(targets), selected, dry_run, fields)
        )
