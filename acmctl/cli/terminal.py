"""Prints text for a person. What users wrote is escaped, so that it cannot move the cursor or set a colour."""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from acmctl.base.escaping import inert, json_text
from acmctl.base.json_output import dumps

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def print_row(row: object) -> None:
    """Print a value as one line of JSON."""
    print(json_line(row))


def one_line(text: str, width: int | None = None) -> str:
    """Return the text on one line with control characters escaped, cut to `width` characters if that is given."""
    line = inert(" ".join((text[: 8 * width] if width else text).split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    """Return the text in a colour or style if the stream, by default stdout, is a terminal that allows colour."""
    coloured = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if coloured and text else text


def say(message: str) -> None:
    """Print a message on stderr, with control characters escaped. A closed pipe is ignored."""
    try:
        print(inert(message), file=sys.stderr)
    except BrokenPipeError:
        redirect_to_null(sys.stderr)


def redirect_to_null(stream: TextIO) -> None:
    """Send a broken stream to the null device, so that Python's last flush at exit does not complain."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(warnings: Sequence[str]) -> None:
    """Print each warning on stderr."""
    for warning in warnings:
        say(f"warning: {warning}")


def write(data: bytes) -> None:
    """Write all the bytes to stdout."""
    sys.stdout.flush()
    view = memoryview(data)
    while view:  # a pipe may take only part
        view = view[sys.stdout.buffer.write(view) :]
    sys.stdout.buffer.flush()


def json_line(row: object) -> str:
    """Return one line of `--json`, without its line break."""
    return json_text(dumps(row))
