"""Aligned tables, for a terminal and for a pipe. Cells are text: never markup, and never control characters."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from acmctl.base.units import money
from acmctl.cli.terminal import one_line, styled

_GAP = "  "
_NARROWEST = 12  # cells; a table wraps sooner than cut its text below this
_BAR = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"


class Percentage(NamedTuple):
    """A percentage, with a bar on a terminal."""

    part: float
    whole: float


class Money(NamedTuple):
    """A table cell that shows an amount in dollars."""

    dollars: float


Cell = str | int | Percentage | Money | None


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]], title: str = "") -> None:
    """Print rows as aligned columns under their headings, or nothing if there are no rows.

    Numbers align right, and None is blank. On a terminal the widest text is cut to fit; in a pipe nothing is.
    """
    rows, terminal = list(rows), sys.stdout.isatty()
    if not rows:
        return
    columns = list(zip(*rows, strict=True))
    right = [any(isinstance(cell, int | Money) for cell in column) for column in columns]
    lines = [[_cell_text(cell, terminal) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    texts = [index for index, column in enumerate(columns) if any(isinstance(cell, str) for cell in column)]
    if terminal and texts:
        for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - shutil.get_terminal_size().columns):
            widest = max(texts, key=widths.__getitem__)
            widths[widest] -= widths[widest] > _NARROWEST
    if title:
        print("\n" + styled(one_line(title), "bold"))
    for index, line in enumerate(lines):
        text = _GAP.join(map(_fit_to_width, line, widths, right)).rstrip()
        print(text if index else styled(text, "dim"))


def _cell_text(cell: Cell, terminal: bool) -> str:
    """Return the text that a cell shows. On a terminal, a percentage has a bar."""
    if isinstance(cell, Percentage):
        share = cell.part / cell.whole if cell.whole else 0
        full, rest = divmod(round(share * _BAR * 8), 8)
        return f"{share:4.0%} {'█' * full + _EIGHTHS[rest] if terminal else ''}".rstrip()
    if isinstance(cell, Money):
        return money(cell.dollars)
    return f"{cell:,}" if isinstance(cell, int) else one_line(cell or "")


def _fit_to_width(text: str, width: int, right: bool) -> str:
    """Return the text cut or padded to `width` columns, aligned right if `right` is set."""
    if (room := width - cell_len(text)) < 0:
        return set_cell_size(text, width - 1) + "…"
    return " " * room + text if right else text + " " * room
