"""A receipt means that no file or table of acmctl's holds the text, and a purge keeps no reader waiting."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from acmctl import AcmError, Ledger
from acmctl.base.folders import Cache, recordings_folder
from acmctl.memory.storage import filestore
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.storage.sqlite import SqliteIndex
from acmctl.scanning.judges.cache import VerdictCache
from acmctl.scanning.judges.protocol import TextPair, Verdict


def holders(word, folder):
    return [path for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]


def two_users(location="ledger.jsonl", count=1):
    """Their records alternate, so that every page of an index has some of each."""
    ledger = Ledger(location)
    ledger.ingest(
        {"key": f"{pet}.{number}", "value": f"{pet} {number} swims", "scope": {"user": user}}
        for number in range(count)
        for user, pet in (("ann", "zebrafish"), ("bo", "tortoise"))
    )
    return ledger


def test_what_a_stopped_ingest_had_read_is_erased(acmctl):
    Path("in").mkdir()
    Path("in/a.jsonl").write_text('{"key": "pet", "value": "zebrafish", "scope": "user=ann"}\n')
    Path("in/b.jsonl").write_text('{"key": "x", "value": "y"}\n{bad\n{"key": "x", "value": "y"}\n')
    acmctl("ingest", "in")
    acmctl("ingest", "in", "--skip-bad-lines")
    Ledger().purge(scope="user=ann", dry_run=True)
    assert holders("zebrafish", Cache.BATCHES.folder)
    assert Ledger().purge(scope="user=ann").receipt
    assert holders("zebrafish", Cache.BATCHES.folder) == []


def test_a_cached_reason_in_other_words_is_erased(acmctl):
    with closing(VerdictCache("judge")) as cache:
        cache.put(TextPair("zebrafish 0 swims", "no pets"), Verdict(True, "she keeps a striped fish"))
    assert holders("striped fish", Cache.VERDICTS.folder)
    two_users().purge(scope="user=ann")
    assert holders("striped fish", Cache.VERDICTS.folder) == []


@pytest.mark.parametrize("spell", [str, json.dumps, lambda text: json.dumps(json.dumps(text, ensure_ascii=False))])
def test_a_recording_that_holds_the_text_is_named(acmctl, spell):
    run = recordings_folder() / "run"
    run.mkdir(parents=True)
    (run / "hers.json").write_text(spell('Well: my café is\n"Zebra"!'), "utf-8")
    (run / "his.json").write_text(spell("My café is Tortoise"), "utf-8")
    Ledger().add("shop", 'My café is "Zebra"')
    [row] = map(json.loads, acmctl("memory", "purge", "shop", "--dry-run", "--json").out.splitlines())
    assert row["recordings"] == [str(run / "hers.json")]
    out = acmctl("memory", "purge", "shop", "--yes").out
    assert "hers.json" in out
    assert "his.json" not in out


def test_no_page_of_the_index_keeps_a_key_or_a_value(acmctl):
    ledger = two_users(count=1100)
    ledger.add("gossip", "they say that zebrafish 999 swims", scope="user=bo")
    assert ledger.purge(scope="user=ann").still_quoted == ["gossip"]
    ledger.purge("gossip", scope="user=bo")
    assert holders("zebrafish", Path()) == []


def test_a_single_one_of_many_texts_withholds_the_receipt(acmctl, monkeypatch):
    ledger, erase = two_users(count=1100), FileStore.erase

    def careless(store, index, stubs, purge):
        values = {event.id: event.value for event in index.all_events()}
        erase(store, index, stubs, purge)
        store.side_file("incomplete").write_text(json.dumps(values[list(stubs)[-1]]))

    monkeypatch.setattr(FileStore, "erase", careless)
    with pytest.raises(AcmError, match="incomplete: still holds purged text"):
        ledger.purge(scope="user=ann")


def test_the_index_after_a_purge_is_what_the_file_gives(acmctl, monkeypatch):
    ledger = two_users(count=3)
    for branch in ("main", "trunk", "main"):
        last = ledger.add("branch", branch).entry
    with monkeypatch.context() as patch:
        patch.delattr(FileStore, "_rebuild")
        ledger.purge(scope="user=ann")
        ledger.purge(last.id)

    def held():
        with ledger._store.reading() as index:
            return index.all_events(), index.tags([""]), index.cards([""]), index.indexed()

    kept = held()
    ledger._store.drop_index()
    assert kept == held()


def test_only_the_purged_embeddings_go(acmctl):
    ledger = two_users()
    hers, his = (ledger.list(scope=f"user={user}")[0].evidence[0].id for user in ("ann", "bo"))
    with ledger._store.reading() as index:
        index.keep_vectors("model", {hers: b"her vector", his: b"his vector"})
    ledger.purge(scope="user=ann")
    assert holders("her vector", Path()) == []
    assert holders("his vector", Path())


def test_a_reader_is_answered_while_the_new_ledger_is_written(acmctl, monkeypatch):
    ledger, write, answers = two_users(), filestore.write_files, []

    def read_then_write(*arguments):
        with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
            patch.delattr(FileStore, "locked")
            answers.append(pool.submit(ledger.within({"user": "bo"}).retrieve, "tortoise").result().text)
        write(*arguments)

    monkeypatch.setattr(filestore, "write_files", read_then_write)
    ledger.purge(scope="user=ann")
    assert "tortoise 0 swims" in answers[0]


@pytest.mark.parametrize("step", ["copy_with_stubs", "add"])
def test_a_purge_succeeds_where_the_new_index_cannot_be_written(acmctl, monkeypatch, step):
    ledger, real = two_users(), getattr(SqliteIndex, step)

    def fail_once(*_):
        monkeypatch.setattr(SqliteIndex, step, real)
        raise OSError("no space")

    monkeypatch.setattr(SqliteIndex, step, fail_once)
    assert ledger.purge(scope="user=ann").receipt
    assert holders("zebrafish", Path()) == []
    assert len(ledger.list(scope="user=bo")) == 1


def samples(postgres, url):
    sql = "SELECT concat(histogram_bounds, most_common_vals) FROM pg_stats WHERE schemaname = current_schema()"
    text = str(postgres.run(sql, url))
    return "zebrafish" in text or b"zebrafish".hex() in text


def sample_as_earlier_releases_allowed(postgres, url):
    postgres.run(
        "ALTER TABLE acmctl_events ALTER line SET STATISTICS -1, ALTER card SET STATISTICS -1; "
        "ALTER TABLE acmctl_tags ALTER tag SET STATISTICS -1; ANALYZE acmctl_events, acmctl_tags",
        url,
    )
    assert samples(postgres, url)


def test_analyze_takes_no_samples_and_a_purge_drops_earlier_ones(acmctl, postgres):
    ledger = two_users(url := postgres.new_ledger(), 20)
    postgres.run("ANALYZE acmctl_events, acmctl_tags", url)
    assert not samples(postgres, url)
    sample_as_earlier_releases_allowed(postgres, url)
    assert ledger.purge(scope="user=ann").receipt
    assert not samples(postgres, url)


def test_a_role_that_cannot_drop_the_samples_gets_the_statement_and_no_receipt(acmctl, postgres):
    ledger = two_users(url := postgres.new_ledger(), 20)
    sample_as_earlier_releases_allowed(postgres, url)
    postgres.run("CREATE ROLE eraser LOGIN PASSWORD 'test' IN ROLE pg_read_all_data, pg_write_all_data")
    eraser = Ledger(url.replace("postgres@", "eraser:test@"))
    with pytest.raises(AcmError, match="no receipt") as refusal:
        eraser.purge(scope="user=ann")
    assert ledger.list(scope="user=ann") == []
    postgres.run(str(refusal.value).partition("once: ")[2], url)
    assert not samples(postgres, url)
    assert eraser.purge(scope="user=bo").receipt


def test_a_purge_keeps_the_index_as_private_as_the_ledger(acmctl):
    ledger = two_users()
    Path("ledger.jsonl").chmod(0o600)
    ledger.purge(scope="user=ann")
    assert Path("ledger.jsonl.index").stat().st_mode & 0o777 == 0o600


def test_side_files_follow_a_ledger_that_is_made_private(acmctl):
    ledger = two_users()
    Path("ledger.jsonl.index").chmod(0o644)
    Path("ledger.jsonl").chmod(0o600)
    ledger.list()
    assert Path("ledger.jsonl.index").stat().st_mode & 0o777 == 0o600


def test_two_purges_and_a_writer_at_once_lose_nothing(ledger):
    two_users(ledger.path, 20)
    with ThreadPoolExecutor() as pool:
        purges = [pool.submit(ledger.purge, scope=f"user={user}") for user in ("ann", "bo")]
        for number in range(20):
            ledger.add(f"key.{number}", "kept", scope="user=cy")
    assert all(purge.result().receipt for purge in purges)
    assert [len(ledger.list(scope=f"user={user}")) for user in ("ann", "bo", "cy")] == [0, 0, 20]
