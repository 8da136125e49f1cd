"""Time acmctl's commands as whole processes, each beside a script that does the least that it could.

python benchmarks/startup.py TRACE.jsonl...

`compact` runs beside a script that imports typer and PyYAML, parses the trace and counts its tokens. `--version` and
`memory retrieve --key`, on a ledger of one entry, run beside `python -c "import typer"`. Each figure is the best of
several rounds, with bytecode cached as it is after an install.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

BASELINE = """
import sys, orjson, toktok, typer, yaml

def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)

records = []
for line in open(sys.argv[1], "rb"):
    try:
        records.append(orjson.loads(line))
    except ValueError:
        pass
print(sum(toktok.batch_count(list(strings(records)), "o200k_base")))
"""
ACMCTL = ["-m", "acmctl"]
IMPORT_TYPER = ["-c", "import typer"]
KEY, LEDGER = "repo.default_branch", ["--ledger", "ledger.jsonl"]


def python(arguments: list[str], scratch: Path) -> float:
    """The seconds that one process takes."""
    cached = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, cwd=scratch, env=cached)
    return time.perf_counter() - started


def best_times(commands: list[list[str]], rounds: int, scratch: Path) -> list[float]:
    """The commands take turns, so that a busy moment hits them alike."""
    times = [[python(command, scratch) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def comparisons(traces: list[Path]) -> Iterator[tuple[str, list[str], list[str], float]]:
    """Each row's name, our command, its baseline, and the highest ratio that meets the target."""
    for trace in traces:
        name, file = f"`compact`, {trace.name} ({trace.stat().st_size / 1e6:.1f} MB)", str(trace.resolve())
        yield name, [*ACMCTL, "compact", file, "-o", "out"], ["-c", BASELINE, file], 1.4
    yield "`--version`", [*ACMCTL, "--version"], IMPORT_TYPER, 1.5
    yield "`memory retrieve --key`", [*ACMCTL, "memory", "retrieve", "--key", KEY, *LEDGER], IMPORT_TYPER, 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    print("| Command | acmctl, ms | Baseline, ms | Ratio | Target |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        python([*ACMCTL, "memory", "add", KEY, "trunk", *LEDGER], scratch)
        for name, command, baseline, target in comparisons(options.traces):
            ours, theirs = best_times([command, baseline], options.rounds, scratch)
            print(f"| {name} | {ours * 1000:.0f} | {theirs * 1000:.0f} | {ours / theirs:.2f} | {target} |", flush=True)


if __name__ == "__main__":
    main()
