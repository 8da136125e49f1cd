"""Knows where each agent client, such as Claude Code or Cursor, keeps its memory files, and what kind each is."""

import contextlib
import re
from pathlib import Path
from typing import Any, Literal

from acmctl.scanning.statements import FRONT_MATTER, split_lines, visible_text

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
CLIENT_FOLDERS = {".claude", ".gemini", ".cursor", ".github", ".clinerules", "memory-bank", "rules"}
"""Clients read these even where git ignores them."""
_MEMORY_BANK_FILE = re.compile(r"(?:projectbrief|(?:product|active|tech)context|systempatterns)\.md")
_MEMORY_TITLE = re.compile(r"(?i)\A\s*# (?:.{0,80} )?memory(?: index)?[ \t]*(?:\n|\Z)")
_OPENING_LENGTH = 100_000  # characters
_TOPIC_TYPES = ("user", "feedback", "project", "reference")


def place_of(path: str) -> tuple[str, str] | None:
    """Return the client that loads a file and the folder for which it does, or None if no client loads it.

    `path` is relative to the repository's root. For example, `web/CLAUDE.md` gives `("claude", "web/")`.
    """
    match = _PLACE.fullmatch(path)
    return (str(match.lastgroup), match["folder"]) if match else None


def is_task_file(path: str) -> bool:
    """Return True if the path from a repository's root is that of a skill's, a command's or an agent's text."""
    return bool(_TASK_FILE.fullmatch(path))


def names_a_publisher(skill: Path) -> bool:
    """Return True if the front matter of a SKILL.md gives a licence or a source, as that of a published skill does."""
    fields = _front_matter(_read_opening(skill))
    nested = fields.get("metadata")
    keys = {*fields, *(nested if isinstance(nested, dict) else ())}
    return not keys.isdisjoint(("license", "source", "homepage", "repository", "github-repo"))


def holds_rules(folder: str) -> bool:
    """Return True if a client loads files from this folder or one in it. The path is relative to the repository."""
    paths = [f"{folder}/{name}" for name in ("a.instructions.md", "rules/a.md", "skills/a.md")]
    return any(map(place_of, paths)) or any(map(is_task_file, paths))


def max_import_depth(client: str) -> int:
    """Return how many levels of `@` imports the client follows."""
    return 4 if client == "claude" else 5


def is_notes_folder(folder: Path) -> bool:
    """Return True for an auto-memory folder or a memory bank, in which every Markdown file is memory."""
    return not (folder / ".git").exists() and any(
        (folder / name).is_file() for name in ("MEMORY.md", "activeContext.md", "projectbrief.md")
    )


def is_note(path: Path) -> bool:
    """Return True for an agent's note in an auto-memory folder or a memory bank. A README beside them is not one."""
    return path.suffix == ".md" and is_notes_folder(path.parent) and genre_of(path, _read_opening(path)) != "rules"


def genre_of(path: Path, text: str) -> Genre:
    """Return what kind of memory a file holds, judging by its name, its folder and how its text opens."""
    name = path.name.lower().removesuffix(".txt")
    if name.endswith("chat.history.md") or text.lstrip().startswith("# aider chat started at"):
        return "chat"
    if topic_type(text):
        return "topic"
    if name.endswith("memory.md") or _MEMORY_BANK_FILE.fullmatch(name) or "memory-bank" in path.parts[-3:-1]:
        return "notes"
    if place_of(path.name.removesuffix(".txt")):
        return "rules"
    folder, index = path.parent, path.parent / "MEMORY.md"
    if name == "progress.md" and any(folder.glob("activeContext.md*")):
        return "notes"
    if (
        index.is_file()
        and is_notes_folder(folder)
        and (folder.name == "memory" or f"]({path.name})" in _read_opening(index))
    ):
        return "notes"
    return "notes" if has_memory_title(text) else "rules"


def has_memory_title(text: str) -> bool:
    """Return True if the text opens with a title such as "# Project memory"."""
    return bool(_MEMORY_TITLE.match(visible_text(text[:4000])))


def topic_type(text: str) -> str | None:
    """Return the `type` in the front matter of an auto-memory topic file, or None for any other text."""
    fields = _front_matter(text)
    nested = fields.get("metadata")
    type = fields.get("type") or (nested.get("type") if isinstance(nested, dict) else None)
    return str(type) if type in _TOPIC_TYPES and ("name" in fields or "description" in fields) else None


def globs_of(text: str) -> tuple[str, ...]:
    """Return the globs to which a file's front matter limits its rules, or none if they apply everywhere."""
    fields = _front_matter(text)
    given: object = next(filter(None, map(fields.get, ("paths", "globs", "applyTo"))), [])
    listed = given if isinstance(given, list) else re.split(r",(?![^{]*\})", str(given))
    globs = sorted({str(glob).strip(" \"'[]") for glob in listed} - {""})
    return () if fields.get("alwaysApply") == "true" or {"**", "**/*"} & set(globs) else tuple(globs)


def is_on_request(text: str) -> bool:
    """Return True for a Cursor rule that is loaded only when the agent or the user asks for it."""
    return _front_matter(text).get("alwaysApply") == "false" and not _front_matter(text).get("globs")


def _read_opening(path: Path) -> str:
    """Return the start of a file's text, or an empty text if the file cannot be read."""
    if path.is_file():
        with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_OPENING_LENGTH)
    return ""


def _front_matter(text: str) -> dict[str, Any]:
    """Return the fields of the text's YAML front matter. If it is not valid YAML, read its `key: value` lines."""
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
