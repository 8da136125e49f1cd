"""An item is a quote from one segment. A passage is the items that are shown, or left out, together."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from acmctl.base.secrets import MASK, Secret, find_secrets, mask
from acmctl.trace.model import INSTRUCTIONS, Segment, once

ItemType = Literal[
    "goal", "request", "constraint", "decision", "plan", "file", "verification", "attempt", "identifier", "waiting"
]
SectionName = Literal[
    "request", "answered", "task", "goal", "summary", "earlier", "outcome", "choice", "progress", "report", "briefing",
    "document", "constraint", "rule", "failure", "running", "waiting", "plan", "finished", "file", "passed", "attempt",
    "decision", "identifier", "step", "folder", "logged",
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


class Passage(NamedTuple):
    section: SectionName
    items: tuple[CheckpointItem, ...]
    """What it is about, then the evidence."""
    note: str = ""
    """Our own words, or the name of a tool."""
    needs: str = ""
    """The id of the message without which it would be misread."""
    place: int = 0
    """Where it stands in the conversation."""
    at_hand: bool = False
    """It is part of the task at hand."""


def quoted(
    type: ItemType, segment: Segment, quote: str, status: str | None = None, source: str = "", most: int | None = None
) -> CheckpointItem:
    """Secrets are masked before the quote is cut to `most` characters, so that no part of one is left."""
    item = CheckpointItem(
        type, _masked(segment, quote.strip()), segment.id, segment.record.line, status, source or _who(segment)
    )
    return replace(item, quote=item.quote[:most].rstrip(), cut=True) if most and len(item.quote) > most else item


def _who(segment: Segment) -> str:
    if segment.kind in ("user", "summary"):
        return segment.kind
    return "system" if segment.kind in INSTRUCTIONS else "agent" if segment.by_agent else "tool"


@once
def _secrets(segment: Segment) -> list[Secret]:
    return list(find_secrets(segment.text))


def _masked(segment: Segment, quote: str) -> str:
    """What marks a value as secret may lie outside the quote, so the whole segment is searched."""
    if _secrets(segment) and (start := segment.text.find(quote)) >= 0:
        for secret in reversed(_secrets(segment)):
            if secret.end > start and secret.start < start + len(quote):
                quote = quote[: max(secret.start - start, 0)] + MASK + quote[secret.end - start :]
    return mask(quote)
