"""What the caller knows of a history that the planner cannot: which of its lines still hold, and which do not."""

from dataclasses import dataclass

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

    @property
    def reason(self) -> str:
        return f"the evidence for {self.entry}, which is {'active' if self.holds else 'revoked'}"
