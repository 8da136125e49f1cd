import json
from pathlib import Path

import orjson
import pytest

from acmctl import AcmError
from acmctl.memory.events import checksum, encode_line
from acmctl.memory.storage import filestore as store
from acmctl.memory.storage.logfile import scan
from tests.conftest import file_only

CLEAN = Path(__file__).parent.with_name("ledger-v1.jsonl").read_text("utf-8")


def stored(**fields):
    times = {"at": "2026-01-01T00:00:00Z", "recorded_at": "2026-01-01T00:00:00Z"}
    common = {"v": 1, "type": "observe", "id": "ev_1", **times, "key": "k", "value": "v", "scope": {"project": "."}}
    return encode_line(common | {"batch": "b", "batch_size": 1} | fields)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
@file_only
def test_a_ledger_saved_again_keeps_its_entries_through_a_write(ledger, encoding, line_end):
    ledger.path.write_bytes(CLEAN.encode())
    before = {entry.id for entry in ledger.list("all")}
    ledger.path.write_bytes(CLEAN.replace("\n", line_end).encode(encoding))
    added = ledger.add("new", "value").entry
    assert not ledger.repair().losses
    assert {entry.id for entry in ledger.list("all")} == before | {added.id}


@pytest.mark.parametrize("text", [CLEAN.replace("\n", ""), json.dumps(json.loads(stored()), indent=2)], ids=len)
@file_only
def test_events_that_lost_their_lines_are_not_taken_for_a_torn_write(ledger, text):
    ledger.path.write_bytes(text.encode())
    with pytest.raises(AcmError, match=":1: damaged: not one event on each line"):
        ledger.add("new", "value")
    assert ledger.path.read_bytes() == text.encode()


@pytest.mark.parametrize("field", ["at", "recorded_at", "expires_at"])
@pytest.mark.parametrize(
    "time", ["9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59"]
)
@file_only
def test_a_time_at_either_end_of_the_calendar_stops_no_verb(ledger, field, time):
    ledger.path.write_bytes(stored(**{field: time}))
    ledger.add("k", "other")
    ledger.revoke("k")
    ledger.audit()
    assert '"other"' in ledger.export()


@file_only
def test_a_stored_line_is_read_whatever_its_size(ledger):
    ledger.path.write_bytes(stored(value="v" * 200_000, actor="a" * 2_000_000))
    assert len(ledger.list()[0].value) == 200_000


@file_only
def test_a_line_that_memory_cannot_hold_is_not_taken_for_damage(ledger, monkeypatch):
    def starved(raw):
        raise orjson.JSONDecodeError("Not enough memory to allocate buffer for parsing", "", 0)

    ledger.path.write_bytes(stored())
    monkeypatch.setattr(orjson, "loads", starved)
    with pytest.raises(AcmError, match=":1: is too long for the memory at hand"):
        ledger.repair()
    assert ledger.path.read_bytes() == stored()


@file_only
def test_a_large_file_is_known_for_no_ledger_by_its_opening(ledger, monkeypatch):
    monkeypatch.setattr(store, "OPENING_BYTES", 100)
    ledger.path.write_bytes(stored())
    assert len(ledger.list()) == 1
    ledger.path.write_bytes(b"x" * 100 + b"\n" + stored())
    with pytest.raises(AcmError, match="is not a ledger"):
        ledger.list()


def test_a_line_with_an_empty_id_is_damage_since_no_stub_could_stand_for_it():
    fields = {"v": 1, "type": "observe", "id": "", "at": "2026-01-13T09:00:00Z", "recorded_at": "2026-01-13T09:00:00Z"}
    fields |= {"key": "a.b", "value": "c", "batch": "1", "batch_size": 1}
    found = scan(json.dumps(fields | {"sum": checksum(fields)}).encode() + b"\n", "l")
    assert not found.lines and "$.id" in found.damaged[0].cause
