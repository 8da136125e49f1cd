"""Which files a search or a bill reads."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.batch.discover import absolute, is_folder, is_stream, may_be_trace, walk
from acmctl.history.index import Index, stamp_of, with_index
from acmctl.memory.projects import remote_name, remote_of
from acmctl.memory.scopes import repository, working_tree
from acmctl.trace.sessions import (
    SessionStart,
    client_files,
    client_folders,
    project_pattern,
    start_of,
    subagent_files,
    was_moved_to,
    written_at,
)


def files_to_search(paths: Sequence[Path], all_projects: bool, warnings: list[str]) -> dict[str, bool]:
    """Return the absolute path of each file to search, with True if the user named that very file.

    Without `paths`, these are the clients' sessions of this project or of all. Finding none raises `AcmError`.
    """
    if paths and all_projects:
        raise AcmError("--all takes every project's sessions, so it goes with no path. Leave out one or the other.")
    if not paths:
        return dict.fromkeys(_client_sessions(all_projects, warnings), False)
    files: dict[str, bool] = {}
    for path in map(absolute, paths):
        if is_folder(path):
            found = walk(path, lambda _, failure: warnings.append(failure.message))
            files = dict.fromkeys(map(str, filter(may_be_trace, found)), False) | files
        elif is_stream(path) or not os.path.exists(path):  # noqa: PTH110
            raise AcmError.at(path, None, "is no file or folder. Check the path, and put the query in quotes.")
        else:
            files[str(path)] = True
    if not files:
        raise AcmError(f"{', '.join(map(str, paths))}: holds no .jsonl or .json file to search.")
    return files


def files_worked_in(all_projects: bool, since: datetime | None, warnings: list[str]) -> dict[Path, str | None]:
    """Return the clients' files that were written since a time, subagents' too, each with this project or None.

    The oldest session comes first, and its subagents follow it. Finding none is an error.
    """
    here, families, starts, earliest = Path.cwd(), {}, {}, since.timestamp() * 1e9 if since else 0
    for session in sorted(map(Path, client_files()), key=written_at):
        family = [file for file in (session, *subagent_files(session)) if written_at(file) >= earliest]
        if family and (start := _read_start(session, subagents=True)):
            if not start.folder and fnmatch.fnmatchcase(session.parent.name, project_pattern(here)):
                start = SessionStart(str(here))  # a damaged opening must not take the session off the bill
            families[str(session)], starts[str(session)] = family, start
    sessions = list(starts) if all_projects else _sessions_of_project(here, starts, warnings)
    if not sessions:
        where = " and ".join(map(str, client_folders())) if all_projects else here
        advice = "set CLAUDE_CONFIG_DIR or CODEX_HOME" if all_projects else "pass --all"
        raise AcmError(
            f"{where}: no Claude Code or Codex session was worked in during that time. Give an earlier --since, "
            f"{advice}, or name the files."
        )
    project = None if all_projects else str(project_of(here))
    return {file: project for session in sessions for file in families[session]}


def project_of(folder: Path | str) -> Path:
    """Return the main working tree of the folder's repository, or the folder itself if it is in none."""
    real = Path(os.path.realpath(folder))
    return repository(real) or real


def _client_sessions(all_projects: bool, warnings: list[str]) -> list[str]:
    """Return the Claude Code and Codex session files of this project, or of all. Finding none raises `AcmError`."""
    starts = with_index(lambda index: _cached_starts(index, client_files()))
    if sessions := list(starts) if all_projects else _sessions_of_project(Path.cwd(), starts, warnings):
        return sessions
    if all_projects:
        raise AcmError(
            f"{' and '.join(map(str, client_folders()))}: hold no session. Set CLAUDE_CONFIG_DIR or CODEX_HOME, "
            "or name traces or a folder."
        )
    raise AcmError(
        f"{Path.cwd()}: has no Claude Code or Codex session. Run this in a project where you have used one, "
        "name traces or a folder, or pass --all."
    )


def _cached_starts(index: Index, files: list[str]) -> dict[str, SessionStart]:
    """Return where each session was started. Only the files that the index does not know as they are get opened."""
    known, found = index.starts(), {}
    for file in files:
        stamp = stamp_of(file)
        if file in known and known[file][0] == stamp:
            found[file] = known[file]
            continue
        found[file] = stamp, _read_start(Path(file))
    if found != known:
        index.save_starts(found)
    return {file: start for file, (_, start) in found.items() if start}


def _read_start(file: Path, subagents: bool = False) -> SessionStart | None:
    """Return where the session in a file was started.

    An unreadable file has no folder, and one with no session None.
    """
    try:
        return _without_login(start_of(file, subagents))
    except (OSError, ValueError):  # it is no project's, but `--all` reads it, and says what is wrong
        return SessionStart("")


def _without_login(start: SessionStart | None) -> SessionStart | None:
    """Return the start with its remote's name in place of its URL, which may hold a token."""
    return start._replace(remote=remote_name(start.remote, Path(start.folder))) if start and start.remote else start


def _sessions_of_project(here: Path, starts: dict[str, SessionStart], warnings: list[str]) -> list[str]:
    """Return those of the session files that belong to the project of the folder `here`, its worktrees included."""
    project, remote = project_of(here), cache(remote_of)
    worktrees = _worktrees(project)
    places = {here, project, working_tree(here) or here, *worktrees}
    named = re.compile("|".join(fnmatch.translate(project_pattern(place)) for place in places)).match

    def moved_here(file: str, start: SessionStart) -> bool:
        """Return True if the session began elsewhere and was moved to this project."""
        kept_in = file.rsplit(os.sep, 2)[1]
        if not named(kept_in):
            return False
        if not start.folder:
            warnings.append(f"{file}: is left out, as its project cannot be read from it. Name it to search it.")
            return False
        return any(was_moved_to(place, kept_in, start) for place in places)

    @cache
    def started_here(start: SessionStart) -> bool:
        """Return True if the session began in this project, even in a folder that has since gone."""
        folder = Path(start.folder)
        if "\0" in start.folder or not folder.is_absolute():
            return False
        if not is_folder(folder):  # a worktree that was removed, or a project that has moved
            if start.remote and remote(project):
                return start.remote == remote(project)
            if any(map(folder.is_relative_to, worktrees)):
                return True
        return project_of(folder) == project

    return [file for file, start in starts.items() if started_here(start) or moved_here(file, start)]


def _worktrees(project: Path) -> list[Path]:
    """Return the folders of a repository's linked worktrees, even those that have been deleted."""
    found = []
    for link in [*project.glob(".git/worktrees/*/gitdir"), *project.glob("worktrees/*/gitdir")]:  # or a bare one's
        with contextlib.suppress(OSError, ValueError):
            found.append(absolute(link.parent / link.read_text("utf-8").strip()).parent)
    return found
