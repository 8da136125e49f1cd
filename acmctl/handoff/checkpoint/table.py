"""What a checkpoint holds, most precious first. Each tier may use its share of the room that those before it left."""

from collections.abc import Callable, Iterator
from math import inf

from acmctl.compaction.tiers import Tier
from acmctl.handoff.checkpoint.items import Passage, Section
from acmctl.handoff.checkpoint.selection import Candidate

Candidates = Callable[[list[Passage]], Iterator[Candidate]]


def each(*sections: Section, tokens: float = inf) -> Candidates:
    """Return a tier's candidates: the passages of the sections, each cut to `tokens`."""
    return lambda passages: (Candidate(one, tokens) for name in sections for one in passages if one.section == name)


def dialogue(passages: list[Passage]) -> Iterator[Candidate]:
    """Yield each message at several lengths. More of a recent one comes before the start of an old one."""
    offers = [Candidate(one, tokens) for one in passages if one.worth for tokens in (100, 300, 900)]
    return iter(sorted(offers, key=lambda offer: -offer.passage.worth / offer.tokens**0.5))


TIERS: list[Tier[list[Passage], Candidate]] = [
    Tier("the current request", each("request"), 0.3),
    Tier("the user's constraints", each("constraint"), 0.4),
    Tier("what still fails", each("failure", tokens=150), 0.5),
    Tier("the reply that the request answers", each("question"), 0.2),
    Tier("the request that set the task", each("task", tokens=300), 0.3),
    Tier("the user's decisions", each("choice"), 0.3),
    Tier("what is still open", each("running", "waiting", "plan"), 0.3),
    Tier("outside actions", each("action"), 0.15, skips=False),
    Tier("standing rules", each("rule"), 0.1),
    Tier("the state of the work", each("document", "step", "file"), 0.15),
    Tier("checks and ids", each("passed", "identifier"), 0.1),
    Tier("the dialogue", dialogue, 0.9),
    Tier("what was tried", each("attempt", "logged", "finished"), 0.3),
    Tier("there was room", lambda passages: (Candidate(passage, inf) for passage in passages)),
]
