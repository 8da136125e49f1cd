"""What only a server can do to a ledger. The behaviour tests run on both stores."""

import contextlib
import itertools
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from acmctl import AcmError, Ledger
from acmctl.memory.storage.postgres import connections
from tests.conftest import ROOT
from tests.memory.storage.test_store import fork, forks, kill
from tests.postgres import Server

END_OURS = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'acmctl'"


@pytest.fixture
def url(acmctl, postgres):
    return postgres.new_ledger()


def events(ledger):
    return sorted(
        (line for line in Ledger(ledger)._store.dump() if line["type"] != "project"), key=lambda line: line["id"]
    )


def test_a_copy_there_and_back_has_the_same_events_and_answers(acmctl, url):
    Path("first.jsonl").write_bytes((ROOT / "tests/memory/ledger-v1.jsonl").read_bytes())
    for source, target in (("first.jsonl", url), (url, "back.jsonl")):
        assert acmctl("memory", "copy", source, target).code == 0
        assert events(target) == events("first.jsonl")
        assert Ledger(target).list("all") == Ledger("first.jsonl").list("all")
    assert any("x_origin" in line for line in events("back.jsonl"))
    Ledger("first.jsonl").add("city", "Oslo")
    assert [Ledger("first.jsonl").copy(url) for _ in range(2)] == [1, 0]


def test_a_copy_does_not_undo_a_purge_on_either_side(url):
    Ledger("first.jsonl").add("pet", "zebrafish")
    Ledger("first.jsonl").copy(url)
    Ledger(url).purge("pet")
    for source, target in (("first.jsonl", url), (url, "first.jsonl")):
        with pytest.raises(AcmError, match="holds events"):
            Ledger(source).copy(target)


def test_a_purge_leaves_no_tag_card_or_vector(url, postgres):
    ledger = Ledger(url)
    [evidence] = ledger.add("pet", "zebrafish").entry.evidence

    def left():
        with ledger._store.reading() as index:  # as a search by meaning does, perhaps too late
            index.keep_vectors("model", {evidence.id: b"1234"})
        return postgres.run(
            "SELECT (SELECT count(*) FROM acmctl_vectors), (SELECT count(*) FROM acmctl_events WHERE card <> ''), "
            "EXISTS (SELECT FROM acmctl_tags WHERE position('pet' IN tag) > 0)",
            url,
        )

    assert left() == [(1, 1, True)]
    ledger.purge("pet")
    assert left() == [(0, 0, False)]


def test_a_writer_waits_for_no_other(url):
    ledger = Ledger(url)
    with ledger._store.writing(), ThreadPoolExecutor() as pool:
        assert pool.submit(ledger.add, "city", "Oslo").result(10).events == 1


def test_a_newer_schema_is_refused(url, postgres):
    Ledger(url).add("city", "Oslo")
    postgres.run("UPDATE acmctl_schema SET version = 2", url)
    with pytest.raises(AcmError, match="schema version 2"):
        Ledger(url).add("city", "Rome")


@pytest.mark.parametrize("committed", [False, True])
def test_a_connection_that_is_lost_in_the_commit_doubles_no_event(url, postgres, monkeypatch, committed):
    ledger, commit = Ledger(url), psycopg.Connection.commit
    ledger.add("city", "Oslo")

    def lose_it(connection):
        if connection.info.transaction_status:
            monkeypatch.undo()
            if committed:
                commit(connection)
            postgres.run(END_OURS)
            connection.execute("SELECT")

    monkeypatch.setattr(psycopg.Connection, "commit", lose_it)
    ledger.add("city", "Oslo")
    assert [entry.supports for entry in ledger.list()] == [2]


def test_a_connection_that_was_lost_while_idle_is_replaced(url, postgres):
    ledger = Ledger(url)
    ledger.add("city", "Oslo")
    postgres.run(END_OURS)
    assert len(ledger.retrieve()) == 1


@pytest.mark.parametrize(
    "spelling",
    [
        lambda server: server.url("nobody:hunter2"),
        lambda server: server.url("nobody:hunter2%zz"),
        lambda server: server.url("nobody:x@hunter2"),
        lambda server: server.url("nobody:hunter2/x"),
        lambda server: server.url("nobody:hunter2?x"),
        lambda server: server.url("nobody") + "&password=hunter2",
        lambda server: server.url("nobody") + " password=hunter2",
        lambda server: server.url("nobody") + "?password=x&hunter2",
        lambda server: server.url("nobody") + "?password=x@hunter2",
        lambda server: server.url("nobody") + "?pass%77ord=hunter2",
        lambda server: server.url("postgres:hunter2") + "?options=-csearch_path%3Dnone",
        lambda server: server.url("postgres:hunter2").replace("postgresql", "postgresql+psycopg"),
    ],
)
@pytest.mark.parametrize("command", [["memory", "list"], ["memory", "add", "k", "v"]])
def test_the_password_is_never_printed(acmctl, postgres, spelling, command):
    done = acmctl(*command, "--ledger", spelling(postgres))
    assert (done.code, "hunter2" in done.out + done.err, list(Path().iterdir())) == (2, False, [])


def test_the_commands_of_an_audit_lack_the_password(acmctl, url):
    Ledger(url).add("city", "Oslo", at="2020-01-01")
    done = acmctl("memory", "audit", "--ledger", url.replace("postgres@", "postgres:hunter2@"))
    assert (url in done.out, "hunter2" in done.out + done.err) == (True, False)


def test_without_the_extra_a_url_is_an_error_and_no_folder(acmctl, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for location in ("postgresql://db/mem", Path("postgresql://db/mem")):
        with pytest.raises(AcmError, match="postgres"):
            Ledger(location).add("city", "Oslo")
    assert not list(Path().iterdir())


def write_forever(url, name):
    connections.WAIT_SECONDS = 2
    ledger = Ledger(url)
    with Path("receipts").open("a", buffering=1) as receipts:
        for number in itertools.count():
            with contextlib.suppress(AcmError):
                ledger.ingest([{"key": f"{name}-{number}.{part}", "value": "v"} for part in range(4)])
                receipts.write(f"{name}-{number}\n")


@forks
@pytest.mark.usefixtures("acmctl", "postgres")
def test_killed_writers_and_a_crash_of_the_server_lose_no_acknowledged_write():
    def acknowledged():
        return set(Path("receipts").read_text().split("\n")[:-1])

    chance, names = random.Random(1), map("w{}".format, itertools.count())
    Ledger("warm.jsonl").ingest({"key": "k", "value": "v"})
    Path("receipts").touch()
    with Server(durable=True) as server:
        writers = [fork(write_forever, server.url(), next(names)) for _ in range(8)]
        try:
            for kills in range(40):
                goal, deadline = len(acknowledged()) + 3, time.monotonic() + 60
                while len(acknowledged()) < goal:
                    assert time.monotonic() < deadline, "the writers have stopped"
                    time.sleep(chance.uniform(0, 0.01))
                kill(writers.pop(chance.randrange(8)))
                writers.append(fork(write_forever, server.url(), next(names)))
                if kills == 20:
                    server.control("restart", "-m", "immediate")
        finally:
            for writer in writers:
                writer.kill()
                writer.join()
        entries = Ledger(server.url()).list()
    batches = Counter(entry.key.partition(".")[0] for entry in entries)
    assert acknowledged() <= set(batches)
    assert (set(batches.values()), {entry.supports for entry in entries}) == ({4}, {1})
