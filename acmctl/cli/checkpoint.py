"""acmctl checkpoint"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from acmctl.base.units import parse_size
from acmctl.cli import inputs
from acmctl.cli.options import Json
from acmctl.cli.terminal import json_line, write


def command(
    trace: inputs.TraceArgument = None,
    budget: Annotated[str, Option("--budget", "-b", metavar="SIZE", help="The most tokens of the Markdown.")] = "2k",
    original: inputs.Originals = None,
    last: inputs.Last = False,
    format: inputs.FormatOption = None,
    tokenizer: inputs.TokenizerOption = "auto",
    skip_bad_lines: inputs.SkipBadLines = False,
    json: Json = False,
) -> None:
    """Print the state of a run for whoever takes it over. It quotes the request, the rules, the work and failures.

    \b
    Examples:
      acmctl checkpoint trace.jsonl
      acmctl checkpoint --last --budget 4k > HANDOFF.md
    """
    tokens = parse_size(budget)
    given = inputs.open_trace(trace, last, "acmctl checkpoint trace.jsonl", format, skip_bad_lines)
    made = given.checkpoint(tokens, original=original, tokenizer=tokenizer)
    rows = [{"type": "account", "text": made.account, "left_out": made.left_out}, *map(asdict, made.items)]
    text = "".join(json_line(row) + "\n" for row in rows) if json else made.markdown
    write(text.encode("utf-8", "backslashreplace"))
