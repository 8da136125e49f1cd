"""Finds and reads the memory at some paths. What cannot be read is named, and the rest is still read."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from acmctl.base import git
from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8, decode, read_text
from acmctl.scanning.clients import (
    CLIENT_FOLDERS,
    holds_rules,
    is_notes_folder,
    is_task_file,
    max_import_depth,
    place_of,
)
from acmctl.scanning.exclusions import Exclusions
from acmctl.scanning.memories import Memory, MemoryFile
from acmctl.scanning.memory_files import read_memory_file
from acmctl.scanning.stores import is_export, read_export
from acmctl.trace.jsontext import text_at
from acmctl.trace.sessions import client_folders, project_pattern

MAX_FILE_BYTES = 1_000_000  # bytes of a memory file


@dataclass
class Project:
    """A checkout or a folder, with the memory files that speak of it."""

    root: Path
    is_checkout: bool = True
    """False for a folder of notes, whose project is not at hand."""
    files: dict[Path, MemoryFile] = field(default_factory=dict)
    task_files: set[Path] = field(default_factory=set)
    """Those of the files that are skills, commands or agents. A client loads them for one task, not as rules."""


@dataclass
class Discovery:
    """Collects the memory files and store exports at the paths that are added to it, grouped by project."""

    excluded: Callable[[Path], Sequence[str]] = lambda root: ()
    """Returns the policy's patterns for the project at a root."""
    is_wanted: Callable[[Path, Path, str], bool] = lambda root, path, text: True
    """Returns False for a skill, command or agent that need not be parsed."""
    projects: dict[Path, Project] = field(default_factory=dict)
    stores: dict[str, list[Memory]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Why a path that was named could not be read."""

    def add_repository(self, folder: Path) -> None:
        """Add the memory files of the repository around `folder`, and Claude Code's auto-memory for it."""
        root = checkout_root(folder) or folder.resolve()
        self.add(root)
        if (notes := auto_memory_folder(root)).is_dir():
            self._add_notes(notes.resolve(), self.projects[root])

    def add(self, given: Path) -> None:
        """Add a memory file, a store's export, or all memory files in a folder. A failure is recorded in `errors`."""
        path = Path(os.path.realpath(given))
        try:
            if not os.path.lexists(given):
                raise AcmError.at(given, None, "no such file or folder. Check the path.")
            if path.is_dir():
                self._add_folder(path)
            elif is_export(given):
                self.stores[display_path(path)] = read_export(path, display_path(path))
            else:
                self._add_file(path)
        except AcmError as error:
            self.errors.append(str(error))

    def _add_file(self, path: Path) -> None:
        """Add a file that the user named, and its imports, even if no client would load it from there."""
        project = self._project_for(path.parent)
        relative = _from_root(path, project.root)
        if is_task_file(relative):
            self._read_task_file(path, project)
            return
        client, folder = place_of(relative) or ("claude" if is_notes_folder(path.parent) else "", "")
        within = project.root if project.is_checkout else path.parent
        self._read_with_imports(path, project, within, client, folder)

    def _project_for(self, folder: Path) -> Project:
        """Return the project that the memory in the folder is about, and register it if it is new."""
        here = Path.cwd().resolve()
        own = checkout_root(here) or here
        if folder == auto_memory_folder(own).resolve():
            return self.projects.setdefault(own, Project(own))
        root = checkout_root(folder)
        if root is None and is_notes_folder(folder) and not any(map(place_of, os.listdir(folder))):  # noqa: PTH208
            return self.projects.setdefault(folder, Project(folder, is_checkout=False))
        # Without git, the project is the folder that holds a client's folder such as `.claude`, or else this one.
        of_a_client = (one for one in (folder, *folder.parents[:2]) if one.name in CLIENT_FOLDERS - {"rules"})
        root = root or next((one.parent for one in of_a_client), folder)
        return self.projects.setdefault(root, Project(root))

    def _add_folder(self, folder: Path) -> None:
        """Add every memory file below the folder that a client would load, unless it is excluded."""
        project = self._project_for(folder)
        if is_notes_folder(folder) and (folder != project.root or not project.is_checkout):
            self._add_notes(folder, project)
        exclusions, before, task_files = Exclusions(project.root, self.excluded(project.root)), set(project.files), []
        for path in self._walk(folder, project.root, exclusions):
            relative = _from_root(path, project.root)
            if exclusions.excludes_file(path):
                continue
            if is_task_file(relative):
                task_files.append(path)
            elif place := place_of(relative):
                with self._warning_on_error():
                    self._read_with_imports(path, project, project.root, *place)
        for path in task_files:  # last, since one that a rules file imports counts as rules
            with self._warning_on_error():
                self._read_task_file(path, project)
        for path in filter(exclusions.excludes_file, set(project.files) - before):  # reached by an import or a link
            del project.files[path]

    def _read_task_file(self, path: Path, project: Project) -> None:
        """Add the file of a skill, command or agent to the project. It is parsed only if `is_wanted` accepts it."""
        real = _resolved_within(path, project.root)
        if real not in project.files:
            name, text = display_path(real), _read_text(real, display_path(path))
            wanted = self.is_wanted(project.root, real, text)
            project.files[real] = (
                read_memory_file(real, name, text, project.root) if wanted else MemoryFile(real, name, text)
            )
            project.task_files.add(real)

    def _walk(self, folder: Path, root: Path, exclusions: Exclusions) -> Iterator[Path]:
        """Yield the files below a folder that may be memory, even if git ignores them, as it does CLAUDE.local.md.

        Ignored folders, excluded folders and nested repositories are not entered.
        """
        ignored, followed = _ignored_paths(folder), set()
        for top, folders, files in os.walk(folder, followlinks=True):
            here = Path(top)
            yield from (here / name for name in sorted(files) if name.endswith((".md", ".mdc", ".txt", "rules")))
            below = [
                here / name
                for name in sorted(folders)
                if name != ".git" and not exclusions.excludes_folder(here / name)
            ]
            folders.clear()
            for path in (path for path in below if path not in ignored and not os.path.lexists(path / ".git")):
                if not path.is_symlink():
                    folders.append(path.name)
                elif holds_rules(_from_root(path, root)):  # as a client follows it
                    if not (real := path.resolve()).is_relative_to(root):
                        problem = f"{display_path(path)} leads out of {root}, and was not read."
                        self.warnings.append(f"{problem} Name its files to include them.")
                    elif real not in followed and not here.resolve().is_relative_to(real):
                        followed.add(real)
                        folders.append(path.name)

    def _add_notes(self, folder: Path, project: Project) -> None:
        """Add every Markdown file in a folder of an agent's notes to the project."""
        for path in sorted(folder.glob("*.md")):
            with self._warning_on_error():
                self._read_with_imports(path, project, folder, "claude", "")

    @contextlib.contextmanager
    def _warning_on_error(self) -> Iterator[None]:
        """Turn a failure to read a file inside the `with` block into a warning, so that the scan goes on."""
        try:
            yield
        except AcmError as error:
            self.warnings.append(f"{error} It was left out.")

    def _read_with_imports(
        self, path: Path, project: Project, within: Path, client: str, folder: str, chain: tuple[MemoryFile, ...] = ()
    ) -> None:
        """Add a file and all that it imports to the project, each once. No file outside `within` is read.

        `client` loads the file for work in `folder`. `chain` holds the files whose imports led to this one.
        """
        real = _resolved_within(path, within)
        known = project.files.get(real)
        if known and client in known.clients:
            return
        applies_to = chain[-1].applies_to if chain else (folder,) if folder else ()
        file = known or read_memory_file(
            real, display_path(real), _read_text(real, display_path(path)), project.root, applies_to
        )
        file = project.files[real] = replace(file, clients=file.clients | {client})
        chain = (*chain, file)
        for link in file.links if file.author == "user" else ():  # what an agent's note points to is no user's rule
            readable = link.target.suffix in ("", ".md", ".mdc", ".txt") and os.path.isfile(link.target)  # noqa: PTH113
            if not (link.imported and readable):
                continue
            where, target = f"{file.name}:{link.line}: @{link.written}", link.target.resolve()
            if not target.is_relative_to(within):
                self.warnings.append(f"{where} leads out of {within}, and was not read. Name it to include it.")
            elif any(target == importer.path for importer in chain):
                if target != real:  # a file may mention itself
                    self.warnings.append(f"{where} closes a loop of imports. Each file was read once.")
            elif len(chain) > max_import_depth(client):
                self.warnings.append(f"{where} is {len(chain)} imports deep, which its client does not follow.")
            else:
                with self._warning_on_error():
                    self._read_with_imports(target, project, within, client, folder, chain)


def imports_of(path: Path) -> tuple[list[MemoryFile], list[str]]:
    """Return the files that a memory file imports, directly or not, and a warning for each that was not read."""
    found = Discovery()
    found.add(path)
    return [file for project in found.projects.values() for file in project.files.values()][1:], found.warnings


def checkout_root(folder: Path) -> Path | None:
    """Return the nearest folder at or above this one that has a `.git`, or None."""
    place = folder.resolve()
    return next((one for one in (place, *place.parents) if os.path.lexists(one / ".git")), None)


def auto_memory_folder(root: Path) -> Path:
    """Return the folder of Claude Code's notes on a project. All worktrees of a repository share one."""
    projects = client_folders()[0]
    with contextlib.suppress(AcmError, ValueError):  # a repository's own settings may not choose what is read
        if chosen := text_at(json.loads(read_text(projects.with_name("settings.json"))), "autoMemoryDirectory"):
            return Path(os.path.expanduser(chosen))  # noqa: PTH111
    if (root / ".git").is_file() and (common := git.output(root, "rev-parse", "--git-common-dir")):
        shared = (root / git.decode(common.strip())).resolve()
        root = shared.parent if shared.name == ".git" else root
    if name := os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME"):
        return projects / name / "memory"
    name = project_pattern(root)
    return next(projects.glob(name), projects / name) / "memory"


def display_path(path: Path) -> str:
    """Return the path as findings show it: relative to the current folder if it is below it or in its checkout."""
    here = Path.cwd().resolve()
    near = path.is_relative_to(checkout_root(here) or here)
    return Path(os.path.relpath(path, here) if near else path).as_posix()


def _from_root(path: Path, root: Path) -> str:
    """Return the path relative to a project's root, with forward slashes."""
    return Path(os.path.relpath(path, root)).as_posix()


def _resolved_within(path: Path, within: Path) -> Path:
    """Return the path with its links resolved. Raise `AcmError` if that lies outside the folder `within`."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(within):
        raise AcmError.at(
            display_path(path), None, f"leads out of {within}. Name it on the command line to include it."
        )
    return real


def _ignored_paths(folder: Path) -> set[Path]:
    """Return what git ignores below a folder, except the folders that clients read anyway, such as `.claude`."""
    listing = git.output(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {folder / name for name in git.names(listing) if CLIENT_FOLDERS.isdisjoint(Path(name).parts[-1:])}


def _read_text(path: Path, name: str) -> str:
    """Return the text of a memory file. Raise `AcmError`, calling the file `name`, if it is too large or unreadable."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise AcmError.at(
                name, None, f"is over {MAX_FILE_BYTES // 10**6} MB, more than any model is given. Split it."
            )
        if not path.is_file():
            raise AcmError.at(name, None, "is not a regular file.")
        return decode(as_utf8(path.read_bytes(), name), name)
    except OSError as error:
        raise AcmError.at(name, None, f"cannot be read ({error.strerror}). Check its link or permissions.") from None
