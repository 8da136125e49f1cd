"""acmctl replay"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Option

from acmctl.analysis.replay import Prices, Replayed, replay
from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.units import parse_size, plural
from acmctl.batch.jobs import JobResult
from acmctl.cli import batches, inputs
from acmctl.cli.options import Json
from acmctl.cli.outputs import refuse_overwriting
from acmctl.cli.tables import Cell, print_table
from acmctl.cli.terminal import one_line, say, warn
from acmctl.compaction.originals import find_original
from acmctl.policy import load_policy
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.jsontext import dumps
from acmctl.trace.reader import ParsedTrace
from acmctl.trace.sessions import sessions_since

_BRANCH = re.compile(r"[0-9a-f]{8}-\d+-branch\d+\.json")  # of `proxy --record`; it repeats its conversation's start
_LEGEND = """
tokens, cost and ms are means for a step. cost is input under cache prices, in tokens at the plain input price.
lost: steps whose next action quoted something dropped. refail: commands that failed again, their failure dropped.
These are stand-ins for task success, not a measure of it: no model was run, and the actions are as recorded."""


def command(
    traces: batches.Traces = None,
    budget: Annotated[
        list[str] | None, Option("--budget", "-b", metavar="SIZE", help="32k unless given. Repeat it to compare.")
    ] = None,
    policy: Annotated[
        list[str] | None, Option("--policy", metavar="P", help="A bundled policy or a file. Repeat it to compare.")
    ] = None,
    last: inputs.Last = False,
    since: Annotated[
        str | None, Option(metavar="TIME", help="This directory's Claude Code and Codex sessions since then, as in 7d.")
    ] = None,
    prices: Annotated[Path | None, Option(metavar="FILE", help="Prices that override the bundled ones.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page that charts size and cost.")] = None,
    tokenizer: inputs.TokenizerOption = "auto",
    format: inputs.FormatOption = None,
    skip_bad_lines: inputs.SkipBadLines = False,
    json: Json = False,
    jobs: batches.Jobs = None,
    scheduler: batches.Scheduler = None,
) -> None:
    """Show what compaction would have saved and lost. It replays recorded sessions, request by request.

    \b
    Examples:
      acmctl replay --since 7d --budget 32k --budget 64k
      acmctl replay trace.jsonl --policy default --policy mine.yaml
    """
    budgets, table = list(dict.fromkeys(map(parse_size, budget or ["32k"]))), Prices(prices)
    chosen = [load_policy(name) for name in policy or ()] or [load_policy()]
    policies = {one.name: one.compact for one in chosen}
    names = _names(traces or [], since, last)
    refuse_overwriting({"--html": html}, [Path(name) for name in (prices, *(policy or ()), *names) if name])
    job = _Replay(budgets, policies, table, tokenizer, format, skip_bad_lines)
    if batches.is_batch(names, last, scheduler):
        inputs.check_choices(format, tokenizer)
        with batches.Batch("Replaying", jobs, scheduler) as batch:
            batch.find(names, _wanted)
            refuse_overwriting({"--html": html}, list(batch.files))
            played = {one.original: one for _, one in batch.results(job)}  # a compaction repeats its original
            _report(list(played.values()), html, json)
            say(f"Replayed {plural(len(played), 'trace')}.{batch.shortfall()}")
    else:
        example = "acmctl replay trace.jsonl --budget 32k"
        given = inputs.open_trace(names[0] if names else None, last, example, format, skip_bad_lines)
        refuse_overwriting({"--html": html}, [given.file or Path("/dev/stdin")])
        _report([job.play(given).value], html, json)


class _Played(NamedTuple):
    rows: list[Replayed]
    notes: list[str]
    original: tuple[tuple[Path, int], ...]
    """The file of each part, and its number of records."""


@dataclass(frozen=True)
class _Replay:
    budgets: list[int]
    policies: dict[str, CompactPolicy]
    prices: Prices
    tokenizer: str
    format: str | None
    skip_bad_lines: bool

    def __call__(self, file: Path) -> JobResult[_Played]:
        return self.play(inputs.read_file(file, self.format, self.skip_bad_lines))

    def play(self, given: inputs.Input) -> JobResult[_Played]:
        whole = find_original(given.trace, given.file)
        rows = replay([whole.trace], self.budgets, self.policies, self.prices, self.tokenizer)
        parts = tuple(
            (piece.file.resolve() if piece.file else Path("/dev/stdin"), piece.count) for piece in whole.pieces
        )
        return JobResult(
            _Played(rows, list(_notes(whole.trace, self.prices)), parts), given.trace.warnings, whole.files
        )


def _report(played: list[_Played], html: Path | None, json: bool) -> None:
    refuse_overwriting({"--html": html}, [file for one in played for file, _ in one.original])
    rows = [
        replace(same[0], requests=[request for row in same for request in row.requests])
        for same in zip(*(one.rows for one in played), strict=True)
    ]
    if not (rows and rows[0].requests):
        raise AcmError("there is no request to replay. Name a trace that holds a message for the model to answer.")
    notes = dict.fromkeys(note for one in played for note in one.notes)
    warnings = [
        f"{row.policy or row.method} at {row.budget:,}: {plural(over, 'request')} over the budget, which cannot "
        "hold what may not be cut; try a larger one"
        for row in rows
        if (over := row.totals.over_budget)
    ]
    if html:
        from acmctl.analysis.html.replay import replay_page

        remarks = [*warnings, *_LEGEND.strip().splitlines(), *notes]
        write_files({html: replay_page(rows, [_method(row) for row in rows], remarks)})
    if json:
        for row in rows:
            print(dumps({"method": row.method, "budget": row.budget, "policy": row.policy, **vars(row.totals)}))
        say(_LEGEND.splitlines()[-1])
    else:
        _print(rows)
    for note in notes:
        say(one_line(f"note: {note}"))
    warn(warnings)
    if html:
        say(f"Wrote {html}.")


def _names(traces: list[str], since: str | None, last: bool) -> list[str]:
    if since is not None and last:
        raise AcmError("both --since and --last choose sessions. Keep one of them.")
    sessions = [] if since is None else map(str, sessions_since(Path.cwd(), since))
    wanted = [name for name in traces if not name.endswith(batches.LINEAGE)]  # which `DIR/*` brings along
    return [*dict.fromkeys([*sessions, *(wanted or traces)])]


def _wanted(file: Path) -> bool:
    return batches.may_be_trace(file) and not _BRANCH.fullmatch(file.name)


def _notes(trace: ParsedTrace, prices: Prices) -> Iterator[str]:
    if (price := prices.of(trace.model)).input is None:
        yield (
            f"no dollar price for {trace.model or 'a trace that names no model'} (table of {prices.date}), so cache "
            f"writes count {price.write:g} and reads {price.read:g} times the input price; --prices sets one"
        )
    if trace.format.client_adds:
        yield f"not counted: {trace.format.client_adds}"
    if any(episode.remote for episode in trace.episodes):
        yield "a history that is on the provider's server is neither counted nor compacted"


def _method(row: Replayed) -> str:
    return f"acmctl, {row.policy}" if row.policy else {"none": "no compaction", "window": "sliding window"}[row.method]


def _print(rows: list[Replayed]) -> None:
    whole = rows[0].totals
    episodes = len({(request.trace, request.episode) for request in rows[0].requests})
    print(
        f"{plural(whole.requests, 'request')} in {plural(episodes, 'conversation')}; "
        f"after {whole.quoting_steps:,} the next action quoted the history.\n"
    )
    headings = ["method", "budget", "tokens", "cost", "saved", "cache hit", "compactions", "lost", "refail", "ms"]
    lines: list[list[Cell]] = []
    for row in rows:
        totals = row.totals
        saved = 1 - totals.cost_per_step / whole.cost_per_step if whole.cost_per_step else 0
        line: list[Cell] = [_method(row), row.budget, totals.tokens_per_step, totals.cost_per_step]
        line += [f"{saved:5.0%}", f"{totals.cache_hit:9.1%}", totals.compactions, totals.quoted_dropped]
        line += [totals.repeated_failures, round(totals.ms_per_step)]
        lines.append(line if totals.dollars_per_step is None else [*line, f"{totals.dollars_per_step:.4f}"])
    print_table(headings if whole.dollars_per_step is None else [*headings, "$/step"], lines)
    print(_LEGEND)
