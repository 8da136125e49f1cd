"""The values that memory files and store exports are parsed into, and that the checks work on."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

Author = Literal["user", "agent"]
_UNDATED = datetime.min.replace(tzinfo=UTC)
SHELL_LANGUAGES = ("", "sh", "bash", "zsh", "shell", "console", "powershell")
"""The languages of code blocks that hold shell commands. The empty one stands for a fence that names none."""


@dataclass(frozen=True)
class Memory:
    """One statement: a paragraph or list item of a file, a topic file, or a record of a store."""

    text: str
    file: str
    line: int
    scope: tuple[tuple[str, str], ...] = ()
    """Whose it is in a store, as in `(("user", "alice"),)`. Empty for a repository's files."""
    applies_to: tuple[str, ...] = ()
    """The folders or globs for which a client loads it. Empty if it always does."""
    id: str | None = None
    """Its id in a store."""
    at: datetime | None = None
    """When it was last written, if its store says so."""
    author: Author = "user"
    context: str = ""
    """The heading above it, and the line that introduces its list."""

    @property
    def audience(self) -> tuple[object, ...]:
        """A key for whose memory this is and where it applies. Only memories with equal keys are compared.

        A rule for one folder may differ from a general rule on purpose.
        """
        return self.scope, self.applies_to


def by_date(memory: Memory) -> datetime:
    """Return the key that sorts memories from the oldest to the newest, with undated ones first."""
    return memory.at or _UNDATED


@dataclass(frozen=True)
class MemoryLine:
    """A line of a memory file that a client passes to its model."""

    number: int
    text: str
    """As it stands in the file, without its line end. Comments are blanked, so columns still hold."""
    block: Literal["prose", "heading", "table", "code"] = "prose"
    language: str = ""
    """The language of its code block, if the fence names one."""
    headings: tuple[str, ...] = ()
    """The headings above it, the outermost first."""
    lead: str = ""
    """The line that introduces its list or code block, or the head of its table."""
    paragraph: str = ""
    """The whole paragraph that it is part of, on one line. Empty outside prose."""
    tree_path: str | None = None
    """In a drawn folder tree, the line's entry with the folders above it, as in `src/api/routes.py`."""

    @property
    def is_sample(self) -> bool:
        """True if the line is in a block of source code or settings, and not of shell commands or a drawn tree."""
        is_source = self.language not in SHELL_LANGUAGES and self.language != "text"
        return self.block == "code" and not self.tree_path and is_source


@dataclass(frozen=True)
class Link:
    """A Markdown link or an `@` import that names a local file."""

    line: int
    written: str
    """The path as it stands in the line."""
    target: Path
    imported: bool = False


@dataclass(frozen=True)
class MemoryFile:
    """A file that an agent loads as memory. Blank and silenced lines are left out of its lines, links and memories."""

    path: Path
    """The absolute path."""
    name: str
    """The path as findings show it."""
    text: str
    lines: tuple[MemoryLine, ...] = ()
    links: tuple[Link, ...] = ()
    memories: tuple[Memory, ...] = ()
    applies_to: tuple[str, ...] = ()
    author: Author = "user"
    clients: frozenset[str] = frozenset()
    """The clients that load the file, by its name or through an import."""
