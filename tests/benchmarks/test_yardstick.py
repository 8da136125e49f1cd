import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
YARDSTICK = ROOT / "benchmarks" / "yardstick"


@pytest.fixture
def data(tmp_path):
    for name in ("claude-code", "codex"):
        (tmp_path / "traces" / name).mkdir(parents=True)
        sample = (ROOT / "sample_traces" / "formats" / f"{name}.jsonl").read_text()
        again = re.sub(r'("(?:id|call_id|tool_use_id)": ?")', r"\1again-", sample)  # long enough for `once` to sample
        (tmp_path / "traces" / name / "sample.jsonl").write_text(sample + again)
    needs = [{"quotes": ["never said", "Never force-push"]}, {"quotes": ["never said"]}]
    (tmp_path / "takeover").mkdir()
    case = {"file": "traces/claude-code/sample.jsonl", "end": 11, "needs": needs}
    (tmp_path / "takeover" / "cases.jsonl").write_text(json.dumps(case))
    return tmp_path


def rows(output):
    head, _, *body = (line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("|"))
    return [dict(zip(head, row, strict=True)) for row in body]


def test_one_command_prints_every_table_and_acmctl_keeps_its_promises(data):
    options = ["acmctl", "window", "pinned", "--shortest", "0", "--budget", "1200", "--data", data]
    done = subprocess.run([sys.executable, YARDSTICK / "run.py", *options], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    tables = {part.split()[0]: rows(part) for part in done.stdout.split("## ")[1:]}
    assert [row["Takeover"] for row in tables["README"]] == ["50.0"] * 3
    assert list(tables["Takeover"][0]) == ["Compactor", "Once, 0.6k", "Once, 1.2k", "Live, 1.2k"]
    assert [row["Compactor"] for row in tables["Promises"]] == ["acmctl, live", "acmctl, once"]
    for row in tables["Promises"]:
        assert {row[column] for column in ("Over budget", "Invalid", "Request lost", "Invented", "Touched")} == {"0"}


def step(name, arguments, output):
    call = {"id": output, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": output, "content": output},
    ]


def test_each_hazard_is_counted_only_where_it_is_sent(monkeypatch):
    monkeypatch.syspath_prepend(YARDSTICK)
    old = "total = round(sum(line.amount for line in lines))"
    asked, read = {"role": "user", "content": "Fix the totals."}, step("Read", {"path": "a.py"}, old)
    edit = step("Edit", {"old_string": old, "new_string": "total = 0"}, "ok")
    answer, again = {"role": "assistant", "content": "Fixed."}, {"role": "user", "content": "Now the tax."}
    history = [asked, *read, *edit, answer, again]

    def hazards(*sent):
        return set(+importlib.import_module("hazards").Hazards(history).judge(list(sent), len(history))) - {"asked"}

    assert hazards(*history) == set()
    assert hazards(asked, *read, answer, again) == {"stale_code"}
    assert hazards(asked, again) == {"unanswered"}
    assert hazards(asked, {"role": "user", "content": "[acm s2-s6: 3 steps left out; answered]"}, again) == set()
    assert hazards(asked, *step("Edit", {"old_string": "[acm s4: cut]"}, "ok"), answer, again) == {"cut_calls"}
    assert hazards(asked, {**answer, "content": "Fixed. [acm s6: cut]"}, again) == {"marked_replies"}


def test_a_failure_counts_as_sent_only_with_its_evidence_and_until_the_runner_passes(monkeypatch):
    monkeypatch.syspath_prepend(YARDSTICK)
    score = importlib.import_module("score")
    messages = [
        {"role": "user", "content": "Fix the totals."},
        *step("update_plan", {"plan": [{"step": "Round half up", "status": "pending"}]}, "ok"),
        *step("Bash", {"command": "pytest -q"}, "Exit code 1\nE   assert 1 == 2\nFAILED t.py::test_sum"),
        *step("Bash", {"command": "pytest"}, "1 passed"),
        {"role": "assistant", "content": "Done."},
    ]
    *_, failing, passing = score.requests(messages)
    history = messages[: failing.end]
    whole = score.losses(failing, history, history, 1000)
    cut = score.losses(failing, history, [history[3], {**history[4], "content": "FAILED t.py::test_sum"}], 1000)
    assert (whole["check"], whole["check_sent"], whole["plan_sent"]) == (1, 1, 1)
    assert (cut["check"], cut["check_sent"], cut["plan_sent"]) == (1, 0, 0)
    assert passing.standing.checks == ()
