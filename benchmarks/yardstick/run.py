"""Score compactors on recorded sessions and print a Markdown table. docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import corpus
import score
import tables
from contenders import CONTENDERS, acmctl


@dataclass(frozen=True)
class Run:
    """One pass over the sessions. `once` takes the edits and every seventh request, and scores every `thin`-th."""

    mode: str
    name: str
    budget: int
    low_water: float | None
    thin: int

    @property
    def label(self) -> str:
        return self.name if self.low_water is None else f"{self.name} {self.low_water}"


@cache
def session(path: Path) -> tuple[list[corpus.Message], list[score.Request]]:
    messages = corpus.load(path)
    return messages, score.requests(messages)


def measure(path: Path, run: Run, shortest: int) -> Counter[str]:
    messages, calls = session(path)
    if sum(map(score.size, messages)) < shortest:
        return Counter()
    live = run.mode == "live"
    if not live:
        calls = [call for i, call in enumerate(calls) if call.anchors or i % 7 == 0][:: run.thin]
    make = CONTENDERS[run.name]
    compactor = make(run.budget, live) if run.low_water is None else acmctl(run.budget, live, run.low_water)
    return score.replay(messages, calls, compactor, run.budget, make is acmctl) + Counter(sessions=1)


def saved(path: Path, run: Run, shortest: int, results: Path | None) -> Counter[str]:
    """`measure`, unless the folder `results` already holds its answer."""
    if results is None:
        return measure(path, run, shortest)
    file = results / f"{run.mode}-{run.label}-{run.budget}-{run.thin}-{shortest}" / f"{path.name}.json"
    if not file.exists():
        total = measure(path, run, shortest)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(total))
    return Counter(json.loads(file.read_text()))


def totals(runs: list[Run], options: argparse.Namespace) -> dict[Run, dict[Path, Counter[str]]]:
    paths = sorted(corpus.sessions(options.traces), key=lambda path: -path.stat().st_size)
    if not paths:
        raise SystemExit(f"{options.traces}: no sessions. Expected subfolders such as claude-code/ and codex/.")
    with ProcessPoolExecutor() as pool:
        jobs = {
            run: {path: pool.submit(saved, path, run, options.shortest, options.results) for path in paths}
            for run in runs
        }
        return {run: {path: job.result() for path, job in found.items()} for run, found in jobs.items()}


def parser(description: str | None, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, parents=parents)
    parser.add_argument("contenders", nargs="+", choices=list(CONTENDERS))
    parser.add_argument("--budget", type=int, nargs="+", default=[32_000])
    parser.add_argument("--low-water", type=float, nargs="+", default=[], help="also run acmctl live with these")
    parser.add_argument("--traces", type=Path, required=True, help="the folder of recorded traces")
    parser.add_argument("--results", type=Path, help="keep each session's sums here; empty it when the code changes")
    parser.add_argument("--shortest", type=int, default=64_000, help="skip sessions of fewer tokens")
    return parser


def main() -> None:
    modes = argparse.ArgumentParser(add_help=False)
    modes.add_argument("mode", choices=["live", "once"])
    modes.add_argument("--thin", type=int, default=1, help="in `once`, score only every THIN-th of the usual sample")
    options = parser(__doc__, modes).parse_args()
    variants = [(name, None) for name in options.contenders] + [("acmctl", low) for low in options.low_water]
    runs = [Run(options.mode, name, budget, low, options.thin) for budget in options.budget for name, low in variants]
    found = totals(runs, options)
    columns = tables.LIVE if options.mode == "live" else tables.LOSSES
    print(
        tables.markdown({(f"{run.budget:,}", run.label): found[run] for run in runs}, ("Budget", "Compactor"), columns)
    )
    for run in (run for run in runs if run.name == "acmctl"):
        total = sum(found[run].values(), Counter[str]())
        print(f"\n{run.label} at {run.budget:,}: {total['invented']} invented, {total['touched']} touched.")


if __name__ == "__main__":
    main()
