"""Breaches of the rules that providers and clients set for a conversation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from acmctl.trace.containers import Episode
from acmctl.trace.formats.base import Format
from acmctl.trace.model import PROMPTS, Record, Segment

_UNANSWERED, _ORPHAN = "a call without its result", "a result without its call"


class Fault(NamedTuple):
    """A record that breaks a rule, with a description of what is wrong."""

    record: Record
    what: str
    subject: str = ""
    """Tells faults of one kind apart, in the same way before and after a compaction."""
    unpaired: Literal["call", "result"] | None = None
    """The half that stands alone, if that is the fault."""


def find_faults(episode: Episode, format: Format) -> list[Fault]:
    """Return every breach of the common rules and of the format's own, in the order of the records."""
    own = (Fault(record, what) for record, what in format.faults(episode.records))
    return sorted([*_common_faults(episode.thread.segments), *own], key=lambda fault: fault.record.number)


def new_faults(before: Iterable[Fault], after: Iterable[Fault]) -> Iterator[Fault]:
    """Yield the faults in `after` that were not in `before`."""
    known = Counter(fault[1:] for fault in before)
    for fault in after:
        known[fault[1:]] -= 1
        if known[fault[1:]] < 0:
            yield fault


def malformations(episode: Episode, format: Format) -> Iterator[tuple[Record, str]]:
    """Yield each record of an input that is so broken that no valid cut may exist, with what is wrong."""
    yield from format.malformed_records(episode.records)
    yield from ((fault.record, fault.what) for fault in find_faults(episode, format) if fault.unpaired != "call")
    asked = False
    for segment in episode.thread.segments:
        asked |= segment.by_agent
        alone = segment.kind == "result" and not (segment.partner or segment.caller or segment.arguments)
        if alone and (segment.call_id is not None or not asked):
            yield segment.record, _ORPHAN


def _common_faults(segments: list[Segment]) -> Iterator[Fault]:
    """Yield the faults that any provider refuses: no opening user turn, unpaired calls, and blank text."""
    first = next((s for s in segments if s.by_agent or (s.kind in PROMPTS and not s.parent)), None)
    if first and first.by_agent:
        yield Fault(first.record, "a conversation that does not open with the user")
    for segment in segments:
        further = segment.kind == "result" and segment.caller
        running = segment.dependents and segment.dependents[-1].step is segments[-1].step
        if segment.call_id and not (segment.partner or further or running):
            if segment.kind == "call":
                yield Fault(segment.record, _UNANSWERED, segment.call_id, "call")
            else:
                yield Fault(segment.record, _ORPHAN, segment.call_id, "result")
        if segment.caller_id and not segment.caller and segment.kind != "call":
            yield Fault(segment.record, _ORPHAN, segment.caller_id, "result")
        is_block = segment.path and isinstance(segment.path[-1], int) and segment.kind in ("user", "reply", "system")
        if is_block and not segment.text.strip():
            yield Fault(segment.record, "a blank text block")
