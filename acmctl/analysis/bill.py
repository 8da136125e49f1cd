"""What many sessions cost, with each request counted once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from acmctl.analysis.cost import INPUT, PARTS, REREAD, Charge


@dataclass(frozen=True)
class Spending:
    """What a group of requests cost at list prices. The dollars are None if none of its models has a price."""

    name: str | None
    """The day, project or model. It is None for the total, and where the sessions do not say."""
    requests: int
    input_tokens: int
    output_tokens: int
    dollars: float | None
    reread_tokens: int
    """The input that an earlier request had already sent: cache reads, and what was sent again after a pause."""
    reread_dollars: float | None


@dataclass(frozen=True)
class Bill:
    """What sessions cost. Days are local and in order, and projects and models come dearest first."""

    total: Spending
    subagents: Spending
    """The part of the total that subagents spent."""
    days: tuple[Spending, ...]
    projects: tuple[Spending, ...]
    models: tuple[Spending, ...]
    warnings: tuple[str, ...] = ()


def counted_once(traces: Sequence[Sequence[Charge]], since: datetime | None) -> list[list[Charge]]:
    """Return each trace's charges from `since` on, less those that an earlier trace holds too."""
    found: dict[object, tuple[int, Charge]] = {}
    for owner, charges in enumerate(traces):
        for number, charge in enumerate(charges):
            key = charge.key or (owner, number)
            first_owner, first = found.setdefault(key, (owner, charge))
            if first is not charge:  # a copy may date from the fork, or from before the reply had ended
                fullest = max(first, charge, key=lambda one: one.tokens["output"])
                time = min(filter(None, (first.time, charge.time)), default=None)
                found[key] = first_owner, replace(first, time=time, tokens=fullest.tokens, dollars=fullest.dollars)
    kept: list[list[Charge]] = [[] for _ in traces]
    for owner, charge in found.values():
        if is_since(charge.time, since):
            kept[owner].append(charge)
    return kept


def is_since(time: datetime | None, since: datetime | None) -> bool:
    """Return False only for a request that is known to be older than `since`."""
    return not (time and since and time < since)


def make_bill(charges: Sequence[Charge], warnings: Sequence[str] = ()) -> Bill:
    """Return the charges summed in total, and by day, project and model."""

    def grouped(name_of: Callable[[Charge], str | None]) -> list[Spending]:
        """Return the spending under each name that `name_of` gives, the most expensive first."""
        groups = defaultdict(list)
        for charge in charges:
            groups[name_of(charge)].append(charge)
        return sorted((_sum_charges(*group) for group in groups.items()), key=lambda row: -(row.dollars or 0))

    days = grouped(lambda charge: charge.time.astimezone().date().isoformat() if charge.time else None)
    return Bill(
        total=_sum_charges(None, charges),
        subagents=_sum_charges(None, [charge for charge in charges if charge.subagent]),
        days=tuple(sorted(days, key=lambda day: day.name or "")),
        projects=tuple(grouped(lambda charge: charge.project)),
        models=tuple(grouped(lambda charge: charge.model)),
        warnings=tuple(warnings),
    )


def _sum_charges(name: str | None, charges: Sequence[Charge]) -> Spending:
    """Return the total requests, tokens and dollars of the charges, as a row with the given name."""
    priced = [charge for charge in charges if charge.dollars["input"] is not None]

    def dollars(*parts: str) -> float | None:
        """Return the cost of these kinds of token, or None if there are charges but none has a price."""
        return round(sum(charge.cost_of(*parts) for charge in priced), 6) if priced or not charges else None

    def tokens(*parts: str) -> int:
        """Return how many tokens of these kinds were charged."""
        return sum(charge.tokens[part] for charge in charges for part in parts)

    return Spending(
        name, len(charges), tokens(*INPUT), tokens("output"), dollars(*PARTS), tokens(REREAD), dollars(REREAD)
    )
