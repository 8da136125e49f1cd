"""acmctl inspect"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import Annotated, Any

from typer import Option

from acmctl import Inventory
from acmctl.api.batches import is_batch
from acmctl.api.batches.inspecting import Cost, bill_many, cost_by_part, inspect_job, prices_and_period, summed_costs
from acmctl.api.tracefile import check_choices
from acmctl.base.units import plural
from acmctl.cli import batches, inputs
from acmctl.cli.bill import note_unpriced, print_bill
from acmctl.cli.options import Json
from acmctl.cli.tables import Cell, Percentage, print_table
from acmctl.cli.terminal import one_line, print_row, say, styled, warn

_GROWTH_POINTS = 5


def command(
    traces: batches.Traces = None,
    top: Annotated[int, Option("--top", metavar="N", min=1, help="How many of the largest to list.")] = 5,
    format: inputs.FormatOption = None,
    tokenizer: inputs.TokenizerOption = "auto",
    prices: inputs.PricesOption = None,
    last: inputs.Last = False,
    since: inputs.Since = None,
    all_projects: inputs.AllProjects = False,
    skip_bad_lines: inputs.SkipBadLines = False,
    json: Json = False,
    jobs: batches.Jobs = None,
    scheduler: batches.Scheduler = None,
) -> None:
    """Show where a trace's tokens are. It lists kinds, tools, the largest segments, repeats, growth and cost.

    With --since or --all, it shows what sessions cost, by day, project and model.

    \b
    Examples:
      acmctl inspect trace.jsonl
      acmctl inspect traces/
      acmctl inspect --last --top 20 --json
      acmctl inspect --since 7d --all
    """
    if since is not None or all_projects:
        inputs.refuse_last_with_period(last)
        check_choices(format, tokenizer)
        table, period = prices_and_period(prices, since, all_projects, bool(traces))
        warn(period.warnings)
        with batches.TerminalBatch("Adding up", jobs, scheduler) as batch:
            print_bill(bill_many(batch, traces or [], period, table, format, skip_bad_lines), json)
            say(f"Read {plural(batch.done, 'file')}.{batch.shortfall()}")
        return
    if is_batch(traces or [], last, scheduler):
        check_choices(format, tokenizer)
        job = inspect_job(top, format, tokenizer, prices, skip_bad_lines)
        with batches.TerminalBatch("Inspecting", jobs, scheduler) as batch:
            batch.find(traces or [])
            inventories = (one for _, one in batch.results(job))
            if json:
                _print_json(inventories)
            else:
                _print_many(list(inventories), top)
            say(f"Inspected {plural(batch.done, 'trace')}.{batch.shortfall()}")
        return
    name = traces[0] if traces else None
    trace = inputs.open_trace(name, last, "acmctl inspect trace.jsonl", format, skip_bad_lines)
    inventory = trace.inspect(top=top, tokenizer=tokenizer, prices=prices)
    if json:
        _print_json([inventory])
    else:
        _print_headline(inventory)
        _print_shares(inventory, top)
        _print_segments(inventory)
        _print_history(inventory, top)
        _print_costs(inventory.costs)
    if trace.not_counted:
        say(f"note: not counted: {trace.not_counted}")


def _print_json(inventories: Iterable[Inventory]) -> None:
    """Print the inventories as JSON Lines."""
    for inventory in inventories:
        for row in _json_rows(inventory):
            print_row(row)


def _json_rows(inventory: Inventory) -> Iterator[dict[str, Any]]:
    """Return the `--json` rows of an inventory, each with its section as `type`."""
    trace = inventory.total.trace
    sections: dict[str, Sequence[object]] = {
        "total": [inventory.total],
        "episode": inventory.episodes,
        "kind": inventory.kinds,
        "tool": inventory.tools,
        "segment": inventory.segments,
        "repeat": inventory.repeats,
        "growth": inventory.growth,
        "harness_compaction": inventory.compactions,
        "cost": inventory.costs,
    }
    return ({"type": name, "trace": trace, **vars(row)} for name, rows in sections.items() for row in rows)


def _print_many(inventories: list[Inventory], top: int) -> None:
    """Print the tokens of many traces by trace, kind and tool, and their cost."""
    totals = sorted((inventory.total for inventory in inventories), key=lambda total: -total.tokens)
    whole, kinds, tools = sum(total.tokens for total in totals), Counter[str](), Counter[str]()
    for inventory in inventories:
        kinds.update({kind.kind: kind.tokens for kind in inventory.kinds})
        tools.update({tool.tool or "(unnamed)": tool.call_tokens + tool.result_tokens for tool in inventory.tools})
    estimated = sum(total.estimated for total in totals)
    caveat = f" ({estimated:,} counted by estimate)" if estimated else ""
    print(f"{styled(plural(whole, 'token'), 'bold')} in {plural(len(totals), 'trace')}{caveat}")
    rows = ((total.trace, total.format, total.steps, total.tokens) for total in totals)
    print_table(["trace", "format", "steps", "tokens"], rows, "By trace")
    for noun, counts in (("kind", kinds.most_common()), ("tool", tools.most_common(top))):
        print_table([noun, "tokens", "share"], ([name, n, Percentage(n, whole)] for name, n in counts), f"By {noun}")
    _print_costs(summed_costs(inventories))


def _print_costs(costs: list[Cost]) -> None:
    """Print the table of billed tokens and dollars, if the traces recorded any usage."""
    if not costs:
        return
    lines: list[list[Cell]] = [
        [name, tokens, "" if dollars is None else f"{dollars:,.2f}"] for name, tokens, dollars in cost_by_part(costs)
    ]
    print_table(["part", "tokens", "dollars"], lines, "Cost of the recorded usage")
    note_unpriced([row.model for row in costs if row.dollars is None])


def _print_headline(inventory: Inventory) -> None:
    """Print the trace's size, and how many episodes and harness compactions it has."""
    total = inventory.total
    size = styled(plural(total.tokens, "token"), "bold")
    print(f"{size} in {plural(total.steps, 'step')} ({total.format}; {one_line(inventory.tokenizer)})")
    if total.episodes > 1:
        sizes = [episode.tokens for episode in inventory.episodes]
        print(f"{total.episodes:,} episodes, each its own prompt: median {median_low(sizes):,}, largest {sizes[0]:,}.")
    if inventory.compactions:
        print(
            f"The harness compacted {plural(len(inventory.compactions), 'time')}. "
            f"The current part, from line {inventory.compactions[-1].line} on, "
            f"is {styled(plural(total.current_tokens, 'token'), 'bold')}."
        )


def _print_shares(inventory: Inventory, top: int) -> None:
    """Print the tables of tokens by kind of segment, and for the `top` tools."""
    total = inventory.total
    headings = ["kind", "segments", "tokens", "share"]
    rows: list[list[Cell]] = [
        [k.kind, k.segments, k.tokens, Percentage(k.tokens, total.tokens)] for k in inventory.kinds
    ]
    if inventory.compactions:
        headings += ["current", "share"]
        for row, kind in zip(rows, inventory.kinds, strict=True):
            row += [kind.current_tokens, Percentage(kind.current_tokens, total.current_tokens)]
    print_table(headings, rows, "By kind")
    print_table(
        ["tool", "calls", "in calls", "in results", "share"],
        (
            [t.tool or "(unnamed)", t.calls, t.call_tokens, t.result_tokens, share]
            for t in inventory.tools[:top]
            for share in [Percentage(t.call_tokens + t.result_tokens, total.tokens)]
        ),
        "By tool" + (f" ({top} of {len(inventory.tools):,})" if len(inventory.tools) > top else ""),
    )


def _print_segments(inventory: Inventory) -> None:
    """Print the tables of the largest segments and of repeated content."""
    print_table(
        ["id", "line", "tokens", "kind", "tool", "about"],
        ([s.segment_id, s.line, s.tokens, s.kind, s.tool, s.preview] for s in inventory.segments),
        "Largest segments (read one with: acmctl show TRACE ID)",
    )
    print_table(
        ["first", "repeats", "tokens", "kind", "tool", "about"],
        ([r.segment_id, len(r.repeated_in), r.repeated_tokens, r.kind, r.tool, r.preview] for r in inventory.repeats),
        f"Repeated content: about {plural(inventory.repeated_tokens, 'token')}",
    )


def _print_history(inventory: Inventory, top: int) -> None:
    """Print how the trace grew, or its largest episodes, and where the harness compacted."""
    total, growth = inventory.total, inventory.growth
    if total.episodes > 1:
        print_table(
            ["episode", "line", "steps", "tokens"],
            ([e.episode, e.line, e.steps, e.tokens] for e in inventory.episodes[:top]),
            "Largest episodes",
        )
    elif len(growth) > 1:
        points = dict.fromkeys(growth[(len(growth) - 1) * n // _GROWTH_POINTS] for n in range(_GROWTH_POINTS + 1))
        rows = ((point.step, point.tokens, Percentage(point.tokens, total.tokens)) for point in points)
        print_table(["step", "tokens", "share"], rows, "Growth")
    print_table(
        ["line", "step", "before", "after"],
        ([c.line, c.step, c.tokens_before, c.tokens_after] for c in inventory.compactions),
        "Where the harness compacted",
    )
