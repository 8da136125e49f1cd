"""Score compactors on recorded sessions, and print the tables of the README and of docs/benchmarks.md."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import corpus
import score
import tables
import takeover
from contenders import CONTENDERS, acmctl

SAMPLE = 7  # `once` scores every edit, and one in so many other requests


def measure(path: Path, name: str, budget: int, live: bool, shortest: int) -> Counter[str]:
    messages, make = corpus.load(path), CONTENDERS[name]
    if sum(map(score.size, messages)) < shortest:
        return Counter()
    calls = [call for i, call in enumerate(score.requests(messages)) if live or call.anchors or i % SAMPLE == 0]
    return score.replay(messages, calls, make(budget, live), budget, make is acmctl)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contenders", nargs="+", choices=list(CONTENDERS))
    parser.add_argument("--data", type=Path, required=True, help="the folder with traces/ and takeover/cases.jsonl")
    parser.add_argument("--budget", type=int, default=32_000)
    parser.add_argument("--shortest", type=int, default=64_000, help="skip sessions of fewer tokens")
    options = parser.parse_args()
    budget, cases, paths = options.budget, takeover.cases(options.data), corpus.sessions(options.data / "traces")
    if not paths:
        raise SystemExit(f"{options.data / 'traces'}: no sessions. Expected folders such as claude-code/ and codex/.")
    with ProcessPoolExecutor() as pool:

        def sums(job: Callable[..., Counter[str]], inputs: Sequence[Any], **settings: int) -> tables.Sums:
            results = {name: pool.map(partial(job, name=name, **settings), inputs) for name in options.contenders}
            return {name: sum(found, Counter[str]()) for name, found in results.items()}

        kept = {
            f"{'Live' if live else 'Once'}, {size / 1000:g}k": sums(takeover.measure, cases, budget=size, live=live)
            for live, size in ((False, budget // 2), (False, budget), (True, budget))
        }
        modes = {
            mode: sums(measure, paths, budget=budget, live=mode == "live", shortest=options.shortest)
            for mode in ("live", "once")
        }
    print(tables.report(kept, modes))


if __name__ == "__main__":
    main()
