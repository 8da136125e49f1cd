"""The passages that a checkpoint has taken so far, and how one is cut to fit."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint.items import Passage
from acmctl.handoff.checkpoint.page import heading, render_passage
from acmctl.signals.dialogue import asks

_CONTEXT_TOKENS = 70  # tokens of a message that is shown because another needs it
_MIN_LENGTH = 60  # characters; a shorter part of a message says nothing
_BREAKS = ("\n", ". ", " ")


class Candidate(NamedTuple):
    """A passage that a tier offers for the checkpoint, with a limit on its size."""

    passage: Passage
    tokens: float
    """The most that it may take."""


class Selection:
    """The passages that a checkpoint has taken so far, and the tokens that they use."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.used = 0.0
        self.shown: dict[Passage, Passage] = {}
        """Each passage that is taken, with the part of it that is shown."""
        self._count, self._headings = cache(tokenizer.count), set[str]()

    def take(self, candidate: Candidate, reason: str, limit: float) -> bool:
        """Show a passage, or more of it, with the messages that it needs. Return False if that would pass `limit`."""
        wanted = [candidate]
        while (needed := wanted[0].passage.needs) and needed not in self.shown:
            wanted.insert(0, Candidate(needed, _CONTEXT_TOKENS))
        headings = {heading(passage) for passage, _ in wanted} - self._headings
        used, parts = self.used + sum(self._count(f"\n## {title}\n") for title in headings), {}
        for passage, most in wanted:
            paid = self._tokens_of(self.shown[passage]) if passage in self.shown else 0
            part = self._cut_to_fit(passage, min(most, limit - used + paid))
            if not part or self._tokens_of(part) <= paid:
                return passage in self.shown
            parts[passage], used = part, used + self._tokens_of(part) - paid
        self.shown, self._headings, self.used = self.shown | parts, self._headings | headings, used
        return True

    def _tokens_of(self, passage: Passage) -> int:
        """Return the tokens that a passage takes on the page."""
        return self._count(render_passage(passage) + "\n")

    def _cut_to_fit(self, passage: Passage, tokens: float) -> Passage | None:
        """Return as much of a passage as fits in `tokens`, or None if no useful part does.

        A failure loses its last lines of evidence, and a message loses its middle.
        """
        part, length = passage, max(len(item.quote) for item in passage.items)
        while (cost := self._tokens_of(part)) > tokens:
            length = int(length * min(tokens / cost, 0.9))
            if passage.section == "failure" and len(part.items) > 1:
                part = replace(part, items=part.items[:-1])
            elif passage.weight and length >= _MIN_LENGTH:
                part = _without_middle(passage, length)
            else:
                return None
        return part


def _without_middle(passage: Passage, length: int) -> Passage:
    """Return the passage with its longest quote cut to `length` characters, taken from its start and its end.

    More of the end is kept if the message asks something, since a question often follows pasted text.
    """
    item = max((one for one in passage.items if one.status != "revises"), key=lambda item: len(item.quote))
    if len(item.quote) <= length:
        return passage
    tail = length * 3 // 5 if asks(item.quote) else length // 3 if length > 6 * _MIN_LENGTH else 0
    start, end = item.quote[: length - tail], item.quote[len(item.quote) - tail :]
    stop = next((at + 1 for gap in _BREAKS if (at := start.rfind(gap, len(start) // 2)) > 0), None)
    resume = next((at + 1 for gap in _BREAKS if (at := end.find(gap, 0, len(end) * 2 // 3)) >= 0), 0)
    ends = [replace(item, quote=quote, cut=True) for quote in (start[:stop].strip(), end[resume:].strip()) if quote]
    return replace(passage, items=tuple(new for old in passage.items for new in (ends if old is item else [old])))
