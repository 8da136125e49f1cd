"""What a session cost at list prices, from the usage that it recorded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from acmctl.analysis.replay.prices import Price, Prices
from acmctl.trace.formats.usage import Usage, recorded_usage
from acmctl.trace.reader import ParsedTrace

PARTS = ("input", "cache_read", "cache_write", "output")
"""They add up to the whole cost."""
EXPIRED = "expired"
"""Tokens that were sent again because a pause outlasted the cache, and what that cost beyond reading them."""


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


def costs(trace: ParsedTrace, prices: Prices) -> list[Cost]:
    charges: dict[tuple[str | None, bool, str], list[tuple[int, float | None]]] = defaultdict(list)
    for episode in trace.episodes:
        agents = defaultdict(list)
        for usage in recorded_usage(episode, trace.format):
            agents[usage.subagent].append(usage)
        for usages in agents.values():
            for usage, part, tokens, dollars in _charges(usages, prices):
                charges[usage.model, bool(usage.subagent), part].append((tokens, dollars))
    return [
        Cost(*key, sum(n > 0 for n, _ in rows), sum(n for n, _ in rows), total([dollars for _, dollars in rows]))
        for key, rows in charges.items()
    ]


def total(dollars: Sequence[float | None]) -> float | None:
    """The sum, or None if a price is missing."""
    return None if None in dollars else round(sum(filter(None, dollars)), 6)


def input_cost(usage: Usage, price: Price) -> float:
    """What its prompt cost, in tokens at the plain input price."""
    return usage.input + price.read * usage.cache_read + _written(usage, price)


def _written(usage: Usage, price: Price) -> float:
    return price.write * (usage.cache_write - usage.cache_write_1h) + price.for_an_hour().write * usage.cache_write_1h


def _charges(usages: Sequence[Usage], prices: Prices) -> Iterator[tuple[Usage, str, int, float | None]]:
    """The tokens and dollars in each part of each request of one agent."""
    before: Usage | None = None
    hourly = False
    for usage in usages:
        price = prices.of(usage.model, usage.prompt, usage.time)
        lost = 0
        cache = price.for_an_hour() if hourly else price
        if before and before.model == usage.model and cache.expires_in(before.time, usage.time):
            lost = max(min(before.prompt, usage.prompt) - usage.cache_read, 0)
        uncached = usage.input + usage.cache_write
        paid = (usage.input + _written(usage, price)) / (uncached or 1)
        for part, tokens, plain, rate in (
            ("input", usage.input, usage.input, price.input),
            ("cache_read", usage.cache_read, usage.cache_read * price.read, price.input),
            ("cache_write", usage.cache_write, _written(usage, price), price.input),
            ("output", usage.output, usage.output, price.output),
            (EXPIRED, lost, lost * (paid - price.read), price.input),
        ):
            yield usage, part, tokens, None if rate is None else plain * rate / 1e6
        before, hourly = usage, bool(usage.cache_write_1h) if usage.cache_write else hourly
