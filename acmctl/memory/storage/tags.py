"""The tags under which a store files an event, and the prefixes that find it again.

A tag is a letter, a digest of what the letter stands for, perhaps a key, and a line end. Keys are filed by scope, so a
question reads no other tenant's events. A change here is a new layout of the index and of PostgreSQL's schema.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache

from acmctl.memory.entries import ENTRY_ID
from acmctl.memory.events import LONGEST_KEY, Event, Scope
from acmctl.memory.scopes import narrowest_level
from acmctl.policy.memory import MemoryPolicy

_KEY_START = 17  # characters before the key
ANY_MARK = "m"


def tags_of_event(event: Event) -> set[str]:
    """Return all the tags under which a store files this event."""
    tags = {of_event(event.id), *map(of_mark, event.marks), *map(_dependency_tag, event.depends_on)}
    tags.update(_name_tag(name, event) for name in _names_acted_on(event))
    if event.key:
        prefixes = [
            of_exact_scope(event.scope),
            within_scope({}),
            *(within_scope({level: name}) for level, name in event.scope.items()),
        ]
        tags.update(of_key(prefix, event.key) for prefix in prefixes)
    if record := event.store_record:
        tags.add(of_store(record.store))
    return tags


def related_prefixes(event: Event, policy: MemoryPolicy, dependents: bool) -> Iterator[str]:
    """Yield the tag prefixes of the events that can affect this event's entries.

    With `dependents`, also yield those of the events that depend on these entries.
    """
    if event.key:
        yield from (of_key(of_exact_scope(event.scope), key) for key in policy.spellings(event.key))
    yield from map(of_name, event.depends_on)
    if event.reason:  # the entries that it names may be of other scopes, and must then be hidden
        yield from map(of_name, ENTRY_ID.findall(event.reason))
    for name in _names_acted_on(event):
        yield _name_tag(name, event) if event.key else of_name(name)
        if event.key and not ENTRY_ID.fullmatch(name):  # an event without a key files an alias under no scope
            yield f"{of_name(name)}\n"
        if dependents:
            yield _dependency_tag(name)


def of_exact_scope(scope: Scope) -> str:
    """Return the tag prefix of the events in exactly this scope."""
    return _scope_prefix("s", *sorted(scope.items()))


def within_scope(scope: Scope) -> str:
    """Return a tag prefix for all events within the scope. It uses only the narrowest level, so it may find more."""
    return _scope_prefix("w", (level := narrowest_level(scope), scope[level])) if scope else _scope_prefix("w")


def of_key(prefix: str, key: str) -> str:
    """Return the whole tag of a key under a scope's prefix."""
    return f"{key_prefix(prefix, key)}\n"


def key_prefix(prefix: str, start: str) -> str:
    """Return the tag prefix of the keys that begin with `start`, under a scope's prefix."""
    return prefix + start[:LONGEST_KEY].replace("\0", " ")


def key_in(tag: str) -> str:
    """Return the key that a key's tag contains."""
    return tag[_KEY_START:-1]


def without_key(tag: str) -> str:
    """Return the tag's letter and digest. As a prefix they find the tag's events too, as a scope finds its keys."""
    return tag[:_KEY_START]


def of_event(id: str) -> str:
    """Return the tag of the event with this id."""
    return f"e{_digest(id)}\n"


def of_name(name: str) -> str:
    """Return the tag prefix of the events that name this entry id or alias, in any scope."""
    return f"n{_digest(name)}"


def of_mark(mark: str) -> str:
    """Return the tag of the events that carry this digest of purged content."""
    return f"{ANY_MARK}{_digest(mark)}\n"


def of_store(store: str) -> str:
    """Return the tag of the events about records of this other store."""
    return f"r{_digest(store)}\n"


def _names_acted_on(event: Event) -> Iterable[str]:
    """Return the names of the entries that the event mentions, except those that it only depends on."""
    return event.names[: -len(event.depends_on) or None]


def _name_tag(name: str, event: Event) -> str:
    """Return the tag for an entry's name. An alias is tagged with its scope, since many tenants may use it."""
    is_local = event.key and not ENTRY_ID.fullmatch(name)
    return f"{of_name(name)}{of_exact_scope(event.scope) if is_local else ''}\n"


def _dependency_tag(name: str) -> str:
    """Return the tag of the events that depend on the entry with this name."""
    return f"d{_digest(name)}\n"


@lru_cache(4096)
def _scope_prefix(letter: str, *pairs: tuple[str, str]) -> str:
    """Return a tag prefix made of the letter and a digest of the scope's levels and names."""
    return letter + _digest("".join(f"{level}={len(name)}:{name}" for level, name in pairs))


def _digest(text: str) -> str:
    """Return a digest of the text, in 16 hexadecimal digits."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
