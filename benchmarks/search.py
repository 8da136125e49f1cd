"""Time `acmctl search` as whole processes: its first index, and a search of few and of many sessions.

python -m benchmarks.search FOLDER

FOLDER holds recorded sessions. The first index runs beside `acmctl inspect`, which reads and counts the same traces,
and beside a script that only opens each as a `Trace`, all in one process. The 1,000 sessions are the folder's
dialogues over again, each copy marked so that it is not taken for a fork. Each figure is the best of several rounds.
"""

import argparse
import json
import os
import shutil
import tempfile
from itertools import cycle
from pathlib import Path

from acmctl.history.reading import read_session
from benchmarks.startup import ACMCTL, best_times, python

QUERIES = ["why did we change the default timeout?", "how do we run the tests before a release?"]
OPEN = """import sys, pathlib, acmctl
for file in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    acmctl.Trace(file, skip_bad_lines=True)
"""
INDEX = "import sys, acmctl; acmctl.search('test', sys.argv[1])"


def write_sessions(folder: Path, recorded: Path, count: int) -> None:
    dialogues = [read_session(file).value[1] for file in sorted(recorded.rglob("*.jsonl"))]
    folder.mkdir()
    for number, exchanges in zip(range(count), cycle(filter(None, dialogues))):
        roles = {"user": "user", "agent": "assistant"}
        messages = [
            {"role": roles[one.speaker], "content": f"{one.text} n{number}", "timestamp": str(one.at)}
            for exchange in exchanges
            for one in exchange
        ]
        (folder / f"{number}.jsonl").write_text("".join(json.dumps(message) + "\n" for message in messages), "utf-8")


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


def searches(recorded: Path, scratch: Path, rounds: int) -> None:
    python([*ACMCTL, "memory", "add", "test.timeout", "15"], scratch)
    times = {}
    for count in (50, 1000):
        write_sessions(scratch / str(count), recorded, count)
        shutil.rmtree(scratch / "cache")
        python([*ACMCTL, "search", "test", str(count)], scratch)
        for query in QUERIES:
            commands = [[*ACMCTL, "search", query, str(count)], [*ACMCTL, "memory", "retrieve", query]]
            times[count, query] = best_times(commands, rounds, scratch)
    for query in QUERIES:
        (few, base), (many, retrieve) = times[50, query], times[1000, query]
        growth = many / retrieve / (few / base)
        print(f"{query!r}: {many:.2f} s in 1,000, {growth:.2f} times 50, {many / retrieve:.2f} times retrieve")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = str(Path(name, "cache"))
        first_index(str(options.folder.resolve()), Path(name), options.rounds)
        searches(options.folder, Path(name), options.rounds)


if __name__ == "__main__":
    main()
