"""acmctl anticipate"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from acmctl.base.units import parse_size, plural
from acmctl.cli import inputs
from acmctl.cli.memory.shared import Caller, LedgerOption
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import json_line, say, warn, write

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
    tokens = parse_size(budget)
    given = inputs.open_trace(trace, last, EXAMPLE, format, skip_bad_lines)
    result = given.anticipate(
        tokens, workspace=workspace, ledger=ledger, scope=scope, policy=policy, original=original, tokenizer=tokenizer
    )
    if result.episodes > 1:
        say(f"taking episode {result.episode} of {result.episodes}")
    warn(result.warnings)
    rows = ({"rank": rank, **asdict(need), "score": round(need.score, 3)} for rank, need in enumerate(result.needs, 1))
    write(("".join(json_line(row) + "\n" for row in rows) if json else result.text).encode("utf-8", "backslashreplace"))
    more = f"; {result.left_out} more did not fit" if result.left_out else ""
    say(f"{plural(len(result.needs), 'need')}, {result.tokens:,} tokens (budget {tokens:,}; {result.tokenizer}){more}")
