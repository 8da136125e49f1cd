"""How much of what a successor must know is still there after compaction.

A case is one line of JSON: a session's `file`, the `end` of the history in its messages, and a list of `needs`. A need
has a `question`, and `quotes` from the history. It is kept if any one of them was sent.
"""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

import corpus
from contenders import CONTENDERS
from text import text

Case = dict[str, Any]


def cases(data: Path) -> list[Case]:
    """The cases in `data`, with their files relative to it."""
    file = data / "takeover" / "cases.jsonl"
    if not file.is_file():
        raise SystemExit(f"{file}: no such file. benchmarks/yardstick/takeover.py describes it.")
    return [case | {"file": data / case["file"]} for case in map(json.loads, file.read_bytes().splitlines())]


def measure(case: Case, name: str, budget: int, live: bool) -> Counter[str]:
    history, compactor = corpus.load(case["file"])[: case["end"]], CONTENDERS[name](budget, live)
    for end in (i for i, message in enumerate(history) if live and i and message["role"] == "assistant"):
        compactor(history[:end])
    seen = "\n".join(map(text, compactor(history)))
    kept = [any(quote in seen for quote in need["quotes"]) for need in case["needs"]]
    return Counter(needs=len(kept), needs_kept=sum(kept))
