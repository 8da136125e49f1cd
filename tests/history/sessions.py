"""Claude Code sessions for the tests of search."""

import uuid
from pathlib import Path

from tests.builders import Say, claude_code, save


def session(path, day, *turns, cwd="/srv/shop"):
    """Writes a session in which plain texts take turns between the user and the agent."""
    turns = [Say(("user", "assistant")[n % 2], turn) if isinstance(turn, str) else turn for n, turn in enumerate(turns)]
    name, records = str(uuid.uuid5(uuid.NAMESPACE_URL, Path(path).stem)), claude_code(turns)
    for n, record in enumerate(records):
        record |= {"timestamp": f"{day}T09:{n // 60:02}:{n % 60:02}Z", "cwd": str(cwd), "sessionId": name}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return save(path, records)


def project(folder="s", cwd="/srv/shop"):
    """Three sessions, in which the cache is first Redis and then SQLite."""
    return [
        session(f"{folder}/a.jsonl", "2026-03-02", "What should the cache be?", "We use Redis for the cache.", cwd=cwd),
        session(
            f"{folder}/b.jsonl", "2026-04-01", "Round the invoice totals.", "Totals are rounded to cents.", cwd=cwd
        ),
        session(
            f"{folder}/c.jsonl",
            "2026-05-11",
            "We go with SQLite, because ops will not run Redis.",
            "Done. SQLite replaces Redis, and the old client is removed.",
            cwd=cwd,
        ),
    ]
