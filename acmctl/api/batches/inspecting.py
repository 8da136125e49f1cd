"""Inspects many traces, and adds up what they cost."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from acmctl.analysis import cost
from acmctl.analysis.bill import Bill, counted_once
from acmctl.analysis.cost import Cost as Cost
from acmctl.analysis.inventory import Inventory
from acmctl.analysis.replay.prices import Prices
from acmctl.api.batches import Batch, source_of
from acmctl.api.trace import Trace
from acmctl.base.units import plural
from acmctl.batch.jobs import Job, JobResult

if TYPE_CHECKING:
    from acmctl.api.billing import Period


def inspect_job(
    top: int, format: str | None, tokenizer: str, prices: Path | None, skip_bad_lines: bool
) -> Job[Inventory]:
    """Return the job that inspects one file of a batch."""
    Prices(prices)  # so that a bad file is one error, and not one for each trace
    return partial(_inspect_file, top, format, tokenizer, prices, skip_bad_lines)


def prices_and_period(
    prices: Path | None, since: str | None, all_projects: bool, named: bool
) -> "tuple[Prices, Period]":
    """Return what `bill_many` needs. A bad argument raises here, before any worker starts."""
    from acmctl.api.billing import Period

    return Prices(prices), Period.of(since, all_projects, named)


def bill_many(
    batch: Batch, names: Sequence[str], period: "Period", prices: Prices, format: str | None, skip_bad_lines: bool
) -> Bill:
    """Return the bill of the named traces, or else of the period's sessions."""
    from acmctl.api.billing import summed_bill

    batch.files = dict.fromkeys(period.projects, False)
    batch.find(names)
    return summed_bill(list(batch.results(partial(_file_charges, prices, format, skip_bad_lines or not names))), period)


def summed_costs(inventories: Sequence[Inventory]) -> list[Cost]:
    """Return the costs of all the traces. A request that several of them hold counts once."""
    charges = counted_once([inventory.charges for inventory in inventories], since=None)
    return cost.costs(charge for own in charges for charge in own)


def cost_by_part(costs: Sequence[Cost]) -> Iterator[tuple[str, int, float | None]]:
    """Yield the name, tokens and dollars of each billed part, of the total, and of its notable shares."""
    billed = [row for row in costs if row.part in cost.PARTS]
    expired = [row for row in costs if row.part == cost.EXPIRED]
    groups = {part.replace("_", " "): [row for row in billed if row.part == part] for part in cost.PARTS}
    groups["total"] = billed
    if subagents := [row for row in billed if row.subagents]:
        groups["of that, subagents"] = subagents
    if pauses := sum(row.requests for row in expired):
        groups[f"of that, caches that expired in {plural(pauses, 'pause')}"] = expired
    for name, rows in groups.items():
        dollars = cost.total([row.dollars for row in rows if row.dollars is not None] or [None])
        yield name, sum(row.tokens for row in rows), dollars


def _inspect_file(
    top: int, format: str | None, tokenizer: str, prices: Path | None, skip_bad_lines: bool, file: Path
) -> JobResult[Inventory]:
    """Return the inventory of one file of a batch, with its warnings."""
    source, name = source_of(file)
    trace = Trace(source, format=format, skip_bad_lines=skip_bad_lines, name=name)
    return JobResult(trace.inspect(top=top, tokenizer=tokenizer, prices=prices), trace.warnings)


def _file_charges(prices: Prices, format: str | None, skip_bad_lines: bool, file: Path) -> JobResult[list[cost.Charge]]:
    """Return the charge for each request in one file of a batch, with its warnings."""
    from acmctl.api.billing import read_charges

    return read_charges(prices, format, skip_bad_lines, source_of(file)[0])
