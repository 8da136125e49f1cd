"""The arguments that commands share, and the trace that they name."""

import sys
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument, Option

from acmctl.api.trace import Trace
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.batch.jobs import STDIN
from acmctl.cli.terminal import say, warn
from acmctl.trace.captures import SPANS
from acmctl.trace.reader import named_format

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
        from acmctl.trace.sessions import newest_session

        argument = str(newest_session(Path.cwd()))
        say(f"newest session: {argument}")
    if argument in (None, "-") and (sys.stdin is None or sys.stdin.isatty()):
        raise AcmError(f"name a trace, pipe one in, or pass --last. For example: {example}")
    source = sys.stdin.buffer if argument is None or argument == "-" else argument
    trace = Trace(source, format=format, skip_bad_lines=skip_bad_lines, name=None if source is argument else "<stdin>")
    warn(trace.warnings)
    return trace


def refuse_last_with_period(last: bool) -> None:
    if last:
        raise AcmError("--last takes one session, and --since and --all choose many. Keep one of them.")


def source_of(file: Path) -> tuple[Path | BinaryIO, str]:
    """What to read for a file of a batch, which may be `-`, and its name in messages."""
    return (sys.stdin.buffer, "<stdin>") if file == STDIN else (file, str(file))


def check_choices(format: str | None, tokenizer: str) -> None:
    """Refuse an unknown format or tokenizer with one error, and not one for each file of a batch."""
    tokenizer_for(tokenizer)
    if format and format.lower() != SPANS:
        named_format(format)
