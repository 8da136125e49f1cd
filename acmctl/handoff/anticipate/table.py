"""What `anticipate` lists when room is short. Each tier may use its share of the room that those before it left."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from acmctl.base.tokens import Tokenizer
from acmctl.compaction.tiers import Tier
from acmctl.handoff.anticipate.needs import Need

Candidate = tuple[Need, str]
"""A need, and the text to show below its name."""


def names(*kinds: str) -> Callable[[list[Need]], Iterator[Candidate]]:
    return lambda needs: ((need, "") for need in needs if need.kind in kinds)


def texts(*kinds: str) -> Callable[[list[Need]], Iterator[Candidate]]:
    return lambda needs: ((need, need.text) for need in needs if need.kind in kinds)


TIERS: list[Tier[list[Need], Candidate]] = [
    Tier("what fails", names("command")),
    Tier("what the ledger knows", texts("memory"), 0.3),
    Tier("the other names", names("file", "plan", "diff", "segment")),
    Tier("errors, excerpts and diffs", texts("command", "file", "diff", "memory")),
]


class Selection:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.used, self._tokenizer = 0.0, tokenizer
        self.shown: dict[Need, Need] = {}
        """Each need that is taken, as it is shown."""

    def take(self, candidate: Candidate, reason: str, limit: float) -> bool:
        need, text = candidate
        shown = self.shown | {need: replace(need, text=text)}
        if (used := self._tokenizer.count("".join(one.render() for one in shown.values()))) <= limit:
            self.shown, self.used = shown, used
        return used <= limit
