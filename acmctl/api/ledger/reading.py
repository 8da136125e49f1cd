"""The verbs that only read."""

from collections.abc import Sequence
from typing import Literal

from acmctl.api.ledger.base import LedgerBase, view_of
from acmctl.base.times import Time, now
from acmctl.memory import commands, diffs
from acmctl.memory.diffs import Diff
from acmctl.memory.entries import Change, Entry, Status
from acmctl.memory.events import choice
from acmctl.memory.export import FORMS
from acmctl.memory.retrieval import Retrieved, question_of, retrieve
from acmctl.memory.scopes import ScopeChoice, within
from acmctl.memory.state import State, derive
from acmctl.memory.targets import mentions
from acmctl.policy import PolicyChoice

Entries = list[Entry]  # inside the class, `list` is the verb
ChangeList = list[Change]


class LedgerReads(LedgerBase):
    def list(
        self,
        status: str = "active",
        *,
        text: str = "",
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> Entries:
        """The entries of one status, or `all`, by key. Each word of `text` must stand in the key or the value."""
        status, selected = choice(status, Literal[Status, "all"], "status"), self._selected(scope)
        entries = self._state(as_of, known_at).entries
        wanted = [entry for entry in entries if status in (entry.status, "all") and within(selected, entry.scope)]
        return sorted((entry for entry in wanted if mentions(entry, text)), key=lambda entry: entry.key)

    def history(
        self, target: str, *, scope: ScopeChoice = None, as_of: Time | None = None, known_at: Time | None = None
    ) -> ChangeList:
        """Every value of a key, or of an entry's key, and why it changed. The oldest comes first."""
        return commands.history(self._store, self._policy, target, self._selected(scope), view_of(as_of, known_at))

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
            return retrieve(index, self._policy, view, self._defaults, self._named(scope), question, explain)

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
        sides = diffs.Sides(self._store, self._policy, view_of(as_of, known_at), self._defaults, self._named(scope))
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
            return derive(index.all_events(), self._policy, now(), view_of(as_of, known_at))
