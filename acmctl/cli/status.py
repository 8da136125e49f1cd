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
            print((one_line(f"{address.folder} ({address.url}):") + " " if address.folder else "") + _line(status))


def _line(status: "ProxyStatus") -> str:
    parts = [f"{_short(status.tokens)} tokens, {_short(status.tokens_before)} without acmctl"]
    parts.append(plural(status.compactions, "compaction"))
    if status.dollars_saved is not None:
        parts.append(dollars_saved(status.dollars_saved))
    if status.warning:
        parts.append(f"warning: {one_line(status.warning, 200)}")
    return "shadow, so it would be: " * status.shadow + " | ".join(parts)


def _short(tokens: int) -> str:
    return f"{tokens / 1000:,.0f}k" if tokens >= 10_000 else f"{tokens:,}"
