"""Where each client keeps its memory, who writes it there, and what it holds for."""

import contextlib
import re
from pathlib import Path
from typing import Any, Literal

from acmctl.scanning.statements import FRONT_MATTER, split_lines, visible

Genre = Literal["rules", "notes", "topic", "chat"]
"""A person's rules; an agent's notes; one note of an agent's, with front matter; or the log of a conversation."""

_PLACES = {
    "claude": r"CLAUDE(?:\.local)?\.md|\.claude/(?:CLAUDE\.md|rules/.+\.md)",
    "codex": r"AGENTS(?:\.override|\.local)?\.md",
    "gemini": r"(?:\.gemini/)?GEMINI\.md",
    "cursor": r"\.cursorrules|\.cursor/rules/.+\.mdc?",
    "copilot": r"\.github/(?:copilot-instructions\.md|instructions/.+\.instructions\.md)",
    "cline": r"\.clinerules(?:/.+\.(?:md|txt))?|\.windsurfrules|memory-bank/.+\.md",
}
_PLACE = re.compile(
    rf"(?P<folder>(?:[^/]+/)*?)(?:{'|'.join(f'(?P<{name}>{place})' for name, place in _PLACES.items())})"
)
_TASK_FILE = re.compile(
    r"(?:[^/]+/)*?\.(?:(?:claude|agents|codex|cursor|gemini|github|opencode)/(?:skills|commands|agents)/.+"
    r"|github/prompts/.+\.prompt)\.md"
)
FOLDERS = {".claude", ".gemini", ".cursor", ".github", ".clinerules", "memory-bank", "rules"}
"""Clients read these even where git ignores them."""
_BANK = re.compile(r"(?:projectbrief|(?:product|active|tech)context|systempatterns)\.md")
_MEMORY_TITLE = re.compile(r"(?i)\A\s*# (?:.{0,80} )?memory(?: index)?[ \t]*(?:\n|\Z)")
_OPENING = 100_000  # characters
_TOPIC_TYPES = ("user", "feedback", "project", "reference")


def place_of(path: str) -> tuple[str, str] | None:
    """The client that loads the file at this path from a repository's root, and the folder that it holds for."""
    match = _PLACE.fullmatch(path)
    return (str(match.lastgroup), match["folder"]) if match else None


def is_task_file(path: str) -> bool:
    """Return True if the path from a repository's root is that of a skill's, a command's or an agent's text."""
    return bool(_TASK_FILE.fullmatch(path))


def names_a_publisher(skill: Path) -> bool:
    """Return True if the front matter of a SKILL.md gives a licence or a source, as that of a published skill does."""
    fields = _front_matter(_opening(skill))
    nested = fields.get("metadata")
    keys = {*fields, *(nested if isinstance(nested, dict) else ())}
    return not keys.isdisjoint(("license", "source", "homepage", "repository", "github-repo"))


def holds_rules(folder: str) -> bool:
    """True if a client loads files from the folder at this path from a repository's root, or from one in it."""
    paths = [f"{folder}/{name}" for name in ("a.instructions.md", "rules/a.md", "skills/a.md")]
    return any(map(place_of, paths)) or any(map(is_task_file, paths))


def deepest_import(client: str) -> int:
    """How many hops of `@` imports the client follows."""
    return 4 if client == "claude" else 5


def is_notes_folder(folder: Path) -> bool:
    """True for an auto-memory folder or a memory bank, in which every Markdown file is memory."""
    return not (folder / ".git").exists() and any(
        (folder / name).is_file() for name in ("MEMORY.md", "activeContext.md", "projectbrief.md")
    )


def is_note(path: Path) -> bool:
    """True for a file of an auto-memory folder or a memory bank. A project's README beside them is none."""
    return path.suffix == ".md" and is_notes_folder(path.parent) and genre_of(path, _opening(path)) != "rules"


def genre_of(path: Path, text: str) -> Genre:
    """What kind of memory a file holds, by its name, its folder and how it opens."""
    name = path.name.lower().removesuffix(".txt")
    if name.endswith("chat.history.md") or text.lstrip().startswith("# aider chat started at"):
        return "chat"
    if topic_type(text):
        return "topic"
    if name.endswith("memory.md") or _BANK.fullmatch(name) or "memory-bank" in path.parts[-3:-1]:
        return "notes"
    if place_of(path.name.removesuffix(".txt")):
        return "rules"
    folder, index = path.parent, path.parent / "MEMORY.md"
    if name == "progress.md" and any(folder.glob("activeContext.md*")):
        return "notes"
    if (
        index.is_file()
        and is_notes_folder(folder)
        and (folder.name == "memory" or f"]({path.name})" in _opening(index))
    ):
        return "notes"
    return "notes" if has_memory_title(text) else "rules"


def has_memory_title(text: str) -> bool:
    return bool(_MEMORY_TITLE.match(visible(text[:4000])))


def topic_type(text: str) -> str | None:
    """The `type` of an auto-memory topic file. None for any other text."""
    fields = _front_matter(text)
    nested = fields.get("metadata")
    type = fields.get("type") or (nested.get("type") if isinstance(nested, dict) else None)
    return str(type) if type in _TOPIC_TYPES and ("name" in fields or "description" in fields) else None


def globs_of(text: str) -> tuple[str, ...]:
    """The paths to which front matter confines a rule: Claude Code's and Cline's, Cursor's, or Copilot's."""
    fields = _front_matter(text)
    given: object = next(filter(None, map(fields.get, ("paths", "globs", "applyTo"))), [])
    listed = given if isinstance(given, list) else re.split(r",(?![^{]*\})", str(given))
    globs = sorted({str(glob).strip(" \"'[]") for glob in listed} - {""})
    return () if fields.get("alwaysApply") == "true" or {"**", "**/*"} & set(globs) else tuple(globs)


def is_on_request(text: str) -> bool:
    """True for a Cursor rule that is loaded only when the agent or the user asks for it."""
    return _front_matter(text).get("alwaysApply") == "false" and not _front_matter(text).get("globs")


def _opening(path: Path) -> str:
    """Empty if the file cannot be read. Whoever reads it whole will say why."""
    if path.is_file():
        with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_OPENING)
    return ""


def _front_matter(text: str) -> dict[str, Any]:
    import yaml

    head = "\n".join(line.rstrip() for line in split_lines(text[:8000].removeprefix("\ufeff")))
    if not (block := FRONT_MATTER.match(head)):
        return {}
    body = block[0][4:-3]
    with contextlib.suppress(yaml.YAMLError, RecursionError):
        # Aliases expand without bound, and the time to parse grows with the square of the nesting.
        costly = body.count("[") + body.count("{") > 200 or yaml.AliasToken in map(type, yaml.scan(body))
        if not costly and isinstance(fields := yaml.load(body, yaml.BaseLoader), dict):
            return fields
    # Clients accept what YAML does not, such as `globs: *.ts` and a colon in a description.
    return dict(re.findall(r"^[ \t]*(\w+):[ \t]*(.*)$", body, re.MULTILINE))
