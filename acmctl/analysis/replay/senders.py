"""What each way of handling a long history sends, given the first `end` segments of a thread."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from itertools import accumulate
from typing import NamedTuple

from acmctl.analysis.replay.client import Restart
from acmctl.base.errors import BudgetError
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.chunks import Outlines
from acmctl.compaction.planning.history import History
from acmctl.compaction.planning.planner import plan
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.planning.stable import StablePlanner
from acmctl.trace.containers import Episode
from acmctl.trace.model import Segment


class SentText(NamedTuple):
    """A segment as it is sent. Equal pieces are equal to the provider's cache."""

    segment: Segment
    tokens: int
    text: str


Sender = Callable[[int], list[SentText] | None]
"""A function that returns what is sent of the first `end` segments. None means all of them, unchanged."""


def whole_history(episode: Episode) -> list[SentText]:
    """Return every segment of the episode as it would be sent uncut."""
    return [SentText(segment, segment.tokens, segment.text) for segment in episode.thread.segments]


def send_everything(end: int) -> None:
    """Return None, by which a `Sender` says that the whole history is sent."""
    return


def as_recorded(episode: Episode, restarts: Sequence[Restart]) -> Sender:
    """Return a sender that does what the client did: it sends all, or the newest summary and what follows."""
    pieces = whole_history(episode)

    def send(end: int) -> list[SentText] | None:
        """Return the request up to `end` as sent after the client's last restart, or None if there was none."""
        restart = next((restart for restart in reversed(restarts) if restart.start <= end), None)
        if restart is None:
            return None
        return [SentText(pieces[restart.start].segment, restart.tokens, ""), *pieces[restart.start : end]]

    return send


def sliding_window(episode: Episode, budget: int) -> Sender:
    """Return a sender that keeps the opening prompt, and as many of the newest whole steps as fit the budget."""
    segments, pieces = episode.thread.segments, whole_history(episode)
    sums = [0, *accumulate(piece.tokens for piece in pieces)]
    starts = [s.index for s in segments if not s.step or s is s.step.segments[0]] + [len(segments)]
    opening = next((segment.index for segment in segments if segment.step), len(segments))
    if sums[opening] > budget / 2:  # it would leave no room to work in, so it slides out like the rest
        opening = 0

    def send(end: int) -> list[SentText] | None:
        """Return the opening and the newest steps that fit, or None if the request goes unchanged."""
        if sums[end] <= budget or end <= opening:
            return None
        first = bisect_left(starts, sums[opening] + sums[end] - budget, key=sums.__getitem__)
        return pieces[:opening] + pieces[starts[min(first, len(starts) - 1)] : end]

    return send


class StableSender:
    """A sender that compacts in stable mode, as the proxy does. A request that cannot be made to fit goes whole."""

    def __init__(self, episode: Episode, settings: Settings) -> None:
        self._episode, self._whole = episode, whole_history(episode)
        for segment in episode.thread.segments:
            segment.memo.clear()  # so that the time taken includes the analysis, whatever ran before
        self._growing = copy(episode.thread)
        self._growing.segments = []
        self._replay = StablePlanner(self._growing, settings)
        self.plan = Plan()
        self._planned: list[SentText] = []

    def __call__(self, end: int) -> list[SentText] | None:
        """Return what is sent of the first `end` segments, or None if they cannot be made to fit."""
        self._growing.segments += self._episode.thread.segments[len(self._growing.segments) : end]
        try:
            plan = self._replay.advance()
        except BudgetError:
            return None
        if plan is not self.plan:
            self.plan, self._planned = plan, _sent_texts(plan)
        return self._planned + self._whole[plan.end : end]


def compacting_at(episode: Episode, settings: Settings, size: int) -> Sender:
    """Return a sender that acts as the plugin: whenever the history reaches `size`, it compacts the original."""
    pieces, thread = whole_history(episode), copy(episode.thread)
    sums = [0, *accumulate(piece.tokens for piece in pieces)]
    thread.segments = []
    history, outlines = History(thread, settings.policy), Outlines()
    kept, kept_tokens, start = list[SentText](), 0, 0

    def send(end: int) -> list[SentText] | None:
        """Return the request up to `end`, compacting when it reaches `size`. It is None before the first compaction."""
        nonlocal kept, kept_tokens, start
        if kept_tokens + sums[end] - sums[start] >= size and sums[end] > settings.budget:
            thread.segments += episode.thread.segments[len(thread.segments) : end]
            history.grow(end)
            with suppress(BudgetError):  # the request then counts as over the budget
                chosen = plan(history, outlines, settings, settings.budget)
                kept, kept_tokens, start = _sent_texts(chosen), chosen.tokens, end
        return kept + pieces[start:end] if start else None

    return send


def _sent_texts(plan: Plan) -> list[SentText]:
    """Return the kept segments and placeholders of a plan as they are sent, in the conversation's order."""
    pieces = [SentText(segment, stand_in.tokens, stand_in.texts[0]) for segment, stand_in in plan.placeholders.items()]
    for segment, decision in plan.kept.items():
        texts = (decision.texts.get(index, text) for index, text in enumerate(segment.texts))
        pieces.append(SentText(segment, decision.tokens, "\n".join(texts)))
    return sorted(pieces, key=lambda piece: piece.segment.index)
