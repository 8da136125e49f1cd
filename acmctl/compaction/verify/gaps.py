"""Whether a marker for dropped segments is true of them.

Later releases will know more tools and more of the harnesses' notes. So what a marker says is held to the text and the
structure of the original, and not to today's reading of what they mean.
"""

import re
from collections.abc import Iterator, Sequence

from acmctl.compaction.verify import forms
from acmctl.trace.model import PROMPTS, Segment


def untruths(marker: re.Match[str], dropped: Sequence[Segment], last_prompt: int) -> Iterator[str]:
    """What is false in a marker for `dropped`. `last_prompt` is the index of the last segment in the user's role."""
    if not dropped or (dropped[0].id, dropped[-1].id) != (marker["first"], marker["last"] or marker["first"]):
        yield "its range does not start and end with a missing segment"
        return
    amounts = (amount.partition(" ") for amount in marker["contents"].split(" and "))
    said = {noun.removesuffix("s"): forms.number(count) for count, _, noun in amounts}
    for noun, (least, most) in _counts(dropped, "note" in said).items():
        if not least <= said.get(noun, 0) <= most:
            yield f"the number of {noun}s left out is {least}"
    if marker["edited"]:
        # Some agents write their calls as replies, and some logs hold a call in its result.
        calls = "\n".join(s.seen() for s in dropped if s.step and (s.by_agent or not s.partner))
        names = [path.rpartition("/")[2] for path in marker["paths"].split(", ")] if marker["paths"] else []
        if not calls:
            yield "no call was left out"
        yield from (f"no call that was left out names {name}" for name in names if name not in calls)
    if marker["answered"] and not any(_closes_turn(s) and s.index < last_prompt for s in dropped):
        yield "no answer to an earlier request was left out"


def _counts(dropped: Sequence[Segment], as_notes: bool) -> dict[str, tuple[int, int]]:
    """The least and the most that may be said of each thing that is counted."""
    gone = set(dropped)
    touched = {segment.step for segment in dropped if segment.step}
    steps = {step for step in touched if all(s in gone or s.kind == "reasoning" for s in step.segments)}
    calls = sum(segment.kind == "call" and segment.step not in steps for segment in dropped)
    typed = {segment.record for segment in dropped if segment.kind == "user"}
    prompts = {segment.record for segment in dropped if segment.kind in PROMPTS and not segment.parent}
    return {
        "user message": (len(typed), len(prompts)),
        "step": (len(steps), len(steps)),
        "call": (calls, calls),
        "note": (len(dropped) * as_notes, len(dropped)),
    }


def _closes_turn(segment: Segment) -> bool:
    step = segment.step.segments if segment.step else ()
    return segment.kind == "reply" and all(other.kind not in ("call", "result") for other in step)
