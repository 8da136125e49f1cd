"""acmctl proxy"""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from acmctl.base import extras
from acmctl.base.units import parse_size, plural
from acmctl.cli.inputs import TokenizerOption
from acmctl.cli.options import PolicyOption
from acmctl.cli.terminal import say, warn
from acmctl.policy import load_policy

if TYPE_CHECKING:
    from acmctl.live.proxy.server import Savings

PORT = 8477
_MOST_HELD = 20


def command(
    child: Annotated[list[str] | None, Argument(metavar="[-- COMMAND...]", help="An agent to run behind it.")] = None,
    budget: Annotated[str, Option("--budget", "-b", metavar="SIZE", help="The most tokens in a request.")] = "64k",
    upstream: Annotated[str | None, Option(metavar="URL", help="Else the client's, else the provider's.")] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help=f"Else {PORT}, or a free one.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    policy: PolicyOption = None,
    tokenizer: TokenizerOption = "auto",
    shadow: Annotated[bool, Option("--shadow", help="Change nothing, and report what would be saved.")] = False,
    record: Annotated[Path | None, Option(metavar="DIR", help="Keep each original and its lineage here.")] = None,
) -> None:
    """Compact an agent's requests on their way to the provider. Anthropic's and OpenAI's prompt caches stay warm.

    \b
    Examples:
      acmctl proxy --budget 64k -- claude
      acmctl proxy --budget 32k --upstream http://localhost:8000/v1
    """
    extras.require("proxy", "aiohttp")
    import asyncio

    from acmctl.live.proxy import launch, recording
    from acmctl.live.proxy.clients import client_of
    from acmctl.live.proxy.conversations import Conversations
    from acmctl.live.proxy.routes import Upstreams, is_loopback
    from acmctl.live.proxy.server import Proxy

    tokens, rules, agent = parse_size(budget), load_policy(policy).compact, child or []
    if agent:
        launch.program(agent[0])
    client = client_of(agent, os.environ)
    upstreams = Upstreams.at(upstream) if upstream else client.upstreams()
    warn(client.obstacles())
    if not is_loopback(host):
        warn([f"--host {host} is not loopback: others may reach the proxy, and keys travel to it unencrypted"])
    recorder = recording.Recorder(record, bool(agent)) if record else None
    proxy = Proxy(Conversations(tokens, rules, tokenizer, recorder), upstreams, shadow)

    async def serve() -> int:
        async with proxy.listening(host, (0 if agent else PORT) if port is None else port) as bound:
            address = launch.reached_at(host)
            if agent:
                variables = {recording.VARIABLE: str(recorder.folder)} if recorder else {}
                return await launch.run_behind(agent[0], client, address, bound, variables)
            url = launch.url_of(address, bound)
            advice = f"Point a client at it with ANTHROPIC_BASE_URL={url} or OPENAI_BASE_URL={url}/v1"
            await launch.until_stopped(lambda: say(f"Listening on {url}. {advice}"))
            return 0

    with _log(held=bool(agent)):
        code = asyncio.run(serve())
    _summarise(proxy.savings, shadow, agent)
    raise Exit(code)


@contextlib.contextmanager
def _log(held: bool) -> Iterator[None]:
    """While an agent has the terminal, warnings wait until it ends."""
    lines: list[str] = []

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not record.name.startswith("acmctl"):  # other libraries may quote a request
                return
            line = f"{'warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}"
            if not held:
                say(line)
            elif record.levelno >= logging.WARNING and len(lines) < _MOST_HELD and line not in lines:
                lines.append(line)

    logging.getLogger().addHandler(handler := Handler())
    logging.getLogger("acmctl").setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.getLogger().removeHandler(handler)
        for line in lines:
            say(line)


def _summarise(savings: "Savings", shadow: bool, agent: list[str]) -> None:
    if agent and not savings.requests:
        warn([f"no request came from {agent[0]}. Its own settings may name another base URL"])
    elif savings.before:
        if savings.compactions:
            say("note: tokens saved overstate cost saved, as cached tokens are cheap; `acmctl replay` gives the cost")
        say(
            f"{plural(savings.histories, 'request')}, {plural(savings.compactions, 'compaction')}: "
            f"{savings.before:,} -> {savings.after:,} input tokens, "
            f"{1 - savings.after / savings.before:.0%} {'would have been ' if shadow else ''}saved."
        )
    else:
        say(f"{plural(savings.requests, 'request')}, none with a history to compact.")
