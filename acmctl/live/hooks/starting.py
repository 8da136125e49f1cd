"""What a session is given as it starts: the memory, and a checkpoint after the client's own summary."""

import os
import shlex
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple, get_args

from acmctl.api.ledger import Ledger
from acmctl.api.ledger.sessions import standing_entries
from acmctl.base.errors import AcmError
from acmctl.live.hooks import plugin_folder
from acmctl.live.hooks.commands import Client, Place, own_program
from acmctl.live.hooks.rules_files import loaded_by_claude_code, loaded_by_codex
from acmctl.live.plugin import COMPACTED
from acmctl.memory import prompt
from acmctl.memory.retrieval.deleted_rules import has_lost_its_files
from acmctl.trace.jsontext import dumps

LIMIT = 10_000  # of a longer text, the client shows the model only a preview
MEMORY_SHARE, CONSTRAINTS_SHARE = 2_500, 6_000  # what a checkpoint leaves to memory, and to its constraints

_NOT_LOADED = (
    "Claude Code wrote its own summary, since it did not load acmctl's plugin. `acmctl hook install` checks it."
)


class OfferedLine(NamedTuple):
    kind: str
    text: str


def length(text: str) -> int:
    """As JavaScript counts: an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def start(client: Client, session: str, transcript: Path, summarised: bool) -> str:
    """Return the hook's reply. If the memory or the checkpoint fails, the other is still given."""
    lines, checkpoint, notices = [], "", []
    try:
        lines = _remembered(client, session, transcript)
    except (AcmError, OSError) as error:
        notices.append(f"acmctl added no memory: {error}")
    if summarised and client == "claude" and _has_plugin() and COMPACTED not in os.environ:
        notices.append(_NOT_LOADED)
    if summarised:
        from acmctl.api.resuming import session_checkpoint

        constraints = length(_block([line for line in lines if line.kind == "constraint"], lines))
        share = min(length(_block(lines, lines)), max(MEMORY_SHARE, constraints), CONSTRAINTS_SHARE)
        try:
            checkpoint = session_checkpoint(transcript, LIMIT - share - 1, length)
        except (AcmError, OSError) as error:
            notices.append(f"acmctl added no checkpoint: {error}")
    memory = _fitted(lines, LIMIT - length(checkpoint) - bool(checkpoint))
    context = "\n".join(filter(None, (memory, checkpoint)))
    reply: dict[str, object] = {"systemMessage": prompt.inline(" ".join(notices))} if notices else {}
    reply["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": context}
    return dumps(reply) + "\n"


def _has_plugin() -> bool:
    return any(plugin_folder.is_installed(plugin_folder.plugin_folder(place)) for place in get_args(Place))


def _remembered(client: Client, session: str, transcript: Path) -> list[OfferedLine]:
    """Return the standing entries that the session may see and does not load itself, constraints first."""
    ledger = Ledger()
    if not ledger.exists():
        return []
    retrieved = standing_entries(ledger, session)
    home = ledger._defaults.home
    files = {name: home / name for entry in retrieved for name in entry.rules_files}
    loaded: set[Path] = set()
    if files:
        loaded = loaded_by_codex() if client == "codex" else loaded_by_claude_code(files.values(), transcript)
    skipped = {name for name, file in files.items() if file.resolve() in loaded}
    lines = [
        OfferedLine(entry.kind, text)
        for entry, text in zip(retrieved, retrieved.lines, strict=True)
        if skipped.isdisjoint(entry.rules_files) and not has_lost_its_files(entry, home)
    ]
    return sorted(lines, key=lambda line: line.kind != "constraint")


def _fitted(lines: list[OfferedLine], room: int) -> str:
    """In order, passing over any line that is too long."""
    if length(whole := _block(lines, lines)) <= room:
        return whole
    shown, room = [], room - length(_block([], lines))
    for line in lines:
        if (size := length(line.text) + 1) <= room:
            shown.append(line)
            room -= size
    return _block(shown, lines)


def _block(shown: list[OfferedLine], wanted: list[OfferedLine]) -> str:
    missing = Counter(line.kind for line in wanted) - Counter(line.kind for line in shown)
    kinds = ", ".join(f"{count} {kind}" for kind, count in missing.items())
    program = _program()
    note = [f"(Left out for lack of room: {kinds}. `{program} memory retrieve QUERY` finds them.)"] if missing else []
    search = f'To find what was said or decided in earlier sessions, run `{program} search "QUESTION"`.'
    return prompt.block([*(line.text for line in shown), *note, search], 0)


def _program() -> str:
    """Return how the agent's shell can run acmctl. It may lack the project's environment on its `PATH`."""
    found = shutil.which("acmctl")
    return "acmctl" if found and not Path(found).is_relative_to(Path.cwd()) else shlex.join(own_program())
