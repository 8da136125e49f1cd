"""Stable mode: between two compactions the output only grows at its end, so the provider's prompt cache holds."""

from collections.abc import Sequence

from acmctl.base.errors import BudgetError
from acmctl.compaction.markers import has_room
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.planner import Settings, plan
from acmctl.trace.thread import Thread


class StablePlanner:
    """Walks a growing thread, and compacts wherever a request would have crossed the budget.

    The answer depends on the thread alone, not on how often or when it was asked for.
    """

    def __init__(self, thread: Thread, settings: Settings, ends: Sequence[int] = ()) -> None:
        """`ends` are the compactions of a thread that starts like this one. Only the last is planned again."""
        self.thread, self.settings = thread, settings
        self.ends = list(ends[:-1])
        """The number of segments at each compaction."""
        self._plan = Plan()
        self._passed = ends[-1] - 1 if ends else 0
        self._tokens = 0
        self._broken = bool(ends)

    @property
    def compactions(self) -> int:
        return len(self.ends)

    def advance(self) -> Plan:
        """The plan for the thread as it now stands."""
        segments = self.thread.segments
        for segment in segments[self._passed :]:
            self._passed += 1
            self._tokens += segment.tokens
            joins = segment.by_agent or segment.binds
            needed = [segment.partner, *(segment.step.segments[:1] if segment.step and joins else ())]
            self._broken |= any(
                other and not self._plan.keeps(other) and (other.binds or other.kind in ("call", "result"))
                for other in needed
            )
            self._broken |= self._plan.unmarked and has_room(segment)
            if self._is_due() and self.thread.settled(self._passed):
                try:
                    self._plan = plan(self.thread, self._passed, self.settings)
                except BudgetError:  # it matters only if it is still so at the end
                    continue
                self._tokens, self._broken = self._plan.tokens, False
                self.ends.append(self._passed)
        return plan(self.thread, len(segments), self.settings) if self._is_due() else self._plan

    def _is_due(self) -> bool:
        """Over the budget, or a late arrival needs a segment that is gone, or is the first with room for a marker."""
        return self._tokens > self.settings.budget or self._broken
