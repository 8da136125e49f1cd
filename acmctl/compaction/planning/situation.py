"""A history as one plan sees it."""

from collections.abc import Iterator
from functools import cached_property

from acmctl.compaction.plan import Plan
from acmctl.compaction.planning import tuning
from acmctl.compaction.planning.chunks import Outlines
from acmctl.compaction.planning.history import History, within
from acmctl.compaction.planning.limits import Limits
from acmctl.compaction.planning.scorer import Offers, Scorer
from acmctl.compaction.planning.settings import Settings
from acmctl.signals.plans import find_plan
from acmctl.trace.model import Segment


class Situation:
    """What all attempts at one plan share."""

    def __init__(self, history: History, outlines: Outlines, settings: Settings) -> None:
        self.history, self.outlines, self.settings = history, outlines, settings
        self.limits = Limits(history, outlines, settings.policy, [h for h in settings.hints if h.segment in history])
        self.recent = within(history.backwards(), settings.budget + tuning.HORIZON)[::-1]
        self.todo = find_plan(history.work.plan_calls).calls
        self.scorer = Scorer(history, outlines, self.recent, self.todo, settings.policy)
        self.newest = [segment for segment in history.newest if not self.limits.why_barred(segment)]
        self._end = history.end  # reasons may be asked for when the history has grown

    @cached_property
    def work(self) -> Offers:
        """The offers for all that is not dialogue."""
        unwanted = self.history.repeats.keys() | self.scorer.replaced.keys()
        unwanted |= {view.partner for view in self.scorer.replaced if view.partner}
        wanted = (s for s in self.recent if s not in unwanted and s.kind not in ("reply", "reasoning", "user"))
        return {chunk: offer for segment in wanted for chunk, offer in self.scorer.work(segment)}

    def why_dropped(self, segment: Segment) -> str:
        if barred := self.limits.why_barred(segment):
            return barred
        if hint := next((h for h in self.limits.hinted.values() if h.segment is segment and not h.holds), None):
            return hint.reason
        if segment in self.history.repeats:
            return f"a repeat of {self.history.repeats[segment].id}"
        if self.settings.policy.strategy == "window":
            return "older than the window"
        if segment.kind == "call" and segment.partner and segment.partner.index < self._end:
            return f"goes with its result {segment.partner.id}: {self.why_dropped(segment.partner)}"
        if segment.kind == "result" and segment.partner and (barred := self.limits.why_barred(segment.partner)):
            return f"goes with its call {segment.partner.id}: {barred}"
        return self.scorer.why_dropped(segment)

    def warnings(self, drawn: Plan) -> Iterator[str]:
        current, outdated = self.history.dialogue.current, {chunk.segment for chunk in self.limits.outdated}
        earlier = [] if self.settings.policy.strategy == "window" else self.history.dialogue.exchanges[:-1]
        precious = {
            "system text": self.history.instructions,
            "the current request": current.request,
            "what is attached to the current request": [s for s in current.briefing if s.kind in ("document", "image")],
            "the newest step": [segment for segment in self.newest if segment.step],
            "what the user typed earlier": [segment for one in earlier for segment in one.request],
        }
        for name, segments in precious.items():
            if short := [
                s for s in segments if not (drawn.keeps_whole(s) or s in outdated or s in self.scorer.replaced)
            ]:
                ids = ", ".join(segment.id for segment in short[:3]) + (", ..." if len(short) > 3 else "")
                yield f"{name} did not fit whole ({ids}); a larger budget keeps it"
