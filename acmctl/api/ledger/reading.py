"""The verbs that only read."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from acmctl.api.ledger.base import LedgerBase, parse_view
from acmctl.base.times import Time, now
from acmctl.memory import commands
from acmctl.memory.entries import Change, Entry, Status
from acmctl.memory.events import Scope, parse_choice
from acmctl.memory.export import as_changes, as_json, as_markdown
from acmctl.memory.retrieval import Question, Retrieved, parse_question, retrieve
from acmctl.memory.retrieval.deleted_rules import was_deleted_here
from acmctl.memory.scopes import ScopeChoice, home_of, scope_contains
from acmctl.memory.state import PRESENT, State, View, compute_state
from acmctl.memory.storage import lookup
from acmctl.memory.targets import mentions
from acmctl.policy import PolicyChoice

if TYPE_CHECKING:
    from acmctl.memory.diffs import Diff

Entries = list[Entry]  # inside the class, `list` is the verb
ChangeList = list[Change]


class LedgerReads(LedgerBase):
    """The methods of `Ledger` that only read."""

    def list(
        self,
        status: str = "active",
        *,
        text: str = "",
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> Entries:
        """Return the entries of one status, or `all`, by key. Each word of `text` must be in the key or the value."""
        status, selected = parse_choice(status, Literal[Status, "all"], "status"), self._resolved_scope(scope)
        entries = self._state(selected, as_of, known_at).entries
        wanted = [
            entry for entry in entries if status in (entry.status, "all") and scope_contains(selected, entry.scope)
        ]
        return sorted((entry for entry in wanted if mentions(entry, text)), key=lambda entry: entry.key)

    def history(
        self, target: str, *, scope: ScopeChoice = None, as_of: Time | None = None, known_at: Time | None = None
    ) -> ChangeList:
        """Return every value of a key, or of an entry's key, and why it changed. The oldest comes first."""
        return commands.history(
            self._store, self._policy, target, self._resolved_scope(scope), parse_view(as_of, known_at)
        )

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
        """Return the active entries that the caller, `scope`, may see.

        `key` is a glob. `hops` follows values to the keys that they name.
        """
        question = parse_question(query, key, kind, budget, limit, hops)
        return self._answer(question, scope, parse_view(as_of, known_at), explain)

    def diff(
        self,
        before: PolicyChoice,
        after: PolicyChoice = None,
        *,
        queries: Sequence[str] = (),
        kind: str | None = None,
        budget: int | str | None = None,
        all_scopes: bool = False,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> "Diff":
        """Return how retrieval differs between two sides.

        A side is a policy, `as-of:TIME`, `known-at:TIME` or `file:PATH`. None is the policy in force.
        `all_scopes` compares for a caller of each scope within `scope`.
        """
        from acmctl.memory.diffs import Sides

        queries = [queries] if isinstance(queries, str) else queries
        sides = Sides(self._store, self._policy, parse_view(as_of, known_at), self._defaults, self._bound)
        return sides.diff(before, after, queries, kind, budget, self._requested_scope(scope), all_scopes)

    def export(
        self,
        to: str = "json",
        *,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> str:
        """Return the entries as text. `json` has a line for each, which `ingest` reads, and `markdown` the active ones.

        `changes` has a line of JSON for each record that another store should delete.
        """
        form, selected = parse_choice(to, Literal["json", "markdown", "changes"], "form"), self._resolved_scope(scope)
        state = self._state(selected, as_of, known_at)
        entries = [entry for entry in reversed(state.entries) if scope_contains(selected, entry.scope)]
        if form == "changes":
            return as_changes(entries, state)
        return as_json(entries) if form == "json" else as_markdown(entries)

    def _answer(self, question: Question, scope: ScopeChoice, view: View = PRESENT, explain: bool = False) -> Retrieved:
        """Return the entries that answer the question, among those that the caller may see."""
        scopes = [*self._defaults.visible(self._requested_scope(scope), self._bound)]
        if not self.exists():
            return Retrieved([], "", 0)
        home, is_deleted = self._defaults.home, None
        # The rules files of a database or a copy may lie on other machines.
        if view == PRESENT and isinstance(self.path, Path) and home == home_of(self.path):
            is_deleted = partial(was_deleted_here, home=home, caller=self._defaults.folder)
        with self._store.reading() as index:
            return retrieve(index, self._policy, view, scopes, question, explain, is_deleted)

    def _state(self, scope: Scope, as_of: Time | None, known_at: Time | None) -> State:
        """Return the state of the entries within the scope, and perhaps of some others."""
        with self._store.reading() as index:
            return compute_state(
                lookup.events_within(index, self._policy, scope), self._policy, now(), parse_view(as_of, known_at)
            )
