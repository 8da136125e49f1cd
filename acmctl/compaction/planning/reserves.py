"""How much room stable mode sets aside for tiers before it plans. table.py gives the share that each may have.

These are estimates from running totals, since the size of every compaction must be known without planning it.
"""

from collections.abc import Callable
from typing import NamedTuple

from acmctl.compaction.planning.context import FIRST_RECORDS, results_with_records
from acmctl.compaction.planning.history import History, size, within

OVERHEAD = 100  # tokens for the markers and partners that a text needs beside it
_DIALOGUE_SHARE = 0.25  # of the spare room


class Reserve(NamedTuple):
    """Room that is set aside for one or more tiers."""

    wanted: Callable[[History, int, int], float]
    """Returns the tokens that it asks for, given the history, the budget and the room beside the essential text."""
    share: float
    """The most that it gets of the room that the reserves before it have left."""


def briefing(history: History, budget: int, spare: int) -> float:
    """Return the size of what defines the task."""
    return size(history.briefing) + OVERHEAD * bool(history.briefing)


def actions_and_decisions(history: History, budget: int, spare: int) -> float:
    """Return the size of the actions, the user's words in results, and the current mode."""
    return history.held_tokens


def dialogue(history: History, budget: int, spare: int) -> float:
    """Return the size of the dialogue and the client's own instructions, up to a quarter of the spare room."""
    return min(history.dialogue_tokens + size(history.asked(budget).boilerplate), _DIALOGUE_SHARE * spare)


def records(history: History, budget: int, spare: int) -> float:
    """Return the size of the recent JSON records that outrank the dialogue."""
    return min(size(results_with_records(within(history.backwards(), budget))), FIRST_RECORDS)
