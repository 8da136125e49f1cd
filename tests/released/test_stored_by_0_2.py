"""What users stored with 0.2.0 opens whole. Never write files-0.2.0/ again with later code.

The inputs are chat.jsonl, session.jsonl, and the files in INGESTED. From them 0.2.0 wrote the rest: `compact --budget
1k` (also with `--lineage` and `--bare`), `proxy --budget 1k --record`, and a ledger in which one user was purged, the
judge `rules` found a contradiction and a mem0 record was revoked. postgres.sql is a dump of that ledger's copy.
"""

import shutil
from pathlib import Path

import pytest

from acmctl import Ledger
from tests.released.conftest import FILES_0_2
from tests.released.test_stored_files import assert_same, rows

INGESTED = {
    "project=.": ["writes.jsonl", "AGENTS.md", "session.jsonl"],
    "tenant=acme": ["mem0.json", "langgraph.json"],
    "tenant=zeta,user=ann": ["talk.json"],
}
OUTPUTS = [("chat.small.jsonl", "chat.jsonl"), ("session.small.jsonl", "session.jsonl")]
THEN = ("--as-of", "2027-01-03", "--json")


@pytest.fixture(autouse=True)
def files(acmctl, tmp_path):
    shutil.copytree(FILES_0_2, tmp_path, dirs_exist_ok=True)


@pytest.fixture(params=["file", "postgres"])
def location(request, files):
    if request.param == "file":
        return "ledger.jsonl"
    server = request.getfixturevalue("postgres")
    url = server.new_ledger()
    server.run(Path("postgres.sql").read_text("utf-8"), url)
    return url


@pytest.mark.parametrize(
    ("command", "saved"), [("list --status all", "entries"), ("retrieve --scope tenant=acme,user=ann", "retrieved")]
)
def test_a_ledger_gives_the_same_answers(acmctl, location, command, saved):
    assert_same(acmctl("memory", *command.split(), "--ledger", location, *THEN).rows, rows(f"ledger.{saved}.jsonl"))


@pytest.mark.parametrize("scope", INGESTED)
def test_ingesting_again_adds_nothing(location, scope):
    assert Ledger(location).ingest(INGESTED[scope], scope=scope).events == 0


def test_ingesting_again_without_a_scope_adds_no_second_entry(location):
    ledger = Ledger(location)
    before = ledger.list("all")
    ledger.ingest(["writes.jsonl", "AGENTS.md"])
    assert [entry.id for entry in ledger.list("all")] == [entry.id for entry in before]


def test_a_verdict_still_opens_a_conflict(location):
    (conflict,) = [
        finding for finding in Ledger(location).audit(scope="user=ann").findings if finding.type == "conflict"
    ]
    assert {entry.value for entry in conflict.entries} == {"Rent is 900 euros a month", "Monthly rent is now 980 euros"}


def test_a_revoked_record_is_still_to_be_deleted_from_its_store(acmctl, location):
    changes = acmctl("memory", "export", "--to", "changes", "--ledger", location).rows
    assert [(row["store"], row["id"]) for row in changes] == [(None, "w1"), ("mem0", "m3")]


def test_a_purged_user_stays_out(location):
    backup = {"key": "boat", "value": "Owns a red boat", "created_at": "2026-02-06"}
    view = Ledger(location).within("tenant=zeta,user=di")
    view.ingest(backup)
    assert view.list("all") == []


def test_a_ledger_takes_new_events_after_the_old(acmctl, location):
    ledger = Ledger(location)
    ledger.add("api.port", "7000")
    assert [entry.value for entry in ledger.retrieve(key="api.port")] == ["7000"]


@pytest.mark.parametrize(
    "arguments",
    [
        "chat.small.jsonl --lineage chat.lineage.jsonl",
        "session.small.jsonl",
        "chat.bare.jsonl --original chat.jsonl --budget 1k",
    ],
)
def test_an_output_verifies_and_a_forged_one_does_not(acmctl, arguments):
    assert acmctl("verify", *arguments.split()).code == 0
    output = Path(arguments.split()[0])
    output.write_bytes(output.read_bytes().replace(b"Never edit", b"Always edit"))
    assert acmctl("verify", *arguments.split()).code == 1


@pytest.mark.parametrize(("output", "original"), OUTPUTS)
def test_an_output_shows_and_compacts_from_its_original(acmctl, output, original):
    assert acmctl("show", output, "s1-s12").out == acmctl("show", original, "s1-s12").out != ""
    again = acmctl("compact", output, "--budget", "2k", "--bare")
    assert again.code == 0 and again.out == acmctl("compact", original, "--budget", "2k", "--bare").out


def test_a_recording_is_read_as_a_trace(acmctl):
    (recording,) = Path("recording").glob("*.json")
    lineage = rows(recording.with_suffix(".lineage.jsonl"))
    shown = acmctl("show", recording, *(row["segment_id"] for row in lineage), "--json").rows
    assert [row["kind"] for row in shown] == [row["kind"] for row in lineage]
    assert acmctl("replay", "recording").code == 0
