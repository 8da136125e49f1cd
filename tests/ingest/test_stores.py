"""Other stores' exports in, and their changes out."""

import json
from pathlib import Path

import pytest

from acmctl import AcmError, scan


def mem0(id, text, user="ann", day="2026-03-01", **fields):
    return {"id": id, "memory": text, "user_id": user, "created_at": "2026-01-01", "updated_at": day, **fields}


def item(namespace, key, value):
    return {"namespace": namespace, "key": key, "value": value, "updated_at": "2026-03-01T00:00:00Z"}


def entity(*observations):
    return {"type": "entity", "name": "Ann", "entityType": "person", "observations": list(observations)}


def told(ledger, scope=None):
    return sorted(entry.value for entry in ledger.retrieve(scope=scope))


def changes(ledger):
    return [json.loads(line) for line in ledger.export("changes").splitlines()]


def test_mem0s_records_are_under_their_owners_and_known_by_their_ids(ledger):
    records = [mem0("m1", "Rows on Sundays", agent_id="help", role="user"), mem0("m2", "Keeps bees", "bo", run_id="7")]
    ledger.ingest({"results": records}, scope="user=operator,tenant=acme")
    assert told(ledger, "tenant=acme,user=ann,agent=help") == ["Rows on Sundays"]
    assert told(ledger, "tenant=acme,user=bo,session=7") == ["Keeps bees"]
    assert told(ledger, "tenant=acme,user=operator") == []
    ledger.revoke("m2")
    assert [(row["action"], row["store"], row["id"]) for row in changes(ledger)] == [("delete", "mem0", "m2")]


def test_each_langgraph_namespace_is_a_scope(ledger):
    profiles = [item(["users", name], "profile", {"pet": pet}) for name, pet in (("ann", "cat"), ("bo", "eel"))]
    ledger.ingest([*profiles, item(["ann", "memories"], "0", {"kind": "Memory", "content": {"content": "Rows"}})])
    assert told(ledger, "user=ann") == ["Rows", '{"pet":"cat"}']
    assert told(ledger) == []
    ledger.revoke("profile", scope="user=bo")
    assert [(row["namespace"], row["key"]) for row in changes(ledger)] == [(["users", "bo"], "profile")]


def test_one_owners_namespaces_do_not_revoke_each_other(ledger):
    items = [item(["acme", "ann", part], "settings", {"value": part}) for part in ("mail", "chat")]
    ledger.ingest(items, scope="tenant=@namespace.0,user=@namespace.1")
    assert [entry.key for entry in ledger.list(scope="tenant=acme,user=ann")] == ["chat.settings", "mail.settings"]


def test_lettas_records_are_under_their_agent_or_else_the_scope_given(ledger):
    block = {"id": "block-a", "label": "human", "value": "Name: Ann", "limit": 2000}
    passages = [{"id": f"passage-{n}", "text": f"Note {n}", "archive_id": "x", "is_deleted": n == 2} for n in (1, 2)]
    ledger.ingest([block, *passages], scope="user=ann")
    ledger.ingest({"id": "agent-b", "memory": {"blocks": [{**block, "id": "block-b", "value": "Name: Bo"}]}})
    assert (told(ledger, "user=ann"), told(ledger, "agent=agent-b")) == (["Name: Ann", "Note 1"], ["Name: Bo"])


@pytest.mark.parametrize(
    ("records", "advice"),
    [
        ([{"key": "plan", "value": name, "user_id": name} for name in "ab"], "user=@user_id"),
        ([{"key": name, "value": "v", "scope": "user", "metadata": {"user_id": name}} for name in "ab"], "@metadata"),
        ([mem0(name, "Rows", metadata={"tenant": name}) for name in "ab"], "tenant=@metadata.tenant"),
        ([{"id": f"passage-{name}", "text": "Rows", "archive_id": name} for name in "ab"], "agent=@archive_id"),
        ([{"id": f"block-{name}", "label": "human", "value": name} for name in "ab"], "several owners"),
        ([{"role": "user", "content": "Hello", "user_id": name} for name in "ab"], "user=@user_id"),
        ([{"key": "plan", "value": "basic", "scope": {"user": None}}], "no value"),
    ],
)
def test_owners_who_cannot_be_told_apart_are_refused(ledger, records, advice):
    with pytest.raises(AcmError, match=advice):
        ledger.ingest(records)
    assert not (ledger.exists() and ledger.list("all"))


@pytest.mark.parametrize("one_file", [False, True])
def test_customers_conversations_stay_apart(ledger, acmctl, one_file):
    def chat(user, rule):
        turns = [{"role": "user", "content": text, "user_id": user} for text in (rule, "Never phone me at night.")]
        return "".join(f'{json.dumps(turn)}\n{{"role": "assistant", "content": "Noted."}}\n' for turn in turns)

    chats = [chat("ann", "Always reply in French."), chat("bo", "Always reply in German.")]
    names = [f"{number}.jsonl" for number in range(1 if one_file else 2)]
    for name, text in zip(names, ["".join(chats)] if one_file else chats, strict=True):
        Path(name).write_text(text)
    done = acmctl("ingest", *names, "--ledger", ledger.path)
    assert (done.code, "--scope user=@user_id" in done.err) == (2, True)
    assert "needs the field customer" in acmctl("ingest", *names, "--scope", "user=@customer").err
    assert acmctl("ingest", *names, "--ledger", ledger.path, "--scope", "user=@user_id").code == 0
    assert told(ledger, "user=ann") == ["French", "Never phone me at night."]
    assert told(ledger, "user=bo") == ["German", "Never phone me at night."]


def write(id, text, day):
    return {"id": id, "content": text, "scope": "user=ann", "updated_at": day}


@pytest.mark.parametrize("record", [lambda id, text, day: mem0(id, text, day=day), write])
@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0)])
def test_a_new_text_revokes_the_old_whichever_export_comes_first(ledger, record, order):
    versions = [record("m1", "Lives in Oslo", "2026-03-01"), record("m1", "Lives in Rome", "2026-04-01")]
    for number in order:
        ledger.ingest([versions[number]])
    assert told(ledger, "user=ann") == ["Lives in Rome"]
    assert ([entry.value for entry in ledger.list("revoked")], changes(ledger)) == (["Lives in Oslo"], [])


def test_a_text_can_come_back_even_without_dates(ledger):
    for text in ("Name: Ann", "Name: Anna", "Name: Ann"):
        block = {"id": "block-a", "label": "human", "value": text}
        assert [ledger.ingest(block).events for _ in range(2)] == [1, 0]
        assert told(ledger) == [text]


def test_a_text_stands_while_any_record_has_it(ledger):
    ledger.ingest([mem0("m1", "Rows"), mem0("m2", "Rows"), mem0("m3", "Rows")])
    ledger.ingest([mem0("m1", "Swims", day="2026-04-01"), mem0("m3", "Rows")], snapshot=True)
    assert told(ledger, "user=ann") == ["Rows", "Swims"]
    ledger.revoke("Rows")
    assert [row["id"] for row in changes(ledger)] == ["m3"]


@pytest.mark.parametrize("identity", [{"id": "i1"}, {"created_at": "2026-03-01T10:00:00Z"}])
def test_a_record_on_another_line_is_no_new_evidence(ledger, identity):
    guess = {"key": "diet", "value": "vegan", "source": "agent_inference", **identity}
    for line in range(3):
        ledger.ingest([*({"key": f"other{n}", "value": "v"} for n in range(line)), guess])
    assert [(entry.key, entry.supports) for entry in ledger.list("candidate")] == [("diet", 1)]


def test_a_revoked_record_stays_revoked_when_its_store_touches_it(ledger):
    ledger.ingest([mem0("m1", "Rows"), entity("Keeps bees")])
    ledger.revoke(["m1", "Ann (person): Keeps bees"])
    ledger.ingest([entity("Sings", "Keeps bees"), mem0("m1", "Rows", day="now")], snapshot=True)
    assert told(ledger, "user=ann") == ["Ann (person): Sings"]
    assert [row.get("id") or row["observation"] for row in changes(ledger)] == ["m1", "Keeps bees"]


def test_a_snapshot_revokes_what_has_left_that_store_and_only_a_snapshot_brings_it_back(ledger):
    whole = [mem0("m1", "Rows"), mem0("m2", "Sings"), mem0("m3", "Paints", "bo")]
    ledger.ingest([*whole, item(["users", "ann"], "0", {"text": "Runs"})])
    ledger.add("Prefers mornings", scope="user=ann")
    ledger.ingest(whole[:1], snapshot=True, scope="user=ann")
    assert (told(ledger, "user=ann"), told(ledger, "user=bo")) == (["Prefers mornings", "Rows", "Runs"], ["Paints"])
    assert ledger.ingest(whole[:1], snapshot=True).events == 0
    assert (ledger.ingest(whole).events, changes(ledger)) == (0, [])
    ledger.ingest(whole, snapshot=True)
    assert ledger.list("revoked") == []
    with pytest.raises(AcmError, match="empty export"):
        ledger.ingest({"results": []}, snapshot=True)


def test_a_confidence_may_be_a_number_in_quotes(ledger):
    assert ledger.ingest({"key": "k", "value": "v", "confidence": "0.9"}).entry.confidence == "high"


def test_ingest_takes_message_objects_and_refuses_what_is_no_data(ledger):
    from langchain_core.messages import AIMessage, HumanMessage

    ledger.ingest([HumanMessage("From now on, reply in French."), AIMessage("D'accord.")], scope="user=ann")
    assert told(ledger, "user=ann") == ["French"]
    with pytest.raises(AcmError, match="paths, records and messages"):
        ledger.ingest([object()])


@pytest.mark.parametrize(
    ("records", "ids"),
    [
        ([item(["memories", "ann"], key, {"memory": f"Has {key} cats"}) for key in "23"], [("2", "3")]),
        ([item(["memories", key], key, {"memory": f"Has {key} cats"}) for key in "23"], []),
        ([mem0(key, f"Has {key} cats", metadata={"tenant": key}) for key in "23"], []),
        ([{"id": "block-a", "label": "human", "value": "Has 2 cats\nHas 3 cats"}], [("block-a", "block-a")]),
        ([entity("Has 2 cats", "Has 3 cats"), {**entity("Has 4 cats"), "name": "Bo"}], [()]),
    ],
)
def test_a_scan_compares_only_one_owners_records(acmctl, records, ids):
    Path("export.json").write_text(json.dumps(records))
    assert [finding.ids for finding in scan("export.json").findings] == ids


def test_one_key_in_a_users_memories_and_preferences_is_two_entries(ledger):
    for part in ("memories", "preferences"):
        ledger.ingest([item(["ann", part], "food", {"text": part})])
    assert (told(ledger, "user=ann"), changes(ledger)) == (["memories", "preferences"], [])


def test_a_namespace_that_names_the_given_user_is_that_users(ledger):
    ann = ledger.within({"user": "ann@x.org"})
    ann.ingest([item(["todos", "ann@x.org"], "next", {"text": "Row"})])
    assert [(entry.key, entry.scope) for entry in ann.list()] == [("todos.next", {"user": "ann@x.org"})]


def test_a_later_ingest_does_not_let_one_owners_block_replace_anothers(ledger):
    ann, bo = ({"id": f"block-{name}", "label": "human", "value": name} for name in ("Ann", "Bo"))
    ledger.ingest([ann])
    with pytest.raises(AcmError, match="several owners"):
        ledger.ingest([bo])
    ledger.ingest([bo], snapshot=True)
    assert (told(ledger), changes(ledger)) == (["Bo"], [])


@pytest.mark.parametrize(
    ("owner", "user"),
    [({"userId": "ann"}, "ann"), ({"User ID": 7.0}, "7"), ({"user_id": {"$oid": "a1"}}, '{"$oid":"a1"}')],
)
def test_an_owner_counts_however_it_is_spelt(ledger, owner, user):
    assert ledger.ingest([{"id": "m1", "memory": "Rows", **owner}]).entry.scope == {"user": user}
    with pytest.raises(AcmError, match="several values of user_id"):
        ledger.ingest([{"key": "city", "value": "Oslo", **fields} for fields in (owner, {"user_id": "bo"})])


def test_a_record_without_an_owner_among_owned_ones_is_warned_of(ledger):
    [warning] = ledger.ingest([mem0("m1", "Rows"), mem0("m2", "Keeps bees", None)]).warnings
    assert "no owner in 1 record" in warning


def test_mem0s_graph_is_passed_over(ledger):
    graph = [{"source": "ann", "relationship": "keeps", "target": "bees"}]
    assert ledger.ingest({"results": [mem0("m1", "Keeps bees")], "relations": graph}).events == 1


def test_ids_that_look_like_card_numbers_stay_apart(ledger):
    ledger.ingest([mem0("4242424242424242", "Rows"), mem0("4000056655665556", "Keeps bees")])
    ledger.revoke("Rows")
    assert (told(ledger, "user=ann"), [row["id"] for row in changes(ledger)]) == (["Keeps bees"], ["4242424242424242"])


def test_no_change_deletes_what_is_in_use(ledger):
    ledger.ingest([entity(), mem0("m1", "Rows"), mem0("m1", "Rows", "bo")])
    ledger.ingest([entity("Keeps bees"), mem0("m1", "Swims", day="2026-04-01", agent_id="help")])
    ledger.revoke(["Ann (person)", *(entry.id for entry in ledger.list(text="Rows"))])
    assert [row["scope"] for row in changes(ledger)] == [{"user": "bo"}]


def test_one_tenants_export_without_its_mapping_is_warned_of(ledger):
    records = [
        mem0("m1", "Rows", metadata={"tenant": "Zo\u00eb"}),
        mem0("m2", "Swims", metadata={"tenant": "Zoe\u0308"}),
    ]
    [warning] = ledger.ingest(records).warnings
    assert "--scope tenant=@metadata.tenant" in warning
    assert ledger.ingest(records, scope="org=@metadata.tenant").warnings == []


def test_half_an_emoji_in_a_record_is_replaced(ledger):
    ledger.ingest(json.dumps([mem0("m\ud83d", "Rows"), entity("Keeps \ud83d")]).encode())
    assert told(ledger, "user=ann") == ["Ann (person): Keeps \ufffd", "Rows"]
