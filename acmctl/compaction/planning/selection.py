"""The chunks taken so far, and an estimate of what they cost."""

import heapq
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from acmctl.base.tokens import Tokenizer
from acmctl.compaction.planning.chunks import Chunk, chunks_of
from acmctl.compaction.planning.limits import Limits
from acmctl.compaction.planning.scorer import Offer, Scorer
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import Segment
from acmctl.trace.thread import Thread

MARKER_TOKENS = 10
_COMPANION = "needed beside"
_PATIENCE = 100  # chunks that do not fit, after which the room counts as full

QueueItem = tuple[float, int, Chunk]


@dataclass(slots=True)
class Kept:
    """What stays of one segment."""

    reason: str
    tokens: float
    chunks: set[int] | None = None
    """None for all of them."""


class _Shape(NamedTuple):
    costs: list[float]
    """Tokens of each chunk."""
    stub: float
    """Tokens with all cut that may be. A segment that would hardly shrink stays whole."""


class Selection:
    """Every method that takes text keeps the estimate `spent` within the `limit` that it is given."""

    def __init__(self, thread: Thread, end: int, tokenizer: Tokenizer, scorer: Scorer, limits: Limits) -> None:
        self.marker = MARKER_TOKENS * tokenizer.ratio
        self.kept: dict[Segment, Kept] = {}
        self.spent = 0.0
        self._thread, self._end, self._tokenizer, self._limits = thread, end, tokenizer, limits
        self._names = dict(scorer.names)  # the worth of each name that is not kept yet
        self._lines = set(scorer.gone)  # lines that are kept, or no longer in their file
        self._groups: dict[Segment, list[Segment]] = {}
        self._openings: dict[Segment, float] = {}
        self._order = count(0, -1)  # of equals, the one offered last comes first

    def open(self, segment: Segment, reason: str) -> None:
        """Keep a segment and all that it needs, each at its smallest."""
        for other in self._closed(segment):
            tokens, chunks = self._stub(other), chunks_of(other)
            whole = tokens == other.tokens and self._limits.outdated.isdisjoint(chunks)
            taken = None if whole else {chunk.index for chunk in chunks if chunk.essential}
            self.kept[other] = Kept(reason if other is segment else f"{_COMPANION} {segment.id}", tokens, taken)
            self.spent += tokens
            self._openings.clear()
            for chunk in chunks:
                if taken is None or chunk.essential:
                    self._cover(chunk)

    def whole(self, segment: Segment, reason: str, limit: float) -> bool:
        if self._limits.outdated and not self._limits.outdated.isdisjoint(chunks_of(segment)):
            return all([self.take(c, reason, limit) for c in chunks_of(segment) if c not in self._limits.outdated])  # noqa: C419
        if self.spent + self.cost_of_whole([segment]) > limit:
            return False
        self.open(segment, reason)
        self.spent += segment.tokens - self.kept[segment].tokens
        self.kept[segment] = Kept(reason, segment.tokens)
        for chunk in chunks_of(segment):
            self._cover(chunk)
        return True

    def take(self, chunk: Chunk, reason: str, limit: float) -> bool:
        segment = chunk.segment
        if chunk in self._limits.outdated or self.spent + self.cost_of_opening(segment) + self._own_cost(chunk) > limit:
            return False
        self.open(segment, reason)
        kept = self.kept[segment]
        kept.reason = reason if kept.reason.startswith(_COMPANION) else kept.reason
        self._add(chunk, kept)
        beside = list(reversed(chunk.neighbours))
        while beside:
            other = beside.pop()
            allowed = not self._has(other) and other not in self._limits.outdated
            if allowed and self._own_cost(other) <= min(self.marker / 2, limit - self.spent):
                self._add(other, kept)  # its marker would cost about as much
                beside += reversed(other.neighbours)
        return True

    def _add(self, chunk: Chunk, kept: Kept) -> None:
        if kept.chunks is not None and chunk.index not in kept.chunks:
            tokens = self._own_cost(chunk)
            kept.chunks.add(chunk.index)
            kept.tokens += tokens
            self.spent += tokens
            self._cover(chunk)

    def fill(self, offers: dict[Chunk, Offer], limit: float, capped: bool = True) -> dict[Chunk, Offer]:
        """Take chunks by their worth for each token, until the room is full. Returns the runners-up.

        A chunk's worth only falls as others are taken, so it is worked out again only when it comes up. Its cost
        falls when its step is opened or its neighbour taken, and then it is queued again.
        """
        queue = [self._entry(chunk, offer) for chunk, offer in offers.items() if not self._has(chunk)]
        heapq.heapify(queue)
        missed: list[Chunk] = []
        while queue and len(missed) < _PATIENCE:
            queued, _, chunk = heapq.heappop(queue)
            if self._has(chunk) or (capped and self._over_cap(chunk)):
                continue
            entry = self._entry(chunk, offers[chunk])
            if entry[0] > 0.9 * queued and queue and entry[0] > queue[0][0]:
                heapq.heappush(queue, entry)
                continue
            cheaper = [c for other in self._closed(chunk.segment) for c in chunks_of(other)] or chunk.neighbours
            if not self.take(chunk, self._reason(chunk, offers[chunk]), limit):
                missed.append(chunk)
                continue
            for other in cheaper:
                if other in offers and not self._has(other):
                    heapq.heappush(queue, self._entry(other, offers[other]))
        missed += [chunk for *_, chunk in heapq.nsmallest(len(offers) // 8, queue)]
        return {chunk: offers[chunk] for chunk in missed}

    def cost_of_opening(self, segment: Segment) -> float:
        if segment in self.kept:
            return 0.0
        if segment not in self._openings:
            closed = self._closed(segment)
            barred = (
                any(other.step and other in self._limits.barred for other in closed) or segment in self._limits.barred
            )
            self._openings[segment] = float("inf") if barred else sum(map(self._stub, closed))
        return self._openings[segment]

    def cost_of_whole(self, segments: list[Segment]) -> float:
        if any(segment in self._limits.barred and segment not in self.kept for segment in segments):
            return float("inf")
        others = {other: None for segment in segments for other in self._closed(segment)}
        own = sum(s.tokens - (self.kept[s].tokens if s in self.kept else 0) for s in segments)
        asked = set(segments)
        return own + sum(self._stub(other) for other in others if other not in asked)

    def _has(self, chunk: Chunk) -> bool:
        kept = self.kept.get(chunk.segment)
        return kept is not None and (kept.chunks is None or chunk.index in kept.chunks)

    def _entry(self, chunk: Chunk, offer: Offer) -> QueueItem:
        score = offer.own + self._name_score(chunk) + (offer.line and offer.line * len(chunk.lines - self._lines))
        # The cost of opening a step is shared with the chunks that are likely to follow this one in.
        cost = self.cost_of_opening(chunk.segment) * (0.5 if len(chunk.neighbours) > 1 else 1) + self._own_cost(chunk)
        return -score / (cost if cost > 1 else 1), next(self._order), chunk

    def _name_score(self, chunk: Chunk) -> float:
        names = self._names
        return sum([names[name] for name in chunk.names if name in names])

    def _reason(self, chunk: Chunk, offer: Offer) -> str:
        code, names = offer.line * len(chunk.lines - self._lines), self._name_score(chunk)
        if offer.own >= max(code, names) / 2:
            return offer.reason
        if code >= names / 2:
            return "code being worked on"
        return "names in use, such as " + max(chunk.names, key=lambda name: self._names.get(name, 0))

    def _cover(self, chunk: Chunk) -> None:
        self._lines |= chunk.lines
        for name in chunk.names:
            self._names.pop(name, None)

    def _over_cap(self, chunk: Chunk) -> bool:
        if (cap := self._limits.caps.get(chunk.segment)) is None:
            return False
        kept = self.kept.get(chunk.segment)
        return (kept.tokens if kept else self._stub(chunk.segment)) + self._own_cost(chunk) > cap

    def _own_cost(self, chunk: Chunk) -> float:
        """Its tokens, and the marker that it adds by splitting a gap or saves by closing one."""
        shape, kept = self._shape(chunk.segment), self.kept.get(chunk.segment)
        taken = kept.chunks if kept else ()
        if taken is None or chunk.essential or chunk.index in taken or shape.stub == chunk.segment.tokens:
            return 0.0
        gaps = -1
        for other in chunk.neighbours:
            gaps += not (other.essential or other.index in taken)
        return shape.costs[chunk.index] + gaps * self.marker

    def _stub(self, segment: Segment) -> float:
        return self._shape(segment).stub

    def _closed(self, segment: Segment) -> list[Segment]:
        """The segments that opening this one would add."""
        if segment in self.kept:
            return []
        if segment not in self._groups:
            group, anchor = [segment], self._limits.anchor
            for member in group:
                early = [anchor] if member.step and anchor and anchor.index < member.index else []
                needed = dict.fromkeys([*self._thread.companions(member, self._end), *early])
                group += [other for other in needed if other not in group and other not in self.kept]
            self._groups[segment] = group
        return [other for other in self._groups[segment] if other not in self.kept]

    def _shape(self, segment: Segment) -> _Shape:
        return segment.memo.get(self._tokenizer) or shape_of(segment, self._tokenizer)


def shape_of(segment: Segment, tokenizer: Tokenizer) -> _Shape:
    """What a segment's chunks cost under a tokenizer."""
    if tokenizer not in segment.memo:
        chunks, marker = chunks_of(segment), MARKER_TOKENS * tokenizer.ratio
        optional = [chunk for chunk in chunks if not chunk.essential]
        costs = [float(tokens) for tokens in tokenizer.counts([c.content for c in chunks])] if optional else []
        if optional and (
            segment.kind == "call" or not all(body.plain for body in segment.bodies)
        ):  # as JSON, with its escapes
            costs = [cost * len(dumps(c.content)) / (len(c.content) + 2) for c, cost in zip(chunks, costs, strict=True)]
        gaps = sum(not chunk.start or chunks[chunk.index - 1].essential for chunk in optional)
        saving = min(sum(costs[chunk.index] for chunk in optional), segment.tokens - segment.overhead)
        saving -= gaps * marker
        segment.memo[tokenizer] = _Shape(costs, segment.tokens - (saving if saving > marker else 0))
    return segment.memo[tokenizer]  # type: ignore[no-any-return]
