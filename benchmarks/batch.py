"""How much faster 1,000 traces compact on two cores than on one. Linux only, since it pins the processes to cores.

    python benchmarks/batch.py TRACES

The traces are the openings, of many lengths, of the JSON Lines sessions in the folder TRACES.
"""

import argparse
import io
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median


def make_traces(sessions: list[Path], folder: Path, count: int) -> int:
    """Gives their size in all."""
    chance, texts, total = random.Random(0), [session.read_bytes() for session in sessions], 0
    for number in range(count):
        lines = io.BytesIO(texts[number % len(texts)]).readlines(chance.randint(100_000, 1_000_000))
        file = folder / f"{number // 100}" / f"{number}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        total += file.write_bytes(b"".join(lines))
    return total


def compact(folder: Path, output: str, cores: list[int]) -> tuple[float, dict[Path, bytes]]:
    """The whole command's seconds, and what it wrote."""
    command = [sys.executable, "-m", "acmctl", "compact", "traces", "-o", output, "--jobs", str(len(cores))]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr.decode()[-2000:])
    files = (folder / output).rglob("*.jsonl")
    return seconds, {file.relative_to(folder / output): file.read_bytes() for file in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", type=Path, help="a folder that holds claude-code/ and codex/")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sessions = sorted(file for name in ("claude-code", "codex") for file in (options.traces / name).glob("*.jsonl"))
    cores, ratios = sorted(os.sched_getaffinity(0))[:2], []
    if len(cores) < 2 or not sessions:
        sys.exit("This needs two cores, and sessions in TRACES/claude-code or TRACES/codex.")
    with tempfile.TemporaryDirectory() as name:
        size = make_traces(sessions, Path(name, "traces"), options.count)
        print(f"{options.count:,} traces from {len(sessions)} sessions, {size / 1e6:,.0f} MB")
        for number in range(options.rounds):
            one, expected = compact(Path(name), f"one{number}", cores[:1])
            two, written = compact(Path(name), f"two{number}", cores)
            if written != expected or len(written) != options.count:
                sys.exit("The outputs differ.")
            ratios.append(one / two)
            print(f"one core {one:.1f} s, two cores {two:.1f} s: {one / two:.2f} times as fast, with the same bytes")
    print(f"median {median(ratios):.2f}")


if __name__ == "__main__":
    main()
