"""What acmctl does when Claude Code calls it: memory in as a session starts, and the session in as it ends."""

import contextlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from acmctl.api.ledger import Ledger
from acmctl.api.ledger.sessions import ingest_session
from acmctl.base.errors import AcmError
from acmctl.base.files import read_text
from acmctl.live.hooks.settings import own_python
from acmctl.live.proxy.clients import other_clouds
from acmctl.memory import prompt
from acmctl.memory.retrieval.deleted_rules import has_lost_its_files
from acmctl.memory.retrieval.standing import standing_ids
from acmctl.trace.jsontext import dumps, loads, text_at
from acmctl.trace.sessions import client_folders

LIMIT = 10_000  # of a longer text, the client shows the model only a preview
MEMORY_SHARE, CONSTRAINTS_SHARE = 2_500, 6_000  # what a checkpoint leaves to memory, and to its constraints
IMPORT_HOPS = 4

_NO_BUDGET = 10**9
_OWN_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_FALLBACK_FILES = ("AGENTS.md", ".claude/AGENTS.md")  # from 2.1.277, in a project that has none of those
_NOT_PROSE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`|<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")


class OfferedLine(NamedTuple):
    kind: str
    text: str


def answer(data: bytes) -> str:
    """What to print for the client's JSON. Ledger, policy and scope are those of the folder where it was started."""
    try:
        call = loads(data)
    except ValueError:
        call = None
    if not (event := text_at(call, "hook_event_name")):
        raise AcmError("stdin is not the JSON of a hook. Claude Code runs this itself, after `acmctl hook install`.")
    transcript = Path(text_at(call, "transcript_path")).expanduser().absolute()
    with contextlib.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or text_at(call, "cwd") or "."):
        if event == "SessionStart":
            return _start(text_at(call, "session_id"), transcript, text_at(call, "source") == "compact")
        if event == "SessionEnd":
            _end(transcript)
    return ""


def length(text: str) -> int:
    """As JavaScript counts: an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _end(transcript: Path) -> None:
    """A session in which nothing was said has no file, or no conversation in it. Nor does it make a ledger."""
    if not transcript.is_file() or b'"parentUuid"' not in transcript.read_bytes():
        return
    ingest_session(Ledger(), transcript)


def _start(session: str, transcript: Path, compacted: bool) -> str:
    """Memory and checkpoint do not take each other down."""
    lines, checkpoint, faults = [], "", []
    try:
        lines = _remembered(session, transcript)
    except (AcmError, OSError) as error:
        faults.append(f"acmctl added no memory: {error}")
    if compacted:
        from acmctl.api.resuming import session_checkpoint

        constraints = length(_block([line for line in lines if line.kind == "constraint"], lines))
        share = min(length(_block(lines, lines)), max(MEMORY_SHARE, constraints), CONSTRAINTS_SHARE)
        try:
            checkpoint = session_checkpoint(transcript, LIMIT - share - 1, length)
        except (AcmError, OSError) as error:
            faults.append(f"acmctl added no checkpoint: {error}")
    memory = _fitted(lines, LIMIT - length(checkpoint) - bool(checkpoint))
    context = "\n".join(filter(None, (memory, checkpoint)))
    reply: dict[str, object] = {"systemMessage": prompt.inline(" ".join(faults))} if faults else {}
    reply["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": context}
    return dumps(reply) + "\n"


def _remembered(session: str, transcript: Path) -> list[OfferedLine]:
    """Return the standing entries that the session may see and does not load itself, constraints first."""
    ledger = Ledger()
    if not ledger.exists():
        return []
    retrieved = ledger.retrieve(budget=_NO_BUDGET, scope={"session": session} if session.strip() else None)
    with ledger._store.reading() as index:
        standing = standing_ids(list(retrieved), index)
    home = ledger._defaults.home
    files = {name: home / name for entry in retrieved for name in entry.rules_files}
    loaded = _loaded_by_client(files.values(), transcript) if files else set()
    skipped = {name for name, file in files.items() if file.resolve() in loaded}
    lines = [
        OfferedLine(entry.kind, text)
        for entry, text in zip(retrieved, retrieved.lines, strict=True)
        if entry.id in standing and skipped.isdisjoint(entry.rules_files) and not has_lost_its_files(entry, home)
    ]
    return sorted(lines, key=lambda line: line.kind != "constraint")


def _loaded_by_client(ingested: Iterable[Path], transcript: Path) -> set[Path]:
    """Its own files above this folder, those below it, which it loads as it gets there, and what they import."""
    here, config = Path.cwd(), client_folders()[0].parent
    below = {folder for file in ingested for folder in file.parents if folder.is_relative_to(here)}
    above, names = {here, *here.parents}, [*_OWN_FILES, ".claude/rules/**/*.md"]
    own = {file for folder in above for name in _OWN_FILES for file in folder.glob(name)} - {config / "CLAUDE.md"}
    if not own and not other_clouds(os.environ):
        names += _FALLBACK_FILES
    files = [file for folder in above | below for name in names for file in folder.glob(name)]
    files += [config / "CLAUDE.md", *config.glob("rules/**/*.md"), transcript.parent / "memory" / "MEMORY.md"]
    loaded = newest = {Path(os.path.realpath(file)) for file in files}
    for _ in range(IMPORT_HOPS):
        newest = {imported for file in newest for imported in _imports(file)} - loaded
        loaded = loaded | newest
    return loaded


def _imports(file: Path) -> Iterator[Path]:
    with contextlib.suppress(AcmError, OSError, ValueError):
        text = read_text(file) if file.is_file() else ""
        for name in _IMPORT.findall(_NOT_PROSE.sub(" ", text)):
            yield Path(os.path.realpath(file.parent / os.path.expanduser(name.replace("\\ ", " "))))  # noqa: PTH111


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
    """Return how the agent's shell can run acmctl. Only a shared hook has the project's environment on its `PATH`."""
    found = shutil.which("acmctl")
    return "acmctl" if found and not Path(found).is_relative_to(Path.cwd()) else f"{own_python()} acmctl"
