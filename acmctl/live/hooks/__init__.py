"""What acmctl does when Claude Code or Codex calls it. Each event imports only what it needs, to answer quickly."""

import contextlib
import os
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.live import plugin
from acmctl.live.hooks.commands import Client
from acmctl.trace.jsontext import loads, text_at


def answer(data: bytes) -> str:
    """Return what to print for the client's JSON. Ledger, policy and scope are those of the session's folder."""
    try:
        call = loads(data)
    except ValueError:
        call = None
    if not (event := text_at(call, "hook_event_name")):
        raise AcmError("stdin is not the JSON of a hook. The client runs this itself, after `acmctl hook install`.")
    if event in plugin.EVENTS:
        from acmctl.live.plugin import answers

        return answers.answer(call)
    path = text_at(call, "transcript_path")  # Codex has none for a session that it does not save
    transcript = Path(path).expanduser().absolute()
    client: Client = "codex" if not path or transcript.name.startswith("rollout-") else "claude"
    project = os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude" else None
    with contextlib.chdir(project or text_at(call, "cwd") or "."):
        if event == "SessionStart":
            from acmctl.live.hooks.starting import session_start_reply

            by_plugin = client == "claude" and os.environ.get(plugin.COMPACTED) == "1"
            summarised = bool(path) and text_at(call, "source") == "compact" and not by_plugin
            return session_start_reply(client, text_at(call, "session_id"), transcript, summarised)
        if event == "SessionEnd":
            from acmctl.live.hooks.ending import ingest, ingest_detached

            (ingest_detached if client == "codex" else ingest)(transcript)
    return ""
