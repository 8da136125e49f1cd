"""A plan: for each segment, whether it is kept, cut or dropped, why, and the text that stands in its place."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from acmctl.trace.jsontext import Path
from acmctl.trace.model import Segment, Step

Stretch = tuple[int, int]


@dataclass(slots=True)
class Decision:
    """A segment that stays, whole or in part."""

    reason: str
    tokens: int
    spans: dict[int, list[Stretch]] = field(default_factory=dict)
    """What is kept of each text that was cut, by the text's place in the segment."""
    texts: dict[int, str] = field(default_factory=dict)
    """The new form of each text that holds a marker, or has lost its whitespace."""
    left_out: dict[int, list[Path]] = field(default_factory=dict)
    """For each text that was cut as JSON, the paths of the members and elements that went."""


@dataclass
class Plan:
    """Decides the first `end` segments of a thread. Any after them pass through."""

    end: int = 0
    kept: dict[Segment, Decision] = field(default_factory=dict)
    placeholders: dict[Segment, Decision] = field(default_factory=dict)
    """Dropped images in records that stay, each with the marker that stands in its place as text 0."""
    why_dropped: Callable[[Segment], str] = str
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """For each kind of important text that did not fit, its name and the message for the user."""
    entries: dict[Segment, dict[str, None]] = field(default_factory=dict)
    """The ledger entries whose evidence stands in each segment."""
    unmarked: bool = False
    """Text is gone, and no segment that stayed had room for a marker."""

    @property
    def tokens(self) -> int:
        """Return the total tokens of the kept segments and the placeholders."""
        return sum(decision.tokens for decisions in (self.kept, self.placeholders) for decision in decisions.values())

    @cached_property
    def cut_step(self) -> Step | None:
        """Return the step in which a call was cut, or None. Only the newest step can have such a call."""
        last = reversed(self.kept.items())
        return next((segment.step for segment, kept in last if kept.spans and segment.kind == "call"), None)

    def tokens_of(self, segment: Segment) -> int:
        """Return the tokens that the segment, or the marker that replaces an image, takes in the output."""
        decision = self.kept.get(segment) or self.placeholders.get(segment)
        return decision.tokens if decision else segment.tokens * self.keeps(segment)

    def keeps(self, segment: Segment) -> bool:
        """True if any of the segment stays in the output."""
        return segment.index >= self.end or segment in self.kept

    def keeps_whole(self, segment: Segment) -> bool:
        """True if the segment stays and none of its text is cut."""
        return segment.index >= self.end or (segment in self.kept and not self.kept[segment].spans)
