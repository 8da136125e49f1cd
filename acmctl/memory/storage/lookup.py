"""Loading only the events that bear on a question, so that its cost does not grow with the ledger."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from acmctl.base.tokens import tokenizer_for
from acmctl.memory.events import Event, clean_key
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.storage.index import Index
from acmctl.policy.memory import MemoryPolicy


def related(index: Index, policy: MemoryPolicy, keys: Iterable[str] = (), names: Iterable[str] = ()) -> list[Event]:
    """All events of these keys and of the entries so named, and of whatever is linked to them by an id."""
    events: list[Event] = []
    seen_keys: set[str] = set()
    seen_names = set(names)
    wanted = {*keys, *index.keys_naming(seen_names)}
    while wanted := {spelling for key in wanted for spelling in policy.spellings(key)} - seen_keys:
        seen_keys |= wanted
        events += (found := index.events_of(wanted))
        fresh = {name for event in found for name in event.names} - seen_names
        seen_names |= fresh
        wanted = set(index.keys_naming(fresh))
    return events


def named(index: Index, policy: MemoryPolicy, targets: Iterable[str]) -> list[Event]:
    """`related`, for words that may each be a key or an id."""
    words = [clean_key(target) for target in targets]
    return related(index, policy, words, words)


def keys_like(index: Index, policy: MemoryPolicy, glob: str) -> set[str]:
    """SQLite reads brackets in its own way, so it is asked only for what comes before them."""
    keys = index.keys_matching(re.sub(r"\[.*", "*", glob, flags=re.DOTALL))
    return {glob, *(key for key in [*keys, *policy.aliases.values()] if fnmatchcase(key, glob))}


def keys_unasked(index: Index, policy: MemoryPolicy) -> set[str]:
    """The keys whose entries may be retrieved though they do not match the query."""
    modes = ("always", "recent")
    keys = index.keys_of_kinds(kind for kind, rules in policy.kinds.items() if rules.mode in modes)
    globs = (glob.partition("=")[0] for glob, rules in policy.keys.items() if rules.mode in modes)
    return {*keys, *policy.aliases, *(key for glob in globs for key in keys_like(index, policy, glob))}


def shortest_lines(index: Index, policy: MemoryPolicy, keys: Iterable[str]) -> dict[str, int]:
    """The fewest tokens that an entry of each key takes in a prompt. It costs much less than the entries' state."""
    said = [(event.key, event.value) for event in index.events_of(keys) if event.value is not None]
    lines = [f"- {value}" if is_unkeyed(key) else f"- {policy.canonical(key)}: {value}" for key, value in said]
    shortest: dict[str, int] = {}
    for (key, _), tokens in zip(said, tokenizer_for().counts(lines), strict=True):
        shortest[key] = min(tokens, shortest.get(key, tokens))
    return shortest
