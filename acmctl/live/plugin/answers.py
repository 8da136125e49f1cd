"""The answers to the plugin's calls."""

import json
from pathlib import Path
from typing import Any

from acmctl.api import in_client
from acmctl.base.errors import AcmError
from acmctl.base.escaping import inert
from acmctl.base.units import parse_size
from acmctl.live.plugin import NAME
from acmctl.trace.jsontext import get, list_at, text_at
from acmctl.trace.sessions import subagent_file

_RECALL = f"mcp__{NAME}__recall"


def answer(call: Any) -> str:
    """Carry out the plugin's call, and return the reply as JSON.

    If it has an `error`, the client summarises instead.
    """
    try:
        reply = _compact(call) if text_at(call, "hook_event_name") == "PluginCompact" else {"text": _run_tool(call)}
    except (AcmError, OSError) as error:
        reply = {"error": inert(str(error))}
    return f"{json.dumps(reply)}\n"


def _compact(call: Any) -> dict[str, object]:
    """Compact the session that the call names, and return its new rows with a line for the user."""
    budget, automatic = parse_size(get(call, "budget")), text_at(call, "trigger") == "auto"
    handles = [text_at(handle) for handle in list_at(call, "handles")]
    done = in_client.compact_session(_session_file(call), handles, budget, text_at(call, "focus"), automatic, _RECALL)
    if done.rows is None:
        return {"line": f"Nothing to compact: the conversation's {done.before:,} tokens fit the budget of {budget:,}."}
    whose = "a subagent's" if text_at(call, "agent_id") else "the"
    verb = "Rebuilt" if done.after > done.before else "Compacted"
    line = (
        f"{verb} {whose} conversation from {done.before:,} to {done.after:,} tokens. "
        f"All {done.original:,} of the original can be recalled."
    )
    return {
        "rows": done.rows,
        "line": inert(" ".join([line, *(f"Warning: {text}." for text in done.warnings)])),
    }


def _run_tool(call: Any) -> str:
    """Run the `recall` or `search` tool that the call names, and return the text for the agent."""
    query = text_at(call, "query").strip()
    if text_at(call, "tool") == "recall":
        return in_client.recall_from_session(_session_file(call), query, _RECALL)
    from acmctl.api.searching import search, show

    is_ref = query.startswith("p_") and query.isidentifier()
    return (show(query) if is_ref else search(query)).text or "Nothing matches. Try other words."


def _session_file(call: Any) -> Path:
    """Return the file of the conversation that the call is about, which may be a subagent's."""
    if not (path := text_at(call, "transcript_path")):
        raise AcmError("this session is not saved to a file.")
    if not (agent := text_at(call, "agent_id")):
        return Path(path)
    return subagent_file(Path(path), agent)
