"""What every verb needs: the store, the policy and the scope."""

import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from acmctl.base.errors import AcmError
from acmctl.base.times import Time, parse_time
from acmctl.memory.events import Scope
from acmctl.memory.scopes import CallerDefaults, RequestedScope, ScopeChoice, format_scope, parse_scope, scope_contains
from acmctl.memory.state import View
from acmctl.memory.storage.locations import Location, open_store, policy_beside
from acmctl.memory.storage.project_names import read_project_names
from acmctl.memory.writes import Written
from acmctl.policy import PolicyChoice, load_policy

W = TypeVar("W", bound=Written)


class LedgerBase:
    """Holds a ledger's store, policy and scope. In a view made by `within`, `_bound` is the scope of that view."""

    def __init__(self, path: Location | None = None, policy: PolicyChoice = None, scope: ScopeChoice = None) -> None:
        """Open the ledger at `path`, a file or a `postgresql://` URL. The first write creates it there.

        It defaults to `ACMCTL_LEDGER`, else `.acmctl/ledger.jsonl` found upward.
        """
        self._store = open_store(path, caller=Path.cwd())
        self.path = place = self._store.location
        self._path_and_policy = path, policy
        self._policy = load_policy(policy or policy_beside(place)).memory
        self._scope = parse_scope(scope)
        self._defaults = CallerDefaults(place, Path.cwd(), partial(read_project_names, self._store))
        self._bound: Scope = {}

    def exists(self) -> bool:
        """Return True once something has been written to the ledger."""
        return self._store.exists()

    def within(self, scope: ScopeChoice) -> Self:
        """Return a view of one scope, which no call can leave. It also retrieves what all in that scope share."""
        if not (asked := parse_scope(scope)):
            raise AcmError('within needs a scope, such as {"tenant": "acme", "user": "ann"}.')
        view = copy.copy(self)
        view._bound = self._defaults.resolve(self._confine_to_view(asked))
        view._scope = {level: name for level, name in self._scope.items() if level not in view._bound}
        return view

    def _requested_scope(self, scope: ScopeChoice) -> RequestedScope:
        """Return the scope that a call asks for, or else the ledger's own, with the view's pairs added."""
        return self._confine_to_view(self._scope if scope is None else parse_scope(scope))

    def _confine_to_view(self, named: RequestedScope) -> RequestedScope:
        """Return the scope with the view's pairs added. Raise `AcmError` if it contradicts one of them."""
        for level, name in self._bound.items():
            if named.get(level) not in (None, name):
                raise AcmError(f"{level}={named[level]} is not within {format_scope(self._bound)}, as this view is.")
        return named | self._bound

    def _without_outside_effects(self, written: W) -> W:
        """Return the result without its effects on entries outside the view."""
        return replace(
            written, effects=[one for one in written.effects if scope_contains(self._bound, one.entry.scope)]
        )

    def _require_whole_ledger(self, verb: str) -> None:
        """Raise `AcmError` if this is a view of one scope, to which the verb does not apply."""
        if self._bound:
            raise AcmError(f"{verb} is for the whole ledger, and this is a view of {format_scope(self._bound)}.")

    def _resolved_scope(self, scope: ScopeChoice) -> Scope:
        """Return the requested scope, with the caller's default for each level that has no name."""
        return self._defaults.resolve(self._requested_scope(scope))


def parse_view(as_of: Time | None, known_at: Time | None) -> View:
    """Return the time limits that `as_of` and `known_at` set. Raise `AcmError` if one is not a time."""
    return View(
        None if as_of is None else parse_time(as_of, "--as-of"),
        None if known_at is None else parse_time(known_at, "--known-at"),
    )
