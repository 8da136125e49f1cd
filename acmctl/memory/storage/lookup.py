"""Loading only the events that bear on a question, so that its cost does not grow with the ledger."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from acmctl.memory.events import Event, Scope, clean_key
from acmctl.memory.scopes import apart
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy


def related(index: Index, policy: MemoryPolicy, prefixes: Iterable[str], dependents: bool = False) -> list[Event]:
    """The events that the prefixes find, and all that their status rests on. `dependents` adds what rests on them."""
    events: dict[str, Event] = {}
    seen: set[str] = set()
    wanted = set(prefixes)
    while wanted := wanted - seen:
        seen |= wanted
        fresh = [event for event in index.events(wanted) if event.id not in events]
        events.update((event.id, event) for event in fresh)
        wanted = {tag for event in fresh for tag in tags.bearing_on(event, policy, dependents)}
    return list(events.values())


def around(index: Index, policy: MemoryPolicy, new: Iterable[Event]) -> list[Event]:
    """The events that bear on new ones, or whose entries those can change."""
    return related(index, policy, {tag for event in new for tag in tags.bearing_on(event, policy, True)}, True)


def named(index: Index, policy: MemoryPolicy, targets: Iterable[str], scope: Scope) -> list[Event]:
    """`related`, for words that may each be an id, or a key within `scope`."""
    words = [clean_key(target) for target in targets]
    said = index.events({tags.of_name(word) for word in words})  # every tenant may have a record with that id
    ours = [tags.of_event(event.id) for event in said if not apart(scope, event.scope)]
    return related(index, policy, [*keyed(policy, [tags.within(scope)], words), *ours], True)


def within(index: Index, policy: MemoryPolicy, scope: Scope) -> list[Event]:
    """At least the events that give the entries within `scope` their status."""
    return related(index, policy, [tags.within(scope)]) if scope else index.all_events()


def of_slots(index: Index, policy: MemoryPolicy, slots: Iterable[tuple[Scope, str]]) -> list[Event]:
    """The events of each key in just its scope, under any of the key's spellings."""
    return index.events({tag for scope, key in slots for tag in keyed(policy, [tags.exactly(scope)], [key])})


def known(index: Index, ids: Iterable[str]) -> set[str]:
    """Those of the ids that an event or a stub has."""
    by_tag = {tags.of_event(id): id for id in ids}
    return {by_tag[tag] for tag in index.occupied(by_tag)}


def in_use(index: Index, scopes: Iterable[Scope]) -> dict[str, Scope]:
    """Those of the scopes that hold anything, by their prefix."""
    by_prefix = {tags.exactly(scope): scope for scope in scopes}
    return {prefix: by_prefix[prefix] for prefix in sorted(index.occupied(by_prefix))}


def keyed(policy: MemoryPolicy, shelves: Collection[str], keys: Iterable[str]) -> set[str]:
    return {tags.keyed(shelf, spelling) for key in keys for spelling in policy.spellings(key) for shelf in shelves}


def keys_like(index: Index, policy: MemoryPolicy, shelves: Collection[str], glob: str) -> set[str]:
    start = re.split(r"[*?\[]", glob, maxsplit=1)[0]
    keys = map(tags.key_in, index.tags([tags.key_prefix(shelf, start) for shelf in shelves]))
    return {glob, *(key for key in [*keys, *policy.aliases.values()] if fnmatchcase(key, glob))}
