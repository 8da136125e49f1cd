"""Fills a budget from a table of tiers. Compaction, `checkpoint` and `anticipate` each have a table of their own.

To keep a new kind of text, write a function that yields its candidates, and give it a row in the table.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

Context = TypeVar("Context", contravariant=True)
Candidate = TypeVar("Candidate", covariant=True)
Taken = TypeVar("Taken", contravariant=True)

_MOST_MISSES = 40  # candidates in a row that do not fit, after which a tier counts as full


@dataclass(frozen=True)
class Tier(Generic[Context, Candidate]):
    """One kind of text to keep, with its share of the room."""

    reason: str
    """Why its text is kept, in words for the user."""
    candidates: Callable[[Context], Iterable[Candidate]]
    """Yields what the tier would take, the best first. Each candidate is taken whole or not at all."""
    share: float = 1
    """The part that it may use of the room that the tiers before it have left."""
    skips: bool = True
    """Whether it goes on to the next candidate when one does not fit."""


class Basket(Protocol[Taken]):
    """What has been taken so far."""

    used: float

    def take(self, candidate: Taken, reason: str, limit: float) -> bool:
        """Add the candidate and return True, unless `used` would then be over `limit`."""


def fill(basket: Basket[Taken], tiers: Iterable[Tier[Context, Taken]], context: Context, room: float) -> None:
    """Take each tier's candidates in turn, as far as its share of the room allows."""
    for tier in tiers:
        limit, misses = basket.used + tier.share * max(room - basket.used, 0), 0
        for candidate in tier.candidates(context):
            misses = 0 if basket.take(candidate, tier.reason, limit) else misses + 1
            if misses > _MOST_MISSES * tier.skips:
                break
