"""What `anticipate` lists when room is short. Each tier may use its share of the room that those before it left."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from acmctl.base.tokens import Tokenizer
from acmctl.compaction.tiers import Tier
from acmctl.handoff.anticipate.needs import Need

Candidate = tuple[Need, str]
"""A need, and the text to show below its name."""


def names_only(*kinds: str) -> Callable[[list[Need]], Iterator[Candidate]]:
    """Return a tier's source of candidates that offers the needs of these kinds without their text."""
    return lambda needs: ((need, "") for need in needs if need.kind in kinds)


def with_text(*kinds: str) -> Callable[[list[Need]], Iterator[Candidate]]:
    """Return a tier's source of candidates that offers the needs of these kinds with their text."""
    return lambda needs: ((need, need.text) for need in needs if need.kind in kinds)


TIERS: list[Tier[list[Need], Candidate]] = [
    Tier("what fails", names_only("command")),
    Tier("what the ledger knows", with_text("memory"), 0.3),
    Tier("the other names", names_only("file", "plan", "diff", "segment")),
    Tier("errors, excerpts and diffs", with_text("command", "file", "diff", "memory")),
]


class Selection:
    """The needs that have been taken so far, and the tokens that they use."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.used, self._tokenizer = 0.0, tokenizer
        self.shown: dict[Need, Need] = {}
        """Each need that is taken, as it is shown."""

    def take(self, candidate: Candidate, reason: str, limit: float) -> bool:
        """Add a need if all the needs together then stay within `limit` tokens, and return whether it was added."""
        need, text = candidate
        shown = self.shown | {need: replace(need, text=text)}
        if (used := self._tokenizer.count("".join(one.render() for one in shown.values()))) <= limit:
            self.shown, self.used = shown, used
        return used <= limit
