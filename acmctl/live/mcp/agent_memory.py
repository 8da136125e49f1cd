"""The ledger as an agent may use it: in one scope, and with no say over what others have said."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.base.times import now
from acmctl.base.units import plural
from acmctl.memory import prompt
from acmctl.memory.entries import SOURCE_NAMES, Cause, Entry, has_value
from acmctl.memory.events import Event, Quote, Scope, entry_id
from acmctl.memory.scopes import ScopeChoice, format_scope, scope_contains
from acmctl.memory.state import State, compute_state
from acmctl.memory.storage import lookup
from acmctl.memory.storage.protocol import Index
from acmctl.memory.targets import entries_named
from acmctl.memory.writes import command_event, time_after_newest
from acmctl.policy import PolicyChoice
from acmctl.policy.memory import EntryKind, Source

AGENT: Source = "agent_inference"
_ACTIVE_OR_CANDIDATE = ("active", "candidate")


class AgentMemory(Ledger):
    """The ledger's MCP tools. Each returns lines for the agent. The guards hold whatever the policy trusts."""

    def __init__(self, path: str | None, policy: PolicyChoice, scope: ScopeChoice) -> None:
        super().__init__(path, policy, scope)
        if self.exists():
            self._store.require()
        self._caller = self._defaults.caller(self._scope)

    @property
    def serves_a_tenant(self) -> bool:
        """True if the agent works for one tenant."""
        return "tenant" in self._caller

    @cached_property
    def _home_scope(self) -> Scope:
        """Return the scope in which the agent's new entries are recorded."""
        return self._defaults.resolve(self._scope or {"project": None})

    def recall(self, query: str | None, key: str | None) -> list[str]:
        """Return a line for each active entry that matches the query and the glob `key`, with its id and source."""
        found = self.retrieve(query, key=key)
        if not found.text:
            return ["No active entry matches."]
        pairs = zip(found.lines, found, strict=True)
        lines = [f"{line} [{entry.id}, from {SOURCE_NAMES[entry.source]}]" for line, entry in pairs]
        return lines + prompt.left_out_note(found.left_out, found.counted_all)

    def changes(self, target: str) -> list[str]:
        """Return a line for each change to a key that the agent may see. `target` is the key or an entry's id."""
        if not self.exists():
            return ["Nothing has been recorded yet."]
        with self._store.reading() as index:
            state = compute_state(lookup.events_for_targets(index, self._policy, [target], {}), self._policy, now())
        key = self._find(state, target)[0].key
        return [
            f"- {c.at:%Y-%m-%d %H:%M} {c.id} ({prompt.inline(format_scope(c.scope))}) {prompt.inline(c.value, True)}: "
            f"{c.status}, {self._explain(c.cause, state)}"
            for c in state.changes
            if c.key == key and scope_contains(c.scope, self._caller)
        ]

    def infer(self, key: str, value: str, kind: EntryKind, evidence: str | None) -> list[str]:
        """Record a value as the agent's inference, and return lines that say what came of it."""
        fields: dict[str, Any] = {
            "type": "observe",
            "key": key,
            "value": value,
            "kind": kind,
            "scope": self._home_scope,
        }
        fields |= {"source": AGENT, "evidence": Quote(evidence)}
        checked = command_event(now(), **fields)  # before any file is made
        key, value = checked.key, checked.value or ""
        with self._locked_state(key) as (index, known, state):
            for entry in self._from_other_sources(state, key):
                if entry.status == "active" and has_value(entry, value, self._policy):
                    return [f"Already known from {SOURCE_NAMES[entry.source]}, as {entry.id}. Nothing was written."]
            self._refuse_if_contradicts(state, key, value)
            return self._append_if_allowed(index, known, state, entry_id(key, self._home_scope, value), fields)

    def report(self, target: str, success: bool, evidence: str | None) -> list[str]:
        """Record whether using one of the agent's entries worked, and return lines that say what came of it."""
        return self._write_about_entry(target, type="outcome", success=success, evidence=Quote(evidence))

    def retract(self, target: str, reason: str) -> list[str]:
        """Revoke one of the agent's entries, and return lines that say what came of it."""
        return self._write_about_entry(target, type="revoke", reason=reason, actor="an agent")

    def _write_about_entry(self, target: str, **fields: Any) -> list[str]:
        """Append an event with these fields about the entry that `target` names, and return lines for the agent.

        Raises `AcmError` unless it names exactly one entry that is the agent's own and is still in use.
        """
        if not self.exists():
            raise _unknown_target_error(target)
        with self._locked_state(target) as (index, known, state):
            found = self._find(state, target)
            standing = [entry for entry in found if entry.status in _ACTIVE_OR_CANDIDATE]
            meant = [entry for entry in standing if entry.status == "active"] or standing
            if not meant:
                raise _refusal(f"{found[0].id} is already {found[0].status}.")
            if len(meant) > 1:
                raise _refusal(f"that key has several values: {', '.join(e.id for e in meant[:10])}. Name one by id.")
            if (entry := meant[0]).source != AGENT:
                raise _not_yours_error(entry)
            if fields.get("success"):
                self._refuse_if_contradicts(state, entry.key, entry.value)
            fields |= {"key": entry.key, "scope": entry.scope, "entry": entry.id, "source": AGENT}
            return self._append_if_allowed(index, known, state, entry.id, fields)

    @contextlib.contextmanager
    def _locked_state(self, target: str) -> Iterator[tuple[Index, list[Event], State]]:
        """Lock the ledger for writing, and yield its index, the events about `target` and their state."""
        with self._store.writing() as index:
            known = lookup.events_for_targets(index, self._policy, [target], {})
            yield index, known, compute_state(known, self._policy, now())

    def _append_if_allowed(
        self, index: Index, known: list[Event], before: State, name: str, fields: dict[str, Any]
    ) -> list[str]:
        """Append an event about the entry with the id `name`, and return lines that say what changed.

        Raises `AcmError` if it would change an entry of another source or scope, even through a dependency.
        """
        at = time_after_newest(known, *self._policy.spellings(fields["key"]))
        event = command_event(at, **fields)
        after = compute_state([*known, event], self._policy, now())
        entry, moved = after.names[name], []
        for old in before.entries:
            if old.id == entry.id or old.status != after.names[old.id].status:
                if not scope_contains(old.scope, self._caller):
                    raise _refusal("only the user can make this change.")
                if old.source != AGENT:
                    raise _not_yours_error(old)
                moved += [after.names[old.id]] if old.id != entry.id else []
        if event.type == "revoke" and entry.status != "revoked":
            raise _refusal("the policy in force does not revoke this entry.")
        if event.type == "observe" and entry.status not in _ACTIVE_OR_CANDIDATE:
            raise _refusal(f"{entry.id} stays {entry.status} ({self._explain(after.causes[entry.id], after)}).")
        self._store.append(index, [event])
        return [self._describe_outcome(entry, after), *(f"{other.id} is now {other.status}." for other in moved)]

    def _describe_outcome(self, entry: Entry, state: State) -> str:
        """Return a sentence with an entry's status after a write, and for a candidate how it can become active."""
        why = self._explain(state.causes[entry.id], state)
        if entry.status != "candidate":
            return f"Recorded. {entry.id} is {entry.status} ({why})."
        ways, rules = f"the user runs `acmctl memory confirm {entry.id}`", self._policy.outcomes
        if self._policy.rank(entry.kind, AGENT):
            ways += (
                f", or at {plural(rules.promote_supports, 'support')} (it has {entry.supports}) with a score of "
                f"{rules.promote_score:g}: each use that feedback reports as a success is one"
            )
        return (
            f"Recorded, but {entry.id} is only a candidate ({why}), so retrieve leaves it out. "
            f"It becomes active when {ways}."
        )

    def _refuse_if_contradicts(self, state: State, key: str, value: str) -> None:
        """Raise `AcmError` if a key that holds one value has a different one from a source other than an agent.

        Even a candidate could displace that value, if the policy trusts all sources alike.
        """
        if not self._policy.key_rules(self._policy.canonical(key)).many:
            for entry in self._from_other_sources(state, key):
                if entry.status in _ACTIVE_OR_CANDIDATE and not has_value(entry, value, self._policy):
                    raise _not_yours_error(entry)

    def _visible(self, state: State) -> list[Entry]:
        """Return the entries whose scope lets the agent see them."""
        return [entry for entry in state.entries if scope_contains(entry.scope, self._caller)]

    def _from_other_sources(self, state: State, key: str) -> list[Entry]:
        """Return the visible entries with this key that are not an agent's inference."""
        return [e for e in self._visible(state) if e.key == self._policy.canonical(key) and e.source != AGENT]

    def _find(self, state: State, target: str) -> list[Entry]:
        """Return the visible entries with this key or id. A hidden entry raises the same error as a missing one."""
        found, _ = entries_named(self._visible(state), self._policy, target)
        if not found:
            raise _unknown_target_error(target)
        return found

    def _explain(self, cause: Cause, state: State) -> str:
        """Return the cause of a status in words, without the id of any entry that the agent may not see."""
        visible = {entry.id for entry in self._visible(state)}
        return prompt.inline(str(cause.redacted(lambda name: name not in visible, "another entry")))


def _unknown_target_error(target: str) -> AcmError:
    """Return the error for a key or id that matches no visible entry."""
    return AcmError(f"{target[:200]!r} matches no key or id. The retrieve tool shows what there is.")


def _refusal(why: str) -> AcmError:
    """Return the error that tells the agent that nothing was written, and why."""
    return AcmError(f"Refused, and nothing was written: {why}")


def _not_yours_error(entry: Entry) -> AcmError:
    """Return the error for an attempt to change an entry that came from the user, the system or a tool."""
    return _refusal(
        f"{entry.id} ({prompt.inline(entry.key)}: {prompt.inline(entry.value[:200], True)}) is from "
        f"{SOURCE_NAMES[entry.source]}, and an agent cannot change it or what it rests on. "
        "If it is wrong, tell the user, who can run `acmctl memory add` or `acmctl memory revoke`."
    )
