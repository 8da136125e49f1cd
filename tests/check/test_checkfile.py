import json
import re
import shutil

import pytest

from acmctl.base.errors import AcmError
from acmctl.check.checkfile import run_check_file, traces_of
from acmctl.check.run import run_checks
from tests.conftest import SAMPLES

TRACE = "trace: run.jsonl\nbudgets: [2k]\n"
MEMORY = "memory:\n  ingest: [writes.jsonl]\n  at: 2026-09-01\n"


@pytest.fixture
def check(tmp_path):
    shutil.copy(SAMPLES / "coding_run.jsonl", tmp_path / "run.jsonl")
    shutil.copytree(SAMPLES / "memory", tmp_path, dirs_exist_ok=True)

    def run(text, **options):
        (tmp_path / "a.check.yaml").write_text(text, "utf-8")
        return run_check_file(tmp_path / "a.check.yaml", **options)

    return run


def write_lines(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("text", ['trace: "a\\0"\nbudgets: [2k]\nsurvive: [a]', MEMORY + "  audit: [a]"])
def test_a_name_that_no_file_can_have_is_refused(check, text):
    with pytest.raises(AcmError, match="is no file name"):
        check(text.replace("writes.jsonl", '"a\\0"'))


def test_a_path_may_have_the_backslashes_of_windows(check):
    assert check(MEMORY.replace("writes", ".\\writes") + "  audit: [trunk]") == []


def test_a_thousands_comma_in_a_list_is_warned_of(check):
    with pytest.warns(UserWarning, match=":3: '16' ends at the comma"):
        check("# 예산\ntrace: run.jsonl\nbudgets: [16,500]\nsurvive: [BILL-4163]")


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n", "  \n", "\n\n"])
def test_a_snapshot_saved_by_an_editor_is_the_same(check, tmp_path, line_end):
    text, snapshot = MEMORY + "  queries: [{query: branch}]\nsnapshot: true", tmp_path / "a.check.snap"
    check(text, update=True)
    snapshot.write_bytes(snapshot.read_bytes().replace(b"\n", line_end.encode()))
    assert check(text) == []
    snapshot.write_bytes(snapshot.read_bytes().replace(b"trunk", b"main"))
    assert [finding.rule for finding in check(text)] == ["snapshot"]


def test_a_lost_text_names_its_segment_and_a_budget_that_keeps_it(check, acmctl, tmp_path):
    (finding,) = check(TRACE + "policy: window\nsurvive:\n  - The release waits\n  - MissingRateError\n")
    assert (finding.rule, finding.line) == ("survive", 6)
    assert re.search(r"stood in s\d+ .* dropped: older than the window", finding.message)
    enough = int(re.search(r"keep it is ([\d,]+)", finding.message)[1].replace(",", ""))
    for budget, kept in ((enough, True), (int(enough * 0.97), False)):
        out = acmctl("compact", "run.jsonl", "--policy", "window", "--bare", "-b", budget).out
        assert ("MissingRateError" in out) is kept
    assert traces_of(tmp_path / "a.check.yaml") == [tmp_path / "run.jsonl"]


def test_all_findings_come_in_one_pass_and_ignore_turns_a_rule_off(check):
    text = "trace: run.jsonl\nbudgets: [2k, 5, 900k]\ngone: [BILL-4163]\n"
    assert [(f.rule, f.line) for f in check(text)] == [("budget", 2), ("roomy-budget", 2), ("gone", 3), ("gone", 3)]
    assert [f.rule for f in check(text + "ignore: [budget, roomy-budget]")] == ["gone", "gone"]


def test_a_text_that_was_never_held_hides_no_other_finding(check, acmctl, tmp_path):
    with pytest.raises(AcmError, match="never held"):
        check(TRACE + "snapshot: true\nsurvive:\n  - zzqq\n  - qqzz\ngone: [BILL-4163]\n", update=True)
    assert not (tmp_path / "a.check.snap").exists()
    outcome = run_checks([tmp_path / "a.check.yaml"])
    assert [(f.rule, f.line) for f in outcome.findings] == [("bad-input", 5), ("bad-input", 6), ("gone", 7)]
    assert outcome.exit_code == 2
    assert "checked 1 check file: 1 finding, 1 bad file\n" in acmctl("check", "a.check.yaml").err


@pytest.mark.parametrize(
    ("text", "fault"),
    [("survive: [BILL-4163]\nignore: [survive]", ":4: asserts nothing"), ("survive: [{text: ' '}]", ":3: .* is empty")],
)
def test_a_file_that_only_seems_to_assert_is_refused(check, text, fault):
    with pytest.raises(AcmError, match=fault):
        check(TRACE + text)


def test_a_marker_does_not_count_as_the_text(check, tmp_path):
    log = "\n".join("no lines cut here" if n == 200 else f"step {n} done" for n in range(400))
    reply = {"role": "assistant", "content": "Done."}
    rows = [{"role": "user", "content": "Go."}, {"role": "tool", "tool": "bash", "command": "make", "content": log}]
    write_lines(tmp_path / "run.jsonl", *rows, reply)
    assert [f.rule for f in check("trace: run.jsonl\nbudgets: [200]\nsurvive: [lines cut]")] == ["survive"]


def test_a_field_means_its_newest_value(check, tmp_path):
    old, new = ({"role": "tool", "tool": t, "content": json.dumps({"n": n})} for t, n in (("old", 12), ("new", 1)))
    filler = [{"role": "assistant", "content": f"word{n} " * 80} for n in range(9)]
    write_lines(tmp_path / "run.jsonl", old, new, *filler, {"role": "user", "content": "Go."}, filler[0])
    (tmp_path / "p.yaml").write_text("compact: {pins: [{tool: old}], tools: {new: {max_age: 0}}}")
    (finding,) = check("trace: run.jsonl\npolicy: p.yaml\nbudgets: [400]\nsurvive: [{field: n}, {field: n, value: 12}]")
    assert "the field 'n' with the value '1' is lost" in finding.message


def test_the_checkpoint_says_why_it_lacks_an_item(check):
    holds = "  - Never force-push\n  - {type: plan, text: Never force-push}\n  - dev 412MB\n"
    wrong, absent = check("trace: run.jsonl\ncheckpoint:\n holds:\n" + holds)
    assert wrong.line == 5 and "It is there as" in wrong.message
    assert absent.line == 6 and "not taken for an item" in absent.message


def test_the_trace_is_linted_without_showing_a_secret(check, tmp_path):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    write_lines(tmp_path / "run.jsonl", {"role": "user", "content": f"Use {secret}"})
    findings = check(TRACE + f"gone: [{secret}]")
    assert [f.rule for f in findings] == ["secret", "roomy-budget", "gone"] and secret not in str(findings)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", ":1: asserts nothing"),
        (TRACE, ":1: asserts nothing"),
        (TRACE + "survives: [a]", ":3: unknown key 'survives'. Did you mean 'survive'"),
        (TRACE + "survive: [no such words]", ":3: .*never held"),
        (TRACE + "gone: [{field: nothing}]", ":3: .*never held"),
        (TRACE + "gone: ['']", ":3: this text is empty"),
        (TRACE + "gone: [{pattern: '('}]", ":3: .*not a valid pattern"),
        (TRACE + "gone: [{text: a, field: b}]", ":3: .*give one of"),
        (TRACE + "checkpoint: {holds: [no such words]}", ":3: .*never held"),
        (TRACE + "gone: [a]\nignore: [secrets]", ":4: .*Did you mean 'secret'"),
        (TRACE + "gone: [a]\npolicy: windoe", ":4: .*Did you mean 'window'"),
        (TRACE + "gone: [a]\nuse_memory: true", ":4: use_memory needs"),
        ("trace: run.jsonl\nsurvive: [a]", ":2: survive needs a budget"),
        ("budgets: [2k]\ntrace: lost.jsonl\nsurvive: [a]", ":2: .*lost.jsonl"),
        (MEMORY + "  queries: [{query: a}]", ":4: this query asserts nothing"),
        (MEMORY + "  queries: [{must_not: [yarn]}]", ":4: the ingested memory never held 'yarn'"),
        (MEMORY + "  queries: [{scope: usr=a, must: [npm]}]", ":4: .*'user'"),
        (MEMORY.replace("2026-09-01", "7d") + "  audit: [npm]", ":3: .*moves with the clock"),
        (MEMORY.replace("2026-09-01", "now") + "  audit: [npm]", ":3: .*moves with the clock"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(check, text, error):
    with pytest.raises(AcmError, match=r"a\.check\.yaml" + error):
        check(text)


def test_memory_is_seen_from_the_fixed_time(check):
    queries = "  queries: [{must: [trunk, pnpm], must_not: [main, npm]}]"
    assert check(MEMORY + queries) == []
    missing, present = check(MEMORY.replace("09-01", "08-01") + queries)
    assert "dated after 2026-08-01" in missing.message and present.rule == "must-not"


@pytest.mark.parametrize("at", ["2001-01-01", "2090-01-01"])
def test_undated_evidence_and_default_scopes_depend_on_nothing(check, tmp_path, monkeypatch, at):
    write_lines(tmp_path / "one.jsonl", {"key": "editor", "value": "vim", "scope": "user"})
    write_lines(tmp_path / "two.jsonl", {"key": "editor", "value": "helix", "scope": "user", "expires_at": "1d"})
    text = f"snapshot: true\nmemory:\n  ingest: [one.jsonl, two.jsonl, AGENTS.md]\n  at: {at}\n"
    text += "  queries: [{must: [helix, whole cents], must_not: [vim]}]"
    for user in ("ann", "bo"):
        monkeypatch.setenv("ACMCTL_USER", user)
        assert check(text, update=user == "ann") == []


def test_a_snapshot_is_missing_then_written_then_differs(check):
    text = TRACE + "snapshot: true\n" + MEMORY + "  queries: [{query: branch}]"
    assert [(f.rule, f.line, "is missing" in f.message) for f in check(text)] == [("snapshot", 3, True)]
    assert check(text, update=True) == check(text) == []
    (memory,), (kept,) = check(text, policy="append-only"), check(text, policy="window")
    assert "  # retrieved for 'branch'\n+ repo.default_branch: main [project=.]" in memory.message
    assert "  # kept at a budget of 2,000\n- s" in kept.message
