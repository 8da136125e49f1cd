"""Scopes: sets of pairs such as `team=pay,user=ann`, and the values that a level has when none is given."""

import getpass
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import get_args

from acmctl.base.errors import AcmError
from acmctl.memory.events import Scope, clean_key, parse_choice
from acmctl.memory.projects import NO_REPOSITORY, ProjectNames, recorded_project, remote_of
from acmctl.policy.memory import Level

FOLDER = ".acmctl"
LEVELS: tuple[Level, ...] = get_args(Level)
_NARROWEST_FIRST: tuple[Level, ...] = ("session", "user", "checkout", "machine", "team", "tenant", "org", *LEVELS)
_NAMED_ONLY = ("session", "agent", "tenant")
_OWNERS = ("user", "agent", "team", "org", "tenant")
ScopeChoice = str | Mapping[str, str | None] | None
RequestedScope = dict[Level, str | None]
"""A scope as it was asked for. None stands for the level's default."""


def parse_scope(scope: ScopeChoice) -> RequestedScope:
    """Return the levels and names of a scope given as text or a mapping. Raise `AcmError` if it is malformed."""
    if isinstance(scope, str):
        parts = [part.partition("=") for part in scope.split(",") if part.strip()]
        pairs: Iterable[tuple[str, object]] = [(level, value if sign else None) for level, sign, value in parts]
        if not parts:
            raise AcmError("the scope is empty. Write it like project, or user=ann,project=web.")
    else:
        pairs = [(level, "" if value is None else value) for level, value in (scope or {}).items()]
    named: RequestedScope = {}
    for word, value in pairs:
        level = parse_choice(word, Level, "scope level")
        if level in named or (value is not None and not str(value).strip()):
            raise AcmError(
                f"the scope gives {level} {'twice' if level in named else 'no value'}. Write it like {level}=NAME."
            )
        named[level] = None if value is None else clean_key(str(value))
    return named


def format_scope(scope: Scope) -> str:
    """Return the scope as text, in the form that `--scope` takes."""
    return ",".join(f"{level}={scope[level]}" for level in reversed(LEVELS) if level in scope)


def scope_contains(scope: Scope, wider: Mapping[Level, str]) -> bool:
    """Return True if `wider` has every level and name that `scope` has."""
    return all(wider.get(level) == name for level, name in scope.items())


def owners_of(scope: Scope) -> Scope:
    """Return the part of the scope that says who owns an entry: its user, agent, team, org and tenant."""
    return {level: name for level, name in scope.items() if level in _OWNERS}


def have_different_owners(scope: Scope, other: Scope) -> bool:
    """Return True if the two scopes name different owners at some level."""
    return any(other.get(level, name) != name for level, name in owners_of(scope).items())


def narrowest_level(scope: Scope) -> Level:
    """Return the level of the scope that is likely to hold the fewest entries."""
    return next(level for level in _NARROWEST_FIRST if level in scope)


def working_tree(folder: Path) -> Path | None:
    """Return the nearest folder at or above `folder` that has a `.git`, or None."""
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)  # noqa: PTH110


def repository(folder: Path) -> Path | None:
    """Return the repository's main working tree, even from a linked worktree, or None outside a repository."""
    if not (tree := working_tree(folder)):
        return None
    try:
        private = tree / (tree / ".git").read_text("utf-8").removeprefix("gitdir:").strip()
        common = (private / (private / "commondir").read_text("utf-8").strip()).resolve()
    except (OSError, ValueError):  # `.git` is a folder, or a submodule's link
        return tree
    return common.parent if common.name == ".git" else common


def home_of(ledger: Path) -> Path:
    """Return the folder that a ledger file belongs to: its own folder, or the one above `.acmctl`."""
    parent = ledger.resolve().parent
    return parent.parent if parent.name == FOLDER else parent


class CallerDefaults:
    """Finds the default name of each scope level for a caller, such as their user and project."""

    def __init__(
        self, ledger: Path | str, folder: Path, read_names: Callable[[], ProjectNames | None] | None = None
    ) -> None:
        """`read_names` gives the projects that the ledger has recorded, or None while the ledger is empty."""
        self.folder = folder.resolve()
        self._file_home = home_of(ledger) if isinstance(ledger, Path) else None
        self._defaults: dict[Level, str | None] = {"org": "default", "team": "default"}
        self._read_names = read_names
        self._names: ProjectNames = {}
        self._projects: dict[Path, str] = {}

    def __getstate__(self) -> dict[str, object]:
        """Return the state to pickle, with the recorded projects loaded and without the link to the store."""
        self._load_names()
        return self.__dict__ | {"_read_names": None}

    @property
    def home(self) -> Path:
        """The folder from which rules files are named: a file's own, and in a database or a copy the caller's."""
        self._load_names()
        if self._file_home and not self._names:
            return self._file_home
        is_recorded = self.folder.as_posix() in self._names
        return repository(self.folder) or (self.folder if is_recorded else self._file_home or self.folder)

    def default(self, level: Level) -> str | None:
        """Return the caller's default name for this level, or None if the level has no default."""
        if level == "project":
            return clean_key(self.project_of(self.folder))
        if level not in self._defaults and level not in _NAMED_ONLY:
            self._defaults[level] = clean_key(self._look_up(level))
        return self._defaults.get(level)

    def project_of(self, folder: Path) -> str:
        """Return the project of a caller in `folder`: the one recorded for it, or else its default name.

        A file's own repository or folder is `.`, and others go by their paths. A database serves many machines, so
        there, and in a copy of one, a repository goes by its remote and a caller in no repository is `.`.
        """
        self._load_names()
        projects = self._projects
        if folder not in projects:
            projects[folder] = self._find_project(folder)
        return projects[folder]

    def _load_names(self) -> None:
        """Read the ledger's recorded projects, unless that is done or the ledger is still empty."""
        if (read := self._read_names) and (names := read()) is not None:
            self._names, self._projects, self._read_names = names, {}, None

    def _find_project(self, folder: Path) -> str:
        """Return the project of a caller in `folder`, as `project_of` describes it, without the cache."""
        own, home = repository(folder), self._file_home
        path, portable = (own or folder).as_posix(), not home or NO_REPOSITORY in self._names
        remote = remote_of(own) if own and (portable or self._names) else None
        if recorded := recorded_project(self._names, path, remote):
            return recorded
        if home and (own == repository(home) if own else folder.is_relative_to(home)):
            return "."
        if portable:
            return (remote or path) if own else "."
        return path

    def resolve(self, named: RequestedScope) -> Scope:
        """Return the scope with defaults filled in for levels without a name. Raise `AcmError` if one has none."""
        scope: Scope = {}
        for level, name in sorted(named.items()):
            is_default = name is None or (name == "@cwd" and level in ("project", "checkout"))
            if (resolved := self.default(level) if is_default else name) is None:
                raise AcmError(f"the scope level {level} has no default. Name one, as in --scope {level}=42.")
            scope[level] = resolved
        return scope

    def caller(self, named: RequestedScope) -> Scope:
        """Return a reader's full scope: the named levels, and the default of each other level that has one."""
        return self.resolve({level: None for level in LEVELS if level not in _NAMED_ONLY} | named)

    def visible(self, named: RequestedScope, bound: Scope) -> Iterator[Scope]:
        """Yield each scope whose entries a reader may see.

        A reader who is confined to `bound` is not the operator, and outside it sees only what all within it share.
        """
        caller = self.caller(named)
        if bound and "user" not in named:
            del caller["user"]
        shared = {level: name for level, name in caller.items() if level in bound or level not in named}
        for size in range(len(caller) + 1):
            for scope in map(dict, combinations(caller.items(), size)):
                if scope_contains(bound, scope) or scope_contains(scope, shared):
                    yield scope

    def _look_up(self, level: Level) -> str:
        """Return the name of the caller's checkout, machine or user, from the system."""
        if level == "checkout":
            return (working_tree(self.folder) or self.folder).as_posix()
        if level == "machine":
            import platform

            return platform.node() or "default"
        return os.environ.get("ACMCTL_USER") or self._git_email() or _login()

    def _git_email(self) -> str:
        """Return the email address that git has for the caller, or an empty string."""
        from acmctl.base import git  # slow to import, and seldom needed

        return (git.output(self.folder, "config", "user.email", timeout=5) or b"").decode(errors="replace").strip()


def _login() -> str:
    """Return the name with which the caller is logged in, or `default`."""
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container user without a name
        return "default"
