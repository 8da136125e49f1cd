"""Following values to the entries that they name: `db.primary: pg-7` leads to `host.pg-7.region`."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from acmctl.base.words import query_terms, words
from acmctl.memory.entries import Entry
from acmctl.memory.events import normalised
from acmctl.memory.prompt import is_unkeyed

WEIGHT_KEPT_PER_HOP = 0.8
"""What a step keeps of its weight, if its key holds no word of the query that the way to it lacks."""
_PARTS = re.compile(r"[./:]|#(?=\w)")
_MENTION = re.compile(r"[\w-]+(?:[./:#][\w-]+)+")


class Hop(NamedTuple):
    """An entry that the walk has reached."""

    entry: Entry
    source: Entry | None
    """The entry whose value named it. None for one at which the walk began."""


class KeyFinder:
    """Finds the keys that a value names."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._folded = {key: normalised(key) for key in keys}

    def keys(self, value: str) -> set[str]:
        """Return the keys that the value quotes, or that contain it as whole parts, ignoring case and punctuation."""
        found = {word for word in _MENTION.findall(value) if word in self._folded}
        if wanted := [word for part in _parts(normalised(value)) for word in part]:
            longest = max(wanted, key=len)
            near = [key for key, folded in self._folded.items() if longest in folded]
            found.update(key for key in near if _has_parts(self._folded[key], wanted) and not is_unkeyed(key))
        return found


def _parts(text: str) -> list[list[str]]:
    """Return the words of each part of a key, such as each part between dots."""
    return [words(part) for part in _PARTS.split(text)]


def _has_parts(key: str, wanted: list[str]) -> bool:
    """Return True if some consecutive parts of the key consist of exactly the wanted words."""
    parts = _parts(key)
    for start in range(len(parts)):
        run: list[str] = []
        for part in parts[start:]:
            if (run := run + part) == wanted:
                return True
            if len(run) >= len(wanted):
                break
    return False


def walk(
    starts: Sequence[tuple[float, Entry]], named_by: Callable[[str], list[Entry]], query: str, hops: int
) -> Iterator[Hop]:
    """Yield each entry within `hops` links of a start, once, with the highest weight first.

    Of equal weights the one found last comes first, so that a chain is read to its end before the next begins.
    """
    order = count(0, -1)
    queue = [(-weight, next(order), hops, _stems(query), Hop(entry, None)) for weight, entry in reversed(starts)]
    heapq.heapify(queue)
    most_left: dict[str, int] = {}
    while queue:
        weight, _, left, unmet, step = heapq.heappop(queue)
        entry = step.entry
        if entry.id not in most_left:
            yield step
        elif left <= most_left[entry.id]:  # else a shorter way has been found, which reaches further
            continue
        most_left[entry.id] = left
        unmet = unmet - _stems(entry.key)
        for named in reversed(named_by(entry.value)) if left else ():
            kept = WEIGHT_KEPT_PER_HOP if unmet.isdisjoint(_stems(named.key)) else 1
            heapq.heappush(queue, (weight * kept, next(order), left - 1, unmet, Hop(named, entry)))


def _stems(text: str) -> set[str]:
    """Return the stems of the words that a search for this text would look for."""
    return set(query_terms(text))
