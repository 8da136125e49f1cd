"""acmctl proxy"""

import contextlib
import logging
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from acmctl.api.policies import load_policy
from acmctl.base import extras
from acmctl.base.errors import AcmError
from acmctl.base.units import PROXY_BUDGET, PROXY_ROOM, dollars_saved, parse_budget, plural
from acmctl.cli.inputs import TokenizerOption
from acmctl.cli.options import PolicyOption
from acmctl.cli.terminal import say, warn

if TYPE_CHECKING:
    from acmctl.live.proxy.savings import Savings

PORT = 8477
_MOST_HELD = 20
_CLAUDE_CODE_LOSES = (
    "behind a proxy, Claude Code fetches no server-managed settings and has no Remote Control. "
    "To keep both, use `acmctl hook install` instead"
)
_REPEATED = ("budget", "upstream", "policy", "tokenizer", "shadow", "no_record")


def command(
    context: Context,
    child: Annotated[list[str] | None, Argument(metavar="[-- COMMAND...]", help="An agent to run behind it.")] = None,
    budget: Annotated[
        str,
        Option(
            "--budget",
            "-b",
            metavar="SIZE",
            help="Tokens in a request. +48k means that much room above the client's own text.",
            show_default=f"the larger of {PROXY_BUDGET // 1000}k and +{PROXY_ROOM // 1000}k",
        ),
    ] = f"{PROXY_BUDGET // 1000}k",
    upstream: Annotated[str | None, Option(metavar="URL", help="Else the client's, else the provider's.")] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help=f"Else {PORT}, or a free one.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    policy: PolicyOption = None,
    tokenizer: TokenizerOption = "auto",
    shadow: Annotated[bool, Option("--shadow", help="Change nothing, and report what would be saved.")] = False,
    record: Annotated[Path | None, Option(metavar="DIR", help="Keep each original and its lineage here.")] = None,
    no_record: Annotated[bool, Option("--no-record", help="Keep nothing, so the agent cannot get text back.")] = False,
) -> None:
    """Compact an agent's requests on their way to the provider. Anthropic's and OpenAI's prompt caches stay warm.

    \b
    Examples:
      acmctl proxy -- claude
      acmctl proxy -- codex
      acmctl proxy --budget 32k --upstream http://localhost:8000/v1
    """
    extras.require("proxy", "aiohttp")
    import asyncio

    from acmctl.live.proxy import launch, recording, retention
    from acmctl.live.proxy.clients import ClaudeCodeClient, client_of
    from acmctl.live.proxy.conversations import Conversations
    from acmctl.live.proxy.routes import Upstreams, is_loopback
    from acmctl.live.proxy.server import Proxy
    from acmctl.live.proxy.status import publishing_address

    (tokens, room), rules, agent = parse_budget(budget), load_policy(policy).compact, child or []
    given = [name for name in _REPEATED if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"]
    room = room if "budget" in given else PROXY_ROOM
    if record and no_record:
        raise AcmError("--record and --no-record contradict each other. Keep one.")
    if agent:
        launch.find_program(agent[0])
    client = client_of(agent, os.environ)
    upstreams = Upstreams.at(upstream) if upstream else client.upstreams()
    warn(client.obstacles())
    if isinstance(client, ClaudeCodeClient) and not client.obstacles():
        say(f"note: {_CLAUDE_CODE_LOSES}")
    if not is_loopback(host):
        warn([f"--host {host} is not loopback: others may reach the proxy, and keys travel to it unencrypted"])
    if agent and not (record or no_record or shadow):
        record = retention.new_run_folder()
    recorder = recording.Recorder(record, bool(agent)) if record else None
    if recorder:
        client.let_read(recorder.texts)
    if not room:
        client.fetch_notices()
    user = str(Path.home()) if client.resume else ""  # a login's token changes in the middle of a conversation
    proxy = Proxy(Conversations(tokens, rules, tokenizer, recorder, room), upstreams, shadow, user=user)

    async def serve() -> int:
        """Run the proxy until the agent ends or the user stops it, and return the exit code."""
        async with proxy.listening(host, (0 if agent else PORT) if port is None else port) as bound:
            address = launch.local_address(host)
            with publishing_address(url := launch.url_of(address, bound)):
                if agent:
                    variables = {recording.VARIABLE: str(recorder.folder)} if recorder else {}
                    return await launch.run_behind_proxy(agent[0], client, address, bound, variables)
                advice = f"Point a client at it with ANTHROPIC_BASE_URL={url} or OPENAI_BASE_URL={url}/v1"
                advice += f' (Codex: openai_base_url = "{url}/v1" in its config.toml). Note that {_CLAUDE_CODE_LOSES}.'
                await launch.until_stopped(lambda: say(f"Listening on {url}. {advice}"))
                return 0

    with _printing_log(proxy.savings, held=bool(agent), interrupts=not client.shows_notices):
        code = asyncio.run(serve())
    if client.resume:
        values = {name: context.params[name] for name in given} | ({"record": recorder.folder} if recorder else {})
        options = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in values.items()]
        _offer_resume(proxy.savings.sessions, [*options, "--", agent[0], *client.resume])
    _print_savings(proxy.savings, shadow, agent)
    raise Exit(code)


@contextlib.contextmanager
def _printing_log(savings: "Savings", held: bool, interrupts: bool) -> Iterator[None]:
    """Print acmctl's log to stderr while the block runs.

    With `held`, an agent has the terminal, so warnings wait until the end. With `interrupts`, an urgent one is also
    printed at once.
    """
    lines: list[str] = []

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            """Print one of acmctl's log records, or hold it back until the agent ends."""
            if not record.name.startswith("acmctl"):  # other libraries may quote a request
                return
            line = f"{'warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}"
            if record.levelno >= logging.WARNING:
                savings.warning = record.getMessage()
            if not held or (interrupts and hasattr(record, "urgent")):
                say(line)
            if held and record.levelno >= logging.WARNING and len(lines) < _MOST_HELD and line not in lines:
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


def _offer_resume(sessions: Sequence[str], arguments: Sequence[str]) -> None:
    """Print the commands that resume the agent's session through the proxy or in a compacted copy.

    The client's own command would send the whole history, which may have outgrown the model's window.
    """
    from acmctl.api.sessions import session_file

    for session in dict.fromkeys(sessions):
        if not (file := session_file(session)):
            continue
        say("To go on, use one of these in place of the client's own resume command. Through the proxy:")
        say(f"  {shlex.join(['acmctl', 'proxy', *arguments, session])}")
        say("Or without it, in a compacted copy of the session:")
        say(f"  {shlex.join(['acmctl', 'compact', str(file), '--new-session'])}")
        return


def _print_savings(savings: "Savings", shadow: bool, agent: list[str]) -> None:
    """Print how many requests the proxy handled, and the tokens and dollars that it saved."""
    if agent and not savings.requests:
        warn([f"no request came from {agent[0]}. Its own settings may name another base URL"])
    elif savings.room_warning:
        counts = f"{plural(savings.requests, 'request')}, {plural(savings.compactions, 'compaction')}"
        say(f"{counts}: no saving is claimed, since an agent with so little room redoes its work.")
    elif savings.before:
        if (dollars := savings.dollars()) is not None:
            say(f"At list prices, with the prompt cache{' and without --shadow' * shadow}: {dollars_saved(dollars)}.")
        elif savings.compactions:
            say("note: tokens saved overstate cost saved, as cached tokens are cheap; `acmctl replay` gives the cost")
        say(
            f"{plural(savings.histories, 'request')}, {plural(savings.compactions, 'compaction')}: "
            f"{savings.before:,} -> {savings.after:,} input tokens, "
            f"{1 - savings.after / savings.before:.0%} {'would have been ' if shadow else ''}saved."
        )
    else:
        say(f"{plural(savings.requests, 'request')}, none with a history to compact.")
