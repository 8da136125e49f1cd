"""The ledger-v1 files are frozen: every later acmctl must read the one and give the other."""

import json
import re
from datetime import timedelta, timezone
from pathlib import Path

import pytest

from acmctl.api.ledger import Ledger
from acmctl.memory.events import Event
from tests.conftest import ROOT

PAGE = (ROOT / "docs/ledger-format.md").read_text("utf-8")
FROZEN = Path(__file__).with_name("ledger-v1.jsonl").read_bytes().splitlines(keepends=True)
LINES = [json.loads(line) for line in FROZEN]
STATE = json.loads(Path(__file__).with_name("ledger-v1.state.json").read_bytes())


@pytest.fixture
def spec():
    """The functions on the format's page, which use only the standard library."""
    code, names = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {}
    assert re.findall(r"import (\w+)", code) == ["hashlib", "json"]
    exec(code, names)
    return names


@pytest.mark.parametrize("lines", [FROZEN, FROZEN[::-1] * 2], ids=["as written", "reversed and doubled"])
def test_the_frozen_ledger_gives_the_frozen_state(acmctl, lines):
    Path("old.jsonl").write_bytes(b"".join(lines))
    options = ["--ledger", "old.jsonl", "--status", "all", "--as-of", "2026-02-01T00:00:00Z", "--json"]
    rows = acmctl("memory", "list", *options).rows
    assert [{name: row[name] for name in STATE[0]} for row in rows] == STATE


def test_the_frozen_ledger_and_the_page_have_every_type_and_field():
    types = {"observe", "outcome", "revoke", "restore", "confirm", "archive", "gone", "stub"}
    fields = {*Event.__struct_fields__, "v", "batch", "batch_size", "sum"}
    later = {"beside", "replaced_by", "newer", "contradicts", "record", "marks"}
    later |= {"follows", "unanswered", "rules_project", "imported_by", "applies_to", "repeated"}
    assert {line["type"] for line in LINES} == types | {"x_bookmark"}
    assert {name for line in LINES for name in line} == fields - later | {"x_origin", "x_page"}
    first_column = "".join(re.findall(r"^\| ([^|]*)", PAGE, re.MULTILINE))
    assert types | {"verdict", "purge"} | fields <= set(re.findall(r"`(\w+)`", first_column))


def test_the_page_gives_the_frozen_checksums_and_ids(spec):
    for number, line in enumerate(LINES, 1):
        assert (spec["checksum"](line), spec["event_id"](line, f"line {number}")) == (line["sum"], line["id"])
    observed = {spec["entry_id"](line) for line in LINES if line["type"] == "observe"}
    assert observed == {name for entry in STATE for name in (entry["id"], *entry["aliases"])} - {"old-1"}


def test_the_page_is_enough_to_read_what_acmctl_writes_and_to_add_to_it(acmctl, spec, monkeypatch):
    memory = Ledger("ledger.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr("os.urandom", bytes)
        entry = memory.add("편집기", "a" + "".join(map(chr, range(0x100))) + "🙂").entry
    ours = json.loads(memory.path.read_bytes())
    assert (spec["checksum"](ours), spec["entry_id"](ours)) == (ours["sum"], entry.id)
    assert spec["event_id"](ours, "00" * 16) == ours["id"]

    theirs = {"v": 1, "type": "observe", "key": "편집기", "scope": ours["scope"], "value": "é"}
    theirs |= {
        "at": (entry.created_at + timedelta(hours=1)).astimezone(timezone(timedelta(hours=9))).isoformat(),
        "recorded_at": ours["recorded_at"],
        "batch": "b",
        "batch_size": 1,
    }
    theirs["id"] = spec["event_id"](theirs, "nonce")
    with memory.path.open("a") as file:
        print(json.dumps(theirs | {"sum": spec["checksum"](theirs)}), file=file)
    assert [(entry.id, entry.value) for entry in memory.list()] == [(spec["entry_id"](theirs), "é")]
