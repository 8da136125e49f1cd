"""Single key presses from a terminal."""

import contextlib
import os
import sys
from collections.abc import Iterator

_END = "\x04"  # Ctrl-D


@contextlib.contextmanager
def key_presses() -> Iterator[Iterator[str]]:
    """Give the keys as they are pressed, without echoing them, until the end of input.

    Typer's `getchar` would do, but on Unix it discards a key that comes before it has begun to wait.
    """
    if sys.platform == "win32":
        from typer import getchar

        yield iter(getchar, _END)
    else:
        import termios
        import tty

        terminal = sys.stdin.fileno()
        before = termios.tcgetattr(terminal)
        tty.setcbreak(terminal, termios.TCSANOW)
        try:
            yield _read_keys(terminal)
        finally:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


def _read_keys(terminal: int) -> Iterator[str]:
    """Yield each key that the terminal sends, until Ctrl-D."""
    while pressed := os.read(terminal, 1024).decode(errors="replace"):
        for key in pressed.partition("\x1b")[0]:  # an arrow or a function key sends letters and digits after an escape
            if key == _END:
                return
            yield key
