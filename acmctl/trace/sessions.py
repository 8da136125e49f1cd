"""Where Claude Code and Codex keep the sessions of a working directory."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import same_file
from acmctl.base.times import parse_time
from acmctl.trace.jsontext import get, loads, text_at

_LONGEST_NAME = 200  # Claude Code cuts a longer folder name here, and adds a hash


def client_folders() -> tuple[Path, Path]:
    """The folders below which Claude Code and Codex look for sessions."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    codex = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return claude / "projects", codex / "sessions"


def sessions_of(cwd: Path) -> list[Path]:
    """Both clients' sessions that were started in `cwd`, the last written first. Those of subagents are left out."""
    return list(_sessions(cwd.resolve()))


def sessions_since(folder: Path, since: str) -> list[Path]:
    """Those that were worked in since a time, oldest first. Finding none is an error."""
    start = parse_time(since, "--since").timestamp()
    if not (recent := [file for file in sessions_of(folder) if file.stat().st_mtime >= start]):
        raise AcmError(
            f"{folder}: has no Claude Code or Codex session since {since}. Give an earlier time, run this where "
            "the sessions were started, or name their files."
        )
    return recent[::-1]


def newest_session(cwd: Path) -> Path:
    """Of `cwd`, else of the nearest folder above it in the same repository, since an agent may have changed folder."""
    folders = [cwd.resolve(), *cwd.resolve().parents]
    root = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for folder in folders[: root + 1]:
        if found := next(_sessions(folder), None):
            return found
    claude, codex = client_folders()
    raise AcmError(
        f"{cwd}: has no Claude Code or Codex session (looked in {claude} and {codex}). Run this where the session was "
        "started, set CLAUDE_CONFIG_DIR or CODEX_HOME, or name the file instead of --last."
    )


def _sessions(cwd: Path) -> Iterator[Path]:
    claude, codex = client_folders()
    checks = dict.fromkeys(claude.glob(f"{_project_pattern(cwd)}/*.jsonl"), _is_conversation)
    checks |= dict.fromkeys(codex.rglob("rollout-*.jsonl"), _started_in)
    for file in sorted(checks, key=lambda file: (_written(file), file), reverse=True):
        with contextlib.suppress(OSError, ValueError):  # gone, unreadable, or its first line is still being written
            if checks[file](file, cwd):
                yield file


def _project_pattern(cwd: Path) -> str:
    """Each UTF-16 unit that is no ASCII letter or digit becomes a dash."""
    path = unicodedata.normalize("NFC", str(cwd))
    name = re.sub("[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", path)
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-*"


def _written(file: Path) -> int:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return 0


def _is_conversation(file: Path, cwd: Path) -> bool:
    """Claude Code also leaves files that hold only titles or snapshots. A cut folder name may be another folder's."""
    with file.open("rb") as lines:
        first = loads(next((line for line in lines if b'"parentUuid"' in line), b"null"))
    ours = len(file.parent.name) <= _LONGEST_NAME or same_file(Path(text_at(first, "cwd")), cwd)
    return bool(first) and ours and not file.name.startswith("agent-")


def _started_in(file: Path, cwd: Path) -> bool:
    with file.open("rb") as lines:
        header = get(loads(lines.readline()), "payload")
    folder = text_at(header, "cwd")
    return bool(folder) and not get(header, "source", "subagent") and same_file(Path(folder), cwd)
