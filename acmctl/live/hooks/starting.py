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

MAX_CONTEXT_LENGTH = 10_000  # of a longer text, the client shows the model only a preview
MEMORY_SHARE, CONSTRAINTS_SHARE = 2_500, 6_000  # what a checkpoint leaves to memory, and to its constraints

_NOT_LOADED = (
    "Claude Code wrote its own summary, since it did not load acmctl's plugin. `acmctl hook install` checks it."
)


class MemoryLine(NamedTuple):
    """One ledger entry as a line for the session, with the entry's kind."""

    kind: str
    text: str


def utf16_length(text: str) -> int:
    """Return a text's length as the client's JavaScript counts it, in which an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def session_start_reply(client: Client, session: str, transcript: Path, summarised: bool) -> str:
    """Return the JSON that gives a starting session its memory, and a checkpoint if the client has just summarised.

    If one of the two fails, the other is still given, and the user is told.
    """
    lines, checkpoint, notices = [], "", []
    try:
        lines = _memory_lines(client, session, transcript)
    except (AcmError, OSError) as error:
        notices.append(f"acmctl added no memory: {error}")
    if summarised and client == "claude" and _has_plugin() and COMPACTED not in os.environ:
        notices.append(_NOT_LOADED)
    if summarised:
        from acmctl.api.resuming import session_checkpoint

        constraints = utf16_length(_memory_block([line for line in lines if line.kind == "constraint"], lines))
        share = min(utf16_length(_memory_block(lines, lines)), max(MEMORY_SHARE, constraints), CONSTRAINTS_SHARE)
        try:
            checkpoint = session_checkpoint(transcript, MAX_CONTEXT_LENGTH - share - 1, utf16_length)
        except (AcmError, OSError) as error:
            notices.append(f"acmctl added no checkpoint: {error}")
    memory = _block_within(lines, MAX_CONTEXT_LENGTH - utf16_length(checkpoint) - bool(checkpoint))
    context = "\n".join(filter(None, (memory, checkpoint)))
    reply: dict[str, object] = {"systemMessage": prompt.inline(" ".join(notices))} if notices else {}
    reply["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": context}
    return dumps(reply) + "\n"


def _has_plugin() -> bool:
    """Return True if acmctl's plugin is installed for this project or this user."""
    return any(plugin_folder.is_installed(plugin_folder.plugin_folder(place)) for place in get_args(Place))


def _memory_lines(client: Client, session: str, transcript: Path) -> list[MemoryLine]:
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
        MemoryLine(entry.kind, text)
        for entry, text in zip(retrieved, retrieved.lines, strict=True)
        if skipped.isdisjoint(entry.rules_files) and not has_lost_its_files(entry, home)
    ]
    return sorted(lines, key=lambda line: line.kind != "constraint")


def _block_within(lines: list[MemoryLine], room: int) -> str:
    """Return the memory block with as many of the lines as fit in `room` characters. A line too long is skipped."""
    if utf16_length(whole := _memory_block(lines, lines)) <= room:
        return whole
    shown, room = [], room - utf16_length(_memory_block([], lines))
    for line in lines:
        if (size := utf16_length(line.text) + 1) <= room:
            shown.append(line)
            room -= size
    return _memory_block(shown, lines)


def _memory_block(shown: list[MemoryLine], wanted: list[MemoryLine]) -> str:
    """Return the memory block with the `shown` lines, a count of the `wanted` ones left out, and how to search."""
    missing = Counter(line.kind for line in wanted) - Counter(line.kind for line in shown)
    kinds = ", ".join(f"{count} {kind}" for kind, count in missing.items())
    program = _acmctl_command()
    note = [f"(Left out for lack of room: {kinds}. `{program} memory retrieve QUERY` finds them.)"] if missing else []
    search = f'To find what was said or decided in earlier sessions, run `{program} search "QUESTION"`.'
    return prompt.block([*(line.text for line in shown), *note, search], 0)


def _acmctl_command() -> str:
    """Return how the agent's shell can run acmctl. It may lack the project's environment on its `PATH`."""
    found = shutil.which("acmctl")
    return "acmctl" if found and not Path(found).is_relative_to(Path.cwd()) else shlex.join(own_program())
