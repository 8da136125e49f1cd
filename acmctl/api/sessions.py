"""Finds the session files of Claude Code and Codex."""

from pathlib import Path

from acmctl.trace.sessions import client_folders, newest_session, sessions_since


def sessions_here(since: str | None = None) -> list[Path]:
    """Return this directory's sessions since a time. Without a time, return only the newest."""
    return [newest_session(Path.cwd())] if since is None else sessions_since(Path.cwd(), since)


def session_file(session_id: str) -> Path | None:
    """Return the file in which a client keeps this session, if there is one."""
    claude, codex = client_folders()
    return next(iter([*claude.glob(f"*/{session_id}.jsonl"), *codex.glob(f"*/*/*/*{session_id}.jsonl")]), None)


def is_in_client_folder(file: Path) -> bool:
    """Return whether the file lies where a client looks for sessions to resume."""
    return any(file.resolve().is_relative_to(folder.resolve()) for folder in client_folders())
