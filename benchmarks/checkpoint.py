"""Of what a successor must know, the share that has a quote in the checkpoint.

python benchmarks/checkpoint.py FOLDER [--budgets 2000 4000]

FOLDER holds takeover/cases.jsonl and the sessions that it names.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "yardstick"))

import corpus

from acmctl.base.tokens import tokenizer_for
from acmctl.handoff.checkpoint import make_checkpoint
from acmctl.signals.reading import from_values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budgets", type=int, nargs="+", default=[2000, 4000])
    options = parser.parse_args()
    needs, held = Counter(), {budget: Counter() for budget in options.budgets}
    for case in corpus.records(options.folder / "takeover" / "cases.jsonl"):
        trace = from_values(corpus.load(options.folder / case["file"])[: case["end"]], case["case"])
        needs.update(kind for need in case["needs"] for kind in ("all", need["kind"]))
        for budget, counts in held.items():
            shown = "\n".join(item.quote for item in make_checkpoint(trace, budget, tokenizer_for()).items)
            met = [need for need in case["needs"] if any(quote in shown for quote in need["quotes"])]
            counts.update(kind for need in met for kind in ("all", need["kind"]))
    for budget, counts in held.items():
        shares = {kind: round(100 * counts[kind] / needs[kind], 1) for kind in sorted(needs)}
        print(json.dumps({"budget": budget, "needs": needs["all"], **shares}))


if __name__ == "__main__":
    main()
