"""The arguments that commands share, and the trace that they name."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acmctl.api.trace import Trace
from acmctl.base.errors import AcmError
from acmctl.cli.terminal import say, warn

TraceArgument = Annotated[str | None, Argument(metavar="[TRACE]", help="A trace file. Without one, or with -, stdin.")]
Last = Annotated[bool, Option("--last", help="Take this directory's newest Claude Code or Codex session.")]
Since = Annotated[
    str | None, Option("--since", metavar="TIME", help="Requests since then, as in 7d, of this project's sessions.")
]
AllProjects = Annotated[bool, Option("--all", help="Take every project's Claude Code and Codex sessions.")]
FormatOption = Annotated[str | None, Option("--format", metavar="F", help="The trace's format, if not as detected.")]
PricesOption = Annotated[Path | None, Option("--prices", metavar="FILE", help="Prices that override the list prices.")]
SkipBadLines = Annotated[bool, Option("--skip-bad-lines", help="Leave out lines that are not JSON, with a warning.")]
TokenizerOption = Annotated[
    str, Option("--tokenizer", metavar="T", help="auto, o200k_base, cl100k_base, claude, or a model's name.")
]
Originals = Annotated[
    list[Path] | None, Option("--original", metavar="FILE", help="Where the original of a compacted trace is now.")
]


def open_trace(
    argument: str | None, last: bool, example: str, format: str | None = None, skip_bad_lines: bool = False
) -> Trace:
    """Read the trace that a command names. `example` is shown to someone who named none."""
    if argument == "":  # a shell variable that is not set
        raise AcmError(f"the trace's name is empty. Name a file, or - for stdin. For example: {example}")
    if last and argument:
        raise AcmError(f"both {argument} and --last name a trace. Keep one of them.")
    if last:
        argument = last_session()
    if argument in (None, "-") and (sys.stdin is None or sys.stdin.isatty()):
        raise AcmError(f"name a trace, pipe one in, or pass --last. For example: {example}")
    source = sys.stdin.buffer if argument is None or argument == "-" else argument
    trace = Trace(source, format=format, skip_bad_lines=skip_bad_lines, name=None if source is argument else "<stdin>")
    warn(trace.warnings)
    return trace


def refuse_last_with_period(last: bool) -> None:
    """Raise `AcmError` if `--last` is given. Call it when `--since` or `--all` is."""
    if last:
        raise AcmError("--last takes one session, and --since and --all choose many. Keep one of them.")


def last_session() -> str:
    """Return the file that `--last` stands for, and tell the user which it is."""
    from acmctl.api.sessions import sessions_here

    [newest] = sessions_here()
    say(f"newest session: {newest}")
    return str(newest)
