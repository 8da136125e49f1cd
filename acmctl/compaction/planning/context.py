"""What the tiers of one plan read: the history, its chunks, the constraints, and what is taken so far."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from acmctl.compaction.jsontree import json_trees
from acmctl.compaction.markers import quote_markers
from acmctl.compaction.planning.chunks import MARKER_TOKENS, Chunk, Outlines
from acmctl.compaction.planning.constraints import Constraints
from acmctl.compaction.planning.history import History, size, within
from acmctl.compaction.planning.json_cuts import shows_file
from acmctl.compaction.planning.selection import Candidate, Selection
from acmctl.compaction.planning.settings import Settings
from acmctl.signals.actions import action
from acmctl.trace.model import Segment

FIRST_RECORDS = 2000  # tokens that outrank the dialogue; any further records count as work
_HORIZON = 100_000  # tokens beyond the budget; older work is not looked at
_MARKERS = 100  # tokens that the markers of the smallest plan take
_SAME_VIEW = 0.8  # the share of its lines that a later view of a file must show to replace a view


class PlanningContext:
    """All that a tier may read while one plan is made."""

    def __init__(self, history: History, outlines: Outlines, settings: Settings) -> None:
        self.history, self.outlines, self.settings = history, outlines, settings
        self.dialogue, self.work, self.policy = history.dialogue, history.work, settings.policy
        self.now, self.end = history.last.turn, history.end
        self.recent = within(history.backwards(), settings.budget + _HORIZON)
        """The segments whose work is looked at, the newest first."""
        self.asked = history.asked(settings.budget)
        self.own_outlines = {call: outlines.with_markers(call) for call in self._calls_that_cannot_fit()} | {
            result: outlines.with_markers(result, result.call_bodies, keeps_whitespace=True)
            for result in self._json_that_fits_as_it_is()
        }
        """The outlines that hold for this plan alone."""
        outlines.update(self.own_outlines)
        self.constraints = Constraints(history, outlines, settings)
        self.newest = [segment for segment in history.newest if not self.constraints.why_barred(segment)]
        self.selection = Selection(outlines, self.constraints, settings.tokenizer.ratio)
        self.work_score: Callable[[Chunk], dict[str, float]] | None = None
        """The first tier of work leaves its score here for the second, because it is costly to set up."""

    def whole(self, *segments: Segment, reason: str = "") -> Candidate:
        """Return a candidate with all of the segments, apart from lines that the ledger has revoked."""
        chunks = (chunk for segment in segments for chunk in self.outlines[segment].whole)
        return Candidate([chunk for chunk in chunks if chunk not in self.constraints.outdated], reason)

    def smallest(self, *segments: Segment, reason: str = "") -> Candidate:
        """Return a candidate that keeps the segments but cuts all that may be cut from them."""
        return Candidate([self.outlines[segment].head for segment in segments], reason)

    def quote(self, result: Segment, words: str) -> Candidate | None:
        """Return a candidate whose markers quote the user's words in place of their result, if that is possible."""
        if not (words and (anchor := self.history.anchor)) or self.constraints.why_barred(result):
            return None
        text = quote_markers(result.id, words)
        quote = Chunk(anchor, text, text=-1, tokens=self.settings.tokenizer.count(text) + MARKER_TOKENS)
        return Candidate([self.outlines[anchor].head, self.history.quotes[result].setdefault(words, quote)])

    def missing(self, segment: Segment) -> list[Chunk]:
        """Return the chunks of a segment that hold text and are not selected yet."""
        return [chunk for chunk in self.outlines[segment].whole if chunk.content and chunk not in self.selection.chunks]

    def fade(self, segment: Segment) -> float:
        """Return a weight for the segment's age: 1 in the newest step, halved with each half-life of the policy."""
        return float(0.5 ** ((self.now - segment.turn) / self.policy.half_life))

    @cached_property
    def replaced(self) -> dict[Segment, Segment]:
        """Return each recent segment that a later one repeats almost entirely, mapped to that later one."""
        replaced: dict[Segment, Segment] = {}
        copies: dict[tuple[str, ...], Segment] = {}
        views: dict[str, list[Segment]] = defaultdict(list)
        for segment in (s for s in self.recent if not s.by_agent and len(self.outlines[s].chunks) > 1):
            done = action(segment)
            if (copy := copies.setdefault(tuple(segment.texts), segment)) is not segment:
                replaced[segment] = copy
            elif done.verb == "read" and len(done.paths) == 1 and (lines := self.outlines[segment].lines):
                later, most = views[self.work.files.key(done.paths[0])], _SAME_VIEW * len(lines)
                if newer := next((view for view in later[-8:] if len(lines & self.outlines[view].lines) > most), None):
                    replaced[segment] = newer
                else:
                    later.append(segment)
        return replaced

    def _json_that_fits_as_it_is(self) -> list[Segment]:
        """Return the essential JSON results if there is room to keep their whitespace too, and otherwise none."""
        history, asked = self.history, self.asked
        pinned = (segment for segment, matches in history.pinned.items() if matches is None)
        essential = {*history.required, *asked.system, *asked.request, *asked.question, *history.newest, *pinned}
        records = size(result for result in results_with_records(self.recent) if result not in essential)
        fits = size(essential) + min(records, FIRST_RECORDS) + _MARKERS <= self.settings.budget
        return list(filter(json_trees, essential)) if fits else []

    def _calls_that_cannot_fit(self) -> list[Segment]:
        """Return the newest calls that must be cut. No other call ever is, because a model would copy the marker."""
        history = self.history
        room = self.settings.budget - size(history.required) - _MARKERS
        asked = {*self.asked.system, *self.asked.request}.difference(history.required)
        room = max(room - size(asked), room // 8)
        calls = sorted((s for s in history.newest if s.kind == "call"), key=lambda call: call.tokens)
        return [call for call in calls if (room := room - call.tokens - 30) < 0 and not (call.signed or call.caller)]


def results_with_records(segments: list[Segment]) -> list[Segment]:
    """Return the JSON results if they make up most of what tools returned, and otherwise none."""
    results = [segment for segment in segments if segment.kind == "result"]
    found = [result for result in results if json_trees(result) and not shows_file(result)]
    return found if 2 * size(found) > size(results) else []
