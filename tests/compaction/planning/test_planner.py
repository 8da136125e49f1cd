import json

import pytest

import acmctl
from tests.conftest import SAMPLES


def sample(name):
    return [json.loads(line) for line in (SAMPLES / name).read_text("utf-8").splitlines()]


def sent(result):
    return json.dumps(result.messages, ensure_ascii=False)


def policy(tmp_path, text):
    (tmp_path / "policy.yaml").write_text(f"compact:\n  {text}\n")
    return tmp_path / "policy.yaml"


@pytest.fixture(scope="module")
def coding():
    return sample("coding_run.jsonl")


@pytest.mark.parametrize("name", ["default", "coding"])
@pytest.mark.parametrize(
    "text",
    [
        "Never force-push",
        "Never use float for money",
        "assert_journal_balanced",
        "pytest -v tests/integration/test_credit_notes.py",
        "MissingRateError: no EUR/",
        "BILL-4163: fix the credit note tests, which still fail",
    ],
)
def test_a_small_budget_keeps_rules_failures_and_the_plan(coding, name, text):
    assert text in sent(acmctl.compact(coding, "3k", name))


def test_the_window_policy_keeps_only_the_request_and_the_newest_steps(coding):
    result = acmctl.compact(coding, "3k", "window")
    assert "Never force-push" not in sent(result)
    assert "Do the image and staging first" in sent(result)
    assert {row["action"] for row in result.lineage if row["kind"] == "result"} == {"keep", "drop"}


def test_the_support_policy_keeps_ids_amounts_and_promises():
    text = sent(acmctl.compact(sample("support_ko.jsonl"), "2.5k", "support"))
    for fact in ("ORD-20250602-7731", "CS-58214", "RF-90317", "689,000원", "승인 결과를 문자로 알려 드리겠습니다"):
        assert fact in text


@pytest.mark.parametrize("budget", [2_000, 8_000, 32_000, 70_000])
def test_a_plain_run_fills_the_budget(coding, budget):
    assert 0.95 * budget < acmctl.compact(coding, budget).tokens <= budget


def test_a_pinned_pattern_survives_where_it_would_not(coding, tmp_path):
    noise = next(m["content"] for m in coding if "Successfully installed" in (m.get("content") or ""))
    line = noise.splitlines()[20]
    pin = policy(tmp_path, "pins: [{pattern: " + json.dumps("^" + "".join(f"\\U{ord(c):08x}" for c in line)) + "}]")
    assert json.dumps(line, ensure_ascii=False)[1:-1] not in sent(acmctl.compact(coding, "2k"))
    assert json.dumps(line, ensure_ascii=False)[1:-1] in sent(acmctl.compact(coding, "2k", pin))


def test_pins_that_cannot_fit_name_the_smallest_budget(coding, tmp_path):
    pin = policy(tmp_path, "pins: [{tool: read_*, kind: result}]")
    with pytest.raises(acmctl.BudgetError, match="what the policy pins") as refusal:
        acmctl.compact(coding, 500, pin)
    rows = acmctl.compact(coding, refusal.value.needed, pin).lineage
    assert {row["action"] for row in rows if row.get("tool") == "read_file" and row["kind"] == "result"} == {"keep"}


def test_a_cap_bounds_each_result_of_its_tool(coding, tmp_path):
    rows = acmctl.compact(coding, "32k", policy(tmp_path, "tools: {bash: {cap: 500}}")).lineage
    assert 300 < max(row["tokens_after"] for row in rows if row.get("tool") == "bash") < 560


def test_text_past_its_greatest_age_is_dropped_with_that_reason(coding, tmp_path):
    rows = acmctl.compact(coding, "32k", policy(tmp_path, "tools: {read_file: {max_age: 0}}")).lineage
    reads = [row for row in rows if row.get("tool") == "read_file"]
    assert reads
    assert all(not row["kept"] and "max_age" in row["reason"] for row in reads)


def step(number, tool, arguments, output):
    call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output},
    ]


def test_an_old_view_of_a_file_gives_way_to_the_new_one():
    code = "".join(f"def handler_{n}(request): return respond(request, {n})\n" for n in range(60))
    messages = [{"role": "user", "content": "Raise the limit."}]
    messages += step(1, "read", {"path": "app.py"}, code + "RATE_LIMIT_PER_MINUTE = 10\n")
    messages += step(2, "read", {"path": "app.py"}, code + "RATE_LIMIT_PER_MINUTE = 99\n")
    messages += step(3, "bash", {"command": "true"}, "done")
    result = acmctl.compact(messages, 1200)
    assert "MINUTE = 99" in sent(result)
    assert "MINUTE = 10" not in sent(result)
    assert result.lineage[2]["reason"] == "a view of a file that s5 replaces"


def test_one_huge_result_does_not_push_out_the_users_rule():
    messages = [{"role": "user", "content": "Never force-push. " * 20}, {"role": "assistant", "content": "Noted."}]
    messages += [{"role": "user", "content": "Now print the whole log, every line of it, so that we can look it over."}]
    messages += step(1, "bash", {"command": "cat big.log"}, "".join(f"request {n} served\n" for n in range(9000)))
    assert "Never force-push. " * 20 in sent(acmctl.compact(messages, "4k"))


def test_a_request_larger_than_the_budget_leaves_room_for_the_newest_step():
    messages = [{"role": "user", "content": "".join(f"pasted line {n}\n" for n in range(9000))}]
    messages += step(1, "bash", {"command": "ls"}, "".join(f"file_{n}.py\n" for n in range(40)))
    result = acmctl.compact(messages, "4k")
    assert result.messages[-1] == messages[-1]
    assert "the current request did not fit whole" in result.warnings[0]


def test_stable_mode_leaves_room_to_grow_when_typed_text_fills_the_budget():
    compactor, messages, before, compactions = acmctl.Compactor("6k"), [], [], 0
    for turn in range(60):
        messages += [{"role": "user", "content": " ".join(f"row {turn}.{n}" for n in range(40))}]
        now = compactor(messages).messages
        compactions, before = compactions + (now[: len(before)] != before), now
        messages += [{"role": "assistant", "content": "Noted."}]
    assert 0 < compactions < 12
