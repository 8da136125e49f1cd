"""Fit the Claude token estimate to recorded usage: python benchmarks/fit_claude.py --traces FOLDER

Between two requests of a Claude Code session, the recorded input grows by the tokens of what was added. That growth is
fitted, by least absolute error, as a ratio for each model times the o200k_base count, plus a cost for each tool call.
Stretches with thinking, images or a compaction are left out: the file does not say what those cost. The last columns
judge the constants in acmctl/tokens.py, margin included, on the same data.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.tokens import tokenizer_for
from acmctl.cli.tables import print_table
from acmctl.signals.reading import read_trace
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import FRAME, Record, measure

USAGE = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
WINDOW = 8_000  # recorded tokens: a small budget


class Growth(NamedTuple):
    recorded: int
    text: int
    frames: int
    calls: int
    estimate: int


def growths(records: list[Record]) -> Iterator[tuple[str, Growth]]:
    requests: dict[object, tuple[int, str, int]] = {}
    for index, record in enumerate(records):
        used = sum(get(record.value, "message", "usage", key) or 0 for key in USAGE)
        if used and record.segments:
            requests.setdefault(record.reply, (index, text_at(record.value, "message", "model"), used))
    for (start, model, before), (end, following, after) in pairwise(requests.values()):
        added = [segment for record in records[start:end] for segment in record.segments]
        unknown = any(s.signed for s in added) or any(record.is_compaction_boundary for record in records[start:end])
        if unknown or model != following or "claude" not in model or after <= before:
            continue
        tokenizer, frames = tokenizer_for("auto", model), FRAME * len(added)
        text = sum(measure(tokenizer_for("o200k_base"), added)) - frames
        calls = sum(segment.kind == "call" for segment in added)
        yield tokenizer.name, Growth(after - before, text, frames, calls, sum(measure(tokenizer, added)))


def fit(sample: list[Growth]) -> tuple[float, int]:
    """The ratio and the tokens for each call. For a given cost of a call, the best ratio is a weighted median."""

    def with_call(call: int) -> tuple[float, float, int]:
        ratios = sorted(((g.recorded - g.frames - call * g.calls) / g.text, g.text) for g in sample if g.text)
        weight = sum(text for _, text in ratios) / 2
        best = next(ratio for ratio, text in ratios if (weight := weight - text) <= 0)
        return sum(abs(ratio - best) * text for ratio, text in ratios), best, call

    return min(map(with_call, range(200)))[1:]


def windows(sample: list[Growth]) -> Iterator[tuple[int, int]]:
    """The estimate and the recorded figure of successive runs of requests, each as large as a budget."""
    estimate = recorded = 0
    for growth in sample:
        estimate, recorded = estimate + growth.estimate, recorded + growth.recorded
        if recorded >= WINDOW:
            yield estimate, recorded
            estimate = recorded = 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the Claude token estimate to recorded usage.")
    parser.add_argument("--traces", type=Path, required=True, help="a folder with Claude Code sessions at any depth")
    folder = parser.parse_args().traces
    samples: dict[str, list[Growth]] = defaultdict(list)
    for path in sorted(folder.rglob("*.jsonl*")):
        try:
            trace = read_trace(read_bytes(path), str(path))
        except AcmError:
            continue
        for model, growth in growths(trace.records) if trace.format.name == "claude-code" else ():
            samples[model].append(growth)
    if not samples:
        parser.error(f"{folder} holds no Claude Code session with recorded usage")
    rows = []
    for model, sample in sorted(samples.items()):
        (ratio, call), runs = fit(sample), list(windows(sample))
        rows.append(
            [
                model,
                len(sample),
                f"{ratio:.2f}",
                call,
                f"{sum(g.estimate for g in sample) / sum(g.recorded for g in sample):.2f}",
                f"{sum(g.estimate < g.recorded for g in sample) / len(sample):.0%}",
                f"{sum(estimate < recorded for estimate, recorded in runs)} of {len(runs)}",
                f"{min(estimate / recorded for estimate, recorded in runs):.2f}" if runs else None,
            ]
        )
    headings = ["model", "requests", "ratio", "call", "estimate/recorded", "requests under", "8k runs under", "lowest"]
    print_table(headings, rows)


if __name__ == "__main__":
    main()
