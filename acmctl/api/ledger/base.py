"""What every verb needs: the file, the policy and the scope."""

import os
from pathlib import Path

from acmctl.base.times import Time, parse_time
from acmctl.memory.events import Scope
from acmctl.memory.scopes import CallerDefaults, RequestedScope, ScopeChoice, find_ledger, parse_scope
from acmctl.memory.state import View
from acmctl.memory.storage.store import Store
from acmctl.policy import PolicyChoice, load_policy


class LedgerBase:
    def __init__(
        self, path: str | os.PathLike[str] | None = None, policy: PolicyChoice = None, scope: ScopeChoice = None
    ) -> None:
        """`path` defaults to `ACMCTL_LEDGER`, else `.acmctl/ledger.jsonl` found upward. The first write creates it."""
        self.path = Path(path or find_ledger(Path.cwd())).absolute()
        beside = self.path.with_name("policy.yaml") if self.path.parent.name == ".acmctl" else None
        self._policy = load_policy(policy or (beside if beside and beside.is_file() else None)).memory
        self._scope = parse_scope(scope)
        self._store, self._defaults = Store(self.path), CallerDefaults(self.path, Path.cwd())

    def _named(self, scope: ScopeChoice) -> RequestedScope:
        return self._scope if scope is None else parse_scope(scope)

    def _selected(self, scope: ScopeChoice) -> Scope:
        return self._defaults.resolve(self._named(scope))


def view_of(as_of: Time | None, known_at: Time | None) -> View:
    return View(
        None if as_of is None else parse_time(as_of, "--as-of"),
        None if known_at is None else parse_time(known_at, "--known-at"),
    )
