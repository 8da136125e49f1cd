"""acmctl status"""

import os
from typing import TYPE_CHECKING

import msgspec

from acmctl.base.units import dollars_saved, plural
from acmctl.cli.options import Json
from acmctl.cli.terminal import one_line, print_row

if TYPE_CHECKING:
    from acmctl.live.proxy.status import ProxyStatus


def command(json: Json = False) -> None:
    """Print one line on each of your running proxies. Behind a proxy it shows that one, as for a status line.

    \b
    Example:
      acmctl status
    """
    from acmctl.live.proxy.status import running_proxies

    for address, status in running_proxies(os.environ).items():
        if json:
            print_row(msgspec.structs.asdict(status) | {"folder": address.folder})
        else:
            print(
                (one_line(f"{address.folder} ({address.url}):") + " " if address.folder else "") + _status_line(status)
            )


def _status_line(status: "ProxyStatus") -> str:
    """Return one line with a proxy's tokens, compactions, savings and last warning."""
    parts = [f"{_short_count(status.tokens)} tokens, {_short_count(status.tokens_before)} without acmctl"]
    parts.append(plural(status.compactions, "compaction"))
    if status.dollars_saved is not None:
        parts.append(dollars_saved(status.dollars_saved))
    if status.warning:
        parts.append(f"warning: {one_line(status.warning, 200)}")
    return "shadow, so it would be: " * status.shadow + " | ".join(parts)


def _short_count(tokens: int) -> str:
    """Return a number of tokens, rounded to thousands as in `48k` from 10,000 up."""
    return f"{tokens / 1000:,.0f}k" if tokens >= 10_000 else f"{tokens:,}"
