"""Sizes as people type them."""

import re
from decimal import Decimal

from acmctl.base.errors import AcmError

_SIZE = re.compile(r"(\d{1,3}(?:[,_]\d{3}){1,4}|\d{1,15}(?:\.\d{1,6})?) ?([km]?)", re.IGNORECASE | re.ASCII)
_SCALE = {"": 1, "k": 1_000, "m": 1_000_000}

PROXY_BUDGET, PROXY_ROOM = 64_000, 48_000
"""The proxy's default is the larger of this budget, and this much room above the system text and tool schemas."""


def parse_size(size: int | str, what: str = "budget") -> int:
    """Return the number of tokens in `32k`, `1.5m`, `8000` or `32,000`. `what` names the value in an error."""
    if match := _SIZE.fullmatch(str(size).strip()):
        tokens = Decimal(match[1].replace(",", "")) * _SCALE[match[2].lower()]
        if tokens >= 1 and tokens == int(tokens) and not re.fullmatch(r"\d+\.\d{3}", match[0]):  # 32.000 is ambiguous
            return int(tokens)
    raise AcmError(f"{what} {size!r:.80} is not a whole number of tokens above zero. Write it like 32k, 1.5m or 8000.")


def parse_budget(size: str) -> tuple[int, int]:
    """Return (tokens, 0) for a budget such as `32k`, or (0, tokens) for one such as `+48k`.

    The second form is room on top of the system text and tool schemas.
    """
    size = size.strip()
    return (0, parse_size(size[1:], "the room in the budget")) if size.startswith("+") else (parse_size(size), 0)


def money(dollars: float) -> str:
    """Return an amount such as `$1,234.50`."""
    return f"${dollars:,.2f}"


def dollars_saved(dollars: float) -> str:
    """Return a phrase such as `about $3.20 saved`. A negative amount is called extra."""
    return f"about {money(abs(dollars))} {'saved' if dollars >= 0 else 'extra so far'}"


def plural(count: int, noun: str) -> str:
    """Return the count with its noun, as in `1 entry` or `2,000 entries`."""
    many = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else many}"
