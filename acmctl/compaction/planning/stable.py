"""Stable mode: between two compactions the output only grows at its end, so the provider's prompt cache holds."""

from dataclasses import replace

from acmctl.base.errors import BudgetError
from acmctl.compaction.markers import has_room
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.chunks import Outlines
from acmctl.compaction.planning.history import History, size
from acmctl.compaction.planning.planner import plan
from acmctl.compaction.planning.reserves import OVERHEAD
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.planning.table import RESERVES
from acmctl.signals.roles import role_of
from acmctl.trace.model import Segment
from acmctl.trace.thread import Thread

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
        self._history, self._outlines = History(thread, settings.policy), Outlines()
        self._plan = Plan()
        self._passed = self._tokens = self._studied = 0
        self._broken = False

    def advance(self) -> Plan:
        """Return the plan for the thread as it now stands."""
        segments = self._thread.segments
        if self._settings.waits_for_reply and not any(map(self._is_request, reversed(segments))):
            return self._plan
        if point := self._last_compaction_point():
            self._passed, self._broken = point - 1, True
        for segment in segments[self._passed :]:
            self._passed += 1
            self._tokens += segment.tokens
            self._broken = self._broken or self._breaks_plan(segment)
            if self._needs_new_plan() and self._is_request(segment):
                try:
                    self._plan = self._plan_at(self._passed)
                except BudgetError:  # it matters only if it is still so at the end
                    continue
                self._tokens, self._broken = self._plan.tokens, False
        if not self._needs_new_plan():
            return self._plan
        try:
            return self._plan_at(len(segments))
        finally:  # the last step is not complete, and may read otherwise once it is
            for segment in self._history.newest:
                self._outlines.pop(segment, None)

    def study_next(self) -> bool:
        """Analyse one more segment ahead of the compaction that will need it. Return False if none was left."""
        if self._studied >= self._passed:
            return False
        segment = self._thread.segments[self._studied]
        self._studied += 1
        if segment.partner or segment.call_id is None:  # half of a pair may read otherwise once the other has come
            outline = self._outlines[segment]
            outline.names, outline.lines  # noqa: B018
        return True

    def _last_compaction_point(self) -> int:
        """Return the length of the thread at the last compaction among the new segments, or 0 if there is none."""
        point = 0
        for segment in self._thread.segments[self._ahead.end :]:
            self._estimate += segment.tokens
            if self._estimate > self._settings.budget and self._is_request(segment):
                point = segment.index + 1
                self._ahead.grow(point)
                self._estimate = level_for(self._ahead, self._settings)
        self._ahead.grow(len(self._thread.segments))
        return point

    def _plan_at(self, end: int) -> Plan:
        """Return a new plan for the first `end` segments."""
        self._history.grow(end)
        settings = self._settings
        if settings.read_back_of:
            settings = replace(settings, read_back=settings.read_back_of(self._thread.segments[:end]))
        return plan(self._history, self._outlines, settings, level_for(self._history, settings))

    def _is_request(self, last: Segment) -> bool:
        """True if the model could be called once this segment has come."""
        steps = self._thread.steps
        if self._settings.waits_for_reply and not (steps and steps[0].segments[0].index < last.index):
            return False
        return not last.by_agent and self._thread.can_send_after(last.index + 1)

    def _needs_new_plan(self) -> bool:
        """True if the output is over the budget, or a later segment has made the plan invalid."""
        return self._broken or self._tokens > self._settings.budget

    def _breaks_plan(self, segment: Segment) -> bool:
        """True if the plan cannot stand once this segment follows it."""
        plan = self._plan
        if not plan.end:
            return False
        joins = segment.step.segments[:1] if segment.step and (segment.by_agent or segment.keep_with_reply) else []
        if any(origin and not plan.keeps(origin) for origin in (segment.caller, segment.loader)):
            return True
        needed = [segment.partner, *joins]
        if any(s and not plan.keeps(s) and (s.keep_with_reply or s.kind in ("call", "result")) for s in needed):
            return True
        if role_of(segment) == "pointer":
            self._history.grow(segment.index + 1)
            read = self._history.work.files.targets.get(segment)
            return bool(read and not plan.keeps_whole(read))
        return (plan.unmarked and has_room(segment)) or (segment.by_agent and plan.cut_step not in (None, segment.step))


def level_for(history: History, settings: Settings) -> int:
    """Return the size to compact to: the essentials, the reserves, and `low_water` of the rest."""
    budget, (system, request, question, _) = settings.budget, history.asked(settings.budget)
    asked = {*history.required, *system, *request, *question}
    pinned = (s.tokens if at is None else min(s.tokens, _PINNED * len(at)) for s, at in history.pinned.items())
    fixed, newest = OVERHEAD + size(asked) + sum(pinned), size(s for s in history.newest if s not in asked)
    if fixed > budget:  # the request is cut
        fixed -= max(size(request) - budget // 2, 0)
    if fixed > budget:  # so is the system text
        return budget * 7 // 8
    spare = budget - fixed
    room = spare - (newest if newest <= spare else spare // 2)
    for reserve in () if settings.policy.strategy == "window" else RESERVES:
        room -= int(min(reserve.wanted(history, budget, spare), reserve.share * room))
    return budget - int((1 - settings.policy.low_water) * room)
