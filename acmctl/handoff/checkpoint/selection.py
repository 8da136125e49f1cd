"""The groups that a checkpoint has taken so far, and how one is cut to fit."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint.items import ItemGroup
from acmctl.handoff.checkpoint.page import heading, render_group
from acmctl.signals.dialogue import asks

_CONTEXT_TOKENS = 70  # tokens of a message that is shown because another needs it
_MIN_LENGTH = 60  # characters; a shorter part of a message says nothing
_BREAKS = ("\n", ". ", " ")


class Candidate(NamedTuple):
    """A group that a tier offers for the checkpoint, with a limit on its size."""

    group: ItemGroup
    tokens: float
    """The most that it may take."""


class Selection:
    """The groups that a checkpoint has taken so far, and the tokens that they use."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.used = 0.0
        self.shown: dict[ItemGroup, ItemGroup] = {}
        """Each group that is taken, with the part of it that is shown."""
        self._count, self._headings = cache(tokenizer.count), set[str]()

    def take(self, candidate: Candidate, reason: str, limit: float) -> bool:
        """Show a group, or more of it, with the messages that it needs. Return False if that would pass `limit`."""
        wanted = [candidate]
        while (needed := wanted[0].group.needs) and needed not in self.shown:
            wanted.insert(0, Candidate(needed, _CONTEXT_TOKENS))
        headings = {heading(group) for group, _ in wanted} - self._headings
        used, parts = self.used + sum(self._count(f"\n## {title}\n") for title in headings), {}
        for group, most in wanted:
            paid = self._tokens_of(self.shown[group]) if group in self.shown else 0
            part = self._cut_to_fit(group, min(most, limit - used + paid))
            if not part or self._tokens_of(part) <= paid:
                return group in self.shown
            parts[group], used = part, used + self._tokens_of(part) - paid
        self.shown, self._headings, self.used = self.shown | parts, self._headings | headings, used
        return True

    def _tokens_of(self, group: ItemGroup) -> int:
        """Return the tokens that a group takes on the page."""
        return self._count(render_group(group) + "\n")

    def _cut_to_fit(self, group: ItemGroup, tokens: float) -> ItemGroup | None:
        """Return as much of a group as fits in `tokens`, or None if no useful part does.

        A failure loses its last lines of evidence, and a message loses its middle.
        """
        part, length = group, max(len(item.quote) for item in group.items)
        while (cost := self._tokens_of(part)) > tokens:
            length = int(length * min(tokens / cost, 0.9))
            if group.section == "failure" and len(part.items) > 1:
                part = replace(part, items=part.items[:-1])
            elif group.weight and length >= _MIN_LENGTH:
                part = _without_middle(group, length)
            else:
                return None
        return part


def _without_middle(group: ItemGroup, length: int) -> ItemGroup:
    """Return the group of items with its longest quote cut to `length` characters, taken from its start and its end.

    More of the end is kept if the message asks something, since a question often follows pasted text.
    """
    item = max((one for one in group.items if one.status != "revises"), key=lambda item: len(item.quote))
    if len(item.quote) <= length:
        return group
    tail = length * 3 // 5 if asks(item.quote) else length // 3 if length > 6 * _MIN_LENGTH else 0
    start, end = item.quote[: length - tail], item.quote[len(item.quote) - tail :]
    stop = next((at + 1 for gap in _BREAKS if (at := start.rfind(gap, len(start) // 2)) > 0), None)
    resume = next((at + 1 for gap in _BREAKS if (at := end.find(gap, 0, len(end) * 2 // 3)) >= 0), 0)
    ends = [replace(item, quote=quote, cut=True) for quote in (start[:stop].strip(), end[resume:].strip()) if quote]
    return replace(group, items=tuple(new for old in group.items for new in (ends if old is item else [old])))
