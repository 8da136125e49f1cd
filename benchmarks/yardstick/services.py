"""Score compaction for agents that act through JSON tools, on recorded customer-service runs."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from contenders import CONTENDERS
from corpus import Message
from score import PromptCache, size
from text import MARKER, content, functions, parsed, part_of, text

CHANGES = re.compile("book|update|cancel|modify|exchange|return|send")  # these runs' tools that change something
ROOM = 2000  # tokens beside the system prompt, in live mode
SHORTEST = 1000  # tokens beside the system prompt; `once` skips a shorter history
SMALL_RECORD = 400  # characters


def load(path: Path) -> list[list[Message]]:
    """Return the runs in a results file of tau-bench."""
    fields = ("role", "content", "tool_calls", "tool_call_id", "name")
    runs = [
        [{k: m[k] for k in fields if m.get(k) is not None} for m in run["traj"]] for run in json.loads(path.read_text())
    ]
    for run in runs:  # the recordings reuse call ids
        for place, message in enumerate(run):
            for call in message.get("tool_calls", []):
                call["id"] = run[place + 1]["tool_call_id"] = f"call_{place}"
    return runs


def nodes(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from nodes(child)


def stands_in(value: str, where: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", where) is not None


def needed(reply: Message, history: list[Message]) -> set[str]:
    """Return the ids, amounts and dates in a reply's calls that it took from the history."""
    past, values = "\n".join(map(text, history[1:])), set()
    for function in (f for f in functions(reply) if f["name"] not in ("think", "transfer_to_human_agents")):
        leaves = [str(n) for n in nodes(json.loads(function["arguments"])) if not isinstance(n, dict | list)]
        values |= set(re.findall(r"\d+(?:\.\d+)?", " ".join(leaves)) if function["name"] == "calculate" else leaves)
    return {
        v
        for v in values
        if len(v) > 2 and re.search(r"\d", v) and stands_in(v, past) and not stands_in(v, content(history[0]))
    }


def records(messages: list[Message]) -> list[dict[str, Any]]:
    results = (parsed(content(m)) for m in messages if m["role"] == "tool")
    return [node for result in results for node in nodes(result) if isinstance(node, dict)]


def judge(history: list[Message], reply: Message, sent: list[Message], budget: int) -> Counter[str]:
    """Return what one request lost, and how often it could have. `reply` is what the agent answered to `history`."""
    total = Counter(requests=1, over=int(sum(map(size, sent)) > budget))
    shown = "\n".join(map(text, sent))
    if values := needed(reply, history):
        spoken = "\n".join(text(m) for m in sent if m["role"] != "tool")
        small, kept = [r for r in records(history) if len(json.dumps(r)) <= SMALL_RECORD], records(sent)
        lost = any(not stands_in(value, shown) for value in values)
        homes = [
            [r for r in small if value in map(str, r.values())] for value in values if not stands_in(value, spoken)
        ]
        bare = any(home and not any(record in kept for record in home) for home in homes)
        total.update(calls=1, value_lost=int(lost), record_lost=int(lost or bare))
    originals = {m["tool_call_id"]: content(m) for m in history if m["role"] == "tool"}
    for result in (m for m in sent if m["role"] == "tool" and MARKER.sub("", content(m)).strip()):
        whole = parsed(originals[result["tool_call_id"]])
        total["broken"] |= whole is not None and not part_of(parsed(content(result)), whole)
    calls = [call for m in history for call in m.get("tool_calls", [])]
    done = [c for c in calls if CHANGES.match(c["function"]["name"]) and not originals[c["id"]].startswith("Error")]
    if done:
        still, notes = [call for m in sent for call in m.get("tool_calls") or []], " ".join(MARKER.findall(shown))
        gone = [call for call in done if call not in still]
        total.update(
            acted=1,
            action_lost=int(bool(gone)),
            action_unsaid=int(any(c["function"]["name"] not in notes for c in gone)),
        )
    typed = [content(m) for m in history if m["role"] == "user"]
    total.update(typed=len(typed), typed_lost=sum(words not in shown for words in typed))
    return total


def measure(run: list[Message], name: str, live: bool) -> Counter[str]:
    """Return the sums over one run. Live leaves `ROOM` beside the system prompt, and once half of the history."""
    total: Counter[str] = Counter()
    system, provider = size(run[0]), PromptCache()
    compactor = CONTENDERS[name](system + ROOM, True)
    for end in (i for i, message in enumerate(run) if message["role"] == "assistant"):
        history = run[:end]
        rest = sum(map(size, history[1:]))
        if live:
            sent, _ = provider.send(compactor(history))
            if rest > ROOM:
                total.update(judge(history, run[end], sent, system + ROOM))
        elif rest >= SHORTEST and functions(run[end]):
            budget = system + rest // 2
            total.update(judge(history, run[end], CONTENDERS[name](budget, False)(history), budget))
    return total + provider.total
