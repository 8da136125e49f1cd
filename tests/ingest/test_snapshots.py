"""What a snapshot speaks for, duplicates, and the stores' own meanings."""

import json

import pytest

from acmctl import AcmError, scan
from tests.ingest.test_stores import changes, item, mem0, told


def many(count, user="ann", **fields):
    return [mem0(f"{user}{n}", f"Has read book {n}", user, **fields) for n in range(count)]


def page(records, start, end):
    links = {"previous": "earlier" if start else None, "next": "later" if end < len(records) else None}
    return {"count": len(records), **links, "results": records[start:end]}


@pytest.mark.parametrize("scope", [None, "tenant=acme"])
def test_a_snapshot_speaks_only_for_the_users_in_it(ledger, scope):
    ledger.ingest([*many(2), *many(2, "bo")], scope=scope)
    ledger.ingest(many(1, "bo"), snapshot=True, scope=scope)
    assert [entry.aliases for entry in ledger.list("revoked")] == [("bo1",)]


def test_a_snapshot_of_one_agent_session_or_namespace_leaves_the_users_others(ledger):
    records = [mem0("a", "Rows", agent_id="coach"), mem0("b", "Sings", agent_id="tutor"), mem0("c", "Runs", run_id="7")]
    items = [item([topic, "ann"], "1", {"text": topic}) for topic in ("memories", "preferences")]
    ledger.ingest([*records, *items])
    ledger.ingest([records[0], items[0]], snapshot=True)
    assert ledger.list("revoked") == []
    ledger.ingest([mem0("d", "Paints"), records[0]], snapshot=True)
    assert sorted(entry.value for entry in ledger.list("revoked")) == ["Runs", "Sings"]


def test_a_snapshot_under_a_narrower_scope_takes_its_records_out_of_the_wider(ledger):
    records = many(6, metadata={"shop": "acme"})
    ledger.ingest(records)
    ledger.ingest(records, snapshot=True, scope="tenant=@metadata.shop")
    assert (told(ledger, "user=ann"), len(told(ledger, "user=ann,tenant=acme"))) == ([], 6)


@pytest.mark.parametrize("snapshot", [True, "confirmed"])
@pytest.mark.parametrize("spans", [[(0, 3)], [(6, 7)], [(0, 3), (6, 7)], [(0, 3), (0, 3), (6, 7)]])
def test_some_pages_of_several_are_refused(ledger, spans, snapshot):
    ledger.ingest(many(7))
    with pytest.raises(AcmError, match="one page of several"):
        ledger.ingest([page(many(7), *span) for span in spans], snapshot=snapshot)
    assert ledger.list("revoked") == []


def test_a_page_with_only_a_cursor_is_refused(ledger):
    with pytest.raises(AcmError, match="one page of several"):
        ledger.ingest({"items": many(2), "has_more": True}, snapshot=True)


def test_all_pages_together_are_a_snapshot(ledger):
    ledger.ingest(many(21))
    pages = [json.dumps(page(many(20), start, start + 10)).encode() for start in (0, 10)]
    ledger.ingest(pages, snapshot=True)
    assert [entry.aliases for entry in ledger.list("revoked")] == [("ann20",)]


@pytest.mark.parametrize(
    ("records", "size"),
    [
        (many(21), 20),
        ([item(["memories", "ann"], str(n), {"text": f"Note {n}"}) for n in range(12)], 10),
        ([{"id": f"passage-{n}", "text": f"Note {n}", "agent_id": "a"} for n in range(55)], 50),
        (many(9), 3),
    ],
)
def test_a_default_page_or_a_sweeping_revocation_needs_confirming(ledger, records, size):
    ledger.ingest(records)
    with pytest.raises(AcmError, match="--yes"):
        ledger.ingest(records[:size], snapshot=True)
    assert len(ledger.ingest(records[:size], snapshot=True, dry_run=True).effects) == len(records) - size
    assert ledger.list("revoked") == []
    ledger.ingest(records[:size], snapshot="confirmed")
    assert len(ledger.list()) == size


def test_deleting_what_the_ledger_listed_needs_no_confirming(ledger):
    ledger.ingest(many(9))
    ledger.revoke([f"ann{n}" for n in range(2, 9)])
    ledger.ingest(many(2), snapshot=True)
    assert changes(ledger) == []


@pytest.mark.parametrize("verb", ["revoke", "archive"])
def test_one_of_two_duplicates_goes_alone(ledger, verb):
    twins = [mem0("m1", "Rows"), mem0("m2", "Rows")]
    ledger.ingest(twins)
    getattr(ledger, verb)("m2")
    ledger.ingest(twins, snapshot=True)
    assert (told(ledger, "user=ann"), [row["id"] for row in changes(ledger)]) == (["Rows"], ["m2"])
    ledger.ingest(twins[:1], snapshot=True)
    assert (told(ledger, "user=ann"), changes(ledger)) == (["Rows"], [])


@pytest.mark.parametrize(
    "end",
    [
        lambda ledger: ledger.revoke("m1"),
        lambda ledger: ledger.ingest([mem0("m2", "Rows")], snapshot=True),
        lambda ledger: ledger.ingest([mem0("m1", "Swims", day="now")]),
    ],
)
def test_a_revoked_duplicate_does_not_keep_its_text_in_use(ledger, end):
    ledger.ingest([mem0("m1", "Rows"), mem0("m2", "Rows")])
    ledger.revoke("m2")
    end(ledger)
    assert "Rows" not in told(ledger, "user=ann")


def test_a_duplicate_can_be_restored(ledger):
    ledger.ingest([mem0("m1", "Rows"), mem0("m2", "Rows")])
    ledger.revoke("m2")
    ledger.restore("m2")
    assert changes(ledger) == []


def in_use(ledger, moment):
    return [entry.value for entry in ledger.retrieve(scope="user=ann", as_of=moment)]


@pytest.mark.parametrize(
    "fields",
    [
        {"expiration_date": "2026-03-05"},
        {"expirationDate": "2026-03-05"},
        {"metadata": {"expiration_date": "2026-03-05"}},
    ],
)
def test_mem0_shows_a_record_to_the_end_of_its_last_day_and_keeps_it_afterwards(ledger, fields):
    ledger.ingest([mem0("m1", "Is in Graz", **fields)])
    assert (in_use(ledger, "2026-03-05T23:59Z"), in_use(ledger, "2026-03-06")) == (["Is in Graz"], [])
    assert changes(ledger) == []


@pytest.mark.parametrize(
    "exports",
    [
        [[mem0("m1", "Is in Graz", expiration_date="soon")]],
        [[mem0("m1", "Is in Graz", expiration_date="2026-03-05")], [mem0("m1", "Is in Graz", day="2026-03-08")]],
        [[mem0("m1", "Is in Graz"), mem0("m2", "Is in Graz", expiration_date="2026-03-05")]],
    ],
)
def test_a_malformed_cleared_or_duplicates_expiry_hides_nothing(ledger, exports):
    for export in exports:
        ledger.ingest(export)
    assert in_use(ledger, "2026-03-10") == ["Is in Graz"]
    assert ledger.ingest(exports[-1]).events == 0


def test_an_empty_record_does_not_reject_an_export(ledger, tmp_path):
    (file := tmp_path / "mem0.json").write_text(json.dumps({"results": [mem0("m1", None), mem0("m2", "Rows")]}))
    ledger.ingest(file, snapshot=True)
    assert told(ledger, "user=ann") == ["Rows"]
    assert not scan(file).findings


def test_reordered_keys_are_no_new_text(ledger):
    ledger.ingest([item(["users", "ann"], "profile", {"pet": "cat", "home": {"city": "Graz", "floor": 2}})])
    reordered = item(["users", "ann"], "profile", {"home": {"floor": 2, "city": "Graz"}, "pet": "cat"})
    assert ledger.ingest([reordered | {"updated_at": "2026-04-01"}], snapshot=True).events == 0
