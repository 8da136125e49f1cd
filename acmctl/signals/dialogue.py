"""The parts of a history that an agent cannot work without."""

from dataclasses import dataclass

from acmctl.signals.harness import is_slash_command
from acmctl.signals.plans import find_plan
from acmctl.trace.model import INSTRUCTIONS, Segment

TERSE = 80  # characters of a request that means little without the reply before it
STANDING = ("system", "developer", "memory")
PASTED = 2000  # characters; a longer message is mostly pasted material


@dataclass
class Roles:
    instructions: list[Segment]
    request: list[Segment]
    """All that was typed since the reply before it, the last words first."""
    answered: list[Segment]
    """The reply that a terse request answers."""
    newest: list[Segment]
    typed: list[Segment]
    """What else the user typed, newest first."""
    pasted: list[Segment]
    summaries: list[Segment]
    plan: list[Segment]
    repeats: dict[Segment, Segment]
    """Segments whose text stands again in another."""


def find_roles(segments: list[Segment]) -> Roles:
    repeats = _repeats(segments)
    typed = [segment for segment in reversed(segments) if segment.kind == "user" and segment not in repeats]
    request = [segment for segment in typed if segment.turn == typed[0].turn]
    earlier = typed[len(request) :]
    return Roles(
        instructions=[segment for segment in segments if segment.kind in INSTRUCTIONS and segment not in repeats],
        request=request,
        answered=_answered(segments, typed),
        newest=_newest(segments),
        typed=[segment for segment in earlier if len(segment.text) <= PASTED],
        pasted=[segment for segment in earlier if len(segment.text) > PASTED],
        summaries=[segment for segment in reversed(segments) if segment.kind == "summary"],
        plan=find_plan(segments).calls,
        repeats=repeats,
    )


def _answered(segments: list[Segment], typed: list[Segment]) -> list[Segment]:
    """A slash command is no answer to anything, so the user's last own words decide."""
    words = next((segment for segment in typed if not is_slash_command(segment.text)), None)
    if not words or min(len(s.text) for s in words.record.segments if s.kind == "user") > TERSE:
        return []
    replies = [segment for segment in segments[: words.index] if segment.kind == "reply"]
    return [segment for segment in replies if segment.step is replies[-1].step]


def _repeats(segments: list[Segment]) -> dict[Segment, Segment]:
    """Of results and messages the newest copy counts. Of instructions the first does, which keeps the cache warm."""
    repeats: dict[Segment, Segment] = {}
    latest: dict[tuple[object, ...], Segment] = {}
    for segment in reversed(segments):
        if segment.tokens >= 50 and not segment.signed and segment.kind not in ("call", "reply", *STANDING):
            later = latest.setdefault((segment.kind, *segment.texts), segment)
            if later is not segment:
                repeats[segment] = later
    in_force: dict[str, Segment] = {}  # by their opening, so that a switch back to an earlier mode is no repeat
    for segment in (segment for segment in segments if segment.kind in STANDING and segment.tokens >= 50):
        earlier = in_force.get(segment.text[:20])
        if earlier and earlier.texts == segment.texts:
            repeats[segment] = earlier
        else:
            in_force[segment.text[:20]] = segment
    return repeats


def _newest(segments: list[Segment]) -> list[Segment]:
    """The last step and what follows it. A reply that the user has since answered is no longer a step in progress."""
    last = next((segment for segment in reversed(segments) if segment.step), None)
    if not last or not last.step:
        return [segment for segment in segments if segment.record is segments[-1].record]
    step = [segment for segment in last.step.segments if segment.index < len(segments)]
    after = segments[last.index + 1 :]
    finished = all(segment.kind not in ("call", "result") for segment in step)
    return after if finished and any(segment.kind == "user" for segment in after) else step + after
