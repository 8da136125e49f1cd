"""Text on its way to a person. What users wrote stays text: it can move no cursor and set no colour."""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from acmctl.base.escaping import inert, json_text
from acmctl.base.json_output import dumps

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def print_row(row: object) -> None:
    """One line of `--json`."""
    print(json_line(row))


def one_line(text: str, width: int | None = None) -> str:
    """Safe text on one line, of at most `width` characters."""
    line = inert(" ".join((text[: 8 * width] if width else text).split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    """In colour if the stream, stdout by default, is a terminal and NO_COLOR is not set."""
    coloured = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if coloured and text else text


def say(message: str) -> None:
    """A message, on stderr. If nobody reads that any more, the work goes on."""
    try:
        print(inert(message), file=sys.stderr)
    except BrokenPipeError:
        abandon(sys.stderr)


def abandon(stream: TextIO) -> None:
    """Python flushes its streams once more as it exits, and would complain."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def write(data: bytes) -> None:
    """Data, on stdout."""
    sys.stdout.flush()
    view = memoryview(data)
    while view:  # a pipe may take only part
        view = view[sys.stdout.buffer.write(view) :]
    sys.stdout.buffer.flush()


def json_line(row: object) -> str:
    """Return one line of `--json`, without its line break."""
    return json_text(dumps(row))
