"""Time the ledger's commands as whole processes, on a small ledger and on a large one, and ingest at several sizes.

python benchmarks/ledger.py [--one-scope FILE...]

With `--one-scope`, it times instead the commands that read a whole scope, on 50 active entries and on 20,000. Their
values are the sentences of the given text files.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VALUES_PER_KEY = 4
SCOPE_SIZES = (50, 20_000)
SCOPE_COMMANDS = (
    ("hook", "run"),
    ("memory", "retrieve", "--key", "topic.0"),
    ("memory", "retrieve", "how do we run the tests"),
    ("memory", "retrieve", "--kind", "lesson"),
    ("memory", "retrieve"),
    ("memory", "list"),
    ("memory", "diff", "--before", "append-only"),
    ("memory", "audit", "--workspace", "."),
    ("ingest", "CLAUDE.md"),
)


def timed(folder: Path, *arguments: str) -> float:
    """Return the seconds that a command takes. Only `hook run` reads the session's start on its standard input."""
    start = {"hook_event_name": "SessionStart", "source": "startup", "session_id": "1", "cwd": str(folder)}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "acmctl", *arguments], cwd=folder, input=json.dumps(start).encode(), capture_output=True
    )
    seconds = time.perf_counter() - started
    if done.returncode > 1:  # 1 is an audit that found something
        sys.exit(done.stderr.decode())
    return seconds


def ingest(folder: Path, events: int) -> float:
    """Make a new ledger in `folder`. Each key's value changes, so three entries of four end up revoked."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    writes = (
        {"type": "memory_write", "key": f"service.{number // VALUES_PER_KEY}.host", "value": f"node {number} in rack 7"}
        for number in range(events)
    )
    (folder / "writes.jsonl").write_text("".join(json.dumps(write) + "\n" for write in writes))
    seconds = timed(folder, "ingest", "writes.jsonl")
    if (written := (folder / ".acmctl/ledger.jsonl").read_bytes().count(b"\n")) != events:
        sys.exit(f"ingest wrote {written} events of {events}")
    return seconds


def compare(small: Path, large: Path, rounds: int) -> None:
    """The two ledgers take turns, so that a busy moment hits them alike. Each round has a key of its own."""
    for command in ("add {} elsewhere", "retrieve --key {}", "revoke {}"):
        times = [
            [timed(folder, "memory", *command.format(f"service.{number}.host").split()) for folder in (small, large)]
            for number in range(rounds)
        ]
        few, many = map(min, zip(*times, strict=True))
        print(f"memory {command.format('KEY')}: {many:.3f} s against {few:.3f} s, {many / few:.2f} times", flush=True)


def fill_one_scope(folder: Path, sentences: list[str], size: int) -> None:
    """Make a ledger of active entries. Half have a key, one in 50 is a lesson, and one in 500 a preference."""
    folder.mkdir()
    with (folder / "writes.jsonl").open("w") as file:
        for number in range(size):
            kind = "preference" if number % 500 == 7 else "lesson" if number % 50 == 3 else "fact"
            value = f"{sentences[number % len(sentences)]} ({number})"
            key = None if number % 2 else f"topic.{number}"
            print(
                json.dumps({"type": "memory_write", "key": key, "value": value, "kind": kind, "source": "user"}),
                file=file,
            )
    (folder / "CLAUDE.md").write_text("- Always use pnpm.\n- Never push to main.\n")
    timed(folder, "ingest", "writes.jsonl")


def compare_one_scope(scratch: Path, texts: list[Path], rounds: int) -> None:
    """Print the best time of each command on a small and on a large scope."""
    text = "\n".join(path.read_text("utf-8", "replace") for path in texts)
    if not (sentences := list(dict.fromkeys(re.findall(r"[A-Z][\w ,'`/-]{25,250}[.!?]", text)))):
        sys.exit("those files have no sentences")
    folders = [scratch / str(size) for size in SCOPE_SIZES]
    for folder, size in zip(folders, SCOPE_SIZES, strict=True):
        fill_one_scope(folder, sentences, size)
    print(f"{len(sentences):,} different sentences\n")
    print("| Command | {:,} entries, s | {:,} entries, s | Ratio |\n|---|--:|--:|--:|".format(*SCOPE_SIZES))
    for command in SCOPE_COMMANDS:
        times = [[timed(folder, *command) for folder in folders] for _ in range(rounds)]
        few, many = map(min, zip(*times, strict=True))
        print(f"| `{shlex.join(command)}` | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 12_500, 25_000, 50_000, 100_000])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--one-scope", type=Path, nargs="+", metavar="FILE")
    options = parser.parse_args()
    if options.rounds * VALUES_PER_KEY > min(options.sizes):
        parser.error(f"{options.rounds} rounds need at least {options.rounds * VALUES_PER_KEY} events")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=scratch)  # as after an install
        os.environ.pop("ACMCTL_LEDGER", None)
        os.environ.update(HOME=scratch, XDG_CACHE_HOME=scratch)
        if options.one_scope:
            compare_one_scope(Path(scratch), options.one_scope, options.rounds)
            return
        folders = {size: Path(scratch, str(size)) for size in sorted(options.sizes)}
        small, large = folders[min(folders)], folders[max(folders)]
        ingest(small, min(folders))  # compiles the modules
        for size, folder in folders.items():
            seconds = ingest(folder, size)
            print(f"ingest of {size:,}: {seconds:.2f} s, {seconds / size * 1e6:.0f} µs an event", flush=True)
        compare(small, large, options.rounds)
        (large / ".acmctl/ledger.jsonl.index").unlink()
        print(f"first look-up without an index: {timed(large, 'memory', 'retrieve', '--key', 'service.0.host'):.2f} s")


if __name__ == "__main__":
    main()
