"""An item is a quote from one segment. A passage is the items that are shown, or left out, together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from acmctl.base.secrets import MASK, Secret, find_secrets, mask
from acmctl.trace.model import INSTRUCTIONS, Segment, cached_on_segment

ItemType = Literal[
    "goal", "request", "constraint", "decision", "plan", "file", "verification", "attempt", "identifier", "waiting"
]
Section = Literal[
    "request", "question", "task", "choice", "message", "briefing", "document", "running", "step", "action",
    "constraint", "rule", "failure", "waiting", "plan", "finished", "file", "passed", "attempt", "logged", "identifier",
]  # fmt: skip


@dataclass(frozen=True)
class CheckpointItem:
    type: ItemType
    quote: str
    """Verbatim in the segment, but for masked secrets."""
    segment_id: str
    line: int
    status: str | None
    source: str
    """user, system, rules, summary, agent or tool."""
    cut: bool = False
    """The quote is only part of its message or command."""


@dataclass(eq=False)
class Passage:
    section: Section
    items: Sequence[CheckpointItem]
    """What it is about, then the evidence."""
    note: str = ""
    """Our own words, or the name of a tool."""
    needs: "Passage | None" = None
    """The message without which it would be misread."""
    place: int = 0
    """Where a message stands in the conversation."""
    at_hand: bool = False
    """True for a message of the task at hand."""
    worth: float = 0
    """How much a message is likely to matter to the next agent. Other passages have 0, and are never cut."""

    def __post_init__(self) -> None:
        self.items = [item for item in self.items if item.quote]


def quoted(
    type: ItemType, segment: Segment, quote: str, status: str | None = None, source: str = "", most: int | None = None
) -> CheckpointItem:
    """Return a quote as an item. It is masked before it is cut to `most` characters, so no part of a secret stays."""
    item = CheckpointItem(
        type, _masked(segment, quote.strip()), segment.id, segment.record.line, status, source or _who(segment)
    )
    return replace(item, quote=item.quote[:most].rstrip(), cut=True) if most and len(item.quote) > most else item


def _who(segment: Segment) -> str:
    if segment.kind in ("user", "summary"):
        return segment.kind
    return "system" if segment.kind in INSTRUCTIONS else "agent" if segment.by_agent else "tool"


@cached_on_segment
def _secrets(segment: Segment) -> list[Secret]:
    return list(find_secrets(segment.text))


def _masked(segment: Segment, quote: str) -> str:
    """Return the quote without secrets. What marks a value as one may lie elsewhere in the segment."""
    if _secrets(segment) and (start := segment.text.find(quote)) >= 0:
        for secret in reversed(_secrets(segment)):
            if secret.end > start and secret.start < start + len(quote):
                quote = quote[: max(secret.start - start, 0)] + MASK + quote[secret.end - start :]
    return mask(quote)
