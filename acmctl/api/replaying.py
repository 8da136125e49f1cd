"""Replays one trace at a time, and sums the replays of many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from acmctl.analysis.cost import Charge, charges_of
from acmctl.analysis.replay import CAVEAT as CAVEAT
from acmctl.analysis.replay import LEGEND as LEGEND
from acmctl.analysis.replay import Prices
from acmctl.analysis.replay import replay as replay_traces
from acmctl.analysis.replay.summing import TOLERANCE, Played, counted, is_rough, summed_rows
from acmctl.api.outputs import refuse_overwriting
from acmctl.api.paths import PathName, PathNames, optional_path
from acmctl.api.results import Replayed
from acmctl.api.tracefile import TraceFile, read_file
from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.times import Time
from acmctl.base.units import parse_budget, parse_size, plural
from acmctl.batch.jobs import JobResult
from acmctl.compaction.originals import is_output
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.reader import ParsedTrace

_PLUGIN_BUDGET = "32k"

Budgets = int | str | Sequence[int | str] | None


class TraceReplay(NamedTuple):
    """The replay of one trace, with notes on what it leaves out and the files that it was read from."""

    played: Played
    notes: list[str]
    original: tuple[tuple[Path, int], ...]
    """The file of each part, and its number of records."""


@dataclass(frozen=True)
class Replayer:
    """The checked options of `replay`."""

    budgets: list[str] | None
    plugins: list[tuple[int, int]]
    policies: dict[str, CompactPolicy]
    prices: Prices
    tokenizer: str

    @classmethod
    def of(
        cls,
        budget: Budgets,
        policy: PolicyChoice | Sequence[PolicyChoice],
        prices: PathName | None,
        tokenizer: str,
        at: int | str | None = None,
    ) -> Self:
        """Return the options with the budgets parsed, and the policies and prices loaded."""
        given = _PLUGIN_BUDGET if budget is None else budget
        sizes = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        choices = policy if isinstance(policy, Sequence) and not isinstance(policy, str) else [policy]
        if not sizes:
            raise AcmError("the list of budgets is empty. Give at least one, such as 32k.")
        budgets = list({parse_budget(size): size for size in map(str, sizes)}.values())
        table = Prices(optional_path(prices, "prices"))
        policies = {one.name: one.compact for one in map(load_policy, choices or [None])}
        if at is None:
            return cls(None if budget is None else budgets, [], policies, table, tokenizer)
        size, kept = parse_size(at, "--at"), list(dict.fromkeys(sum(parse_budget(one)) for one in budgets))
        if max(kept) >= size:
            raise AcmError(f"--at {size:,} is not above the budget of {max(kept):,}. Raise it, or lower --budget.")
        return cls(None, [(tokens, size) for tokens in kept], policies, table, tokenizer)

    def play(self, given: TraceFile) -> TraceReplay:
        """Return the replay of the trace's original at each budget and policy."""
        whole = given.original()
        trace, records = whole.trace, [record for episode in whole.trace.episodes for record in episode.records]
        ends = zip(accumulate(part.count for part in whole.pieces), whole.pieces[1:], strict=False)
        resumed = [records[end - 1].number for end, later in ends if is_output(later.trace.records)]
        rows = replay_traces(
            [trace], self.budgets, self.policies, self.prices, self.tokenizer, plugins=self.plugins, resumed=resumed
        )
        parts = tuple((part.file.resolve() if part.file else Path("/dev/stdin"), part.count) for part in whole.pieces)
        charges = list(charges_of(trace, self.prices))
        return TraceReplay(Played(rows, charges), list(_caveats(trace, self.prices, charges)), parts)

    def job(self, given: TraceFile) -> JobResult[TraceReplay]:
        """Return the trace's replay as the result of a batch job, with its warnings and the files that it read."""
        replayed = self.play(given)
        return JobResult(replayed, given.trace.warnings, [part for part, _ in replayed.original])


def replay(
    paths: PathNames = None,
    budget: Budgets = None,
    policy: PolicyChoice | Sequence[PolicyChoice] = None,
    *,
    at: int | str | None = None,
    since: Time | None = None,
    all: bool = False,
    prices: PathName | None = None,
    html: PathName | None = None,
    tokenizer: str = "auto",
    jobs: int | None = 1,
) -> Replayed:
    """Return what sessions cost, beside what they would have cost with acmctl. It takes the sessions that `bill` does.

    With `at`, it also prices the plugin, which compacts to `budget` whenever the context reaches that size.
    """
    from acmctl.api.billing import Period, named_paths

    named, page = named_paths(paths), optional_path(html, "html")
    replayer, period = Replayer.of(budget, policy, prices, tokenizer, at), Period.of(since, all, bool(named))
    policies = policy if isinstance(policy, list | tuple) else [policy]
    refuse_overwriting({"--html": page}, [Path(name) for name in (prices, *policies) if isinstance(name, str | Path)])
    replays = [one for _, one in period.results(partial(_replay_file, replayer, not named), named, jobs)]
    result = summed(replays, page, period.since)
    return replace(result, warnings=(*period.warnings, *result.warnings))


def _replay_file(replayer: Replayer, skip_bad_lines: bool, file: Path) -> JobResult[TraceReplay]:
    """Return the replay of the trace in one file, with its warnings."""
    return replayer.job(read_file(file, None, skip_bad_lines))


def distinct(replays: Sequence[TraceReplay]) -> list[TraceReplay]:
    """Return the replays, less those of an original that another repeats or goes on from."""
    continued = {one.original[:count] for one in replays for count in range(1, len(one.original))}
    return list({one.original: one for one in replays if one.original not in continued}.values())


def summed(replays: Sequence[TraceReplay], html: Path | None, since: datetime | None = None) -> Replayed:
    """Return the replays added up, with each request from `since` on counted once. With `html`, write that page."""
    refuse_overwriting({"--html": html}, [file for one in replays for file, _ in one.original])
    traces = counted([one.played for one in distinct(replays)], since)
    rows = summed_rows(traces)
    if not (rows and rows[0].requests):
        advice = "Give an earlier --since" if since else "Name a trace that holds a message for the model to answer"
        raise AcmError(f"there is no request to replay. {advice}.")
    notes = list(dict.fromkeys(note for one in replays for note in one.notes))
    if rough := sum(map(is_rough, traces)):
        notes.append(
            f"the saving is rough for {rough:,} of {plural(len(traces), 'trace')}, whose replay is over "
            f"{TOLERANCE:.0%} off the recorded cost"
        )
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
        if row.policy and row.totals.compactions > max(row.totals.requests / 2, 2)
    ]
    recorded = any(trace.charges for trace in traces)
    if html:
        from acmctl.analysis.html.replay import replay_page

        write_files({html: replay_page(rows, recorded, CAVEAT, [*warnings, LEGEND, *notes])})
    return Replayed(tuple(rows), tuple(notes), tuple(warnings), recorded)


def _caveats(trace: ParsedTrace, prices: Prices, charges: Sequence[Charge]) -> Iterator[str]:
    """Yield a note for each thing that a trace's figures leave out, such as a model without a price."""
    unpriced = {charge.model for charge in charges if charge.dollars["input"] is None}
    if not charges and any(episode.thread.steps for episode in trace.episodes) and prices.of(trace.model).input is None:
        unpriced.add(trace.model)
    for model in sorted(unpriced, key=str):
        yield f"no dollar price for {model or 'a trace that names no model'} (--prices sets one)"
    if not charges and trace.format.client_adds and any(episode.thread.steps for episode in trace.episodes):
        yield f"not counted: {trace.format.client_adds}"
    if any(episode.remote for episode in trace.episodes):
        yield "a history that is on the provider's server is neither counted nor compacted"
