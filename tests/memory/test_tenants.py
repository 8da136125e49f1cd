"""Many tenants in one ledger, and one ledger in many threads."""

import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from acmctl import AcmError, Ledger
from acmctl.base.times import now
from acmctl.memory.state import table
from acmctl.memory.storage import lookup
from tests.conftest import file_only

ANN, BO = {"tenant": "acme", "user": "ann"}, {"tenant": "globex", "user": "bo"}


def values(entries):
    return [entry.value for entry in entries]


@pytest.fixture
def shared(ledger):
    ledger.add("hours", "nine to five")
    ledger.add("editor", "the operator's", scope="user")
    ledger.add("discount", "globex only", scope="tenant=globex")
    ledger.add("city", "Oslo", scope=ANN)
    ledger.add("city", "Rome", scope=BO)
    return ledger


@pytest.mark.parametrize("order", [None, "[session, checkout, project, machine, team, user, org]"])
def test_agent_ranks_below_user_and_tenant_below_org(ledger, order):
    Path("policy.yaml").write_text(f"memory: {{scope_order: {order}}}" if order else "extends: default")
    ledger = Ledger(ledger.path, "policy.yaml")
    for scope in ("tenant=t", "org", "agent=a", "user"):
        ledger.add("tone", scope, scope=scope)
        assert values(ledger.retrieve(scope="tenant=t,agent=a")) == [scope]


@file_only
def test_only_what_a_released_reader_would_misread_has_version_2(shared):
    assert [json.loads(line)["v"] for line in shared.path.read_text().splitlines()] == [1, 1, 2, 2, 2]


def test_another_tenant_changes_neither_the_order_nor_what_is_read(ledger, monkeypatch):
    def notes(scope, texts):
        rule = ledger.add("refunds", "30 days").entry.id
        records = [{"id": str(n), "content": text, "scope": scope, "depends_on": rule} for n, text in enumerate(texts)]
        ledger.ingest(records)

    def answers():
        read = []
        with monkeypatch.context() as patch:
            slot = table.EntryTable.slot
            patch.setattr(table.EntryTable, "slot", lambda self, event: read.append(event.scope) or slot(self, event))
            found = [values(ledger.retrieve(query, hops=bool(query), scope=ANN)) for query in ("tea coffee", None)]
        assert BO not in read
        return found

    notes(ANN, ["Drinks tea", "Drinks coffee daily", "Rows", "Sings", "Paints"])
    before = answers()
    notes(BO, [f"Drinks tea {number}" for number in range(30)])
    assert (answers()[0], before[0]) == (["Drinks tea", "Drinks coffee daily"],) * 2


def test_a_view_sees_its_own_and_what_is_shared(shared):
    view = shared.within(ANN)
    assert sorted(values(view.retrieve())) == ["Oslo", "nine to five"]
    assert values(view.list("all")) == values(view.history("city")) == ["Oslo"]
    assert values(shared.within("tenant=acme").retrieve()) == ["nine to five"]
    assert values(shared.within("user=ann").retrieve(scope="tenant=globex")) == ["nine to five"]
    assert "Rome" not in view.export() + str(view.audit()) + str(view.diff("append-only", all_scopes=True))
    assert view.add("Rows on Sundays", scope="session=1").entry.scope == ANN | {"session": "1"}


@pytest.mark.parametrize(
    "call",
    [
        lambda view, other: view.retrieve(scope="user=bo"),
        lambda view, other: view.within(BO),
        lambda view, other: view.within({}),
        lambda view, other: view.history(other),
        lambda view, other: view.revoke(other),
        lambda view, other: view.revoke("Rome"),
        lambda view, other: view.revoke("city", replaced_by=other),
        lambda view, other: view.feedback("hours", False),
        lambda view, other: view.add("k", "v", depends_on=other),
        lambda view, other: view.purge(other),
        lambda view, other: view.ingest({"revoked_memory_id": other}),
        lambda view, other: view.ingest({"key": "city", "value": "Bern", "scope": BO}),
        lambda view, other: view.ingest({"id": "m1", "memory": "Rows", "user_id": "bo"}),
        lambda view, other: view.copy("copy.jsonl"),
        lambda view, other: view.repair(),
    ],
)
def test_no_call_leaves_a_view(shared, call):
    before = shared.list("all")
    with pytest.raises(AcmError):
        call(shared.within(ANN), shared.list(scope=BO)[0].id)
    assert shared.list("all") == before


def test_what_a_view_ingests_or_purges_reaches_nobody_else(shared):
    shared.ingest({"id": "m1", "key": "pal", "value": "ann", "scope": BO})
    view, others = shared.within(ANN), shared.list(scope=BO)
    view.ingest([{"id": "m1", "key": "k", "value": "v", "supersedes": others[0].id}, {"revoked_memory_id": "m1"}])
    view.ingest({"id": "m2", "key": "k", "value": "w"}, snapshot=True)
    purged = view.purge()
    assert (shared.list(scope=BO), purged.still_named, view.list("all")) == (others, [], [])


@pytest.mark.parametrize("scope", [{"user": None}, {"user": ""}, "tenant", "agent"])
def test_a_missing_name_is_never_the_operators(shared, scope):
    with pytest.raises(AcmError, match=r"no value|no default"):
        shared.retrieve(scope=scope)


def test_a_diff_of_all_scopes_shows_what_one_callers_does_not(ledger, acmctl):
    ledger.add("hours", "nine to five")
    for scope in (ANN, BO):
        ledger.add("city", "Oslo", scope=scope, at="90d")
    Path("short.yaml").write_text("memory: {kinds: {fact: {lifetime: 30d}}}")
    command = ("memory", "diff", "--before", "default", "--after", "short.yaml", "--exit-code", "--ledger", ledger.path)
    alone, everyone = acmctl(*command), acmctl(*command, "--all-scopes")
    assert (alone.code, "2 other scopes" in alone.err) == (0, True)
    assert (everyone.code, "tenant=globex,user=bo: 1 left" in everyone.err) == (1, True)


def test_a_value_dated_ahead_waits_for_its_date(ledger):
    later = now() + timedelta(days=90)
    ledger.add("office", "Oslo", at="30d")
    planned = ledger.add("office", "Bergen", at=later).entry
    assert (values(ledger.retrieve()), ledger.audit().ok) == (["Oslo"], True)
    ledger.add("office", "Molde")
    assert (values(ledger.retrieve()), values(ledger.retrieve(as_of=later))) == (["Molde"], ["Bergen"])
    assert ledger.revoke(planned.id).entry.status == "revoked"


@file_only
def test_the_work_for_many_values_of_one_key_is_linear(ledger):
    def lines_run(count):
        ledger.add(key := f"plan{count}", "gold", kind="preference")
        ledger.ingest(
            [{"key": key, "value": str(n), "source": ("agent_inference", "system")[n % 2]} for n in range(count)]
        )
        lines = itertools.count()

        def trace(*arguments):
            next(lines)
            return trace

        sys.settrace(trace)
        try:
            assert values(ledger.retrieve(key=key))
        finally:
            sys.settrace(None)
        return next(lines)

    assert lines_run(400) < 4.5 * lines_run(100)


def test_before_any_write_nothing_is_retrieved(ledger):
    assert (list(ledger.retrieve("anything")), ledger.exists()) == ([], False)


def test_a_sentence_alone_is_a_note_and_a_key_alone_is_a_mistake(ledger):
    notes = [ledger.add("Rows on Sundays"), ledger.add(value="rows on sundays"), ledger.add(None, "Sings")]
    assert [one.effects[0].change for one in notes] == ["added", "supported", "added"]
    with pytest.raises(AcmError, match="has no value"):
        ledger.add("repo.default_branch")


def test_threads_share_one_ledger(ledger):
    def serve(user):
        view = ledger.within({"user": user})
        for number in range(8):
            view.add("count", f"{user} {number}")
            assert values(view.retrieve("count")) == [f"{user} {number}"]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(serve, map(str, range(12))))
    assert (len(ledger.list()), len(ledger.list("all"))) == (12, 96)


def test_an_id_that_many_tenants_use_revokes_only_the_senders_entry(ledger):
    for tenant in ("acme", "globex", "initech"):
        ledger.ingest({"id": "1", "key": "city", "value": tenant, "at": "2026-01-01"}, scope=f"tenant={tenant}")
    ledger.ingest({"revoked_memory_id": "1"}, scope="tenant=acme")
    assert sorted(values(ledger.list())) == ["globex", "initech"]
    ledger.ingest({"revoked_memory_id": "1", "tenant": "globex"}, scope="tenant=@tenant")
    assert values(ledger.list()) == values(ledger.retrieve(scope="tenant=initech")) == ["initech"]
    assert ledger.ingest({"revoked_memory_id": "1"}, scope="tenant=acme").events == 0


def test_what_depends_on_such_an_id_rests_on_its_own_tenants_entry(ledger):
    for tenant in ("acme", "globex"):
        writes = [{"id": "1", "key": "city", "value": "Oslo"}, {"key": "zone", "value": tenant, "depends_on": "1"}]
        ledger.ingest(writes, scope=f"tenant={tenant}")
    ledger.revoke("city", scope="tenant=globex")
    assert values(ledger.list()) == ["Oslo", "acme"]
    assert sorted(values(ledger.retrieve(scope="tenant=acme"))) == ["Oslo", "acme"]


@pytest.mark.parametrize(
    "record",
    [
        {"key": "city", "value": "Rome", "user_id": "bo"},
        {"id": "m1", "memory": "Lives in Rome", "user_id": "ann", "metadata": {"tenant": "globex"}},
        {"role": "user", "content": "From now on, reply in Italian.", "user_id": "bo"},
    ],
)
def test_a_view_refuses_a_record_whose_fields_name_another_owner(ledger, record):
    with pytest.raises(AcmError, match="not within tenant=acme,user=ann"):
        ledger.within(ANN).ingest([record])
    assert ledger.within(ANN).ingest([record | {"user_id": "ann", "metadata": {"tenant": "acme"}}]).events == 1


def test_a_decision_replays_no_other_tenants_records_with_that_id(ledger):
    ledger.ingest([{"namespace": ["users", name], "key": "city", "value": {"text": "Oslo"}} for name in ("ann", "bo")])
    with ledger._store.reading() as index:
        assert [
            event.scope for event in lookup.events_for_targets(index, ledger._policy, ["city"], {"user": "bo"})
        ] == [{"user": "bo"}]
