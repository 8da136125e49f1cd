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


def cases(data: Path, name: str = "takeover/cases.jsonl") -> list[Case]:
    """Return the cases in the file `name` of `data`. The sessions that they name are relative to `data` too."""
    file = data / name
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
