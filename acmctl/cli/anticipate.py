"""acmctl anticipate"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from acmctl.api.ledger import Ledger
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import parse_size, plural
from acmctl.cli import inputs
from acmctl.cli.memory.shared import Caller, LedgerOption
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import say, write
from acmctl.compaction.originals import find_original
from acmctl.handoff.anticipate import anticipate
from acmctl.ingest.facts import trace_folder
from acmctl.trace.conversation import main_episode
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import Segment
from acmctl.trace.reader import ParsedTrace

EXAMPLE = "acmctl anticipate trace.jsonl --budget 4k"


def command(
    trace: inputs.TraceArgument = None,
    budget: Annotated[str, Option("--budget", "-b", metavar="SIZE", help="The most tokens.")] = "4k",
    workspace: Annotated[
        Path | None, Option("--workspace", metavar="DIR", help="A checkout to take excerpts from.")
    ] = None,
    last: inputs.Last = False,
    format: inputs.FormatOption = None,
    original: inputs.Originals = None,
    tokenizer: inputs.TokenizerOption = "auto",
    skip_bad_lines: inputs.SkipBadLines = False,
    ledger: LedgerOption = None,
    scope: Caller = None,
    policy: PolicyOption = None,
    json: Json = False,
) -> None:
    """List what the next steps will probably need. The needs are ranked, each with its reason.

    \b
    Examples:
      acmctl anticipate trace.jsonl --budget 4k
      acmctl anticipate --last --workspace .
    """
    tokens, book = parse_size(budget), Ledger(ledger, policy, scope)
    given = inputs.open_trace(trace, last, EXAMPLE, format, skip_bad_lines)
    whole = find_original(given.trace, given.file, original or ()).trace
    counter = tokenizer_for(tokenizer, whole.model)
    whole.count(counter)
    threads, number = [episode.thread.segments for episode in whole.episodes] or [[]], main_episode(whole)
    if len(threads) > 1:
        say(f"taking episode {number + 1} of {len(threads)}")
    if ledger and not book.path.exists():
        say(f"warning: there is no ledger at {ledger}")
    needs, left_out = anticipate(
        threads[number],
        tokens,
        counter,
        root=trace_folder(whole) or "",
        workspace=workspace,
        retrieve=(lambda query: book.retrieve(query, limit=3)) if book.path.exists() else None,
        lost=None if whole is given.trace else _missing_from(given.trace),
    )
    text = "".join(need.render() for need in needs)
    rows = ({"rank": rank, **asdict(need), "score": round(need.score, 3)} for rank, need in enumerate(needs, 1))
    write(("".join(dumps(row) + "\n" for row in rows) if json else text).encode("utf-8", "backslashreplace"))
    more = f"; {left_out} more did not fit" if left_out else ""
    say(f"{plural(len(needs), 'need')}, {counter.count(text):,} tokens (budget {tokens:,}; {counter.label}){more}")


def _missing_from(output: ParsedTrace) -> Callable[[Segment], bool]:
    """By text, so that it also serves an output without lineage."""
    kept = {segment.text for segment in output.segments}
    return lambda segment: segment.text not in kept
