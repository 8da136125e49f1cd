"""Finds the session files that Claude Code and Codex keep for a working directory."""

import contextlib
import io
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.files import same_file
from acmctl.base.times import parse_time
from acmctl.trace.jsontext import get, loads, text_at

_LONGEST_NAME = 200  # Claude Code cuts a longer folder name here, and adds a hash
_ROLLOUT_FOLDERS = ("sessions", "archived_sessions")
_ROLLOUT = re.compile(r"rollout-.*\.jsonl(?:\.zst)?")


class SessionStart(NamedTuple):
    """Where a session was started."""

    folder: str
    remote: str = ""
    """The URL of its repository, if the client recorded one."""


def client_folders() -> tuple[Path, Path]:
    """Return the folders below which Claude Code and Codex look for sessions."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    codex = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return claude / "projects", codex / "sessions"


def client_files() -> list[str]:
    """Return the absolute path of every file that may be a session of either client, archived ones too."""
    claude, codex = (folder.absolute() for folder in client_folders())
    projects = [f"{claude}{os.sep}{name}" for name in _list_folder(claude)]
    found = [
        f"{folder}{os.sep}{name}" for folder in projects for name in _list_folder(folder) if name.endswith(".jsonl")
    ]
    for folder, _, names in chain.from_iterable(os.walk(codex.with_name(name)) for name in _ROLLOUT_FOLDERS):
        found += [f"{folder}{os.sep}{name}" for name in _rollout_names(set(names))]
    return sorted(found)


def subagent_file(session: Path, agent: str) -> Path:
    """Return the file of the session's subagent with this id, or where it would be if there is none yet."""
    folder, name = session.with_suffix("") / "subagents", f"agent-{agent}.jsonl"
    return next((file for file in subagent_files(session) if file.name == name), folder / name)


def subagent_files(session: Path) -> list[Path]:
    """Return the files that Claude Code keeps for a session's subagents, in a folder that is named after it."""
    return sorted((session.with_suffix("") / "subagents").rglob("agent-*.jsonl"))


def start_of(file: Path, subagents: bool = False) -> SessionStart | None:
    """Return where the session in a client's file was started, or None if the file has no conversation.

    It is also None for a subagent's file, unless `subagents` is set. Raises `OSError` if the file cannot be read, and
    `ValueError` if its opening is damaged or still being written.
    """
    if file.name.startswith("rollout-"):
        header = get(loads(_first_line(file)), "payload")
        start = SessionStart(text_at(header, "cwd"), text_at(header, "git", "repository_url"))
        return None if get(header, "source", "subagent") and not subagents else start
    if file.name.startswith("agent-") and not subagents:
        return None
    with file.open("rb") as lines:  # Claude Code also leaves files of only titles or snapshots
        first = loads(next((line for line in lines if b'"parentUuid"' in line), b"null"))
    return SessionStart(text_at(first, "cwd")) if first else None


def was_moved_to(folder: Path, kept_in: str, start: SessionStart) -> bool:
    """True if Claude Code's folder `kept_in` is named after `folder`, and not after the place where a session started.

    That is how a session follows a project that was renamed. The name alone proves nothing: `/a/b-c` and `/a/b/c`
    share one.
    """
    return fnmatchcase(kept_in, project_pattern(folder)) and not fnmatchcase(kept_in, project_pattern(start.folder))


def sessions_of(cwd: Path) -> list[Path]:
    """Return both clients' sessions that were started in `cwd`, newest first, without those of subagents."""
    return list(_find_sessions(cwd.resolve()))


def sessions_since(folder: Path, since: str) -> list[Path]:
    """Return the folder's sessions that were written to since a time, oldest first. Raise if there are none."""
    start = parse_time(since, "--since").timestamp()
    if not (recent := [file for file in sessions_of(folder) if file.stat().st_mtime >= start]):
        raise AcmError(
            f"{folder}: has no Claude Code or Codex session since {since}. Give an earlier time, run this where "
            "the sessions were started, or name their files."
        )
    return recent[::-1]


def newest_session(cwd: Path) -> Path:
    """Return the newest session of `cwd`, or else of the nearest folder above it in the same repository."""
    folders = [cwd.resolve(), *cwd.resolve().parents]
    root = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for folder in folders[: root + 1]:
        if found := next(_find_sessions(folder), None):
            return found
    claude, codex = client_folders()
    raise AcmError(
        f"{cwd}: has no Claude Code or Codex session (looked in {claude} and {codex}). Run this where the session was "
        "started, set CLAUDE_CONFIG_DIR or CODEX_HOME, or name the file instead of --last."
    )


def stored_path(file: Path) -> Path:
    """Return the path that a session file has now, since Codex compresses an idle one and unpacks it to resume."""
    if not file.name.startswith("rollout-") or os.path.exists(file):  # noqa: PTH110
        return file
    other = file.with_suffix("") if file.suffix == ".zst" else file.with_name(f"{file.name}.zst")
    return other if os.path.exists(other) else file  # noqa: PTH110


def find_rollout(rollout: str, near: Path | None) -> Path | None:
    """Return the Codex session file (a rollout) with this id, or None.

    It is looked for beside `near`, in the Codex home that holds `near`, and in the user's.
    """
    if not re.fullmatch(r"[\w-]{1,100}", rollout):
        return None
    above = near.resolve().parents if near else ()
    homes = [folder.parent for folder in (*above, client_folders()[1]) if folder.name in _ROLLOUT_FOLDERS]
    name = f"rollout-*[-_]{rollout}.jsonl"
    places = [(folder, name) for folder in above[:1]]
    places += [(home / folder, f"**/{name}") for home in homes for folder in _ROLLOUT_FOLDERS]
    return next((file for at, names in places for end in ("", ".zst") for file in sorted(at.glob(names + end))), None)


def missing_rollout(header: Any, file: Path | None) -> str:
    """Return the id of an unreadable Codex file that holds earlier turns of this session, or else ""."""
    from acmctl.trace.formats.codex import continued_rollout  # the formats are slow to import, and a search needs none

    seen = set()
    while (rollout := continued_rollout(header)[0]) and rollout not in seen:
        seen.add(rollout)
        if not (file := find_rollout(rollout, file)):
            return rollout
        try:
            header = loads(_first_line(file))
        except (OSError, ValueError):
            return rollout
    return ""


def copy_session_data(old: Path, new: Path) -> None:
    """Copy the tasks, file history, environment and subagents of Claude Code's session `old` to `new`."""
    project = old.resolve().parent
    if project.parent.name != "projects":
        return
    for place in ("../../tasks/{}", "../../file-history/{}", "../../session-env/{}", "{}/subagents"):
        source, target = (Path(os.path.normpath(project / place.format(file.stem))) for file in (old, new))
        try:
            if source.is_dir():
                shutil.copytree(source, target, True, shutil.ignore_patterns("*.lock"), dirs_exist_ok=True)
        except OSError as error:
            raise AcmError.at(
                source, None, f"cannot be copied to {target} ({error}). Fix that and try again."
            ) from None


def _find_sessions(cwd: Path) -> Iterator[Path]:
    """Yield the sessions that were started in `cwd` or moved to it, newest first."""
    claude, codex = client_folders()
    files = set(claude.glob(f"{project_pattern(cwd)}/*.jsonl"))
    if named := os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME"):
        files.update((claude / named).glob("*.jsonl"))
    files.update(Path(folder, name) for folder, _, names in os.walk(codex) for name in _rollout_names(set(names)))
    for file in sorted(files, key=lambda file: (written_at(file), file), reverse=True):
        with contextlib.suppress(OSError, ValueError):
            if (start := start_of(file)) and (
                (start.folder and same_file(Path(start.folder), cwd)) or was_moved_to(cwd, file.parent.name, start)
            ):
                yield file


def _list_folder(folder: Path | str) -> list[str]:
    """Return the names in a folder, or [] if it cannot be read."""
    try:
        return os.listdir(folder)  # noqa: PTH208  # several times quicker than pathlib
    except OSError:
        return []


def _rollout_names(names: set[str]) -> list[str]:
    """Return the names that are Codex sessions. Of a plain and a compressed copy, only the plain one counts."""
    return [name for name in names if _ROLLOUT.fullmatch(name) and not (name.endswith(".zst") and name[:-4] in names)]


def project_pattern(cwd: Path | str) -> str:
    """Return a glob for the name of the folder in which Claude Code keeps the sessions of `cwd`.

    Each UTF-16 unit that is not an ASCII letter or digit becomes a dash.
    """
    path = unicodedata.normalize("NFC", str(cwd))
    name = re.sub("[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", path)
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-*"


def written_at(file: Path) -> int:
    """Return when the file was last written, in nanoseconds, or 0 if it is gone."""
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return 0


def _first_line(file: Path) -> bytes:
    """Return the file's first line, decompressed if the file is `.zst`."""
    with file.open("rb") as stream:
        if file.suffix != ".zst":
            return stream.readline()
        import zstandard

        try:
            return io.TextIOWrapper(zstandard.ZstdDecompressor().stream_reader(stream), "utf-8").readline().encode()
        except zstandard.ZstdError:
            return b""
