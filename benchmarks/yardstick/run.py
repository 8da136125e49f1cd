"""Score compactors on recorded sessions, and print the tables of the README and of docs/benchmarks.md."""

from __future__ import annotations

import argparse
import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import corpus
import score
import services
import tables
import takeover
from contenders import CONTENDERS, acmctl

SAMPLE = 7  # `once` scores every edit, and one in so many other requests
STEPS = 32  # the budget of equal cost is sought in steps of this fraction of `--budget`


def scored(path: Path, name: str, budget: int, live: bool) -> Counter[str]:
    """Return the sums of everything that is scored, over one session."""
    messages, make = corpus.load(path), CONTENDERS[name]
    calls = [call for i, call in enumerate(score.requests(messages)) if live or call.anchors or i % SAMPLE == 0]
    return score.replay(messages, calls, make(budget, live), budget, make is acmctl)


def priced(path: Path, name: str, budget: int) -> Counter[str]:
    """Return only the sums that give the cost of a live session, which is much quicker than scoring it."""
    messages, compactor, provider = corpus.load(path), CONTENDERS[name](budget, True), score.PromptCache()
    for end in (i for i, message in enumerate(messages) if i and message["role"] == "assistant"):
        provider.send(compactor(messages[:end]))
    return provider.total


def measure(name: str, options: argparse.Namespace, pool: ProcessPoolExecutor) -> tables.Runs:
    """Return the sums of each of one contender's runs."""

    def total(job: Callable[..., Counter[str]], inputs: Sequence[Any], **settings: int) -> Counter[str]:
        return sum(pool.map(partial(job, name=name, **settings), inputs), Counter[str]())

    def once(label: str, cases: list[takeover.Case], *divisors: int) -> tables.Runs:
        budgets = [options.budget // divisor for divisor in divisors]
        return {f"{label} {b / 1000:g}k": total(takeover.measure, cases, budget=b, live=False) for b in budgets}

    cases, untuned = takeover.cases(options.data), takeover.cases(options.summaries, "cases.jsonl")
    service_runs = services.load(options.data / "services" / "airline.json")
    paths = corpus.sessions(options.data / "traces")
    paths = [path for path in paths if sum(map(score.size, corpus.load(path))) >= options.shortest]
    if not paths:
        raise SystemExit(f"{options.data / 'traces'}: no long sessions. Expected folders such as claude-code/.")
    runs = once("Tuning set,", cases, 8, 4, 2, 1) | once("Summaries set,", untuned, 8, 4, 2)
    budgets = [options.budget * step // STEPS for step in range(1, 2 * STEPS)]
    affordable = bisect_right(budgets, options.cost, key=lambda b: round(score.cost(total(priced, paths, budget=b))))
    budget = budgets[max(0, affordable - 1)]
    runs["equal cost"] = total(scored, paths, budget=budget, live=True) + Counter(budget=budget)
    runs["equal cost"] += total(takeover.measure, cases, budget=budget, live=True)
    for mode in ("live", "once"):
        runs[f"services {mode}"] = total(services.measure, service_runs, live=mode == "live")
        if CONTENDERS[name] is acmctl:
            runs[f"promises {mode}"] = total(scored, paths, budget=options.budget, live=mode == "live")
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="*", help=f"those to measure, of {', '.join(CONTENDERS)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder with traces/, takeover/ and services/")
    parser.add_argument("--summaries", type=Path, required=True, help="the folder that reading.py describes")
    parser.add_argument("--results", type=Path, required=True, help="a folder that keeps each contender's sums")
    parser.add_argument("--budget", type=int, default=32_000, help="the largest budget for `once`")
    parser.add_argument("--cost", type=int, default=3633, help="of a live request; the default is cliff's at 32k")
    parser.add_argument("--shortest", type=int, default=64_000, help="skip sessions of fewer tokens")
    options = parser.parse_args()
    if unknown := set(options.contenders) - set(CONTENDERS):
        parser.error(f"no contender is called {min(unknown)}. Choose from {', '.join(CONTENDERS)}.")
    options.results.mkdir(parents=True, exist_ok=True)
    files = {name: options.results / f"{name}.json" for name in CONTENDERS}
    with ProcessPoolExecutor() as pool:
        for name in options.contenders:
            files[name].write_text(json.dumps(measure(name, options, pool)))
    saved = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
    print(tables.report({name: {run: Counter(sums) for run, sums in runs.items()} for name, runs in saved.items()}))


if __name__ == "__main__":
    main()
