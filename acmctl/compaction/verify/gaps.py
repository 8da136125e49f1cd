"""Whether a marker for dropped segments is true of them.

Later releases will know more tools and more of the harnesses' notes. So what a marker says is held to the text and the
structure of the original, and not to today's reading of what they mean.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from acmctl.base.units import plural
from acmctl.compaction.verify import forms
from acmctl.trace.model import PROMPTS, Segment

_MAYBE_FAILED = re.compile(r"(?i)error|fail|false|denied|declined|reject|want to|exit|returncode")


def untruths(marker: re.Match[str], dropped: Sequence[Segment], last_prompt: int) -> Iterator[str]:
    """Yield each false statement in a marker for `dropped`. `last_prompt` is the index of the last prompt."""
    if not dropped or (dropped[0].id, dropped[-1].id) != (marker["first"], marker["last"] or marker["first"]):
        yield "its range does not start and end with a missing segment"
        return
    amounts = (amount.partition(" ") for amount in marker["contents"].split(" and "))
    said = {noun.removesuffix("s"): forms.number(count) for count, _, noun in amounts}
    for noun, (least, most) in _allowed_count_ranges(dropped, "note" in said).items():
        if not least <= said.get(noun, 0) <= most:
            yield f"the number of {noun}s left out is {least}"
    if marker["edited"]:
        # Some agents write their calls as replies, and some logs hold a call in its result.
        calls = "\n".join(s.seen() for s in dropped if s.step and (s.by_agent or not s.partner))
        names = [path.rpartition("/")[2] for path in marker["paths"].split(", ")] if marker["paths"] else []
        if not calls:
            yield "no call was left out"
        yield from (f"no call that was left out names {name}" for name in names if name not in calls)
    if marker["answered"] and not any(_is_final_answer(s) and s.index < last_prompt for s in dropped):
        yield "no answer to an earlier request was left out"
    results = {segment.id: segment for segment in dropped if segment.kind == "result"}
    for name, count in forms.TALLY.findall(marker["actions"]):
        least, most = _success_count_range(name, results.values())
        if not least <= int(count) <= most:
            yield f"{name} did not succeed {plural(int(count), 'time')} there"
    for source, words in forms.QUOTE.findall(marker["quotes"]):
        if source not in results or _without_spaces_and_brackets(words) not in _without_spaces_and_brackets(
            results[source].text
        ):
            yield f"{source} does not hold the words that are quoted"


def _success_count_range(name: str, results: Iterable[Segment]) -> tuple[int, int]:
    """Return the least and the most times that a marker may say that the tool or command `name` succeeded.

    A tool's result is certain unless its text suggests a failure. A command's words in a call only raise the most.
    """
    least = most = 0
    for result in (result for result in results if not (result.failed or result.exit_code)):
        if re.sub(r"[^\w. -]", "_", result.tool_name[-64:]) == name:
            least, most = least + (not _MAYBE_FAILED.search(result.seen())), most + 1
        else:  # some agents write their calls as replies
            written = [result.partner] if result.partner else result.step.segments if result.step else []
            text = "\n".join(f"{segment.tool} {segment.text}" for segment in written)
            counts = [text.count(word) for word in name.split()]
            most += max(counts) if counts and all(counts) else 0
    return least, most


def _without_spaces_and_brackets(text: str) -> str:
    """Return the text without whitespace and brackets, which a quotation may write differently."""
    return re.sub(r"[\s\[\]()]", "", text)


def _allowed_count_ranges(dropped: Sequence[Segment], as_notes: bool) -> dict[str, tuple[int, int]]:
    """Return the least and the most user messages, steps, calls and notes that a marker may report."""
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


def _is_final_answer(segment: Segment) -> bool:
    """True if the segment is a reply in a step without calls or results."""
    step = segment.step.segments if segment.step else ()
    return segment.kind == "reply" and all(other.kind not in ("call", "result") for other in step)
