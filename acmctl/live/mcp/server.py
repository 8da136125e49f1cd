"""The tools that `acmctl mcp` offers an agent."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from acmctl.api import searching
from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.base.version import __version__
from acmctl.compaction.readback import is_id
from acmctl.compaction.recall import answer, paged
from acmctl.live.mcp.agent_memory import AgentMemory
from acmctl.policy.memory import EntryKind
from acmctl.signals.memory_block import CLOSE, OPEN

_OWN_TAG = re.compile(r"<(?=\s*/?\s*acmctl-memory)", re.IGNORECASE)
_INSTRUCTIONS = (
    "Memory that outlasts this conversation. Call retrieve before you start a task. What you add counts as your own "
    "inference, and cannot change what the user, the system or a tool said."
)

ToolFunction = Callable[..., list[str]]


def build(memory: AgentMemory, source: Path | None, sessions: bool = False) -> MCPServer:
    """Return the MCP server with the memory tools, and with `search` and `read_back` if it has something to read.

    `source` is the trace or the folder of recordings that the agent may read. `sessions` lets it search this project's.
    """
    if sessions and memory.serves_a_tenant:
        raise AcmError("a tenant has no sessions: these are the operator's. Name the tenant's trace with --trace.")
    server: MCPServer = MCPServer("acmctl", version=__version__, instructions=_INSTRUCTIONS, log_level="WARNING")

    def tool(reads: bool) -> Callable[[ToolFunction], None]:
        """Return a decorator that registers a tool. `reads` marks it as read-only."""
        hints = ToolAnnotations(read_only_hint=reads, destructive_hint=False, open_world_hint=False)
        return lambda function: server.add_tool(_as_mcp_tool(function), annotations=hints, structured_output=False)

    @tool(reads=True)
    def retrieve(query: str = "", key: str = "") -> list[str]:
        """Active memory: the standing rules, and what matches the query's words. `key` is a glob such as repo.*"""
        return memory.recall(query or None, key or None)

    @tool(reads=False)
    def add(key: str, value: str, kind: EntryKind = "fact", evidence: str = "") -> list[str]:
        """Remember a value under a dotted key such as repo.test_command. The answer says whether it is in force."""
        return memory.infer(key, value, kind, evidence or None)

    @tool(reads=False)
    def feedback(target: str, success: bool, evidence: str = "") -> list[str]:
        """Report whether using an inferred entry, by key or id, worked. Successes promote it, failures revoke it."""
        return memory.report(target, success, evidence or None)

    @tool(reads=False)
    def revoke(target: str, reason: str) -> list[str]:
        """Take an inferred entry, by key or id, out of use. Its history is kept."""
        return memory.retract(target, reason)

    @tool(reads=True)
    def history(target: str, page: int = 1) -> list[str]:
        """Every value that a key has had, oldest first, and why it changed. `target` is a key or an id."""
        return paged(memory.changes(target), page)

    if source or sessions:

        @tool(reads=True)
        def search(query: str, since: str = "", budget: int | str = "2k") -> list[str]:
            """What was said in past conversations: verbatim, dated passages, each with any later word on its subject.

            Use it to learn what was decided and why. `query` is a question or some words. `since` is like 30d or
            2026-03-01. `budget` is the most tokens to return.
            """
            paths = None if sessions or not source else _readable_traces(source)
            found = searching.search(query, paths, since=since or None, budget=budget)
            lines = found.text.split("\n")[1:-1] or [f"Nothing in {plural(found.sessions, 'session')} matches."]
            return lines + [f"{plural(len(found.warnings), 'warning')}, the first: {w}" for w in found.warnings[:1]]

    if source:
        folder = source.is_dir()

        @tool(reads=True)
        def read_back(segment: str = "", page: int = 1, recording: str = "", query: str = "") -> list[str]:
            """Read or search the original text that acm notes say was left out.

            `segment` is like s42, s42.1 or s10-s40. `query` is words or a regex to find, there or anywhere.
            If the server reads a folder, `recording` is the file name in the first note.
            """
            file = _find_recording(source, recording) if folder else source
            whole = read_file(file, None, True, file.name).original().trace  # each time: a running session grows
            ids = f"s{segment.lstrip('sS')}" if is_id(segment) else segment
            return paged(answer(whole.records, " in ".join(filter(None, (query, ids)))), page)

    return server


def _as_mcp_tool(function: ToolFunction) -> Callable[..., CallToolResult]:
    """Wrap a function so that its lines, or its error, become an MCP result inside acmctl's memory tags."""

    @functools.wraps(function)
    def respond(**arguments: object) -> CallToolResult:
        """Return the function's lines, or its `AcmError`, as a tool result inside acmctl's tags."""
        try:
            lines, failed = function(**arguments), False
        except AcmError as error:
            lines, failed = [str(error)], True
        body = _OWN_TAG.sub("&lt;", "\n".join(lines)).encode("utf-8", "backslashreplace").decode()
        return CallToolResult(content=[TextContent(type="text", text=f"{OPEN}\n{body}\n{CLOSE}")], is_error=failed)

    return respond


def _readable_traces(source: Path) -> list[Path]:
    """Return the trace itself, or the recordings in a folder. Links are left out, since they could lead elsewhere."""
    if not source.is_dir():
        return [source]
    if not (files := sorted(file for file in source.glob("*.json") if file.is_file() and not file.is_symlink())):
        raise AcmError("nothing has been recorded yet.")
    return files


def _find_recording(folder: Path, name: str) -> Path:
    """Return the recording with this name in the folder. The name is only looked up, and never opened as a path."""
    files = {file.name: file for file in _readable_traces(folder)}
    if not name and len(files) == 1:
        return files.popitem()[1]
    if name not in files:
        raise AcmError("no such recording. Set `recording` to the file name in the marker, without its folder.")
    return files[name]
