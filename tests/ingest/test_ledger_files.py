"""A ledger's lines look like memory writes, but a ledger is never ingested."""

import json
from pathlib import Path

import pytest

WRITE = {"key": "train.batch", "value": "32", "batch_size": 32}


@pytest.fixture
def other(acmctl):
    acmctl("memory", "add", "db.host", "pg-7", "--ledger", "other.jsonl")
    acmctl("memory", "revoke", "db.host", "--ledger", "other.jsonl")
    return Path("other.jsonl")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"<<<<<<< HEAD\n"])
def test_the_ledgers_in_a_folder_are_passed_over(acmctl, other, start):
    other.write_bytes(start + other.read_bytes())
    Path("writes.jsonl").write_text(json.dumps(WRITE) + "\n")
    assert acmctl("ingest", ".", "--ledger", "own.jsonl").code == 0
    assert "Read 1 file: nothing new" in acmctl("ingest", ".", "--ledger", "own.jsonl").err
    rows = acmctl("memory", "list", "--status", "all", "--json", "--ledger", "own.jsonl").rows
    assert [(row["key"], row["supports"]) for row in rows] == [("train.batch", 1)]


def test_an_empty_ledger_in_a_folder_is_passed_over(acmctl):
    Path("chat.jsonl").write_text(json.dumps({"role": "user", "content": "hello"}) + "\n")
    for _ in range(2):
        assert acmctl("ingest", ".", "--ledger", "own.jsonl").code == 0
        assert Path("own.jsonl").read_bytes() == b""


def test_a_ledger_that_is_named_or_piped_is_refused(acmctl, other):
    for done in (acmctl("ingest", other, "--skip-bad-lines"), acmctl("ingest", stdin=other.read_bytes())):
        assert done.code == 2 and "is a ledger" in done.err and "acmctl memory copy" in done.err
    assert not Path(".acmctl").exists()
