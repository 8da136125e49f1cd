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
"""None stands for the whole history, which it would take ever longer to list."""


def whole(episode: Episode) -> list[SentText]:
    return [SentText(segment, segment.tokens, segment.text) for segment in episode.thread.segments]


def everything(end: int) -> None:
    return None


def as_recorded(episode: Episode, restarts: Sequence[Restart]) -> Sender:
    """The whole history, or what follows the client's own newest summary."""
    pieces = whole(episode)

    def send(end: int) -> list[SentText] | None:
        restart = next((restart for restart in reversed(restarts) if restart.start <= end), None)
        if restart is None:
            return None
        return [SentText(pieces[restart.start].segment, restart.tokens, ""), *pieces[restart.start : end]]

    return send


def sliding(episode: Episode, budget: int) -> Sender:
    """All that comes before the first step, then as many of the newest whole steps and messages as fit."""
    segments, pieces = episode.thread.segments, whole(episode)
    sums = [0, *accumulate(piece.tokens for piece in pieces)]
    starts = [s.index for s in segments if not s.step or s is s.step.segments[0]] + [len(segments)]
    opening = next((segment.index for segment in segments if segment.step), len(segments))
    if sums[opening] > budget / 2:  # it would leave no room to work in, so it slides out like the rest
        opening = 0

    def send(end: int) -> list[SentText] | None:
        if sums[end] <= budget or end <= opening:
            return None
        first = bisect_left(starts, sums[opening] + sums[end] - budget, key=sums.__getitem__)
        return pieces[:opening] + pieces[starts[min(first, len(starts) - 1)] : end]

    return send


class Stable:
    """Stable mode, shown a thread that grows. As in the proxy, a request that cannot be made to fit goes whole."""

    def __init__(self, episode: Episode, settings: Settings) -> None:
        self._episode, self._whole = episode, whole(episode)
        for segment in episode.thread.segments:
            segment.memo.clear()  # so that the time taken includes the analysis, whatever ran before
        self._growing = copy(episode.thread)
        self._growing.segments = []
        self._replay = StablePlanner(self._growing, settings)
        self.plan = Plan()
        self._planned: list[SentText] = []

    def __call__(self, end: int) -> list[SentText] | None:
        self._growing.segments += self._episode.thread.segments[len(self._growing.segments) : end]
        try:
            plan = self._replay.advance()
        except BudgetError:
            return None
        if plan is not self.plan:
            self.plan, self._planned = plan, _pieces(plan)
        return self._planned + self._whole[plan.end : end]


def compacting_at(episode: Episode, settings: Settings, size: int) -> Sender:
    """The plugin: once the history reaches `size`, all of the original so far is compacted to the budget."""
    pieces, thread = whole(episode), copy(episode.thread)
    sums = [0, *accumulate(piece.tokens for piece in pieces)]
    thread.segments = []
    history, outlines = History(thread, settings.policy), Outlines()
    kept, kept_tokens, start = list[SentText](), 0, 0

    def send(end: int) -> list[SentText] | None:
        nonlocal kept, kept_tokens, start
        if kept_tokens + sums[end] - sums[start] >= size and sums[end] > settings.budget:
            thread.segments += episode.thread.segments[len(thread.segments) : end]
            history.grow(end)
            with suppress(BudgetError):  # the request then counts as over the budget
                chosen = plan(history, outlines, settings, settings.budget)
                kept, kept_tokens, start = _pieces(chosen), chosen.tokens, end
        return kept + pieces[start:end] if start else None

    return send


def _pieces(plan: Plan) -> list[SentText]:
    pieces = [SentText(segment, stand_in.tokens, stand_in.texts[0]) for segment, stand_in in plan.placeholders.items()]
    for segment, decision in plan.kept.items():
        texts = (decision.texts.get(index, text) for index, text in enumerate(segment.texts))
        pieces.append(SentText(segment, decision.tokens, "\n".join(texts)))
    return sorted(pieces, key=lambda piece: piece.segment.index)
