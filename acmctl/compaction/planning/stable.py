"""Stable mode: between two compactions the output only grows at its end, so the provider's prompt cache holds."""

from dataclasses import replace

from acmctl.base.errors import BudgetError
from acmctl.compaction.markers import has_room
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning import tuning
from acmctl.compaction.planning.chunks import Outlines
from acmctl.compaction.planning.history import History, size
from acmctl.compaction.planning.planner import plan
from acmctl.compaction.planning.settings import Allowance, Settings
from acmctl.signals.dialogue import PASTED
from acmctl.signals.roles import role_of
from acmctl.trace.model import Segment
from acmctl.trace.thread import Thread

_OVERHEAD = 100  # tokens for the first marker, and for what the newest step needs beside it
_AROUND = 60  # tokens of markers, and of the opening or the call, that come with a part of the dialogue
_ENDS = 200  # tokens that stay of a pasted text
_PINNED = 150  # tokens of the lines around a match of a pin


class StablePlanner:
    """Follows a growing thread, and compacts wherever a request would cross the budget.

    The answer depends on the thread alone, not on how often or when it was asked for. How far each compaction falls
    is known without planning it, and so is the point of the next. Only the last is ever planned.
    """

    def __init__(self, thread: Thread, settings: Settings) -> None:
        self._thread, self._settings = thread, settings
        self._ahead = History(thread, settings.policy)  # it finds the points of compaction
        self._estimate = 0
        self._history, self._outlines = History(thread, settings.policy), Outlines(settings.tokenizer)
        self._plan = Plan()
        self._passed = self._tokens = self._studied = 0
        self._broken = False

    def advance(self) -> Plan:
        """The plan for the thread as it now stands."""
        segments = self._thread.segments
        if self._settings.waits_for_reply and not any(map(self._is_request, reversed(segments))):
            return self._plan
        if point := self._last_point():
            self._passed, self._broken = point - 1, True
        for segment in segments[self._passed :]:
            self._passed += 1
            self._tokens += segment.tokens
            self._broken = self._broken or self._breaks_plan(segment)
            if self._is_due() and self._is_request(segment):
                try:
                    self._plan = self._plan_at(self._passed)
                except BudgetError:  # it matters only if it is still so at the end
                    continue
                self._tokens, self._broken = self._plan.tokens, False
        if not self._is_due():
            return self._plan
        try:
            return self._plan_at(len(segments))
        finally:  # the last step is not complete, and may read otherwise once it is
            for segment in self._history.newest:
                self._outlines.pop(segment, None)

    def study_next(self) -> bool:
        """Analyse one more segment ahead of the compaction that will need it. False when none is left."""
        if self._studied >= self._passed:
            return False
        segment = self._thread.segments[self._studied]
        self._studied += 1
        if segment.partner or segment.call_id is None:  # half of a pair may read otherwise once the other has come
            self._outlines[segment].lines  # noqa: B018
        return True

    def _last_point(self) -> int:
        """The last point of compaction among the new segments, or 0."""
        point = 0
        for segment in self._thread.segments[self._ahead.end :]:
            self._estimate += segment.tokens
            if self._estimate > self._settings.budget and self._is_request(segment):
                point = segment.index + 1
                self._ahead.grow(point)
                self._estimate = allowance_for(self._ahead, self._settings).total
        self._ahead.grow(len(self._thread.segments))
        return point

    def _plan_at(self, end: int) -> Plan:
        self._history.grow(end)
        allowance = allowance_for(self._history, self._settings)
        settings = self._settings
        if settings.read_back_of:
            settings = replace(settings, read_back=settings.read_back_of(self._thread.segments[:end]))
        return plan(self._history, self._outlines, settings, allowance)

    def _is_request(self, last: Segment) -> bool:
        """True if the model could be called once this segment has come."""
        steps = self._thread.steps
        if self._settings.waits_for_reply and not (steps and steps[0].segments[0].index < last.index):
            return False
        return not last.by_agent and self._thread.settled(last.index + 1)

    def _is_due(self) -> bool:
        return self._broken or self._tokens > self._settings.budget

    def _breaks_plan(self, segment: Segment) -> bool:
        """True if the plan cannot stand once this segment follows it."""
        plan = self._plan
        if not plan.end:
            return False
        joins = segment.step.segments[:1] if segment.step and (segment.by_agent or segment.binds) else []
        if any(origin and not plan.keeps(origin) for origin in (segment.caller, segment.loader)):
            return True
        needed = [segment.partner, *joins]
        if any(s and not plan.keeps(s) and (s.binds or s.kind in ("call", "result")) for s in needed):
            return True
        if role_of(segment) == "pointer":
            self._history.grow(segment.index + 1)
            read = self._history.work.files.targets.get(segment)
            return bool(read and not plan.keeps_whole(read))
        return (plan.unmarked and has_room(segment)) or (segment.by_agent and plan.cut_step not in (None, segment.step))


def allowance_for(history: History, settings: Settings) -> Allowance:
    """How far a compaction falls: to the precious layers, the dialogue, and the policy's `low_water` of the rest."""
    budget, current = settings.budget, history.dialogue.current
    asked = {*history.required, *history.instructions, *current.request, *(current.question * current.is_terse)}
    pinned = (s.tokens if at is None else min(s.tokens, _PINNED * len(at)) for s, at in history.pinned.items())
    fixed, newest = _OVERHEAD + size(asked) + sum(pinned), size(s for s in history.newest if s not in asked)
    if fixed > budget:
        fixed -= max(size(current.request) - budget // 2, 0)
    if fixed > budget:  # the system text is cut
        return Allowance(budget * 7 // 8, 0, 0)
    room = budget - fixed
    room -= newest if newest <= room else room // 2
    if settings.policy.strategy == "window":
        return Allowance(budget - room + int(settings.policy.low_water * room), 0, 0)
    briefing = min(sum(map(_with_its_call, history.briefing)), tuning.STABLE_BRIEFING * room)
    words = said = 0
    for exchange in reversed(history.dialogue.exchanges):
        typed = [segment for segment in exchange.request + exchange.decisions if segment not in asked]
        words += sum(_with_its_call(s) if len(s.text) <= PASTED else _AROUND + _ENDS for s in typed)
        replies = exchange.replies[-200:]
        said += size(typed) + size(replies) + _AROUND * len(replies) + size(exchange.reports[-50:]) // 2
        if words > room:
            break
    dialogue = max(min(words, tuning.STABLE_EXCHANGES * room), min(said, tuning.STABLE_DIALOGUE * room))
    rest = room - briefing - dialogue
    return Allowance(budget - int((1 - settings.policy.low_water) * rest), briefing, dialogue)


def _with_its_call(segment: Segment) -> int:
    call = segment.partner if segment.kind == "result" else None
    return _AROUND + segment.tokens + (call.tokens if call and call.index < segment.index else 0)
