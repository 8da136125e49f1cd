"""Which passages a budget holds. Each section first gets a share, so that none crowds out the rest."""

import re
from collections.abc import Callable
from dataclasses import replace

from acmctl.base.errors import AcmError
from acmctl.base.tokens import Tokenizer
from acmctl.handoff.checkpoint.items import Passage, SectionName
from acmctl.handoff.checkpoint.page import CONVERSATION, heading, render
from acmctl.signals.dialogue import asks

WHOLE = 10**9
ROUNDS: tuple[tuple[SectionName, float, int], ...] = (
    ("request", 0.25, WHOLE), ("constraint", 0.12, WHOLE), ("failure", 0.12, 90), ("running", 0.08, WHOLE),
    ("task", 0.15, 300), ("choice", 0.12, WHOLE), ("goal", 0.05, 150), ("failure", 0.1, WHOLE),
    ("rule", 0.06, WHOLE), ("answered", 0.12, WHOLE),
    ("report", 0.15, WHOLE), ("plan", 0.08, WHOLE), ("waiting", 0.05, WHOLE),
    ("step", 0.05, WHOLE), ("document", 0.02, WHOLE), ("folder", 0.03, WHOLE), ("file", 0.05, WHOLE),
    ("passed", 0.03, WHOLE), ("identifier", 0.04, WHOLE), ("earlier", 0.2, 90), ("outcome", 0.15, 80),
    ("progress", 0.06, 80), ("briefing", 0.04, 200), ("summary", 0.05, WHOLE), ("attempt", 0.02, WHOLE),
    ("logged", 0.02, WHOLE), ("decision", 0.03, WHOLE), ("finished", 0.02, WHOLE),
    *((section, 1, WHOLE) for section in ("constraint", "choice", "running", "plan", "waiting")),
    ("failure", 0.1, WHOLE), ("request", 0.25, WHOLE), ("report", 0.1, WHOLE), ("earlier", 0.2, 150),
    ("outcome", 0.3, 400),
)  # fmt: skip
"""In the order in which they are served: a section, its share of the budget, and the most tokens for one message."""
FIRST: tuple[SectionName, ...] = ("request", "constraint", "failure")
FLOOR = 250  # tokens that each of the first sections may take of a budget, however small its share
CONTEXT = 70  # tokens of a message that is shown because another needs it
PROSE = {*CONVERSATION, "briefing"} - {"choice"}
LEAST = 60  # characters; a shorter part of a message says nothing

_LEADS_ON = re.compile(r"^#|^[\W_]*$|:\**$")  # a heading, a rule or an introduction

Writer = Callable[[list[Passage], list[Passage]], str]


def fit(
    passages: list[Passage], budget: int, tokenizer: Tokenizer, write: Writer
) -> tuple[list[Passage], list[Passage]]:
    """The passages to show, some of them cut, and those left out. `write` makes the page of the two."""
    room = budget - tokenizer.count(write([], passages))
    if room < 0:
        raise AcmError(f"a budget of {budget} tokens holds no checkpoint. Give more than {budget - room}, such as 2k.")
    page = _Selection(passages, room, tokenizer)
    for section, share, most in ROUNDS:
        allowance = max(int(share * budget), FLOOR if section in FIRST else FLOOR // 4)
        halved = section == "request" and page.room > FLOOR // 2
        page.serve(section, min(allowance, page.room // 2) if halved else allowance, most)
    for parts in (4, 1):
        for section in dict.fromkeys(section for section, _, _ in ROUNDS):
            page.serve(section, page.room // parts, WHOLE)
    while True:  # tokens do not add up exactly
        shown = [page.chosen[index][0] for index in sorted(page.chosen)]
        left_out = [passage for index, passage in enumerate(passages) if index not in page.chosen]
        if tokenizer.count(write(shown, left_out)) <= budget:
            return shown, left_out
        page.chosen.popitem()


class _Selection:
    """The passages chosen so far, each in the form that is shown and with its cost."""

    def __init__(self, passages: list[Passage], room: int, tokenizer: Tokenizer) -> None:
        self.chosen: dict[int, tuple[Passage, int]] = {}
        self.room = room
        self._passages, self._tokenizer = passages, tokenizer
        self._costs = tokenizer.counts([render(passage) + "\n" for passage in passages])
        self._messages = {one.items[0].segment_id: i for i, one in enumerate(passages) if one.section in CONVERSATION}
        self._headings: set[str] = set()

    def serve(self, section: SectionName, allowance: int, most: int) -> None:
        floor = max(self.room - allowance, 0)
        for index in (index for index, passage in enumerate(self._passages) if passage.section == section):
            context = self._context(index)
            if section == "request":  # it is shown even where its question is not
                order = [index, *context]
            else:
                order = [*context, index] if self.room - floor > CONTEXT * 3 // 2 * len(context) else []
            for next_one in order:
                if not self._take(next_one, floor, most if next_one == index else CONTEXT):
                    break
            if index not in self.chosen and section in ("earlier", "outcome", "progress", "step", "passed"):
                break  # a gap would make an older one seem the latest

    def _context(self, index: int) -> list[int]:
        """What must be shown first: the request of an outcome, and before that the question that a request answers."""
        needed = self._messages.get(self._passages[index].needs)
        if needed is None or needed in self.chosen or index in self.chosen:
            return []
        return [*self._context(needed), needed] if self._passages[index].section == "outcome" else [needed]

    def _take(self, index: int, floor: int, most: int) -> bool:
        """Show a passage, or more of it, as far as that leaves `floor` tokens. True if it is shown."""
        passage, cost = self._passages[index], self._costs[index]
        paid = self.chosen[index][1] if index in self.chosen else 0
        title = 0 if heading(passage) in self._headings else self._tokenizer.count(f"\n## {heading(passage)}\n")
        left = min(self.room - floor - title + paid, most)
        if cost > left > paid and (part := _shortened(passage, left, self._tokenizer)):
            passage, cost = part, self._tokenizer.count(render(part) + "\n")
        if paid < cost <= left:
            self.chosen[index] = (passage, cost)
            self.room -= title + cost - paid
            self._headings.add(heading(passage))
        return index in self.chosen


def _shortened(passage: Passage, room: int, tokenizer: Tokenizer) -> Passage | None:
    """A failure with less evidence, or a message's start and end, since the question often follows a paste."""
    if passage.section in ("failure", "step"):
        shorter = (passage._replace(items=passage.items[:count]) for count in range(len(passage.items) - 1, 0, -1))
        return next((one for one in shorter if tokenizer.count(render(one) + "\n") <= room), None)
    item = max(passage.items, key=lambda item: len(item.quote))
    size = min(len(item.quote) - 1, 5 * room) if passage.section in PROSE else 0
    while size >= LEAST:
        tail = size * 3 // 5 if asks(item.quote) else size // 3 if size > 6 * LEAST else 0
        head, end = item.quote[: size - tail], item.quote[len(item.quote) - tail :]
        quotes = (_up_to_break(head), _from_break(end))
        ends = [replace(item, quote=quote.strip(), cut=True) for quote in quotes if quote.strip()]
        part = passage._replace(items=tuple(new for old in passage.items for new in (ends if old is item else [old])))
        if tokenizer.count(render(part) + "\n") <= room:
            return part
        size = size * 9 // 10
    return None


def _up_to_break(text: str) -> str:
    """Up to the end of its last line or sentence, or else word, that leaves it half its length."""
    lines = text.split("\n")[:-1]
    while lines and _LEADS_ON.search(lines[-1]):
        lines.pop()
    if len(whole := "\n".join(lines)) >= len(text) // 2:
        return whole
    ends = (text.rfind(gap, len(text) // 2) for gap in ("\n", ". ", " "))
    return next((text[: end + 1] for end in ends if end > 0), text)


def _from_break(text: str) -> str:
    starts = (text.find(gap, 0, len(text) * 2 // 3) for gap in ("\n", ". ", " "))
    return next((text[start + 1 :] for start in starts if start >= 0), text)
