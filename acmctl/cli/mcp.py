"""acmctl mcp"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from acmctl.base import extras
from acmctl.base.errors import AcmError
from acmctl.cli import inputs
from acmctl.cli.options import PolicyOption

EXAMPLE = "acmctl mcp --trace trace.jsonl"


def command(
    scope: Annotated[str | None, Option(metavar="S", help="Who the agent is, and where its entries go.")] = None,
    ledger: Annotated[str | None, Option(metavar="FILE|URL", help="Else ACMCTL_LEDGER, else the nearest.")] = None,
    policy: PolicyOption = None,
    trace: Annotated[
        str | None, Option(metavar="FILE", help="A trace, or a proxy's --record folder, to search and read back.")
    ] = None,
    last: inputs.Last = False,
    sessions: Annotated[bool, Option("--sessions", help="Let the agent search this project's sessions.")] = False,
) -> None:
    """Serve memory, past sessions and dropped text to an MCP client, over stdio.

    \b
    Examples:
      acmctl mcp --sessions
      acmctl mcp --scope user=ann,project --trace trace.jsonl
    """
    extras.require("mcp", "mcp")
    from acmctl.live.mcp.agent_memory import AgentMemory
    from acmctl.live.mcp.server import build

    server = build(AgentMemory(ledger, policy, scope), _trace_path(trace, last), sessions)
    if ledger:
        os.environ["ACMCTL_LEDGER"] = ledger  # so that it also judges what a search finds
    server.run("stdio")


def _trace_path(trace: str | None, last: bool) -> Path | None:
    """Return the absolute path of the trace or recording folder that the options name, or None."""
    if trace == "-":
        raise AcmError(f"stdin carries the protocol, so the trace must be a file. For example: {EXAMPLE}")
    if trace and not last and Path(trace).is_dir():
        return Path(trace).resolve()
    file = inputs.open_trace(trace, last, EXAMPLE, skip_bad_lines=True).path if last or trace is not None else None
    return file and file.resolve()
