"""What the caller knows of a history that the planner cannot: which of its lines still hold, and which do not."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from acmctl.compaction.planning.chunks import Chunk, chunks_of
from acmctl.trace.model import Segment


@dataclass(frozen=True)
class Hint:
    segment: Segment
    text: int
    """Which of the segment's texts it is about."""
    start: int
    end: int
    entry: str
    """The id of the ledger entry that this stretch is the evidence for."""
    holds: bool
    topic: object = None
    """Equal for hints about the values of one key."""


@dataclass
class Hinted:
    outdated: dict[Chunk, Hint] = field(default_factory=dict)
    corrections: dict[Chunk, Hint] = field(default_factory=dict)
    """The current values of keys whose old values stand in the history too."""
    current: dict[Chunk, Hint] = field(default_factory=dict)


def sort_hints(hints: Iterable[Hint], segments: list[Segment]) -> Hinted:
    """The chunks that the hints are about. A line that shows an old and a new value holds."""
    own, hinted = set(segments), Hinted()
    hints = [hint for hint in hints if hint.segment in own]
    for hint in hints:
        hint.segment.quoted += ((hint.text, hint.start, hint.end),)
        hint.segment.memo.clear()
    changed = {hint.topic for hint in hints if not hint.holds}
    for hint in sorted(hints, key=lambda hint: not hint.holds):
        for chunk in chunks_of(hint.segment):
            if chunk.text != hint.text or chunk.start >= hint.end or chunk.start + len(chunk.content) <= hint.start:
                continue
            if hint.holds:
                (hinted.corrections if hint.topic in changed else hinted.current)[chunk] = hint
            elif chunk not in hinted.corrections and chunk not in hinted.current:
                hinted.outdated[chunk] = hint
    return hinted


def reason_for(hint: Hint) -> str:
    return f"the evidence for {hint.entry}, which is {'active' if hint.holds else 'revoked'}"
