"""Replays one trace at a time, and sums the replays of many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from acmctl.analysis.cost import input_cost
from acmctl.analysis.replay import LEGEND, Prices, ReplayRow, replay
from acmctl.api.outputs import refuse_overwriting
from acmctl.api.paths import PathName, optional_path
from acmctl.api.results import Replayed
from acmctl.api.tracefile import TraceFile
from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.units import parse_budget, plural
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats.usage import recorded_usage
from acmctl.trace.reader import ParsedTrace

_TOLERANCE = 0.15


class TraceReplay(NamedTuple):
    rows: list[ReplayRow]
    notes: list[str]
    original: tuple[tuple[Path, int], ...]
    """The file of each part, and its number of records."""


@dataclass(frozen=True)
class Replayer:
    """The checked options of `replay`."""

    budgets: list[str]
    policies: dict[str, CompactPolicy]
    prices: Prices
    tokenizer: str

    @classmethod
    def of(
        cls,
        budget: int | str | Sequence[int | str],
        policy: PolicyChoice | Sequence[PolicyChoice],
        prices: PathName | None,
        tokenizer: str,
    ) -> Self:
        sizes = budget if isinstance(budget, Sequence) and not isinstance(budget, str) else [budget]
        choices = policy if isinstance(policy, Sequence) and not isinstance(policy, str) else [policy]
        if not sizes:
            raise AcmError("the list of budgets is empty. Give at least one, such as 32k.")
        budgets = list({parse_budget(size): size for size in map(str, sizes)}.values())
        table = Prices(optional_path(prices, "prices"))
        policies = {one.name: one.compact for one in map(load_policy, choices or [None])}
        return cls(budgets, policies, table, tokenizer)

    def play(self, given: TraceFile) -> TraceReplay:
        whole = given.original()
        rows = replay([whole.trace], self.budgets, self.policies, self.prices, self.tokenizer)
        parts = tuple((part.file.resolve() if part.file else Path("/dev/stdin"), part.count) for part in whole.pieces)
        return TraceReplay(rows, list(_notes(whole.trace, self.prices, rows[0])), parts)


def summed(replays: Sequence[TraceReplay], html: Path | None) -> Replayed:
    """The replays as one. With `html`, its page is written there."""
    refuse_overwriting({"--html": html}, [file for one in replays for file, _ in one.original])
    rows = [
        replace(same[0], requests=[request for row in same for request in row.requests])
        for same in zip(*(one.rows for one in replays), strict=True)
    ]
    if not (rows and rows[0].requests):
        raise AcmError("there is no request to replay. Name a trace that holds a message for the model to answer.")
    notes = dict.fromkeys(note for one in replays for note in one.notes)
    warnings = [
        f"{row.policy or row.method} at {row.shown_budget}: {plural(over, 'request')} over the budget, which cannot "
        "hold what may not be cut; try a larger one"
        for row in rows
        if (over := row.totals.over_budget)
    ]
    warnings += [
        f"{row.policy} at {row.shown_budget}: most requests were compacted, so the budget leaves too little room to "
        "work and its saving is not real; try a larger one, such as +48k"
        for row in rows
        if row.method == "stable" and row.totals.compactions > max(row.totals.requests / 2, 2)
    ]
    if html:
        from acmctl.analysis.html.replay import replay_page

        write_files({html: replay_page(rows, [*warnings, *LEGEND, *notes])})
    return Replayed(tuple(rows), tuple(notes), tuple(warnings))


def _notes(trace: ParsedTrace, prices: Prices, baseline: ReplayRow) -> Iterator[str]:
    if (price := prices.of(trace.model)).input is None:
        yield (
            f"no dollar price for {trace.model or 'a trace that names no model'}, so cache "
            f"writes count {price.write:g} and reads {price.read:g} times the input price; --prices sets one"
        )
    usages = [[u for u in recorded_usage(episode, trace.format) if not u.subagent] for episode in trace.episodes]
    if any(usages):
        yield "sizes and budgets include the client's own prompt and tools, as the first recorded usage reveals them"
        paid = sum(input_cost(u, prices.of(u.model, u.prompt, u.time)) for part in usages for u in part)
        error = sum(request.cost for request in baseline.requests) / paid - 1 if paid else 0
        if abs(error) > _TOLERANCE:
            yield (
                f"{trace.name}: the first row's cost is {abs(error):.0%} {'above' if error > 0 else 'below'} that of "
                "the recorded usage, so take its savings as rough"
            )
    elif trace.format.client_adds:
        yield f"not counted: {trace.format.client_adds}"
    if any(episode.remote for episode in trace.episodes):
        yield "a history that is on the provider's server is neither counted nor compacted"
