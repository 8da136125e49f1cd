"""An item is a quote from one segment. A group is the items that are shown, or left out, together."""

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
    """One quote in a checkpoint, with what it is and where in the trace it stands."""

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
class ItemGroup:
    """Items that a checkpoint shows or leaves out together, such as a command and its error lines."""

    section: Section
    items: Sequence[CheckpointItem]
    """What it is about, then the evidence."""
    note: str = ""
    """The label that is shown beside it, such as `first request` or the name of a tool."""
    needs: "ItemGroup | None" = None
    """The message without which it would be misread."""
    place: int = 0
    """Where a message stands in the conversation."""
    in_current_task: bool = False
    """True for a message that belongs to the task which the agent is working on."""
    weight: float = 0
    """How much a message is likely to matter to the next agent. Other groups have 0, and are never cut."""

    def __post_init__(self) -> None:
        self.items = [item for item in self.items if item.quote]


def quote_item(
    type: ItemType, segment: Segment, quote: str, status: str | None = None, source: str = "", most: int | None = None
) -> CheckpointItem:
    """Return an item that quotes a segment, cut to `most` characters. Secrets are masked before the cut."""
    item = CheckpointItem(
        type,
        _mask_quote(segment, quote.strip()),
        segment.id,
        segment.record.line,
        status,
        source or _source_of(segment),
    )
    return replace(item, quote=item.quote[:most].rstrip(), cut=True) if most and len(item.quote) > most else item


def _source_of(segment: Segment) -> str:
    """Return who wrote a segment: `user`, `summary`, `system`, `agent` or `tool`."""
    if segment.kind in ("user", "summary"):
        return segment.kind
    return "system" if segment.kind in INSTRUCTIONS else "agent" if segment.by_agent else "tool"


@cached_on_segment
def _secrets(segment: Segment) -> list[Secret]:
    """Return the secrets in a segment's text."""
    return list(find_secrets(segment.text))


def _mask_quote(segment: Segment, quote: str) -> str:
    """Return a quote with its secrets masked, also those that only the rest of its segment reveals as secrets."""
    if _secrets(segment) and (start := segment.text.find(quote)) >= 0:
        for secret in reversed(_secrets(segment)):
            if secret.end > start and secret.start < start + len(quote):
                quote = quote[: max(secret.start - start, 0)] + MASK + quote[secret.end - start :]
    return mask(quote)
