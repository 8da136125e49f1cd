"""What the extractors find in a trace, before it has a scope, a time and an id in the ledger."""

from dataclasses import dataclass

from acmctl.policy.memory import Confidence, EntryKind, Level, Source
from acmctl.trace.model import Record


@dataclass(frozen=True)
class Found:
    key: str
    value: str
    quote: str
    """The words that show it, as they stand in the trace."""
    record: Record
    segment: str
    """The id of the segment that holds the quote, or of the record where that is bookkeeping."""
    kind: EntryKind = "fact"
    source: Source = "tool"
    level: Level = "project"
    """What it belongs to: a branch to a checkout, a tool's version to a machine."""
    confidence: Confidence = "medium"
    weak: bool = False
    """A cue that makes only a candidate."""
    at: str | None = None
    """Its time, where that is not the record's."""
    call_id: str | None = None
    """A fork replays its parent's calls. Findings with one call id are one piece of evidence."""
    replaces: tuple[str, ...] = ()
    """If given, it is worth recording only while the key has a value that starts with one of these."""
    supersedes: tuple[tuple[str, str], ...] = ()
    """The key and value of each entry in its scope that it makes needless."""
