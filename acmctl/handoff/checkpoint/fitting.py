"""Which passages a budget holds. Each section first gets a share, so that none crowds out the rest."""

from collections.abc import Callable
from dataclasses import replace

from acmctl.base.errors import AcmError
from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint.items import Passage, SectionName
from acmctl.handoff.checkpoint.page import HEADINGS, render

SHARES: dict[SectionName, float] = {
    "request": 0.25, "constraint": 0.15, "failure": 0.15, "rule": 0.12, "answered": 0.12, "report": 0.15, "goal": 0.08,
    "plan": 0.1, "waiting": 0.08, "step": 0.08, "folder": 0.03, "file": 0.1, "previous": 0.12,
    "passed": 0.06, "earlier": 0.1, "identifier": 0.06, "attempt": 0.05, "logged": 0.05,
    "decision": 0.06, "summary": 0.1, "finished": 0.03,
}  # fmt: skip
"""In the order in which they are served."""
FIRST: tuple[SectionName, ...] = ("request", "constraint", "failure", "rule")
FLOOR = 250  # tokens that each of the first sections may take of a budget, however small its share
PROSE: tuple[SectionName, ...] = ("request", "answered", "report", "previous", "goal", "summary")
LEAST = 40  # characters; a shorter part of a message says nothing

Writer = Callable[[list[Passage], list[Passage]], str]


def fit(
    passages: list[Passage], budget: int, tokenizer: Tokenizer, write: Writer
) -> tuple[list[Passage], list[Passage]]:
    """The passages to show, some of them cut, and those left out. `write` makes the page of the two."""
    room = budget - tokenizer.count(write([], passages))
    if room < 0:
        raise AcmError(f"a budget of {budget} tokens holds no checkpoint. Give more than {budget - room}, such as 2k.")
    costs = tokenizer.counts([render(passage) + "\n" for passage in passages])
    chosen: dict[int, tuple[Passage, int]] = {}

    def serve(section: SectionName, allowance: int) -> int:
        own = [index for index, passage in enumerate(passages) if passage.section == section]
        spent = 0 if any(index in chosen for index in own) else tokenizer.count(f"\n## {HEADINGS[section]}\n")
        served = False
        for index in own:
            paid = chosen[index][1] if index in chosen else 0
            passage, cost, left = passages[index], costs[index], allowance - spent + paid
            if cost > left and (part := _shortened(passage, left, tokenizer)):
                passage, cost = part, tokenizer.count(render(part) + "\n")
            if paid < cost <= left:
                chosen[index], spent, served = (passage, cost), spent + cost - paid, True
            elif cost > left and section in ("earlier", "step"):  # a gap would make an older one seem the latest
                break
        return spent if served else 0

    for section, share in SHARES.items():
        allowance = max(int(share * budget), FLOOR if section in FIRST else FLOOR // 4)
        room -= serve(section, min(allowance, room // 2 if section == "request" and room > FLOOR // 2 else room))
    for section in ("constraint", "failure", "request", "plan", "waiting"):
        room -= serve(section, room)
    for parts in (4, 1):
        for section in SHARES:
            room -= serve(section, room // parts)
    while True:  # tokens do not add up exactly
        shown = [chosen[index][0] for index in sorted(chosen)]
        left_out = [passage for index, passage in enumerate(passages) if index not in chosen]
        if tokenizer.count(write(shown, left_out)) <= budget:
            return shown, left_out
        chosen.popitem()


def _shortened(passage: Passage, room: int, tokenizer: Tokenizer) -> Passage | None:
    """A failure with less evidence, or a message's start and end, since the question often follows a paste."""
    if passage.section in ("failure", "step"):
        shorter = (passage._replace(items=passage.items[:count]) for count in range(len(passage.items) - 1, 0, -1))
        return next((one for one in shorter if tokenizer.count(render(one) + "\n") <= room), None)
    item = passage.items[0]
    size = min(len(item.quote) - 1, 5 * room) if passage.section in PROSE else 0
    while size >= LEAST:
        tail = size // 3 if size > 6 * LEAST else 0
        head, end = item.quote[: size - tail], item.quote[len(item.quote) - tail :]
        quotes = (head.rpartition(" ")[0] or head, end.partition("\n" if "\n" in end[:-LEAST] else " ")[2])
        part = passage._replace(items=tuple(replace(item, quote=q.strip(), cut=True) for q in quotes if q.strip()))
        if tokenizer.count(render(part) + "\n") <= room:
            return part
        size = size * 9 // 10
    return None
