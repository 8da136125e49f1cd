import importlib
import json
import random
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
    needs = [
        {"question": "What is banned?", "answer": "Force-pushing.", "quotes": ["never said", "Never force-push"]},
        {"question": "Who is on call?", "answer": "Nobody.", "quotes": ["never said"]},
    ]
    case = {"case": "one", "file": "traces/claude-code/sample.jsonl", "end": 11, "needs": needs}
    files = {
        "takeover/cases.jsonl": json.dumps(case),
        "cases.jsonl": json.dumps(case | {"needs": needs[:1]}),
        "one.summary.txt": "The user banned it. " * 150,
        "services/airline.json": json.dumps([{"traj": service_run()}]),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def service_run():
    rooms = [{"room": f"R{number}", "price": 100 + number} for number in range(100, 300)]
    return [
        {"role": "system", "content": "You book rooms."},
        {"role": "user", "content": "Book the cheapest room, then a second one."},
        *step("list_rooms", {}, json.dumps(rooms)),
        *step("book_room", {"room": "R100"}, '{"booking": "B17"}'),
        *step("book_room", {"room": "R101"}, '{"booking": "B18"}'),
    ]


def run(script, *options):
    return subprocess.run([sys.executable, YARDSTICK / script, *options], capture_output=True, text=True, check=False)


def rows(output):
    head, _, *body = (line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("|"))
    return [dict(zip(head, row, strict=True)) for row in body]


def test_one_command_prints_every_table_and_acmctl_keeps_its_promises(data):
    options = ["--shortest", "0", "--budget", "2400", "--cost", "400"]
    options += ["--data", data, "--summaries", data, "--results", data / "results"]
    for contenders in (["window", "dialogue", "masking", "pinned"], ["acmctl"]):  # the second run adds to the first
        done = run("run.py", *contenders, *options)
        assert done.returncode == 0, done.stderr
    tables = {part.split("\n")[0]: rows(part) for part in done.stdout.split("## ")[1:]}
    assert [row["2.4k"] for row in tables["Tuning set"]] == ["50.0"] * 5
    assert list(tables["Summaries set"][0]) == ["Compactor", "0.3k", "0.6k", "1.2k"]
    assert tables["Summaries set"][0]["1.2k"] == "100.0"
    masking = tables["README"][-1]
    assert (masking["Budget"], masking["Cost"]) == ("0.6k", "397")
    assert {row["Compactor"]: row["Over budget"] for row in tables["Service runs"]}["acmctl, once"] == "0"
    assert [row["Compactor"] for row in tables["Promises"]] == ["acmctl, live", "acmctl, once"]
    for row in tables["Promises"]:
        assert {row[column] for column in ("Over budget", "Invalid", "Request lost", "Invented", "Touched")} == {"0"}


def test_json_less_whole_members_is_not_invented(monkeypatch):
    monkeypatch.syspath_prepend(YARDSTICK)
    call, result = step("list_rooms", {}, '[{"room": "R1", "price": 80}, {"room": "R2", "price": 95}]')

    def invented(content):
        return importlib.import_module("score").invented([call, result | {"content": content}], [call, result])

    assert invented('[{"room":"R2","price":95}]\n[acm s2: 1 element cut]') == 0
    assert invented('[{"room":"R1","price":95}]\n[acm s2: 1 element cut]') == 1


def test_each_loss_of_a_service_run_is_counted_only_where_it_happens(monkeypatch):
    monkeypatch.syspath_prepend(YARDSTICK)
    *history, reply, _ = service_run()

    def losses(sent):
        found = importlib.import_module("services").judge(history, reply, sent, 10_000)
        return set(+found) - {"requests", "calls", "acted", "typed"}

    def listing(content):
        return [*history[:3], history[3] | {"content": content}, *history[4:]]

    assert losses(history) == losses(listing('[{"room":"R101","price":201}]')) == set()
    assert losses(listing('[{"room":"R101"}]')) == {"record_lost"}
    assert losses(listing("[acm s4: left out]")) == {"value_lost", "record_lost"}
    assert losses(listing('[{"room":"R101","price":200}]')) == {"broken", "record_lost"}
    assert losses(history[:4]) == {"action_lost", "action_unsaid"}
    assert losses([*history[:4], {"role": "user", "content": "[acm s5: book_room once]"}]) == {"action_lost"}


def test_a_blind_grade_goes_to_the_context_that_was_read(data):
    folder = data / "reading"
    assert run("reading.py", "ask", folder, "--summaries", data, "--budget", "2000").returncode == 0
    assert "cannot read the reply" in run("reading.py", "grade", folder).stderr
    for prompt in folder.glob("reader-*/*.txt"):
        [name] = re.findall(r"^(\S+): What is banned", prompt.read_text(), re.M)
        assert "Force-pushing." not in prompt.read_text()
        prompt.with_suffix(".json").write_text(
            json.dumps({name: "That." if "force-push" in prompt.read_text() else "?"})
        )
    prompt = Path(run("reading.py", "grade", folder).stdout.strip())
    assert not re.search("acmctl|summary", prompt.read_text())
    answers = re.findall(r'^(a\d+): "(.*)"', prompt.read_text(), re.M)
    prompt.with_suffix(".json").write_text(
        json.dumps({a: "unknown" if said == "?" else "right" for a, said in answers})
    )
    right = {row["Context"]: row["Right"] for row in rows(run("reading.py", "tally", folder).stdout)}
    assert right == {
        "Claude Code's summary": "0.0",
        "acmctl at 2k": "100.0",
        "acmctl, as small as the summary": "100.0",
    }


def test_no_reader_sees_a_case_twice_or_more_than_four_files(monkeypatch):
    monkeypatch.syspath_prepend(YARDSTICK)
    reading = importlib.import_module("reading")
    prompts = [reading.Prompt(str(case), "x" * length) for case in range(14) for length in (15_000, 16_000, 64_000)]
    readers = reading.packed(prompts, random.Random(0))
    assert sorted(prompt for reader in readers for file in reader for prompt in file) == sorted(prompts)
    assert sum(map(len, readers)) < 21
    for reader in readers:
        cases = [prompt.case for file in reader for prompt in file]
        assert len(reader) <= 4
        assert len(cases) == len(set(cases))
        assert all(len(reading.READ) + sum(len(prompt.text) for prompt in file) <= 85_000 for file in reader)


def step(name, arguments, output):
    call = {"id": output, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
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
