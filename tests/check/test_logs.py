"""Check files over an existing ledger and logged prompts."""

import json
from pathlib import Path

import pytest

from acmctl import Ledger, run_checks


def log(name, text, role="system", **fields):
    Path("logs").mkdir(exist_ok=True)
    turns = [{"role": role, "content": text}, {"role": "user", "content": "Send my order", **fields}]
    Path("logs", name).write_text("".join(json.dumps(turn) + "\n" for turn in turns))


def found(more=""):
    Path("a.check.yaml").write_text(f"trace: logs/*.jsonl\nmemory: {{ledger: memory.jsonl, {more}}}\n")
    return [(one.rule, one.level, one.message.partition(":")[0]) for one in run_checks("a.check.yaml").findings]


@pytest.fixture
def memory(acmctl):
    ledger = Ledger("memory.jsonl", scope="user=ann")
    ledger.revoke(ledger.add("Lives in Oslo").entry.id)
    for plan in ("basic", "basic plus"):
        ledger.add("plan", plan)
    return ledger


@pytest.mark.parametrize(
    ("text", "role", "fields", "stale"),
    [
        ("You help.\n<known>\n- Lives in Oslo\n</known>", "system", {}, True),
        ("Known:\n- lives in Oslo", "user", {}, True),
        ("- plan: basic", "system", {}, True),
        ("- plan: basic plus", "system", {}, False),
        ("Use basic words.", "system", {}, False),
        ("My sister lives in Oslo", "user", {}, False),
        ("- Lives in Oslo", "system", {"timestamp": "2026-01-01T00:00:00Z"}, False),
    ],
)
def test_a_revoked_memory_is_found_where_a_program_put_it_since(memory, text, role, fields, stale):
    log("clean.jsonl", "You help.")
    log("one.jsonl", text, role, **fields)
    before = memory.path.read_bytes()
    assert found() == [("revoked", "error", "logs/one.jsonl")] * stale
    assert memory.path.read_bytes() == before


def test_the_scope_says_whose_prompt_it_is(memory):
    memory.add("Lives in Oslo", scope="user=bo")
    for user in ("ann", "bo"):
        log(f"{user}.jsonl", "- Lives in Oslo", user_id=user)
    assert {level for _, level, _ in found()} == {"note"}
    assert found("scope: user=@user_id") == [("revoked", "error", "logs/ann.jsonl")]


def test_queries_run_on_the_ledger_and_a_glob_must_match(memory):
    assert [rule for rule, _, _ in found()] == ["bad-input"]
    log("clean.jsonl", "You help.")
    assert [rule for rule, _, _ in found("queries: [{scope: user=ann, must: [Oslo]}]")] == ["must"]


def test_what_a_trace_holds_starts_no_command_and_no_escape_sequence(acmctl):
    call = "c\n::error::x ##[error]y \x9b31m"
    Path("t.jsonl").write_text(
        f'{{"role": "user", "content": "Hi"}}\n{json.dumps({"role": "tool", "tool_call_id": call, "content": "ok"})}\n'
    )
    plain, rows = acmctl("check", "t.jsonl"), acmctl("check", "t.jsonl", "--json")
    assert "error::x" in plain.out
    assert not any(line.strip().startswith("::") or "##[" in line for line in plain.out.splitlines())
    assert ("\x9b" in plain.out + rows.out, call in rows.rows[0]["message"]) == (False, True)
    assert "\x9b" not in acmctl("memory", "add", "k", "\x9b31m", "--json").out
