"""Time `acmctl search` as whole processes: its first index, and a search of few and of many sessions.

python -m benchmarks.search FOLDER

FOLDER holds recorded sessions, some of them Claude Code's. The first index runs beside `acmctl inspect`, which reads
and counts the same traces, and beside a script that only opens each as a `Trace`, all in one process. The 50 and the
1,000 sessions are the folder's dialogues over again, each copy marked so that it is not taken for a fork. They lie in
a made-up client home, beside 2,000 rollouts of 100 other projects. Each figure is the best of several rounds.
"""

import argparse
import asyncio
import json
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

from mcp import Client, StdioServerParameters

from acmctl.history.passages import Passage
from acmctl.history.reading import read_session
from acmctl.trace.sessions import project_pattern
from benchmarks.startup import ACMCTL, python

QUERIES = ["why did we change the default timeout?", "how do we run the tests before a release?"]
OPEN = """import sys, pathlib, acmctl
for file in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    acmctl.Trace(file, skip_bad_lines=True)
"""
INDEX = "import sys, acmctl; acmctl.search('test', sys.argv[1])"
CALL = """import sys, timeit, acmctl
print(min(timeit.repeat(lambda: acmctl.search(sys.argv[1]), number=1, repeat=5)), file=open("seconds", "w"))
"""


def write_lines(file: Path, records: Iterable[object], mode: str = "w") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open(mode, encoding="utf-8") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in records)


def record(role: str, text: str, parent: str | None, **fields: object) -> dict[str, object]:
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    return {"parentUuid": parent, "uuid": str(uuid.uuid4()), "type": role, "message": message, **fields}


def claude_folder(project: Path) -> Path:
    return project / "claude/projects" / project_pattern(project)


def write_home(project: Path, dialogues: list[list[Passage]], count: int) -> None:
    for number, passages in zip(range(count), cycle(dialogues)):
        records, parent = [], None
        for one in passages:
            fields = {"timestamp": str(one.at), "cwd": str(project), "sessionId": str(number)}
            role = "user" if one.speaker == "user" else "assistant"
            records.append(record(role, f"{one.text} n{number}", parent, **fields))
            parent = str(records[-1]["uuid"])
        write_lines(claude_folder(project) / f"{number}.jsonl", records)
    for number in range(2000):
        (other := project.with_name(f"other{number % 100}") / ".git").mkdir(parents=True, exist_ok=True)
        header = {"id": str(number), "cwd": str(other.parent), "base_instructions": {"text": "Be brief. " * 2000}}
        file = project / f"codex/sessions/2026/{number % 12 + 1}/{number % 28 + 1}/rollout-{number}.jsonl"
        write_lines(file, [{"type": "session_meta", "payload": header}])


def run_in(project: Path, *arguments: str) -> float:
    """The seconds that a process takes in a project, which has its own client homes and index."""
    for variable, name in {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "XDG_CACHE_HOME": "cache"}.items():
        os.environ[variable] = str(project / name)
    return python(list(arguments), project)


def first_index(recorded: str, scratch: Path, rounds: int) -> None:
    times = []
    for _ in range(rounds):
        shutil.rmtree(scratch / "cache", ignore_errors=True)
        commands = (
            ["-c", INDEX, recorded],
            [*ACMCTL, "inspect", recorded, "-j1", "--skip-bad-lines"],
            ["-c", OPEN, recorded],
        )
        times.append([python(command, scratch) for command in commands])
    index, inspect, opened = map(min, zip(*times, strict=True))
    print(f"First index: {index:.2f} s, {index / inspect:.2f} times inspect, {index / opened:.2f} times only opening")


def searches(recorded: Path, few: Path, many: Path, rounds: int) -> None:
    sessions = (read_session(file).value[1] for file in sorted(recorded.rglob("*.jsonl")))
    dialogues = [[one for exchange in exchanges for one in exchange] for exchanges in sessions if exchanges]
    for project, count in ((few, 50), (many, 1000)):
        write_home(project, dialogues, count)
        (project / "bytecode").symlink_to(project.with_name("bytecode"))
        run_in(project, *ACMCTL, "search", "test")
    ledger = ["--ledger", "small.jsonl"]
    run_in(few, *ACMCTL, "memory", "add", "test.timeout", "15", *ledger)
    for query in QUERIES:
        search = [*ACMCTL, "search", query]
        commands = [(few, *ACMCTL, "memory", "retrieve", query, *ledger), (few, *search), (many, *search)]
        commands += [(project, *search, str(claude_folder(project))) for project in (few, many)]
        times = [[run_in(*command) for command in commands] for _ in range(rounds)]
        retrieve, *best = map(min, zip(*times, strict=True))
        print(repr(query))
        for name, (small, large) in {"no path": best[:2], "a folder": best[2:]}.items():
            print(f"  {name}: {large:.2f} s in 1,000, {large / small:.2f} times 50, {large / retrieve:.2f} of retrieve")
        run_in(many, "-c", CALL, query)
        call, tool = float((many / "seconds").read_text()), asyncio.run(tool_call(many, query))
        print(f"  in 1,000, a Python call: {call / best[1]:.2f} of the command, an MCP call: {tool / best[1]:.2f}")


async def tool_call(project: Path, query: str) -> float:
    arguments = [*ACMCTL, "mcp", "--sessions"]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=project, env=dict(os.environ))
    times = []
    async with Client(server) as client:
        for _ in range(5):
            started = time.perf_counter()
            if (result := await client.call_tool("search", {"query": query})).is_error:
                raise SystemExit(result.content)
            times.append(time.perf_counter() - started)
    return min(times)


def growing(recorded: Path, project: Path, rounds: int) -> None:
    """Time a search after one more message in the largest session, which has to be read again."""
    files = [file for file in recorded.rglob("*.jsonl") if b'"parentUuid"' in file.read_bytes()]
    live = Path(shutil.copyfile(max(files, key=os.path.getsize), claude_folder(project) / "live.jsonl"))
    records = map(json.loads, live.read_bytes().splitlines())
    parent = [one["uuid"] for one in records if "parentUuid" in one][-1]
    search, times = [*ACMCTL, "search", QUERIES[0]], []
    run_in(project, *search)
    for number in range(rounds):
        write_lines(live, [message := record("user", f"Try again with {number} workers.", parent)], "a")
        parent = message["uuid"]
        commands = (search, search, [*ACMCTL, "inspect", str(live)])
        times.append([run_in(project, *command) for command in commands])
    grown, unchanged, inspect = map(min, zip(*times, strict=True))
    print(
        f"A session of {live.stat().st_size / 1e6:.1f} MB has grown: {grown:.2f} s in 1,000, "
        f"{grown / unchanged:.2f} times with no change, {grown / inspect:.2f} times inspect of that session"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name).resolve(), options.folder.resolve()
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        first_index(str(folder), scratch, options.rounds)
        searches(folder, scratch / "few", scratch / "many", options.rounds)
        growing(folder, scratch / "many", options.rounds)


if __name__ == "__main__":
    main()
