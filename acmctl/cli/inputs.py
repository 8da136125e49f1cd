"""The arguments that commands share, and the trace that they name."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acmctl.base.errors import AcmError
from acmctl.base.files import mode_like, read_bytes, read_stream
from acmctl.base.tokens import tokenizer_for
from acmctl.batch.jobs import STDIN
from acmctl.cli.terminal import say, warn
from acmctl.signals.reading import from_source, read_trace
from acmctl.trace.captures import SPANS
from acmctl.trace.reader import ParsedTrace, named_format
from acmctl.trace.source import parse

TraceArgument = Annotated[str | None, Argument(metavar="[TRACE]", help="A trace file. Without one, or with -, stdin.")]
Last = Annotated[bool, Option("--last", help="Take this directory's newest Claude Code or Codex session.")]
FormatOption = Annotated[str | None, Option("--format", metavar="F", help="The trace's format, if not as detected.")]
SkipBadLines = Annotated[bool, Option("--skip-bad-lines", help="Leave out lines that are not JSON, with a warning.")]
TokenizerOption = Annotated[
    str, Option("--tokenizer", metavar="T", help="auto, o200k_base, cl100k_base, claude, or a model's name.")
]
Originals = Annotated[
    list[Path] | None, Option("--original", metavar="FILE", help="Where the original of a compacted trace is now.")
]


@dataclass(frozen=True)
class Input:
    trace: ParsedTrace
    file: Path | None
    """None for stdin."""

    @property
    def mode(self) -> int:
        return mode_like(self.file) if self.file else 0o666

    @property
    def data(self) -> bytes:
        """The file as it came."""
        return bytes(self.trace.source or b"")


def open_trace(
    argument: str | None, last: bool, example: str, format: str | None = None, skip_bad_lines: bool = False
) -> Input:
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
    given = read_file(STDIN if argument in (None, "-") else argument, format, skip_bad_lines)
    warn(given.trace.warnings)
    return given


def check_choices(format: str | None, tokenizer: str) -> None:
    """One error, and not one for each file of a batch."""
    tokenizer_for(tokenizer)
    if format and format.lower() != SPANS:
        named_format(format)


def read_file(file: Path | str, format: str | None, skip_bad_lines: bool) -> Input:
    if file == STDIN:
        return Input(read_trace(read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>", format, skip_bad_lines), None)
    path = Path(file)
    return Input(from_source(parse(read_bytes(path), str(file), skip_bad_lines, path), format), path)
