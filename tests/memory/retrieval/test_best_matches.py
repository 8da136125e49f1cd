"""A query reads only the best matches. `explain` reads everything, so the two must agree."""

import json
import random

import pytest

from acmctl.memory import retrieval

WORDS = ["red", "green", "blue", "disk", "queue", "cache", "north", "south"]


@pytest.fixture
def crowded(ledger, tmp_path):
    draw = random.Random(1)
    for scope, count in ((None, 500), ("user=ann", 60), ("user=bob", 60)):
        writes = [
            {
                "type": "memory_write",
                "key": f"{draw.choice(WORDS)}.{draw.randrange(50)}",
                "value": " ".join(draw.choices(WORDS, k=draw.choice([1, 1, 2, 3, 5, 8, 40]))),
                "kind": draw.choices(["fact", "task_state", "preference"], [200, 3, 1])[0],
            }
            for _ in range(count)
        ]
        (tmp_path / "writes.jsonl").write_text("".join(json.dumps(write) + "\n" for write in writes))
        ledger.ingest(tmp_path / "writes.jsonl", scope=scope)
    return ledger


def test_the_same_entries_come_back_as_from_reading_everything(crowded):
    draw, cut_short = random.Random(2), 0
    for _ in range(40):
        query = " ".join(draw.sample(WORDS, 2))
        asked = {"budget": draw.randrange(20, 900), "limit": draw.choice([None, None, 1, 30]), "scope": "user=ann"}
        asked["hops"] = draw.choice([0, 0, 0, 2])
        found, full = crowded.retrieve(query, **asked), crowded.retrieve(query, explain=True, **asked)
        assert found.entries == full.entries
        assert found.left_out == full.left_out if found.counted_all else 0 < found.left_out <= full.left_out
        assert ("or more left out" in found.text) == bool(found.text and not found.counted_all)
        cut_short += not found.counted_all
    assert cut_short > 20


def test_poor_matches_are_not_derived(crowded, monkeypatch):
    sizes, derive = [], retrieval.compute_state
    monkeypatch.setattr(
        retrieval, "compute_state", lambda events, *rest: sizes.append(len(events)) or derive(events, *rest)
    )
    crowded.retrieve("red disk", limit=3)
    assert 0 < sum(sizes) < 200


def test_a_short_poor_match_fills_the_last_gap(ledger, tmp_path):
    writes = [{"key": f"k{n}", "value": f"red disk {'9' * 60} {'x ' * (n % 20)}"} for n in range(200)]
    writes += [{"key": "z", "value": "red"}, *({"key": f"o{n}", "value": "other"} for n in range(300))]
    (tmp_path / "w.jsonl").write_text("".join(json.dumps({"type": "memory_write", **w}) + "\n" for w in writes))
    ledger.ingest(tmp_path / "w.jsonl")
    found = ledger.retrieve("red disk", budget=90)
    assert found[-1].key == "z" and not found.counted_all
