"""acmctl replay"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from acmctl.analysis.replay import LEGEND, ReplayRow
from acmctl.api.outputs import refuse_overwriting
from acmctl.api.replaying import Replayer, TraceReplay, summed
from acmctl.api.results import Replayed
from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.batch.discover import LINEAGE, may_be_trace
from acmctl.batch.jobs import JobResult
from acmctl.cli import batches, inputs
from acmctl.cli.options import Json
from acmctl.cli.tables import Cell, print_table
from acmctl.cli.terminal import one_line, print_row, say, warn
from acmctl.trace.sessions import sessions_since

_BRANCH = re.compile(r"[0-9a-f]{8,16}-\d+-branch\d+\.json")  # of `proxy --record`; it repeats its conversation's start


def command(
    traces: batches.Traces = None,
    budget: Annotated[
        list[str] | None,
        Option("--budget", "-b", metavar="SIZE", help="As for the proxy; +32k unless given. Repeat it to compare."),
    ] = None,
    policy: Annotated[
        list[str] | None, Option("--policy", metavar="P", help="A bundled policy or a file. Repeat it to compare.")
    ] = None,
    last: inputs.Last = False,
    since: Annotated[
        str | None, Option(metavar="TIME", help="This directory's Claude Code and Codex sessions since then, as in 7d.")
    ] = None,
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
      acmctl replay --since 7d --budget +32k --budget +64k
      acmctl replay trace.jsonl --policy default --policy mine.yaml
    """
    budgets = budget or ["+32k"]
    names = _names(traces or [], since, last)
    refuse_overwriting({"--html": html}, [Path(name) for name in (prices, *(policy or ()), *names) if name])
    if batches.is_batch(names, last, scheduler):
        replayer = Replayer.of(budgets, policy, prices, tokenizer)
        inputs.check_choices(format, tokenizer)
        with batches.Batch("Replaying", jobs, scheduler) as batch:
            batch.find(names, _wanted)
            refuse_overwriting({"--html": html}, list(batch.files))
            results = batch.results(partial(_replay, replayer, format, skip_bad_lines))
            replays = {one.original: one for _, one in results}  # a compaction repeats its original
            _report(summed(list(replays.values()), html), html, json)
            say(f"Replayed {plural(len(replays), 'trace')}.{batch.shortfall()}")
    else:
        example = "acmctl replay trace.jsonl --budget 32k"
        trace = inputs.open_trace(names[0] if names else None, last, example, format, skip_bad_lines)
        _report(trace.replay(budgets, policy, prices=prices, html=html, tokenizer=tokenizer), html, json)


def _replay(replayer: Replayer, format: str | None, skip_bad_lines: bool, file: Path) -> JobResult[TraceReplay]:
    source, name = inputs.source_of(file)
    given = read_file(source, format, skip_bad_lines, name)
    replayed = replayer.play(given)
    return JobResult(replayed, given.trace.warnings, [part for part, _ in replayed.original])


def _report(result: Replayed, html: Path | None, json: bool) -> None:
    if json:
        for row in result.rows:
            method = {"method": row.method, "budget": row.budget, "on_top": row.on_top, "policy": row.policy}
            print_row(method | vars(row.totals))
        say(LEGEND[-1])
    else:
        _print(result.rows)
    for note in result.notes:
        say(one_line(f"note: {note}"))
    warn(result.warnings)
    if html:
        say(f"Wrote {html}.")


def _names(traces: list[str], since: str | None, last: bool) -> list[str]:
    if since is not None and last:
        raise AcmError("both --since and --last choose sessions. Keep one of them.")
    sessions = [] if since is None else map(str, sessions_since(Path.cwd(), since))
    wanted = [name for name in traces if not name.endswith(LINEAGE)]  # which `DIR/*` brings along
    return [*dict.fromkeys([*sessions, *(wanted or traces)])]


def _wanted(file: Path) -> bool:
    return may_be_trace(file) and not _BRANCH.fullmatch(file.name)


def _print(rows: Sequence[ReplayRow]) -> None:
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
        budget = row.shown_budget if row.on_top else row.budget
        line: list[Cell] = [row.label, budget, totals.tokens_per_step, totals.cost_per_step]
        line += [f"{saved:5.0%}", f"{totals.cache_hit:9.1%}", totals.compactions, totals.quoted_dropped]
        line += [totals.repeated_failures, round(totals.ms_per_step)]
        lines.append(line if totals.dollars_per_step is None else [*line, f"{totals.dollars_per_step:.4f}"])
    print_table(headings if whole.dollars_per_step is None else [*headings, "$/step"], lines)
    print("", *LEGEND, sep="\n")
