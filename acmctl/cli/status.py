"""acmctl status"""

import os

import msgspec

from acmctl.base.units import dollars_saved, plural
from acmctl.cli.options import Json
from acmctl.cli.terminal import one_line


def command(json: Json = False) -> None:
    """Print one line on the proxy that this shell or agent runs behind. It suits a status line.

    \b
    Example:
      acmctl status
    """
    from acmctl.live.proxy.status import current_status

    status = current_status(os.environ)
    if json:
        print(msgspec.json.encode(status).decode())
        return
    parts = [f"{_short(status.tokens)} tokens, {_short(status.tokens_before)} without acmctl"]
    parts.append(plural(status.compactions, "compaction"))
    if status.dollars_saved is not None:
        parts.append(dollars_saved(status.dollars_saved))
    if status.warning:
        parts.append(f"warning: {one_line(status.warning, 200)}")
    print("shadow, so it would be: " * status.shadow + " | ".join(parts))


def _short(tokens: int) -> str:
    return f"{tokens / 1000:,.0f}k" if tokens >= 10_000 else f"{tokens:,}"
