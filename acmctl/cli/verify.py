"""acmctl verify"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from acmctl.base.units import parse_size, plural
from acmctl.cli import inputs
from acmctl.cli.options import Json
from acmctl.cli.terminal import json_line, one_line, say


def command(
    trace: inputs.TraceArgument = None,
    original: inputs.Originals = None,
    lineage: Annotated[Path | None, Option("--lineage", metavar="FILE", help="The file that --lineage wrote.")] = None,
    budget: Annotated[str | None, Option("--budget", "-b", metavar="SIZE", help="If not the recorded one.")] = None,
    tokenizer: Annotated[str | None, Option("--tokenizer", metavar="T", help="If not the recorded one.")] = None,
    last: inputs.Last = False,
    skip_bad_lines: inputs.SkipBadLines = False,
    json: Json = False,
) -> None:
    """Check a compacted trace against its original. Exit 1 if it breaks a promise.

    It must be within budget, verbatim, made from the original, valid for its provider, and true to its lineage.

    \b
    Examples:
      acmctl verify small.jsonl
      acmctl verify bare.json --original request.json --budget 32k
    """
    tokens = parse_size(budget) if budget is not None else None
    given = inputs.open_trace(trace, last, "acmctl verify small.jsonl", skip_bad_lines=skip_bad_lines)
    result = given.verify(original=original, lineage=lineage, budget=tokens, tokenizer=tokenizer)
    for finding in result.findings:
        print(json_line(finding.to_check_json()) if json else one_line(str(finding)))
    if result.appended:
        say(f"note: {plural(result.appended, 'record')} added since the compaction, and not checked")
    if not result.ok:
        say(f"{given.name}: {plural(len(result.findings), 'finding')}")
        raise Exit(1)
    say(
        f"{given.name}: ok. {result.tokens:,} of {result.budget:,} tokens, verbatim, from the original, valid"
        + (f", {plural(result.rows, 'lineage row')} true." if result.rows else ".")
    )
