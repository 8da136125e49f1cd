"""acmctl replay"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from acmctl import ReplayRow
from acmctl.api.batches import is_batch
from acmctl.api.batches.replaying import replay_many, without_lineage
from acmctl.api.billing import Period
from acmctl.api.outputs import refuse_overwriting
from acmctl.api.replaying import CAVEAT, LEGEND, Replayer, distinct, summed
from acmctl.api.results import Replayed
from acmctl.api.tracefile import check_choices
from acmctl.base.units import plural
from acmctl.cli import batches, inputs
from acmctl.cli.options import Json
from acmctl.cli.tables import Cell, Money, print_table
from acmctl.cli.terminal import one_line, print_row, say, warn


def command(
    traces: batches.Traces = None,
    budget: Annotated[
        list[str] | None,
        Option("--budget", "-b", metavar="SIZE", help="As for the proxy, or with --at the plugin. Repeat to compare."),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="SIZE", help="Also price the plugin, compacting when the context is this large.")
    ] = None,
    policy: Annotated[
        list[str] | None, Option("--policy", metavar="P", help="A bundled policy or a file. Repeat it to compare.")
    ] = None,
    last: inputs.Last = False,
    since: inputs.Since = None,
    all_projects: inputs.AllProjects = False,
    prices: inputs.PricesOption = None,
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
      acmctl replay --since 7d --at 100k
      acmctl replay --since 7d --budget +32k --budget +64k
      acmctl replay trace.jsonl --policy default --policy mine.yaml
    """
    names = without_lineage(traces or [])
    refuse_overwriting({"--html": html}, [Path(name) for name in (prices, *(policy or ()), *names) if name])
    if has_period := since is not None or all_projects:
        inputs.refuse_last_with_period(last)
    if has_period or is_batch(names, last, scheduler):
        replayer = Replayer.of(budget or None, policy, prices, tokenizer, at)
        check_choices(format, tokenizer)
        period = Period.of(since, all_projects, bool(names))
        warn(period.warnings)
        with batches.TerminalBatch("Replaying", jobs, scheduler) as batch:
            replays = replay_many(batch, names, period, replayer, html, format, skip_bad_lines)
            _print_replay(summed(replays, html, period.since), html, json)
            say(f"Replayed {plural(len(distinct(replays)), 'trace')}.{batch.shortfall()}")
    else:
        example = "acmctl replay trace.jsonl --budget 32k"
        trace = inputs.open_trace(names[0] if names else None, last, example, format, skip_bad_lines)
        _print_replay(
            trace.replay(budget or None, policy, at=at, prices=prices, html=html, tokenizer=tokenizer), html, json
        )


def _print_replay(result: Replayed, html: Path | None, json: bool) -> None:
    """Print a replay as tables or JSON, and then its notes and warnings."""
    if json:
        for row in result.rows:
            print_row({name: value for name, value in vars(row).items() if name != "requests"} | vars(row.totals))
        say(CAVEAT)
    else:
        _print_totals(result)
        _print_details(result.rows)
    if result.notes:
        say(one_line(f"note: {'; '.join(result.notes)}"))
    warn(result.warnings)
    if html:
        say(f"Wrote {html}.")


def _print_totals(result: Replayed) -> None:
    """Print the table of what each method would have cost in dollars, and saved."""
    lines: list[list[Cell]] = [
        [row.way, Money(row.dollars), None if row is result.rows[0] else f"{row.saved:5.0%}"]
        for row in result.rows
        if row.dollars is not None and row.method != "window"
    ]
    print_table(["At list prices" if result.recorded else "Input alone, at list prices", "total", "saved"], lines)
    if lines:
        print()


def _print_details(rows: Sequence[ReplayRow]) -> None:
    """Print the table of each method's tokens, cost, cache hits and losses, with its legend."""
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
        budget = row.shown_budget if row.on_top or row.at else row.budget
        line: list[Cell] = [row.label, budget, totals.tokens_per_step, totals.cost_per_step]
        line += [f"{saved:5.0%}", f"{totals.cache_hit:9.1%}", totals.compactions, totals.quoted_dropped]
        line += [totals.repeated_failures, round(totals.ms_per_step)]
        lines.append(line if totals.dollars_per_step is None else [*line, f"{totals.dollars_per_step:.4f}"])
    print_table(headings if whole.dollars_per_step is None else [*headings, "$/step"], lines)
    print("", LEGEND, CAVEAT, sep="\n")
