"""The chunks taken so far, and an estimate of what they cost."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from math import inf

from acmctl.compaction.planning.chunks import MARKER_TOKENS, SHORT, Chunk, Outline, Outlines
from acmctl.compaction.planning.limits import Limits
from acmctl.compaction.planning.scorer import Offer, Scorer
from acmctl.trace.model import Segment

_GAP = 1.9  # what a marker for dropped steps costs, in markers for a cut
_PATIENCE = 100  # chunks that do not fit, after which the room counts as full

QueueItem = tuple[float, int, Chunk]


@dataclass(slots=True)
class Kept:
    """What stays of one segment."""

    reason: str
    tokens: float
    chunks: set[int] | None = None
    """None for all of them."""
    companion: bool = False
    """It stays only because another needs it."""


class Selection:
    """Every method that takes text keeps the estimate `spent` within the `limit` that it is given."""

    def __init__(self, outlines: Outlines, limits: Limits, scorer: Scorer, ratio: float) -> None:
        self.kept: dict[Segment, Kept] = {}
        self.spent = 0.0
        self._outlines, self._limits, self._gap = outlines, limits, _GAP * MARKER_TOKENS * ratio
        self._cut_calls: dict[Segment, Outline] = {}
        self._names = dict(scorer.names)  # the value of each name that is not kept yet
        self._lines = set(scorer.gone)  # lines that are kept, or no longer in their file
        self._name_weight = 1.0
        self._turns: set[int] = set()  # those of which anything is kept
        self._openings: dict[Segment, float] = {}
        self._order = count(0, -1)  # of equals, the one offered last comes first

    def outline(self, segment: Segment) -> Outline:
        return self._cut_calls.get(segment) or self._outlines[segment]

    def allow_markers(self, call: Segment) -> None:
        """Let a call be cut, which is only ever right for the newest."""
        if call not in self.kept and not call.signed:
            self._cut_calls[call] = self._outlines.with_markers(call)
            self._openings.clear()

    def force(self, segment: Segment, reason: str, chunks: Sequence[Chunk] = ()) -> None:
        """Keep a segment with these chunks and all that they need, whatever that costs, and even if it is barred."""
        self._open([segment, *self._edits(chunks)], segment, reason)
        kept = self.kept[segment]
        for chunk in chunks:
            self._add(chunk, kept)
        if len(chunks) == len(self.outline(segment).chunks):
            self.spent += segment.tokens - kept.tokens
            kept.tokens, kept.chunks = segment.tokens, None

    def open(self, segment: Segment, reason: str, limit: float) -> bool:
        """Keep a segment and all that it needs, each at its smallest."""
        if fits := self.spent + self.cost_of_opening(segment) <= limit:
            self.force(segment, reason)
        return fits

    def whole(self, segment: Segment, reason: str, limit: float) -> bool:
        """Keep all of a segment that is not outdated."""
        chunks = [chunk for chunk in self.outline(segment).chunks if chunk not in self._limits.outdated]
        if segment.tokens > self._limits.cap(segment) or self.spent + self.cost_of_whole([segment]) > limit:
            return False
        self.force(segment, reason, chunks)
        return True

    def take(self, chunk: Chunk, reason: str, limit: float) -> bool:
        if fits := chunk not in self._limits.outdated and self.spent + self._cost(chunk) <= limit:
            self.force(chunk.segment, reason, [chunk])
        return fits

    def fill(self, offers: dict[Chunk, Offer], limit: float, names: float = 1) -> dict[Chunk, Offer]:
        """Take chunks by their value for each token, until the room is full. Returns the runners-up.

        A chunk's value only falls as others are taken, so it is worked out again only when it comes up. Its cost
        falls when its step is opened or its neighbour taken, and then it is queued again.
        """
        self._name_weight = names
        queue = [self._item(chunk, offer, rough=True) for chunk, offer in offers.items() if not self.has(chunk)]
        heapq.heapify(queue)
        missed: list[Chunk] = []
        while queue and len(missed) < _PATIENCE:
            queued, _, chunk = heapq.heappop(queue)
            if self.has(chunk) or self._over_cap(chunk):
                continue
            item = self._item(chunk, offers[chunk])
            if item[0] > 0.9 * queued and queue and item[0] > queue[0][0]:
                heapq.heappush(queue, item)
                continue
            opened = self._closure([chunk.segment])
            if not self.take(chunk, self._reason(chunk, offers[chunk]), limit):
                missed.append(chunk)
                continue
            for other in [c for segment in opened for c in self.outline(segment).chunks] or chunk.neighbours:
                if other in offers and not self.has(other):
                    heapq.heappush(queue, self._item(other, offers[other], rough=True))
        missed += [chunk for *_, chunk in heapq.nsmallest(len(offers) // 8, queue)]
        return {chunk: offers[chunk] for chunk in missed}

    def close_small_gaps(self, segments: Sequence[Segment]) -> None:
        """Keep what lies between two kept segments, where it is no longer than a marker for it."""
        for before, after in pairwise([-1, *sorted(segment.index for segment in self.kept)]):
            gap = [s for s in segments[before + 1 : min(after, before + 8)] if s.kind != "reasoning"]
            small = after - before < 8 and sum(len(segment.text) for segment in gap) <= SHORT
            if gap and small and self.cost_of_whole(gap) <= self._gap:
                for segment in gap:
                    self.whole(segment, "shorter than a marker", inf)

    def has(self, chunk: Chunk) -> bool:
        kept = self.kept.get(chunk.segment)
        return kept is not None and (kept.chunks is None or chunk.index in kept.chunks)

    def cost_of_opening(self, segment: Segment) -> float:
        if segment in self.kept:
            return 0.0
        if segment not in self._openings:
            self._openings[segment] = self._cost_of_stubs([segment])
        return self._openings[segment]

    def cost_of_whole(self, segments: Sequence[Segment]) -> float:
        edits = self._edits(chunk for segment in segments for chunk in self.outline(segment).chunks)
        return self._cost_of_stubs([*segments, *edits]) + sum(s.tokens - self._tokens(s) for s in segments)

    def _open(self, segments: list[Segment], cause: Segment, reason: str) -> None:
        opened = self._closure(segments)
        self.spent += self._cost_of_gaps(opened)
        for segment in opened:
            outline = self.outline(segment)
            self.kept[segment] = kept = Kept(f"needed beside {cause.id}", outline.stub, set(), companion=True)
            if outline.stub == segment.tokens and self._limits.outdated.isdisjoint(outline.chunks):
                kept.chunks = None
            self.spent += outline.stub
            self._turns.add(segment.turn)
            self._openings.clear()
            for chunk in outline.chunks:
                if kept.chunks is None:
                    self._cover(chunk)
                elif chunk.essential:
                    self._add(chunk, kept)
            for chunk in outline.chunks:
                self._add_if_trivial(chunk, kept)
        if self.kept[cause].companion:
            self.kept[cause].reason, self.kept[cause].companion = reason, False

    def _add(self, chunk: Chunk, kept: Kept) -> None:
        if kept.chunks is not None and chunk.index not in kept.chunks:
            tokens = self._own_cost(chunk)
            kept.chunks.add(chunk.index)
            kept.tokens += tokens
            self.spent += tokens
            self._cover(chunk)
            for other in chunk.neighbours:
                self._add_if_trivial(other, kept)

    def _add_if_trivial(self, chunk: Chunk, kept: Kept) -> None:
        """Keep a run of cut chunks that starts or ends with this one, if its marker would be about as long."""
        if self.has(chunk) or len(chunk.content) > SHORT:
            return
        run = [chunk]
        for member in run:
            run += [other for other in member.neighbours if other not in run and not self.has(other)]
            if sum(len(one.content) for one in run) > SHORT:
                return
        if self._limits.outdated.isdisjoint(run) and not self._closure(self._edits(run)):
            for member in run:
                self._add(member, kept)

    def _closure(self, segments: Iterable[Segment]) -> list[Segment]:
        """The segments that opening these would add."""
        group = [segment for segment in dict.fromkeys(segments) if segment not in self.kept]
        seen = set(group)
        for member in group:
            for other in self._limits.needs(member):
                if other not in seen and other not in self.kept:
                    seen.add(other)
                    group.append(other)
        return group

    def _edits(self, chunks: Iterable[Chunk]) -> list[Segment]:
        return [edit for chunk in chunks for edit in self._limits.edits_after(chunk)]

    def _cost_of_stubs(self, segments: list[Segment]) -> float:
        group = self._closure(segments)
        if any(self._limits.why_barred(segment) for segment in group if segment.step or segment is segments[0]):
            return inf
        return sum(self.outline(segment).stub for segment in group) + self._cost_of_gaps(group)

    def _cost_of_gaps(self, segments: list[Segment]) -> float:
        """A step between two dropped ones adds a marker, and one between two kept ones saves one."""
        new, kept = {segment.turn for segment in segments} - self._turns, self._turns
        return self._gap * sum(1 - (turn - 1 in kept or turn - 1 in new) - (turn + 1 in kept) for turn in new)

    def _cost(self, chunk: Chunk) -> float:
        if edits := self._limits.edits_after(chunk):
            return self._cost_of_stubs([chunk.segment, *edits]) + self._own_cost(chunk)
        return self.cost_of_opening(chunk.segment) + self._own_cost(chunk)

    def _own_cost(self, chunk: Chunk) -> float:
        """Its tokens, and the marker that it adds by splitting a cut or saves by closing one."""
        outline, kept = self.outline(chunk.segment), self.kept.get(chunk.segment)
        taken = kept.chunks if kept else ()
        if taken is None or chunk.essential or chunk.index in taken or outline.stub == chunk.segment.tokens:
            return 0.0
        cuts = sum([not (other.essential or other.index in taken) for other in chunk.neighbours]) - 1
        return chunk.tokens + cuts * outline.marker

    def _tokens(self, segment: Segment) -> float:
        return self.kept[segment].tokens if segment in self.kept else self.outline(segment).stub

    def _over_cap(self, chunk: Chunk) -> bool:
        return self._tokens(chunk.segment) + self._own_cost(chunk) > self._limits.cap(chunk.segment)

    def _item(self, chunk: Chunk, offer: Offer, rough: bool = False) -> QueueItem:
        """A `rough` item counts only its own step, which is quicker and never ranks it too low."""
        value = (
            offer.own
            + self._name_weight * self._name_value(chunk)
            + (offer.line and offer.line * len(chunk.lines - self._lines))
        )
        own, segment = self._own_cost(chunk), chunk.segment
        if not rough:
            opening = self._cost(chunk) - own
        elif segment in self.kept:
            opening = 0
        else:
            opening = self.outline(segment).stub + (
                segment.partner.tokens if segment.kind == "result" and segment.partner else 0
            )
        shared = 0.5 if len(chunk.neighbours) > 1 else 1  # with the chunks that are likely to follow this one in
        return -value / max(opening * shared + own, 1), next(self._order), chunk

    def _name_value(self, chunk: Chunk) -> float:
        names = self._names
        return sum([names[name] for name in chunk.names if name in names])

    def _reason(self, chunk: Chunk, offer: Offer) -> str:
        code, names = offer.line * len(chunk.lines - self._lines), self._name_weight * self._name_value(chunk)
        if offer.own >= max(code, names) / 2:
            return offer.reason
        if code >= names / 2:
            return "code being worked on"
        return "names in use, such as " + max(chunk.names, key=lambda name: self._names.get(name, 0))

    def _cover(self, chunk: Chunk) -> None:
        self._lines |= chunk.lines
        for name in chunk.names:
            self._names.pop(name, None)
