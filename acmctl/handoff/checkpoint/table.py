"""What a checkpoint holds, most precious first. Each tier may use its share of the room that those before it left."""

from collections.abc import Callable, Iterator
from math import inf

from acmctl.compaction.tiers import Tier
from acmctl.handoff.checkpoint.items import ItemGroup, Section
from acmctl.handoff.checkpoint.selection import Candidate

Candidates = Callable[[list[ItemGroup]], Iterator[Candidate]]


def from_sections(*sections: Section, tokens: float = inf) -> Candidates:
    """Return a tier's source of candidates that offers every group of these sections, each cut to `tokens`."""
    return lambda groups: (Candidate(one, tokens) for name in sections for one in groups if one.section == name)


def messages_by_length(groups: list[ItemGroup]) -> Iterator[Candidate]:
    """Yield each message as a candidate at three lengths, ordered so that recent ones grow before old ones appear."""
    offers = [Candidate(one, tokens) for one in groups if one.weight for tokens in (100, 300, 900)]
    return iter(sorted(offers, key=lambda offer: -offer.group.weight / offer.tokens**0.5))


TIERS: list[Tier[list[ItemGroup], Candidate]] = [
    Tier("the current request", from_sections("request"), 0.3),
    Tier("the user's constraints", from_sections("constraint"), 0.4),
    Tier("what still fails", from_sections("failure", tokens=150), 0.5),
    Tier("the reply that the request answers", from_sections("question"), 0.2),
    Tier("the request that set the task", from_sections("task", tokens=300), 0.3),
    Tier("the user's decisions", from_sections("choice"), 0.3),
    Tier("what is still open", from_sections("running", "waiting", "plan"), 0.3),
    Tier("outside actions", from_sections("action"), 0.15, skips=False),
    Tier("standing rules", from_sections("rule"), 0.1),
    Tier("the state of the work", from_sections("document", "step", "file"), 0.15),
    Tier("checks and ids", from_sections("passed", "identifier"), 0.1),
    Tier("the dialogue", messages_by_length, 0.9),
    Tier("what was tried", from_sections("attempt", "logged", "finished"), 0.3),
    Tier("there was room", lambda groups: (Candidate(group, inf) for group in groups)),
]
