"""Some questions replay only the keys that could answer them. They must give what a replay of everything gives."""

import random
from pathlib import Path

import pytest

from acmctl.api.ledger.sessions import standing_entries
from acmctl.memory.retrieval.standing import standing_among
from acmctl.memory.state.table import EntryTable

KINDS = ["fact", "lesson", "task_state", "preference", "constraint"]


@pytest.fixture
def mixed(ledger):
    """A ledger whose keys change their values and kinds, and override each other across scopes."""
    draw = random.Random(3)

    def fields():
        return {"kind": draw.choice(KINDS), "scope": draw.choice(["project", "user", "session=7"])}

    writes = [
        {"key": f"k{draw.randrange(120)}", "value": f"v{draw.randrange(3)}", "source": draw.choice(["user", "tool"])}
        for _ in range(200)
    ]
    ledger.ingest([{"type": "memory_write", **write, **fields()} for write in writes])
    for _ in range(15):
        ledger.add(f"k{draw.randrange(120)}", "by hand", **fields())
    ledger.confirm([entry.id for entry in draw.sample(ledger.list(), 10)])
    return ledger


@pytest.fixture
def replayed(monkeypatch):
    """The keys of the events that are replayed from now on."""
    keys, slot = set(), EntryTable.slot
    monkeypatch.setattr(EntryTable, "slot", lambda self, event: keys.add(event.key) or slot(self, event))
    return keys


def everything_standing(ledger):
    entries = ledger.retrieve(budget="1m", explain=True, scope="session=7").entries
    with ledger._store.reading() as index:
        return standing_among(entries, index)


def test_a_session_starts_with_the_same_entries_as_from_reading_everything(mixed):
    found = standing_entries(mixed, "7").entries
    assert found == everything_standing(mixed)
    assert {entry.kind for entry in found} == set(KINDS)


def test_a_task_state_that_newer_ones_crowd_out_is_not_standing(ledger):
    ledger.add("task.old", "paint the shed", kind="task_state", at="1d")
    assert len(standing_entries(ledger, "7")) == 1
    ledger.ingest([{"key": f"task.{number}", "value": "open", "kind": "task_state"} for number in range(10)])
    assert standing_entries(ledger, "7").entries == everything_standing(ledger) == []


def test_a_kind_gives_the_same_entries_as_from_reading_everything(mixed):
    for kind in KINDS:
        found, full = (mixed.retrieve(kind=kind, budget=80, scope="session=7", explain=way) for way in (False, True))
        assert found.entries and (found.entries, found.text, found.left_out) == (full.entries, full.text, full.left_out)


def test_facts_are_not_replayed_for_a_start_a_kind_or_a_rules_file(ledger, replayed):
    ledger.ingest([{"key": "db.host", "value": "pg-7"}, {"key": "trap", "value": "warm the cache", "kind": "lesson"}])
    Path("CLAUDE.md").write_text("- Never push to main.\n")
    replayed.clear()
    ledger.ingest("CLAUDE.md")
    assert len(standing_entries(ledger, "")) == len(ledger.retrieve(kind="lesson")) == 1
    assert "trap" in replayed and "db.host" not in replayed
