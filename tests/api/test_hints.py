import json
from pathlib import Path

import pytest

OLD, NEW = "origin/HEAD -> origin/main", "origin/HEAD -> origin/trunk"
RULE = "Deploys need a second pair of eyes on Fridays."


def step(number, command, output):
    call = {
        "id": f"c{number}",
        "type": "function",
        "function": {"name": "bash", "arguments": json.dumps({"command": command})},
    }
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output},
    ]


def noise(word, lines=40):
    return "".join(f"{word} line number {n} of the listing\n" for n in range(lines))


def write_trace(old_last=False):
    messages = [
        {"role": "user", "content": "Tidy up the release scripts, and tell me what you changed when you are done."}
    ]
    messages += step(1, "cat docs/ops.txt", noise("ops") + RULE + "\n" + noise("more"))
    messages += step(2, "git branch -r", noise("new") + NEW + "\n" + noise("newer"))
    messages += [m for n in range(3, 12) for m in step(n, f"echo {n}", noise(f"step{n}"))]
    messages += step(12, "cat old-branches.txt", OLD + "\n" + noise("old", 5))
    messages += [] if old_last else step(13, "true", "done")
    Path("t.jsonl").write_text("".join(json.dumps(message) + "\n" for message in messages))


@pytest.fixture
def ids(acmctl):
    def add(*words):
        return acmctl("memory", "add", *words, "--ledger", "l.jsonl", "--json").rows[0]["id"]

    return (
        add("branch", "main", "--evidence", OLD),
        add("branch", "trunk", "--evidence", NEW),
        add("fridays", RULE, "--kind", "constraint"),
    )


@pytest.mark.parametrize("policy", ["default", "window"])
def test_revoked_evidence_goes_and_active_evidence_stays(acmctl, ids, policy):
    write_trace()
    plain = acmctl("compact", "t.jsonl", "-b", "900", "--policy", "window").out
    assert OLD in plain and NEW not in plain and RULE not in plain
    options = ["--policy", policy, "--ledger", "l.jsonl", "-o", "o", "--lineage", "rows"]
    assert acmctl("compact", "t.jsonl", "-b", "900", *options).code == 0
    text = Path("o").read_text()
    assert OLD not in text and NEW in text and RULE in text
    rows = [json.loads(line) for line in Path("rows").read_text().splitlines()]
    assert {row["segment_id"]: row["entries"] for row in rows if "entries" in row} == {
        "s25": [ids[0]],
        "s5": [ids[1]],
        "s3": [ids[2]],
    }
    assert acmctl("verify", "o", "--lineage", "rows").code == 0


@pytest.mark.parametrize("old_last", [False, True])
@pytest.mark.parametrize("budget", [120, 160, 220, 300, 500, 2000, 5000])
def test_the_old_value_never_survives_alone(acmctl, ids, budget, old_last):
    write_trace(old_last)
    done = acmctl("compact", "t.jsonl", "-b", budget, "--ledger", "l.jsonl")
    assert done.code == 0
    assert NEW in done.out or OLD not in done.out


def test_a_pin_keeps_revoked_evidence(acmctl, ids):
    write_trace()
    Path("p.yaml").write_text("compact: {pins: [{pattern: origin/main}]}")
    text = acmctl("compact", "t.jsonl", "-b", "900", "--ledger", "l.jsonl", "--policy", "p.yaml").out
    assert OLD in text and NEW in text


def test_evidence_that_names_a_command_is_found_in_its_output(acmctl):
    write_trace()
    acmctl("memory", "add", "branch", "trunk", "--evidence", "git branch -r", "--ledger", "l.jsonl")
    assert NEW in acmctl("compact", "t.jsonl", "-b", "900", "--policy", "window", "--ledger", "l.jsonl").out


def test_stable_mode_takes_no_ledger(acmctl, ids):
    write_trace()
    assert acmctl("compact", "t.jsonl", "--stable", "--ledger", "l.jsonl").code == 2
