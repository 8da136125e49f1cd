import json
import shlex
import sys

import pytest

from acmctl import AcmError, Ledger
from acmctl.scanning.judges.protocol import Verdict

NOTES = ["Ann lives in Porto.", "Ann keeps a cat.", "Ann now lives in Graz."]
SCRIPT = """
import json, sys
pair = json.loads(sys.stdin.read().splitlines()[-1])
print(json.dumps({"contradicts": "Porto" in pair["older"] and "Graz" in pair["newer"], "reason": "Porto or Graz"}))
"""


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setattr("acmctl.scanning.pairs.find_spec", lambda name: None)


@pytest.fixture
def ledger(acmctl):
    ledger = Ledger()
    for number, note in enumerate(NOTES):
        ledger.add(f"note.{number:012}", note)
    return ledger


def moved(older, newer):
    return Verdict("Porto" in older and "Graz" in newer, "Porto or Graz")


def lines(ledger):
    return [json.loads(line) for line in ledger.path.read_text().splitlines()]


def command(tmp_path, script=SCRIPT):
    (tmp_path / "judge.py").write_text(script)
    return "cmd:" + shlex.join([sys.executable, str(tmp_path / "judge.py")])


def values(ledger):
    return [entry.value for entry in ledger.list()]


def test_a_verdict_opens_a_conflict_and_revokes_nothing(acmctl, ledger, tmp_path):
    assert acmctl("memory", "audit", "--judge", command(tmp_path)).code == 1
    [row] = acmctl("memory", "audit", "--json").rows
    assert (row["type"], [entry["value"] for entry in row["entries"]]) == ("conflict", [NOTES[0], NOTES[2]])
    assert "Porto or Graz" in row["message"] and values(ledger) == NOTES
    assert "Porto. (disputed: a newer entry says otherwise)" in ledger.retrieve("Porto").text
    assert {(line["type"], line["v"]) for line in lines(ledger)} == {("observe", 1), ("verdict", 2)}


@pytest.mark.parametrize(("number", "left"), [(0, NOTES[1:]), (1, NOTES[:2]), (2, NOTES)])
def test_each_command_settles_the_conflict_for_good(acmctl, ledger, number, left):
    [conflict] = ledger.audit(judge=moved).findings
    assert acmctl(*shlex.split(conflict.commands[number])[1:]).code == 0
    assert ledger.audit(judge=lambda *pair: moved(*pair)).ok and values(ledger) == left


def test_confirming_one_side_leaves_the_conflict_open(ledger):
    ledger.confirm(ledger.audit(judge=moved).findings[0].entries[1].id)
    assert not ledger.audit().ok and values(ledger) == NOTES


def test_a_judge_is_asked_about_a_pair_once_and_never_across_scopes(ledger):
    asked = []

    def judge(*pair):
        asked.append(frozenset(pair))
        return False

    assert ledger.audit(judge=judge).judged == 3
    ledger.confirm(ledger.list()[0].id)  # which makes it the newer
    ledger.add("note.ffffffffffff", "Ann lives in Rome.", scope="user=bo")
    ledger.path.with_name("ledger.jsonl.index").unlink()
    assert Ledger().audit(judge=judge).judged == 0
    assert len(asked) == len(set(asked)) == 3
    assert ledger.audit(judge=moved).judged == 3


def test_a_policy_may_turn_a_verdict_into_a_revocation(ledger, tmp_path):
    (tmp_path / "p.yaml").write_text("memory: {revoke_on: [conflict, decision, verdict]}")
    trusting = Ledger(policy=tmp_path / "p.yaml")
    audit = trusting.audit(judge=moved)
    [effect], newer = audit.fixed, trusting.list()[-1]
    assert audit.ok and values(trusting) == NOTES[1:] and values(ledger) == NOTES
    assert effect.entry.revocation.new_evidence_id == newer.evidence[-1].id
    trusting.purge(newer.id)
    assert values(trusting) == [NOTES[1]]


def test_even_that_policy_leaves_a_rules_file_its_say(acmctl, tmp_path):
    (tmp_path / "CLAUDE.md").write_text("- Always deploy to Porto.\n")
    (tmp_path / "p.yaml").write_text("memory: {revoke_on: [verdict]}")
    ledger = Ledger(policy=tmp_path / "p.yaml")
    ledger.ingest("CLAUDE.md")
    ledger.add("note.000000000001", "Always deploy to Graz.")
    [conflict] = ledger.audit(judge=moved).findings
    assert len(ledger.list()) == 2 and "archive" in conflict.commands[0]


@pytest.mark.parametrize("side", [0, 2])
def test_purging_either_side_erases_the_verdicts_text(ledger, side):
    ledger.audit(judge=moved)
    ledger.purge(ledger.list()[side].id)
    assert ledger.audit().ok
    assert not any(b"Porto or Graz" in file.read_bytes() for file in ledger.path.parent.iterdir())


def test_no_verdict_is_written_on_an_entry_that_was_purged_meanwhile(ledger):
    def judge(older, newer):
        if NOTES[0] in values(ledger):
            ledger.purge("note.000000000000")
        return moved(older, newer)

    assert ledger.audit(judge=judge).ok
    assert "Porto" not in ledger.path.read_text()


@pytest.mark.parametrize("script", ["raise SystemExit(3)", "print('Hmm.')", "print('{\"contradicts\": 7}')"])
def test_a_failing_judge_is_exit_2_with_nothing_recorded(acmctl, ledger, tmp_path, monkeypatch, script):
    monkeypatch.setenv("ACMCTL_JUDGE", command(tmp_path, script))
    done = acmctl("memory", "audit")
    assert (done.code, "the judge" in done.err, len(lines(ledger))) == (2, True, 3)
    assert acmctl("memory", "audit", "--as-of", "1d").code == 0


def test_verdicts_before_a_failure_are_kept(ledger):
    answers = iter([False])
    judge = lambda *_: next(answers)  # noqa: E731
    with pytest.raises(AcmError, match="failed"):
        ledger.audit(judge=judge)
    assert ledger.audit(judge=lambda *_: False).judged == 2


def test_a_dry_run_and_the_silence_of_the_rules_write_nothing(ledger):
    before = ledger.path.read_bytes()
    assert not ledger.audit(judge=moved, dry_run=True).ok
    assert ledger.path.read_bytes() == before
    ledger.revoke(NOTES[2])
    assert ledger.audit(judge="rules").judged == 1
    assert {line["v"] for line in lines(ledger)} == {1}


def test_entries_that_are_merely_old_do_not_bury_a_conflict(acmctl, ledger):
    for number in range(40):
        ledger.add(f"host.h{number}.rack", f"r{number}", at="2020-01-01")
    ledger.add("guess", "x", source="agent_inference")
    ledger.audit(judge=moved)
    done = acmctl("memory", "audit")
    assert done.out.startswith("conflict") and len(done.out.splitlines()) < 15
    assert "40 entries are merely old" in done.out and "1 candidate to decide on" in done.err
    assert sum(row["merely_old"] for row in acmctl("memory", "audit", "--json").rows) == 40
