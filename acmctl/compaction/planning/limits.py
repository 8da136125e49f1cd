"""What the policy and the provider demand of a plan, whatever the text is worth."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from acmctl.compaction.planning.chunks import Chunk, chunks_of
from acmctl.compaction.planning.hints import Hint, reason_for
from acmctl.policy.compact import CompactPolicy, Pin, names_tool
from acmctl.signals.dialogue import Roles
from acmctl.trace.model import Segment, once
from acmctl.trace.thread import opener


@dataclass
class Limits:
    required: list[Segment]
    """Tool schemas, and the provider's own newest summary."""
    anchor: Segment | None
    """The user's first turn, which must come before any reply."""
    pinned: list[Segment | Chunk] = field(default_factory=list)
    barred: dict[Segment, str] = field(default_factory=dict)
    """What may not be taken, and why."""
    caps: dict[Segment, int] = field(default_factory=dict)
    outdated: set[Chunk] = field(default_factory=set)
    """Chunks that may not be taken."""

    def bar_outdated(self, outdated: dict[Chunk, Hint], roles: Roles) -> None:
        """Pins, system text, the request and the newest step stay as they are."""
        pinned = {*self.pinned, *self.required, *roles.instructions, *roles.request, *roles.answered, *roles.newest}
        for chunk, hint in outdated.items():
            if chunk not in pinned and chunk.segment not in pinned:
                self.outdated.add(chunk)
                if chunk.essential and pinned.isdisjoint(chunks_of(chunk.segment)):
                    self.barred[chunk.segment] = reason_for(hint)


def find_limits(segments: list[Segment], roles: Roles, policy: CompactPolicy, voids_thinking: bool) -> Limits:
    required = [segment for segment in segments if segment.required]
    summaries = [segment for segment in required if segment.kind == "summary"]
    limits = Limits(
        required=[segment for segment in required if segment not in summaries[:-1]],
        anchor=opener(list(takewhile(lambda segment: not segment.by_agent, segments))),
    )
    precious, now = {*required, *roles.instructions, *roles.request, *roles.answered, *roles.newest}, segments[-1].turn
    for segment in segments:
        if segment.kind == "reasoning" and segment.signed and not segment.binds:
            if segment not in precious or voids_thinking:
                limits.barred[segment] = "signed thinking, which holds only for the history that it followed"
            continue
        pinned = [found for pin in policy.pins for found in _pinned(pin, segment)]
        limits.pinned += pinned
        bound = segment.binds and segment.by_agent
        if pinned or bound or segment in precious or not (policy.tools or segment.kind in policy.kinds):
            continue
        limit = policy.limit(segment.kind, segment.tool_name)
        if limit.max_age is not None and now - segment.turn > limit.max_age:
            limits.barred[segment] = f"older than the policy's max_age of {limit.max_age} steps"
        elif limit.cap:
            limits.caps[segment] = limit.cap.tokens
    return limits


def _pinned(pin: Pin, segment: Segment) -> Iterator[Segment | Chunk]:
    if (pin.kind and pin.kind != segment.kind) or (pin.tool and not names_tool(pin.tool, segment.tool_name)):
        return
    if not pin.pattern:
        yield segment
        return
    found = _matches(segment)
    if pin.pattern not in found:
        found[pin.pattern] = [
            (i, match.start(), match.end()) for i, t in enumerate(segment.texts) for match in pin.pattern.matches(t)
        ]
    for chunk in chunks_of(segment) if found[pin.pattern] else ():
        stop = chunk.start + len(chunk.content)
        if any(text == chunk.text and chunk.start < end and start < stop for text, start, end in found[pin.pattern]):
            yield chunk


@once
def _matches(segment: Segment) -> dict[object, list[tuple[int, int, int]]]:
    """Where each pattern matched: the text, the start and the end."""
    return {}
