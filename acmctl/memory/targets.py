"""Finds the entries that a key or an id refers to, and builds the events that act on them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.times import TICK, now
from acmctl.base.yamlfile import suggest
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event, Scope, StoreRecord, clean_key, normalised
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.quotes import PASSAGE_KEY
from acmctl.memory.scopes import format_scope, scope_contains
from acmctl.memory.state import PRESENT, View, compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import Index
from acmctl.memory.writes import command_event, time_after_newest
from acmctl.policy.memory import MemoryPolicy

Targets = str | Sequence[str]
"""Keys or ids."""
_MOST_SUGGESTED = 2000  # keys among which a near miss is looked for


def as_target_list(targets: Targets) -> list[str]:
    """Return the targets as a list, without repeats."""
    return [targets] if isinstance(targets, str) else list(dict.fromkeys(targets or ()))


def entries_named(entries: Sequence[Entry], policy: MemoryPolicy, target: str) -> tuple[list[Entry], bool]:
    """Return the entries with this key, or else those with this id, and True if the target was a key."""
    word = clean_key(target)
    by_key = [entry for entry in entries if entry.key == policy.canonical(word)]
    return by_key or [entry for entry in entries if word in (entry.id, *entry.aliases)], bool(by_key)


def mentions(entry: Entry, text: str) -> bool:
    """Return True if each word of `text` occurs in the entry's key or value, in any case, even inside a word."""
    said = normalised(entry.value if is_unkeyed(entry.key) else f"{entry.key} {entry.value}") if text else ""
    return all(word in said for word in normalised(text).split())


def texts_as_ids(index: Index, policy: MemoryPolicy, targets: list[str], scope: Scope) -> list[str]:
    """Return the targets, with each one that is an entry's whole text replaced by that entry's id."""
    named = Resolver.of(index, policy, targets, scope).state
    known = {*named.names, *(key for entry in named.entries for key in policy.spellings(entry.key))}
    if not (texts := {normalised(target) for target in targets if clean_key(target) not in known}):
        return targets
    said = [
        event for event in index.events([tags.within_scope(scope)]) if event.value and normalised(event.value) in texts
    ]
    entries = [
        e
        for e in compute_state(lookup.events_around(index, policy, said), policy, now()).entries
        if scope_contains(scope, e.scope)
    ]
    return [target if clean_key(target) in known else _id_of_text(target, entries) for target in targets]


def _id_of_text(text: str, entries: list[Entry]) -> str:
    """Return the id of the entry with this text, or the text if there is none. Raise `AcmError` for several."""
    found = [entry for entry in entries if normalised(entry.value) == normalised(text)]
    found = [entry for entry in found if entry.status in ("active", "candidate")] or found
    if len(found) > 1:
        shown = "; ".join(f"{entry.id} ({entry.key}, {format_scope(entry.scope)})" for entry in found[:5])
        raise AcmError(f"{text!r:.200} is the text of several entries: {shown}. Name one by id.")
    return found[0].id if found else text


class Resolver:
    """Finds the entries that keys and ids refer to, among the entries computed from `events`."""

    def __init__(self, index: Index, policy: MemoryPolicy, events: list[Event], view: View = PRESENT) -> None:
        self._index, self._policy, self.events = index, policy, events
        self.state = compute_state(events, policy, now(), view)

    @classmethod
    def of(
        cls, index: Index, policy: MemoryPolicy, targets: Iterable[str], scope: Scope, view: View = PRESENT
    ) -> "Resolver":
        """Return a resolver that loads only the events related to these targets."""
        return cls(index, policy, lookup.events_for_targets(index, policy, targets, scope), view)

    def select(self, target: str, scope: Scope) -> tuple[list[Entry], bool]:
        """Return the target's entries, newest first, and True if it was a key.

        Raise `AcmError` if there are none, or if they are in several scopes.
        """
        named, by_key = entries_named(self.state.entries, self._policy, target)
        found = [entry for entry in named if scope_contains(scope, entry.scope)]
        if not found:
            place = f" in the scope {format_scope(scope)}" if scope else ""
            near_miss = "" if scope else self._suggest_key(clean_key(target))
            advice = near_miss or "`acmctl memory list --status all TEXT` searches the entries."
            if PASSAGE_KEY.fullmatch(target):
                advice = f"A passage enters the ledger with `acmctl memory revoke {target}`, so run that first."
            raise AcmError(f"{target!r:.200} matches no key or id{place}. {advice}")
        found = [entry for entry in found if entry.scope == scope] or found
        if len(scopes := dict.fromkeys(format_scope(entry.scope) for entry in found)) > 1:
            raise AcmError(
                f"{target!r} has entries in several scopes: {'; '.join(scopes)}. Choose with --scope, or by id."
            )
        return found, by_key

    def decision(self, type: str, target: str, scope: Scope, **fields: Any) -> tuple[Event, Entry]:
        """Return the event for a decision or an outcome on the target, and the entry to report it under."""
        found, by_key = self.select(target, scope)
        if by_key and type in ("revoke", "archive"):  # it covers every value of the key
            entry, covered = next((entry for entry in found if entry.status == "active"), found[0]), None
        else:
            entry = _single_entry(type, target, found, by_key)
            covered = entry.id
        if not by_key and type in ("revoke", "archive") and not fields.get("replaced_by"):
            fields["record"] = self._record_among_duplicates(target, entry)
        others = [*entry.conflicts_with, *filter(None, [fields.get("replaced_by")])]
        keys = [entry.key, *(self.state.names[name].key for name in others)]
        at = time_after_newest(self.events, *(spelling for key in keys for spelling in self._policy.spellings(key)))
        at = max(at, entry.created_at + TICK) if covered else at  # one whose date has not come
        return command_event(at, type=type, key=entry.key, scope=entry.scope, entry=covered, **fields), entry

    def successor(self, target: str, replaced: Sequence[str], scope: Scope) -> str:
        """Return the id of the entry that is to replace the `replaced` targets. Raise `AcmError` if it cannot."""
        found, by_key = self.select(target, scope)
        is_passage = PASSAGE_KEY.fullmatch(found[0].key) and found[0].status != "revoked"  # which is never active
        entry = found[0] if is_passage else _single_entry("outcome", target, found, by_key)
        if entry.status != "active" and not is_passage:
            raise AcmError(f"{target!r} is a candidate, and replaces nothing yet. `acmctl memory confirm` it first.")
        for name in replaced:
            if entry in self.select(name, scope)[0]:
                raise AcmError(f"{entry.id} cannot replace {name!r}, which would revoke it too. Name the old id.")
        return entry.id

    def dependency(self, target: str, dependent: Event, bound: Scope) -> str:
        """Return the id of the entry that an observation depends on, preferring a key in its own scope."""
        policy, scope = self._policy, dependent.scope
        here = any(entry.scope == scope and entry.key == policy.canonical(target) for entry in self.state.entries)
        needed = _single_entry("outcome", target, *self.select(target, scope if here else bound))
        key = policy.canonical(dependent.key)
        if (needed.key, needed.scope) == (key, scope) and not policy.key_rules(key).many:
            raise AcmError(f"{key!r} cannot depend on a value of its own, which it replaces. Leave out {target!r}.")
        return needed.id

    def _record_among_duplicates(self, target: str, entry: Entry) -> StoreRecord | None:
        """Return the store record with this id if other records share the entry's text, or else None."""
        records = self.state.records.get(entry.id, [])
        named = [record for record in records if clean_key(target) in map(record.address.get, ("id", "key"))]
        return named[0] if len(named) == 1 < len(records) and entry.status in ("active", "candidate") else None

    def _suggest_key(self, word: str) -> str:
        """Return a sentence that suggests a key similar to the word, or an empty string."""
        keys = (
            sorted(lookup.keys_like(self._index, self._policy, [tags.within_scope({})], f"{word[:2]}*"))
            if word.isprintable()
            else []
        )
        similar = [key for key in keys if key not in (word, f"{word[:2]}*")][:_MOST_SUGGESTED]
        nearest = get_close_matches(word[:100].lower(), similar, 1, 0.5)
        return suggest(word, nearest) if nearest else ""


def _single_entry(type: str, target: str, found: list[Entry], by_key: bool) -> Entry:
    """Return the one entry that this type of event should act on. Raise `AcmError` if none or several qualify."""
    if type in ("restore", "revoke", "archive"):
        return found[0]
    standing = [entry for entry in found if entry.status in ("active", "candidate")]
    if not standing:
        raise AcmError(f"{target!r} is {found[0].status} ({found[0].why}). `acmctl memory restore` brings it back.")
    first = "candidate" if type == "confirm" else "active"
    best = [entry for entry in standing if entry.status == first] or standing
    if by_key and len(best) > 1:
        raise AcmError(
            f"{target!r} has several {best[0].status} values: {', '.join(e.id for e in best[:5])}. Name one by id."
        )
    return best[0]
