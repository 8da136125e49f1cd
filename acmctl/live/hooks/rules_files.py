"""The rules files that each client loads itself, and that a hook therefore need not repeat."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import read_text
from acmctl.live.proxy.clients import other_clouds
from acmctl.trace.sessions import client_folders

IMPORT_HOPS = 4

_OWN_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_FALLBACK_FILES = ("AGENTS.md", ".claude/AGENTS.md")  # from 2.1.277, in a project that has none of those
_NOT_PROSE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`|<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")


def loaded_by_codex() -> set[Path]:
    """Return the `AGENTS.md` files that Codex loads: the user's, and one in each folder from the root to this one."""
    above = [Path.cwd(), *Path.cwd().parents]
    root = next((index for index, folder in enumerate(above) if (folder / ".git").exists()), 0)
    loaded = set()
    for folder in [client_folders()[1].parent, *above[: root + 1]]:
        override = folder / "AGENTS.override.md"
        loaded.add((override if override.is_file() else folder / "AGENTS.md").resolve())
    return loaded


def loaded_by_claude_code(ingested: Iterable[Path], transcript: Path) -> set[Path]:
    """Return the rules files that Claude Code loads itself in this folder, with the files that they import.

    It loads those in folders below on demand. Only the folders that hold one of `ingested` are looked at for those.
    """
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
    """Yield the files that a rules file imports with `@path`, outside code and comments."""
    with contextlib.suppress(AcmError, OSError, ValueError):
        text = read_text(file) if file.is_file() else ""
        for name in _IMPORT.findall(_NOT_PROSE.sub(" ", text)):
            yield Path(os.path.realpath(file.parent / os.path.expanduser(name.replace("\\ ", " "))))  # noqa: PTH111
