"""Counts what a gap holds without reading it, since a long conversation has a long gap in every plan."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from operator import attrgetter

from acmctl.trace.model import Segment, Step

_INDEX = attrgetter("index")


@dataclass(frozen=True)
class Gap:
    """The segments from `start` to just before `end`, less those among them that stay."""

    start: int
    end: int
    staying: Collection[Segment]

    def __contains__(self, segment: Segment) -> bool:
        return self.start <= segment.index < self.end and segment not in self.staying

    def among(self, segments: list[Segment]) -> list[Segment]:
        """Return those of the segments that are in the gap. The list must be in the thread's order."""
        return [
            segment for segment in map(segments.__getitem__, self._index_range(segments)) if segment not in self.staying
        ]

    def count(self, segments: list[Segment]) -> int:
        """Return the number of segments that `among` would return."""
        places = self._index_range(segments)
        return len(places) - sum(segments[i : i + 1] == [s] for s in self.staying for i in [_place(segments, s.index)])

    def ends(self, segments: list[Segment]) -> list[Segment]:
        """Return the first and the last segment that `among` would return, or nothing if there are none."""
        places = self._index_range(segments)
        inwards = (filter(self.__contains__, map(segments.__getitem__, way)) for way in (places, places[::-1]))
        return [end for found in inwards if (end := next(found, None))]

    def _index_range(self, segments: list[Segment]) -> range:
        """Return the indexes in the list of the segments between `start` and `end`."""
        return range(_place(segments, self.start), _place(segments, self.end))


class Contents:
    """A conversation's segments, sorted by what a marker counts them as. Reasoning is not counted."""

    def __init__(self) -> None:
        self.counted: list[Segment] = []
        self.typed: list[Segment] = []
        self.replies: list[Segment] = []
        self.in_steps: list[Segment] = []
        self._openers: list[Segment] = []  # the first segment of each step
        self._steps: set[Step] = set()
        self._resumed: set[Step] = set()  # steps that went on after a later one had begun

    def add(self, segment: Segment) -> None:
        """Add the next segment to each list in which it counts."""
        if segment.kind == "reasoning":
            return
        self.counted.append(segment)
        if segment.kind in ("user", "reply"):
            (self.typed if segment.kind == "user" else self.replies).append(segment)
        if step := segment.step:
            if step not in self._steps:
                self._steps.add(step)
                self._openers.append(segment)
            elif self.in_steps[-1].step is not step:
                self._resumed.add(step)
            self.in_steps.append(segment)

    def of(self, gap: Gap) -> Counter[str]:
        """Return how many user messages, whole steps and further calls a gap holds, or else how many notes."""
        counts = Counter({"user message": len({s.record for s in gap.among(self.typed)})})
        counts["step"] = gap.count(self._openers)
        at_edges = {segment.step for segment in (*gap.ends(self.in_steps), *gap.staying) if segment.step}
        for step in at_edges | self._resumed:  # no other step can be partly in the gap
            parts = [segment for segment in step.segments if segment.kind != "reasoning"]
            if not all(map(gap.__contains__, parts)):
                counts["step"] -= parts[0] in gap
                counts["call"] += sum(part.kind == "call" and part in gap for part in parts)
        return +counts or Counter(note=gap.count(self.counted))


def _place(segments: list[Segment], index: int) -> int:
    """Return how many of the segments, which are in the thread's order, stand before the one with this index."""
    return bisect_left(segments, index, key=_INDEX)
