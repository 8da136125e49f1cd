"""Loads only the events that a question needs, so that its cost does not grow with the ledger."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from acmctl.memory.events import Event, Scope, clean_key
from acmctl.memory.scopes import have_different_owners
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy


def related_events(
    index: Index, policy: MemoryPolicy, prefixes: Iterable[str], dependents: bool = False
) -> list[Event]:
    """Return the events under these tag prefixes, and all others that can affect their entries' status.

    With `dependents`, the events of entries that depend on those are returned too.
    """
    events: dict[str, Event] = {}
    seen: set[str] = set()
    wanted = set(prefixes)
    while wanted := {tag for tag in wanted - seen if tags.without_key(tag) not in seen}:
        seen |= wanted
        fresh = [event for event in index.events(wanted) if event.id not in events]
        events.update((event.id, event) for event in fresh)
        wanted = {tag for event in fresh for tag in tags.related_prefixes(event, policy, dependents)}
    return list(events.values())


def events_around(index: Index, policy: MemoryPolicy, new: Iterable[Event]) -> list[Event]:
    """Return the stored events that can affect the new events' entries, or whose entries the new ones can change."""
    return related_events(
        index, policy, {tag for event in new for tag in tags.related_prefixes(event, policy, True)}, True
    )


def events_for_targets(index: Index, policy: MemoryPolicy, targets: Iterable[str], scope: Scope) -> list[Event]:
    """Return the events related to each target, which may be an entry's id or a key within `scope`."""
    words = [clean_key(target) for target in targets]
    said = index.events({tags.of_name(word) for word in words})  # every tenant may have a record with that id
    ours = [tags.of_event(event.id) for event in said if not have_different_owners(scope, event.scope)]
    return related_events(index, policy, [*key_tags(policy, [tags.within_scope(scope)], words), *ours], True)


def events_within(index: Index, policy: MemoryPolicy, scope: Scope) -> list[Event]:
    """Return the events needed to compute the status of all entries within `scope`, and perhaps some more."""
    return related_events(index, policy, [tags.within_scope(scope)]) if scope else index.all_events()


def events_of_slots(index: Index, policy: MemoryPolicy, slots: Iterable[tuple[Scope, str]]) -> list[Event]:
    """Return the events of each pair of an exact scope and a key, under any of the key's spellings."""
    return index.events({tag for scope, key in slots for tag in key_tags(policy, [tags.of_exact_scope(scope)], [key])})


def stored_ids(index: Index, ids: Iterable[str]) -> set[str]:
    """Return those of the ids that a stored event or stub already has."""
    by_tag = {tags.of_event(id): id for id in ids}
    return {by_tag[tag] for tag in index.occupied(by_tag)}


def scopes_in_use(index: Index, scopes: Iterable[Scope]) -> dict[str, Scope]:
    """Return those of the scopes that hold any event, by their tag prefix."""
    by_prefix = {tags.of_exact_scope(scope): scope for scope in scopes}
    return {prefix: by_prefix[prefix] for prefix in sorted(index.occupied(by_prefix))}


def key_tags(policy: MemoryPolicy, scope_prefixes: Collection[str], keys: Iterable[str]) -> set[str]:
    """Return the tags of these keys, in all their spellings, under each of the scope prefixes."""
    return {
        tags.of_key(prefix, spelling) for key in keys for spelling in policy.spellings(key) for prefix in scope_prefixes
    }


def keys_like(index: Index, policy: MemoryPolicy, scope_prefixes: Collection[str], glob: str) -> set[str]:
    """Return the keys under the scope prefixes that match the glob, and the glob itself."""
    start = re.split(r"[*?\[]", glob, maxsplit=1)[0]
    keys = map(tags.key_in, index.tags([tags.key_prefix(prefix, start) for prefix in scope_prefixes]))
    return {glob, *(key for key in [*keys, *policy.aliases.values()] if fnmatchcase(key, glob))}
