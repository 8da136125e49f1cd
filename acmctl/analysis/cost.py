"""What a session cost at list prices, from the usage that it recorded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from acmctl.analysis.replay.prices import Price, Prices
from acmctl.trace.formats.usage import Usage, recorded_usage
from acmctl.trace.reader import ParsedTrace

INPUT = ("input", "cache_read", "cache_write")
PARTS = (*INPUT, "output")
"""They add up to the whole cost."""
EXPIRED = "expired"
"""Tokens that were sent again because a pause outlasted the cache, and what that cost beyond reading them."""
REREAD = "reread"
"""Cache reads and expired tokens together, and all that they cost."""


@dataclass(frozen=True)
class Charge:
    """What one request cost. The tokens and the dollars are given for each of `PARTS`, `EXPIRED` and `REREAD`."""

    key: str
    """It is the same in every file that holds the request, and empty if that cannot be known."""
    time: datetime | None
    model: str | None
    subagent: bool
    logged_by_parent: bool
    """It is a subagent's request that its parent's file logs without the subagent's history."""
    tokens: dict[str, int]
    dollars: dict[str, float | None]
    project: str | None = None

    def cost_of(self, *parts: str) -> float:
        """Return the dollars of those parts that have a price."""
        return sum(self.dollars[part] or 0 for part in parts)


@dataclass(frozen=True)
class Cost:
    """One part of what the requests to one model cost."""

    model: str | None
    subagents: bool
    part: str
    requests: int
    """How many had tokens in this part."""
    tokens: int
    dollars: float | None


def costs(charges: Iterable[Charge]) -> list[Cost]:
    """Return the charges summed by model and part, with those of subagents apart."""
    groups = defaultdict(list)
    for charge in charges:
        groups[charge.model, charge.logged_by_parent].append(charge)
    return [
        Cost(
            *key,
            part,
            sum(charge.tokens[part] > 0 for charge in group),
            sum(charge.tokens[part] for charge in group),
            total([charge.dollars[part] for charge in group]),
        )
        for key, group in groups.items()
        for part in (*PARTS, EXPIRED)
    ]


def charges_of(trace: ParsedTrace, prices: Prices) -> Iterator[Charge]:
    """Yield a charge for each request whose usage the trace records."""
    for episode in trace.episodes:
        agents = defaultdict(list)
        for usage in recorded_usage(episode, trace.format):
            agents[usage.subagent].append(usage)
        for usages in agents.values():
            yield from _agent_charges(usages, prices, trace.format.is_subagent(episode))


def total(dollars: Sequence[float | None]) -> float | None:
    """Return the sum of the amounts, or None if one of them is unknown."""
    return None if None in dollars else round(sum(filter(None, dollars)), 6)


def _cache_write_cost(usage: Usage, price: Price) -> float:
    """Return what a request's cache writes cost, as a number of tokens at the plain input price."""
    return price.write * (usage.cache_write - usage.cache_write_1h) + price.for_an_hour().write * usage.cache_write_1h


def _agent_charges(usages: Sequence[Usage], prices: Prices, subagent: bool) -> Iterator[Charge]:
    """Yield a charge for each of one agent's requests, with what it paid again because the cache had expired."""
    before: Usage | None = None
    hourly = False
    for usage in usages:
        price = prices.of(usage.model, usage.prompt, usage.time)
        lost = 0
        cache = price.for_an_hour() if hourly else price
        if before and before.model == usage.model and cache.expires_between(before.time, usage.time):
            lost = max(min(before.prompt, usage.prompt) - usage.cache_read, 0)
        uncached = usage.input + usage.cache_write
        paid = (usage.input + _cache_write_cost(usage, price)) / (uncached or 1)
        read = usage.cache_read * price.read
        parts = (
            ("input", usage.input, usage.input, price.input),
            ("cache_read", usage.cache_read, read, price.input),
            ("cache_write", usage.cache_write, _cache_write_cost(usage, price), price.input),
            ("output", usage.output, usage.output, price.output),
            (EXPIRED, lost, lost * (paid - price.read), price.input),
            (REREAD, usage.cache_read + lost, read + lost * paid, price.input),
        )
        yield Charge(
            key=usage.id and f"{usage.id} {usage.prompt}",  # some servers number their replies anew in each session
            time=usage.time,
            model=usage.model,
            subagent=subagent or bool(usage.subagent),
            logged_by_parent=bool(usage.subagent),
            tokens={part: tokens for part, tokens, _, _ in parts},
            dollars={part: None if rate is None else plain * rate / 1e6 for part, _, plain, rate in parts},
        )
        before, hourly = usage, bool(usage.cache_write_1h) if usage.cache_write else hourly
