"""A purge holds against exports and merges, and can be shown."""

from pathlib import Path

import pytest

from acmctl import AcmError, Ledger
from acmctl.base.times import now, stamp
from acmctl.memory.storage import side_files
from tests.conftest import file_only


def holds(ledger, word):
    return any(word.encode() in data for _, data in ledger._store.contents())


def test_the_receipt_says_who_why_and_when_and_what_is_left(ledger, acmctl):
    ledger.ingest({"id": "m1", "memory": "Keeps a zebrafish", "user_id": "ann"})
    referral = ledger.add("referrer", "Ann, by phone", scope="user=bo").entry
    ledger.add("billing", "annual", scope="user=bo")
    who = ("--actor", "privacy desk", "--reason", "request 7")
    [row] = acmctl("memory", "purge", "--scope", "user=ann", "-y", "--json", "--ledger", ledger.path, *who).rows
    [event] = [line for line in ledger._store.dump() if line["type"] == "purge"]
    assert [row["receipt"][name] for name in ("id", "at", "actor", "reason")] == [event["id"], event["at"], *who[1::2]]
    assert (row["still_named"], row["records"]) == ([referral.id], [{"store": "mem0", "id": "m1"}])
    assert row["receipt"]["checked"]
    assert not holds(ledger, "zebrafish")


@file_only
def test_there_is_no_receipt_while_a_file_holds_the_text(ledger, monkeypatch):
    ledger.add("pet", "zebrafish")
    Path("ledger.jsonl.incomplete").write_bytes(ledger.path.read_bytes())
    monkeypatch.setattr(side_files, "erase", lambda *arguments: None)
    with pytest.raises(AcmError, match=r"ledger\.jsonl\.incomplete: still holds"):
        ledger.purge("pet")


@pytest.mark.parametrize(
    "record",
    [
        {"key": "pet", "value": "zebrafish"},
        {"key": "pet", "value": "zebrafish", "created_at": "2026-03-01"},
        {"id": "m1", "memory": "Keeps a zebrafish", "updated_at": "now"},
        {"id": "m1", "content": "Keeps a zebrafish", "scope": "project", "updated_at": "now"},
        {"name": "Ann", "entityType": "person", "observations": ["Keeps a zebrafish"]},
    ],
)
def test_an_export_that_has_it_on_another_line_does_not_bring_it_back(ledger, record):
    ledger.purge(ledger.ingest([record]).entry.id)
    again = ledger.ingest([{"key": "city", "value": "Oslo"}, record])
    assert (again.events, holds(ledger, "zebrafish")) == (1, False)
    assert "of what was purged" in again.warnings[0]


def test_what_is_said_again_afterwards_counts(ledger):
    ledger.add("pet", "zebrafish")
    ledger.purge("pet")
    ledger.add("pet", "zebrafish", at="2026-01-01")
    ledger.confirm("pet", evidence="asked again")
    ledger.repair()
    assert [entry.supports for entry in ledger.list()] == [2]


@file_only
@pytest.mark.parametrize("purged_here", [True, False])
@pytest.mark.parametrize("then", [lambda ledger: ledger.add("city", "Oslo"), lambda ledger: ledger.repair()])
def test_what_a_branch_said_of_a_purged_entry_is_erased_after_the_merge(ledger, purged_here, then):
    ledger.add("diagnosis", "asthma")
    ledger.copy("branch.jsonl")
    main, branch = (ledger, Ledger("branch.jsonl"))[:: 1 if purged_here else -1]
    main.purge("diagnosis")
    branch.confirm("diagnosis", evidence="uses an inhaler")
    branch.revoke("diagnosis", reason="no inhaler now")
    assert ledger.list("all") is not None  # so that its index has to catch up
    ledger.path.write_bytes(ledger.path.read_bytes() + Path("branch.jsonl").read_bytes())
    assert ledger.list("all") == []
    then(ledger)
    assert not any(holds(ledger, word) for word in ("diagnosis", "asthma", "inhaler"))
    assert ledger.repair().losses == []


def test_a_purged_user_does_not_return_from_a_backup_or_an_unread_log(ledger):
    def record(id, text, day="2026-03-01", user="ann"):
        return {"id": id, "memory": text, "user_id": user, "updated_at": day}

    ledger.ingest(record("m1", "Keeps a newt", "2026-05-01"))
    ledger.purge(scope="user=ann")
    backup = [record("m1", "Keeps a zebrafish"), record("m2", "Feeds a zebrafish"), record("m3", "Rows", user="bo")]
    assert "left out 2 records" in ledger.ingest(backup, scope="tenant=acme").warnings[0]
    said = {"role": "user", "content": "From now on, ask about my zebrafish.", "timestamp": "2026-03-01"}
    ledger.within({"user": "ann"}).ingest([said])
    assert not holds(ledger, "zebrafish")
    ledger.ingest([{"key": "city", "value": "Oslo"}, record("m4", "Is back", stamp(now()))], scope="user=ann")
    ledger.add("plan", "basic", at="2026-01-01", scope="user=ann")
    ledger.repair()
    assert sorted(entry.value for entry in ledger.list()) == ["Is back", "Oslo", "Rows", "basic"]


@file_only
@pytest.mark.parametrize("purged_here", [True, False])
def test_what_only_a_branch_knew_of_a_purged_user_is_erased_after_the_merge(ledger, purged_here):
    ledger.add("city", "Oslo", scope="user=ann")
    ledger.copy("branch.jsonl")
    main, branch = (ledger, Ledger("branch.jsonl"))[:: 1 if purged_here else -1]
    branch.add("diagnosis", "asthma", scope="user=ann,agent=help")
    main.purge(scope="user=ann")
    branch.confirm("diagnosis", evidence="uses an inhaler")
    assert ledger.list("all") is not None  # so that its index has to catch up
    ledger.path.write_bytes(ledger.path.read_bytes() + Path("branch.jsonl").read_bytes())
    ledger.add("hours", "nine to five")
    assert not any(holds(ledger, word) for word in ("diagnosis", "asthma", "inhaler"))


def test_a_purge_lists_the_users_other_namespaces(ledger):
    spaces = (["ann", "memories"], ["ann", "todos"], ["joanna", "todos"])
    ledger.ingest([{"namespace": space, "key": "1", "value": {"text": "Rows"}} for space in spaces])
    assert [entry.scope for entry in ledger.purge(scope="user=ann").still_named] == [{"user": "ann.todos"}]
