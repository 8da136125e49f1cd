"""What users stored with 0.1.0 opens whole. Never write files/ again with later code.

The inputs are chat.jsonl, session.jsonl, writes.jsonl, AGENTS.md, the two policies and the two check files. From them
0.1.0 wrote the rest: `compact --budget 1k` (also with `--lineage` and `--bare`), `ingest`, `memory retrieve` and
`memory list` as of 2026-03-10, `policy show`, `check --update`, and `proxy --budget 1k --record`.
In misread/, it ingested the other four files into ledger.jsonl.
"""

import json
from pathlib import Path

import pytest

from acmctl import Ledger
from tests.released.conftest import FILES

pytestmark = pytest.mark.usefixtures("stored")
OUTPUTS = [("chat.small.jsonl", "chat.jsonl"), ("session.small.jsonl", "session.jsonl")]
LEDGER = ("--ledger", "ledger.jsonl", "--as-of", "2026-03-10", "--json")
RECORDING = "recording/" + next(FILES.glob("recording/*.json")).name


def rows(name):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def assert_same(today, released):
    """Row by row, today has every released field with its value. `why` is wording, which may change."""
    released = [{name: value for name, value in row.items() if name != "why"} for row in released]
    assert [{name: new.get(name) for name in old} for new, old in zip(today, released, strict=True)] == released


@pytest.mark.parametrize(
    "arguments",
    [
        "chat.small.jsonl --lineage chat.lineage.jsonl",
        "session.small.jsonl",
        "chat.bare.jsonl --original chat.jsonl --budget 1k",
    ],
)
def test_an_output_verifies_and_a_forged_one_does_not(acmctl, arguments):
    done = acmctl("verify", *arguments.split())
    assert done.code == 0, done
    output = Path(arguments.split()[0])
    output.write_bytes(output.read_bytes().replace(b"Never edit", b"Always edit"))
    assert acmctl("verify", *arguments.split()).code == 1


@pytest.mark.parametrize(("output", "original"), OUTPUTS)
def test_an_output_passes_the_lint(acmctl, output, original):
    assert acmctl("check", output, original).code == 0


@pytest.mark.parametrize(("output", "original"), OUTPUTS)
def test_show_reads_back_what_an_output_left_out(acmctl, output, original):
    assert "shelf 1 bin 17" not in Path(output).read_text("utf-8")
    shown = acmctl("show", output, "s1-s12").out
    assert "shelf 1 bin 17" in shown and shown == acmctl("show", original, "s1-s12").out


def test_ids_in_a_lineage_file_name_the_same_segments(acmctl):
    lineage = rows("chat.lineage.jsonl")
    shown = acmctl("show", "chat.jsonl", *(row["segment_id"] for row in lineage), "--json").rows
    assert_same(shown, [{name: row[name] for name in ("segment_id", "kind", "line")} for row in lineage])


@pytest.mark.parametrize(("output", "original"), [*OUTPUTS, ("chat.bare.jsonl --original chat.jsonl", "chat.jsonl")])
def test_compacting_again_starts_from_the_original(acmctl, output, original):
    again = acmctl("compact", *output.split(), "--budget", "2k", "--bare")
    assert again.code == 0 and again.out == acmctl("compact", original, "--budget", "2k", "--bare").out


def test_a_record_added_to_an_output_joins_its_original(acmctl):
    added = {"role": "user", "content": "Now count the empty bins."}
    with Path("chat.small.jsonl").open("a") as output:
        output.write(json.dumps(added) + "\n")
    assert acmctl("compact", "chat.small.jsonl", "--budget", "32k", "--bare").rows == [*rows("chat.jsonl"), added]


def test_a_bare_output_is_known_as_our_own(acmctl):
    done = acmctl("compact", "chat.bare.jsonl", "--budget", "800")
    assert done.code == 2 and "--original" in done.err


def test_a_recording_is_read_as_a_trace(acmctl):
    lineage = rows(RECORDING.replace(".json", ".lineage.jsonl"))
    shown = acmctl("show", RECORDING, *(row["segment_id"] for row in lineage), "--json").rows
    assert [row["kind"] for row in shown] == [row["kind"] for row in lineage]
    assert any("shelf 1 bin 17" in row["text"] for row in shown)
    for command in (("replay", "recording"), ("inspect", RECORDING), ("ingest", RECORDING, "--dry-run")):
        assert acmctl(*command).code == 0


@pytest.mark.parametrize(
    ("command", "saved"),
    [("list --status all", "entries"), ("retrieve", "retrieved"), ("retrieve port", "retrieved-port")],
)
def test_a_ledger_gives_the_same_answers(acmctl, command, saved):
    assert_same(acmctl("memory", *command.split(), *LEDGER).rows, rows(f"ledger.{saved}.jsonl"))
    assert Path("ledger.jsonl").read_bytes() == (FILES / "ledger.jsonl").read_bytes()


def test_a_saved_retrieval_is_a_side_of_a_diff(acmctl):
    assert acmctl("memory", "diff", "--before", "file:ledger.retrieved.jsonl", "--exit-code", *LEDGER).code == 0


@pytest.mark.parametrize("name", ["session.jsonl", "AGENTS.md", "writes.jsonl"])
def test_ingesting_again_adds_nothing(acmctl, name):
    assert any(name in row.get("evidence", {}).get("file", "") for row in rows("ledger.jsonl"))
    assert acmctl("ingest", name, "--ledger", "ledger.jsonl", "--scope", "project=.").code == 0
    assert Path("ledger.jsonl").read_bytes() == (FILES / "ledger.jsonl").read_bytes()


def test_a_ledger_takes_new_events_after_the_old(acmctl):
    done = acmctl("memory", "add", "api.port", "7000", "--ledger", "ledger.jsonl", "--json")
    assert {("7000", "active"), ("9090", "revoked")} <= {(row["value"], row["status"]) for row in done.rows}
    assert Path("ledger.jsonl").read_bytes().startswith((FILES / "ledger.jsonl").read_bytes())


def test_every_key_of_a_policy_keeps_its_value(acmctl):
    today = [(row["key"], row["value"]) for row in acmctl("policy", "show", "every-key.yaml", "--json").rows]
    assert [row for row in rows("every-key.shown.jsonl") if (row["key"], row["value"]) not in today] == []


def test_a_policy_with_every_key_is_obeyed(acmctl):
    assert "shelf 1 bin 17" in acmctl("compact", "chat.jsonl", "--budget", "2k", "--policy", "every-key.yaml").out
    ingested = acmctl("ingest", "session.jsonl", "--policy", "every-key.yaml", "--dry-run", "--json")
    assert "shelf.1.first" in [row["key"] for row in ingested.rows]


def test_a_snapshot_of_retrieval_still_matches(acmctl):
    assert acmctl("check", "retrieval.check.yaml").code == 0
    changed = acmctl("check", "retrieval.check.yaml", "--policy", "append-only", "--json")
    assert "snapshot" in {row["rule"] for row in changed.rows}


def test_a_snapshot_of_kept_lines_is_compared_and_can_be_updated(acmctl):
    assert acmctl("check", "kept.check.yaml").code == 0
    assert acmctl("check", "kept.check.yaml", "--update").code == acmctl("check", "kept.check.yaml").code == 0
    changed = acmctl("check", "kept.check.yaml", "--policy", "default", "--json")
    assert "snapshot" in {row["rule"] for row in changed.rows}


def test_ingesting_again_replaces_what_was_misread_and_nothing_else(acmctl, monkeypatch):
    monkeypatch.chdir("misread")
    monkeypatch.setenv("ACMCTL_USER", "operator")
    ledger = Ledger("ledger.jsonl")
    for _ in range(2):
        events = ledger.ingest(["profiles.jsonl", "writes.jsonl", "graph.jsonl"]).events
        events += ledger.ingest("customers.jsonl", scope="user=@user_id").events
        assert sorted((entry.scope.get("user", ""), entry.value, entry.supports) for entry in ledger.list()) == [
            ("", "Ann (person): Keeps bees", 1),
            ("", "Pays with [masked]", 1),
            ("", "Ships on Mondays", 1),
            ("ann", "Never phone me at night.", 1),
            ("ann", '{"pet":"cat"}', 1),
            ("bo", "From now on call me Dr. Okafor.", 1),
            ("bo", '{"pet":"eel"}', 1),
        ]
    assert events == 0
