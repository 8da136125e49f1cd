"""Reads the rules files that a client loads in every session of a project, and adds a rule to one."""

import re
from collections.abc import Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import decode, read_bytes, write_files
from acmctl.scanning.discovery import Discovery, imports_of
from acmctl.scanning.rules_files import find_rules
from acmctl.scanning.statements import statements
from acmctl.signals.sentences import all_own_sentences
from acmctl.trace.sessions import client_folders

_FILES = {
    "claude": ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),  # a new CLAUDE.md would hide AGENTS.md from it
    "codex": ("AGENTS.override.md", "AGENTS.md"),
    "gemini": ("GEMINI.md",),
}
"""For each client, the files that it reads. The first of them that exists gets a new rule."""
_HEADING = "Rules"


def loaded_rules(root: Path) -> Iterator[str]:
    """Yield each sentence of the project's rules files, of the user's own, and of the files that those import."""
    claude, codex = (folder.parent for folder in client_folders())
    paths = [root / name for names in _FILES.values() for name in names]
    paths += [root / "CLAUDE.local.md", *root.glob(".claude/rules/*.md"), claude / "CLAUDE.md", codex / "AGENTS.md"]
    found = Discovery()
    for path in filter(Path.is_file, paths):
        found.add(path)
    for file in (file for project in found.projects.values() for file in project.files.values()):
        yield from (sentence for item in statements(file.text) for sentence in all_own_sentences(item.text))


def client_of(session: Path) -> str | None:
    """Return the client that wrote a session file, judging by its name and folder, or None if that is unclear."""
    if session.name.startswith("rollout-"):
        return "codex"
    if ".claude" in session.parts or session.is_relative_to(client_folders()[0]):
        return "claude"
    return "gemini" if ".gemini" in session.parts else None


def file_for(root: Path, client: str | None) -> Path:
    """Return the file in which a new rule reaches the client. Without a client, any that the project has will do."""
    names = _FILES[client] if client else [name for names in _FILES.values() for name in names]
    if client == "claude" and (root / "CLAUDE.local.md").is_file():  # that hides AGENTS.md already
        names = names[:-1]
    default = root / ("AGENTS.md" if client == "codex" else names[0])
    path = next((root / name for name in names if (root / name).is_file()), default)
    shared = root / "AGENTS.md"
    is_imported = path.is_file() and any(file.path == shared.resolve() for file in imports_of(path)[0])
    return shared if is_imported else path


def add_rule(path: Path, rule: str) -> None:
    """Append the rule as an item of a list of rules, and leave every byte before it as it is."""
    root = path.parent.parent if path.parent.name == ".claude" else path.parent
    if not path.resolve().is_relative_to(root.resolve()):
        raise AcmError.at(path, None, "leads out of the project, and was not changed. Add the rule by hand.")
    data = read_bytes(path) if path.exists() else b""
    text, item = decode(data, str(path)), f"- {_as_safe_line(rule)}"
    if item in text.splitlines():
        return
    gap = "\n" if text and not text.endswith("\n") else ""
    last = list(statements(text))[-1:]
    if not (last and last[0].listed and last[0].heading == _HEADING and not last[0].lead):
        gap += "\n" * bool(text) + f"## {_HEADING}\n\n"
    addition = f"{gap}{item}\n".replace("\n", "\r\n" if "\r\n" in text else "\n")
    if not any(found.quote == item for found in find_rules(text + addition, path)):
        raise AcmError.at(path, None, "would not show a rule at its end, as after an open code fence. Add it by hand.")
    write_files({path: data + addition.encode()})


def _as_safe_line(rule: str) -> str:
    """Return the rule on one line, with each `@path` as code, since a client would import that file."""
    line = " ".join("".join(c for c in rule if c.isprintable() or c.isspace()).split())
    return re.sub(r"(`[^`]*`)|(?<!\S)@\S*[^\s.,]", lambda match: match[1] or f"`{match[0]}`", line)
