"""The chunks that are taken so far, and an estimate of their tokens, markers included."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from acmctl.compaction.planning.chunks import MARKER_TOKENS, Chunk, Outlines
from acmctl.compaction.planning.constraints import Constraints
from acmctl.trace.model import Segment


class Candidate(NamedTuple):
    """Chunks that are taken together or not at all. Its `reason` replaces that of its tier."""

    chunks: Sequence[Chunk]
    reason: str = ""


class Taken(NamedTuple):
    """A candidate that was selected, with what it added, so that it can be given back."""

    candidate: Candidate
    added: list[Chunk]
    """Its new chunks, and those that they need."""
    tokens: float


class Selection:
    """The chunks that a plan keeps, in the order in which they were taken."""

    def __init__(self, outlines: Outlines, constraints: Constraints, tokens_per_token: float) -> None:
        """`tokens_per_token` is the tokenizer's ratio to the one by which a marker's size is known."""
        self.outlines, self._constraints, self._marker = outlines, constraints, MARKER_TOKENS * tokens_per_token
        self.chunks: set[Chunk] = set()
        self.taken: list[Taken] = []
        self.used = 0.0
        self._counts: Counter[Segment] = Counter()  # of the chunks that are taken
        self._turns: Counter[int] = Counter()

    def take(self, candidate: Candidate, reason: str, limit: float) -> bool:
        """Add the candidate and all that it needs, and return True, if that is allowed and fits within `limit`.

        With an infinite limit, everything is allowed.
        """
        if (
            sum(chunk.tokens for chunk in candidate.chunks if chunk not in self.chunks)
            > limit - self.used + self._marker
        ):
            return False
        added = self._with_dependencies(candidate.chunks)
        tokens = self._added_tokens(added)
        if limit < inf and added and (self.used + tokens > limit or not self._is_allowed(added)):
            return False
        self.taken.append(Taken(candidate._replace(reason=candidate.reason or reason), added, tokens))
        self.used += tokens
        self.chunks.update(added)
        self._counts.update(chunk.segment for chunk in added)
        self._turns.update(chunk.segment.turn for chunk in added)
        for other in (other for chunk in added for other in chunk.neighbours if other not in self.chunks):
            if other.tokens < self._marker:  # its marker may be the longer
                self.take(Candidate([other]), reason, self.used)
        return True

    def undo(self, tokens: float, keep: int) -> None:
        """Give back at least that many tokens, the last taken first, but none of the first `keep` candidates."""
        goal = self.used - tokens
        while self.used > goal and len(self.taken) > keep:
            last = self.taken.pop()
            self.used -= last.tokens
            self.chunks.difference_update(last.added)
            self._counts.subtract(chunk.segment for chunk in last.added)
            self._turns.subtract(chunk.segment.turn for chunk in last.added)

    def cost(self, chunks: Iterable[Chunk]) -> float:
        """Return the tokens that taking the chunks would add."""
        return self._added_tokens(self._with_dependencies(chunks))

    def reasons(self) -> dict[Segment, str]:
        """Return each segment of which anything is kept, with the reason why it was first selected."""
        needed: dict[Segment, str] = {}
        asked: dict[Segment, str] = {}
        for candidate, added, _ in reversed(self.taken):
            needed |= {chunk.segment: f"needed beside {candidate.chunks[0].segment.id}" for chunk in added}
            asked |= {chunk.segment: candidate.reason for chunk in candidate.chunks}
        return needed | asked

    def _with_dependencies(self, chunks: Iterable[Chunk]) -> list[Chunk]:
        """Return the chunks and all that they need, directly or not, without those already selected."""
        found = [chunk for chunk in dict.fromkeys(chunks) if chunk not in self.chunks]
        seen = set(found)
        for chunk in found:
            for other in self._constraints.needs(chunk):
                if other not in seen and other not in self.chunks:
                    seen.add(other)
                    found.append(other)
        return found

    def _is_allowed(self, added: list[Chunk]) -> bool:
        """True if adding the chunks keeps nothing barred or outdated, and takes no segment over its cap."""
        constraints = self._constraints
        for segment in {chunk.segment for chunk in added}:
            if constraints.why_barred(segment) and (segment.step or segment is added[0].segment):
                return False
            if (cap := constraints.cap(segment)) < segment.tokens:
                kept = self.chunks.union(added).intersection(self.outlines[segment].whole)
                if sum(chunk.tokens for chunk in kept) + self._marker * self._estimate_cuts(kept) > cap:
                    return False
        return constraints.outdated.isdisjoint(added)

    def _estimate_cuts(self, kept: set[Chunk]) -> int:
        """Return about how many cuts a segment has if only these chunks of it are kept."""
        return 1 + sum(other not in kept for chunk in kept for other in chunk.neighbours) // 2

    def _added_tokens(self, added: list[Chunk]) -> float:
        """Return the tokens that the chunks add: their own, plus the markers they cause, less those they replace."""
        markers, seen = 0.0, set[Chunk]()
        counts: dict[Segment, int] = {}  # of the new chunks of each segment that has one marker for all its cuts
        for chunk in added:
            outline = self.outlines[chunk.segment]
            if outline.marks_each_cut and chunk is outline.head:
                markers += outline.chunks[-1].text + 1 if outline.chunks else 0  # each of its texts starts as one cut
            elif outline.marks_each_cut:  # it splits a cut in two, shortens one, or closes one
                markers += sum(other not in self.chunks and other not in seen for other in chunk.neighbours) - 1
                seen.add(chunk)
            else:
                counts[chunk.segment] = counts.get(chunk.segment, 0) + 1
        for segment, count in counts.items():
            before = self._counts[segment]
            markers += (before + count < len(self.outlines[segment].whole)) - (before > 0)
        new_turns = {chunk.segment.turn for chunk in added if not self._turns[chunk.segment.turn]}
        for turn in new_turns:  # a step splits a gap, shortens one, or closes one; a gap's marker is twice as long
            markers += 2 * (1 - bool(self._turns[turn - 1] or turn - 1 in new_turns) - bool(self._turns[turn + 1]))
        return sum(chunk.tokens for chunk in added) + markers * self._marker
