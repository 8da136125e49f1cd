import json
import subprocess
from pathlib import Path

import pytest

from acmctl.check import checkfile, lint
from tests.check.test_lint import ASK, CALL, KEY, RESULT, lines
from tests.conftest import ROOT, SAMPLES

GOOD, ORPHANED = lines(ASK, CALL, RESULT), lines(ASK, RESULT)


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")


def test_a_walk_skips_what_is_not_the_projects_own(acmctl):
    subprocess.run(["git", "init", "-q"], check=True)
    put(".gitignore", "out/\n*.local.jsonl\n")
    put("env/pyvenv.cfg", "")
    for name in (".hidden/t", "env/t", "web/node_modules/t", "out/t", "a/t.local", "a/b/t"):
        put(f"{name}.jsonl", ORPHANED)
    assert [row["file"] for row in acmctl("check", "--json").rows] == ["a/b/t.jsonl"]
    for named in (".hidden", "out", "a/t.local.jsonl", "a"):
        assert len(acmctl("check", named, Path(named).absolute(), "--json").rows) == 1


def test_other_json_is_passed_over_unless_it_is_named(acmctl):
    put("package.json", json.dumps({"name": "a", "type": "module", "author": "Ann", "description": "An app"}))
    put("tsconfig.json", '{\n// strict\n"strict": true\n}')
    put("schema.json", json.dumps({"type": "object", "properties": {"role": {"enum": ["user"]}}}))
    put("writes.jsonl", (SAMPLES / "memory/writes.jsonl").read_text("utf-8"))
    assert acmctl("ingest", "writes.jsonl", "--ledger", "ledger.jsonl").code == 0
    assert acmctl("compact", SAMPLES / "coding_run.jsonl", "-b", "4k", "--lineage", "rows.jsonl").code == 0
    done = acmctl("check")
    assert (done.code, done.out) == (2, "") and "nothing to check" in done.err
    for name in ("package.json", "tsconfig.json", "ledger.jsonl", "rows.jsonl", "missing.jsonl"):
        done = acmctl("check", name)
        assert done.code == 2 and done.err.startswith(f"error: {name}:")
    put("t.jsonl", GOOD)
    assert acmctl("check").err == "checked 1 trace, passed over 6 other JSON files: ok\n"


def test_a_note_passes_and_a_finding_fails_until_it_is_ignored(acmctl):
    put("open.jsonl", lines(ASK, CALL))
    assert acmctl("check").code == 0
    put("broken.jsonl", lines(ASK, "{oops", RESULT))
    assert acmctl("check", "--ignore", "parse").code == 1
    done = acmctl("check", "--ignore", "parse,pairing")
    assert (done.code, done.out, done.err) == (0, "", "checked 2 traces: ok\n")


def test_a_bad_check_file_hides_no_other_finding(acmctl):
    put("a.check.yaml", "# first\ntrase: t.jsonl\n")
    put("t.jsonl", ORPHANED)
    done = acmctl("check", "--json")
    assert done.code == 2
    assert [(row["rule"], row["file"], row["line"]) for row in done.rows] == [
        ("bad-input", "a.check.yaml", 2),
        ("pairing", "t.jsonl", 2),
    ]


@pytest.mark.parametrize("flags", [[], ["--json"], ["--report", "github"], ["--report", "junit"]])
def test_no_output_holds_a_secret(flags, acmctl):
    put("t.jsonl", lines(ASK, {**RESULT, "tool_call_id": KEY}))
    put("a.check.yaml", f"{KEY}: 1\n")
    done = acmctl("check", *flags)
    assert "secret" in done.out and KEY[4:12] not in done.out + done.err


def test_a_draft_passes_from_another_folder_and_is_never_overwritten(acmctl):
    put("traces/run.jsonl", (SAMPLES / "coding_run.jsonl").read_text("utf-8"))
    Path("checks").mkdir()
    drafting = ("check", "--init", "traces/run.jsonl", "-o", "checks/run.check.yaml")
    assert acmctl(*drafting).code == 0
    done = acmctl("check")
    assert (done.code, done.err) == (0, "checked 1 check file: ok\n")
    assert acmctl("check", "--policy", "window").code == 1
    put("checks/run.check.yaml", "mine")
    assert acmctl(*drafting).code == 2
    assert Path("checks/run.check.yaml").read_text("utf-8") == "mine"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ignore", "secrets"], "Did you mean 'secret'?"),
        (["--policy", "codng"], "coding"),
        (["--json", "--report", "junit"], "Choose one"),
        (["--report", "xml"], "junit"),
        (["-o", "report.xml"], "goes with --init"),
        (["--init", "t.jsonl", "--update"], "only drafts"),
        (["--init", "t.jsonl", "-o", "t.yaml"], ".check.yaml"),
    ],
)
def test_bad_usage_names_the_way_out(flags, message, acmctl):
    put("t.jsonl", GOOD)
    done = acmctl("check", *flags)
    assert done.code == 2 and message in done.err


def test_the_docs_name_every_rule():
    page = (ROOT / "docs" / "checks.md").read_text("utf-8")
    assert [rule for rule in (*lint.RULES, *checkfile.RULES) if f"`{rule}`" not in page] == []
