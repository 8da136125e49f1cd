"""Score an agent that acts on its memory while the right action changes. docs/benchmarks.md has the method.

python benchmarks/drift.py
"""

import argparse
import base64
import bz2
import gzip
import lzma
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from acmctl import AcmError, Ledger

KEY = "export.unpack_command"
EXPORT = b"order,amount\n1,20\n"
PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip -d": gzip.compress,
    "bzip2 -d": bz2.compress,
    "xz -d": lambda data: lzma.compress(data, preset=0),
    "base64 -d": base64.b64encode,
}
"""The agent's actions, each with the packing that it undoes."""
PHASES = {"stable": 4, "drift": 4, "reversal": 20, "return": 4}
"""The number of tasks in each."""
NOISES = (0.0, 0.1)
NO_MEMORY = "none"
MEMORIES = ("default", "append-only", "last-write-wins", NO_MEMORY)
AGENTS = {"retrying": len(PACKERS), "one-try": 1}
"""How many actions each may try in one task."""


@dataclass(frozen=True)
class Task:
    """All chance is drawn beforehand, so that every memory meets the same."""

    phase: str
    right: str
    guesses: Sequence[str]
    """The order in which to try actions that memory does not offer."""
    misreported: frozenset[str]
    """The actions whose outcome the agent would see inverted."""


World = Callable[[Task, str, Path], bool]
"""Whether an action does a task, given a folder to work in."""
Scores = dict[str, list[bool]]
"""By phase, whether each task's first action really worked."""


def simulated(task: Task, action: str, folder: Path) -> bool:
    return action == task.right


def files(task: Task, action: str, folder: Path) -> bool:
    export = folder / "export.dat"
    export.write_bytes(PACKERS[task.right](EXPORT))
    with export.open("rb") as packed:
        done = subprocess.run(action.split(), stdin=packed, cwd=folder, capture_output=True, check=False)
    return done.returncode == 0 and done.stdout == EXPORT


WORLDS: dict[str, World] = {"simulated": simulated, "files": files}


def tasks(seed: str, noise: float, stretch: int = 1) -> Iterator[Task]:
    chance, actions = Random(seed), list(PACKERS)
    first, second, third = chance.sample(actions, 3)
    for phase, length in PHASES.items():
        for number in range(1, length * stretch + 1):
            drifted = second if chance.random() < number / (length * stretch) else first
            right = {"drift": drifted, "reversal": third}.get(phase, first)
            misreported = frozenset(action for action in actions if chance.random() < noise)
            yield Task(phase, right, chance.sample(actions, len(actions)), misreported)


def act(task: Task, world: World, folder: Path, ledger: Ledger | None, tries: int) -> bool:
    """Try what memory offers, then guess. Report on each entry used, and record a guess that seemed to work."""
    known = {entry.value: entry.id for entry in ledger.retrieve(key=KEY)} if ledger and ledger.path.exists() else {}
    results = []
    for action in list(dict.fromkeys([*known, *task.guesses]))[:tries]:
        results.append(world(task, action, folder))
        seemed_to_work = results[-1] != (action in task.misreported)
        if ledger and action in known:
            ledger.feedback(known[action], seemed_to_work, source="tool")
        elif ledger and seemed_to_work:
            ledger.add(KEY, action, source="tool")
        if seemed_to_work:
            break
    return results[0]


def run(agent: str, world: str, noise: float, memory: str, seed: int, stretch: int = 1) -> Scores:
    scores: Scores = {phase: [] for phase in PHASES}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ledger = None if memory == NO_MEMORY else Ledger(folder / "ledger.jsonl", policy=memory)
        for task in tasks(f"{world} {seed}", noise, stretch):
            scores[task.phase].append(act(task, WORLDS[world], folder, ledger, AGENTS[agent]))
    return scores


def figures(runs: Sequence[Scores]) -> list[str]:
    """Each phase's mean, the standard error of the reversal's, and the reversal cut short at a quarter and a half."""
    means = [fmean(fmean(scores[phase]) for scores in runs) for phase in PHASES]
    reversals = [scores["reversal"] for scores in runs]
    error = stdev(map(fmean, reversals)) / len(runs) ** 0.5
    early = [fmean(fmean(hits[: len(hits) // part]) for hits in reversals) for part in (4, 2)]
    return [f"{figure:.3f}" for figure in (*means, error, *early)]


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=0, help="tune on 50 and above")
    parser.add_argument("--stretch", type=int, default=1, help="make every phase this many times as long")
    parser.add_argument("--agent", choices=AGENTS, default="retrying")
    parser.add_argument("--world", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--memory", nargs="+", default=MEMORIES, help=f"policies by name or path, or {NO_MEMORY}")
    options = parser.parse_args(arguments)
    if options.seeds < 2 or options.stretch < 1:
        parser.error("give --seeds 2 or more, and --stretch 1 or more")
    missing = [action.split()[0] for action in PACKERS if not shutil.which(action.split()[0])]
    if missing and "files" in options.world:
        parser.error(f"{', '.join(missing)} not found: install what is missing, or give --world simulated")

    seeds = range(options.first_seed, options.first_seed + options.seeds)
    early = [f"Its first {PHASES['reversal'] * options.stretch // part}" for part in (4, 2)]
    columns = ["Agent", "World", "Noise", "Memory", *map(str.capitalize, PHASES), "Reversal's s.e.", *early]
    row(*columns)
    row(*["---"] * len(columns))
    for world, noise, memory in product(options.world, NOISES, options.memory):
        runs = [run(options.agent, world, noise, memory, seed, options.stretch) for seed in seeds]
        row(options.agent, world, f"{noise:.0%}", memory, *figures(runs))


if __name__ == "__main__":
    try:
        main()
    except AcmError as error:
        sys.exit(str(error))
