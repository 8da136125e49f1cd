"""The tags under which a store files an event, and the prefixes that find it again.

A tag is a letter, a digest of what the letter stands for, perhaps a key, and a line end. Keys are filed by scope, so a
question reads no other tenant's events. A change here is a new layout of the index and of PostgreSQL's schema.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache

from acmctl.memory.entries import ENTRY_ID
from acmctl.memory.events import LONGEST_KEY, Event, Scope
from acmctl.memory.scopes import narrowest
from acmctl.policy.memory import MemoryPolicy

_HEAD = 17  # characters before the key
ANY_MARK = "m"


def filed_under(event: Event) -> set[str]:
    tags = {of_event(event.id), *map(of_mark, event.marks), *map(_needing, event.depends_on)}
    tags.update(_naming(name, event) for name in _acted_on(event))
    if event.key:
        shelves = [exactly(event.scope), within({}), *(within({level: name}) for level, name in event.scope.items())]
        tags.update(keyed(shelf, event.key) for shelf in shelves)
    if record := event.store_record:
        tags.add(of_store(record.store))
    return tags


def bearing_on(event: Event, policy: MemoryPolicy, dependents: bool) -> Iterator[str]:
    """The prefixes of the events that can change what this one's entries are, or with `dependents` be changed by it."""
    if event.key:
        yield from (keyed(exactly(event.scope), key) for key in policy.spellings(event.key))
    yield from map(of_name, [*event.depends_on, *ENTRY_ID.findall(event.reason or "")])  # to know which to hide
    for name in _acted_on(event):
        yield from {_naming(name, event), f"{of_name(name)}\n"} if event.key else [of_name(name)]
        yield from [_needing(name)] if dependents else []


def exactly(scope: Scope) -> str:
    return _shelf("s", *sorted(scope.items()))


def within(scope: Scope) -> str:
    """Finds all that a filter of several pairs selects, and more: it goes by the narrowest."""
    return _shelf("w", (level := narrowest(scope), scope[level])) if scope else _shelf("w")


def keyed(shelf: str, key: str) -> str:
    return f"{key_prefix(shelf, key)}\n"


def key_prefix(shelf: str, start: str) -> str:
    return shelf + start[:LONGEST_KEY].replace("\0", " ")


def key_in(tag: str) -> str:
    return tag[_HEAD:-1]


def of_event(id: str) -> str:
    return f"e{_digest(id)}\n"


def of_name(name: str) -> str:
    """An entry's id or alias, in any scope."""
    return f"n{_digest(name)}"


def of_mark(mark: str) -> str:
    return f"{ANY_MARK}{_digest(mark)}\n"


def of_store(store: str) -> str:
    return f"r{_digest(store)}\n"


def _acted_on(event: Event) -> Iterable[str]:
    return event.names[: -len(event.depends_on) or None]


def _naming(name: str, event: Event) -> str:
    """Many tenants may use one alias, each for an entry of their own."""
    is_local = event.key and not ENTRY_ID.fullmatch(name)
    return f"{of_name(name)}{exactly(event.scope) if is_local else ''}\n"


def _needing(name: str) -> str:
    return f"d{_digest(name)}\n"


@lru_cache(4096)
def _shelf(letter: str, *pairs: tuple[str, str]) -> str:
    return letter + _digest("".join(f"{level}={len(name)}:{name}" for level, name in pairs))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
