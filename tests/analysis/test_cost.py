import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl import Trace
from acmctl.analysis.replay import Prices, prices, replay
from acmctl.base.times import parse_time
from acmctl.policy import load_policy
from acmctl.signals.reading import from_values
from acmctl.trace.formats.usage import recorded_usage
from tests.builders import Say, chat, claude_code, codex, save, steps

pytestmark = pytest.mark.usefixtures("acmctl")  # for its empty folder
STORY = [Say("user", "Fix the build"), *steps(12)]
PREFIX = 20_000
START = 1_780_000_000


def session(pause=0, hourly=False, summary_at=None):
    """A session billed as the provider would, ten seconds a step, with a pause before its seventh request."""
    records = claude_code(STORY)
    sizes = [request.tokens for request in replay([from_values(records, "t")], [], {})[0].requests]
    cached, dropped = 0, 0
    for n, record in enumerate(records):
        record["timestamp"] = START + 5 * n + (pause if n >= 12 else 0)
        if record["type"] == "assistant":
            if n // 2 == summary_at:
                cached, dropped = PREFIX, sizes[n // 2] - 500
            if n == 13 and pause > (3600 if hourly else 300):
                cached = 0
            size = PREFIX + sizes[n // 2] - dropped
            record["message"]["usage"] = {
                "input_tokens": 0,
                "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": size - cached,
                "cache_creation": {"ephemeral_1h_input_tokens": (size - cached) * hourly},
                "output_tokens": 100,
            }
            cached = size
    if summary_at:
        boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b", "parentUuid": None}
        records[2 * summary_at + 1]["parentUuid"] = "b"
        records.insert(2 * summary_at + 1, boundary)
    return records


def parts(records, **options):
    return {row.part: row for row in Trace(save("t.jsonl", records)).inspect(**options).costs}


def counts(records):
    trace = from_values(records, "t")
    usages = recorded_usage(trace.episodes[0], trace.format)
    return [(usage.input, usage.cache_read, usage.cache_write, usage.output) for usage in usages]


def rows_of(records, *budgets):
    return Trace(save("t.jsonl", records)).replay(budgets or "200k").rows


def test_each_part_has_its_own_price():
    records = claude_code(STORY[:2])
    records[1]["message"]["usage"] = {
        "input_tokens": 1000,
        "cache_read_input_tokens": 100_000,
        "cache_creation_input_tokens": 30_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 10_000},
        "output_tokens": 2000,
    }
    dollars = {part: row.dollars for part, row in parts(records).items()}
    assert dollars == {"input": 0.005, "cache_read": 0.05, "cache_write": 0.125 + 0.1, "output": 0.05, "expired": 0}


def test_a_reply_in_pieces_is_billed_once_with_its_last_count():
    records = session()[:2]
    piece = json.loads(json.dumps(records[1])) | {"uuid": "more", "parentUuid": "u1"}
    piece["message"] |= {"content": [{"type": "text", "text": "More."}]}
    piece["message"]["usage"]["output_tokens"] = 250
    assert counts([*records, piece]) == [(*counts(records)[0][:3], 250)]


def test_codex_repeats_and_running_totals_are_not_added():
    def event(total):
        last = {"input_tokens": 900, "cached_input_tokens": 600, "output_tokens": 50, "reasoning_output_tokens": 20}
        info = {"last_token_usage": last, "total_token_usage": {"input_tokens": total}} if total else None
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    assert counts([*codex(STORY[:3]), *map(event, [0, 900, 900, 1800])]) == [(300, 600, 0, 50)] * 2


@pytest.mark.parametrize("usage", [None, "many", {"output_tokens": "5"}, {"output_tokens": -1}, {"input_tokens": 9000}])
def test_usage_that_is_no_bill_is_left_out(usage):
    records = claude_code(STORY[:2])
    records[1]["message"]["usage"] = usage
    assert parts(records) == {}


def test_a_subagent_is_billed_apart_and_does_not_set_the_prefix():
    records = session()
    reply = {"id": "sub", "model": "claude-haiku-4-5", "usage": {"input_tokens": 90_000, "output_tokens": 2000}}
    records.insert(1, {"type": "progress", "data": {"agentId": "a", "message": {"message": reply}}})
    costs = Trace(save("t.jsonl", records)).inspect().costs
    assert sum(row.dollars for row in costs if row.subagents) == pytest.approx(0.1)
    assert rows_of(records)[0].totals.tokens_per_step == rows_of(session())[0].totals.tokens_per_step


@pytest.mark.parametrize(
    ("pause", "hourly", "extra"), [(200, False, 0), (600, False, 1.15), (600, True, 0), (4000, True, 1.9)]
)
def test_a_pause_costs_only_when_it_outlasts_the_cache(pause, hourly, extra):
    records = session(pause, hourly)
    expired, requests = parts(records)["expired"], rows_of(records)[0].requests
    assert expired.tokens == (requests[5].tokens if extra else 0)
    assert expired.dollars == pytest.approx(expired.tokens * extra * 5e-6, abs=1e-6)
    assert [request.number for request in requests if not request.cached] == ([1, 7] if extra else [1])


@pytest.mark.parametrize("options", [{}, {"pause": 600}, {"pause": 4000, "hourly": True}, {"summary_at": 8}])
def test_the_first_row_costs_what_was_recorded(options):
    records = session(**options)
    billed, row = parts(records), rows_of(records)[0]
    recorded = billed["cache_read"].dollars + billed["cache_write"].dollars
    assert sum(request.dollars for request in row.requests[:12]) == pytest.approx(recorded, rel=1e-4)
    assert row.label == ("client's compaction" if "summary_at" in options else "no compaction")


def test_a_replay_far_from_the_record_says_so():
    records = session()
    assert not any("rough" in note for note in Trace(save("t.jsonl", records)).replay().notes)
    for record in records[3::2]:
        record["message"]["usage"] |= {"input_tokens": 30_000}
    assert any("rough for 1 of 1 trace" in note for note in Trace(save("t.jsonl", records)).replay().notes)


def test_a_fixed_budget_holds_the_clients_prefix_too():
    none, _, stable, *_, too_small = rows_of(session(), PREFIX + 3000, PREFIX - 1)
    assert PREFIX < max(request.tokens for request in stable.requests) <= PREFIX + 3000 < none.requests[-1].tokens
    assert too_small.totals.over_budget == 13 and too_small.totals.cost_per_step == none.totals.cost_per_step


def test_a_plus_budget_is_room_above_the_clients_prefix():
    _, *rows = rows_of(session(), "+3k", PREFIX + 3000)
    sizes = [[request.tokens for request in row.requests] for row in rows]
    assert sizes[:2] == sizes[2:] and rows[1].totals.compactions and not rows[1].totals.over_budget


def test_a_plus_budget_is_room_above_the_system_text(acmctl):
    save("t.jsonl", [{"role": "system", "content": "rule " * 5000}, *chat(STORY)])
    *_, stable = acmctl("replay", "t.jsonl", "--budget", "+3k", "--json").rows
    assert (stable["budget"], stable["on_top"], stable["over_budget"]) == (3000, True, 0)
    assert stable["compactions"] and 5000 < stable["tokens_per_step"] < 8000


def test_thrashing_is_not_called_a_saving():
    trace = Trace(save("t.jsonl", session()))
    assert "too little room" in " ".join(trace.replay(PREFIX + 600).warnings)
    assert trace.replay(PREFIX + 8000).warnings == ()


def test_a_checks_limits_hold_for_the_text_alone(acmctl):
    save("t.jsonl", session(pause=600))
    bare = replay([from_values(claude_code(STORY), "t")], [4000], {"default": load_policy("default").compact})[2].totals
    limits = {"max_tokens_per_step": bare.tokens_per_step, "max_cost_per_step": bare.cost_per_step}
    Path("t.check.yaml").write_text(f"trace: t.jsonl\nbudgets: [4k]\nreplay: {json.dumps(limits)}\n")
    assert acmctl("check", "t.check.yaml").code == 0


def test_inspect_prints_costs_under_the_users_prices(acmctl):
    Path("p.yaml").write_text('models: {"claude-*": {input: 0, output: 1000, write: 1, read: 1}}')
    other = json.loads(json.dumps(session()).replace('"msg_', '"other_'))
    save("a.jsonl", session(pause=600)), save("b.jsonl", other), save("plain.jsonl", chat(STORY))
    assert "expired in 1 pause" in acmctl("inspect", "a.jsonl").out
    assert "Cost" not in acmctl("inspect", "plain.jsonl").out
    rows = acmctl("inspect", "a.jsonl", "--prices", "p.yaml", "--json").rows
    assert sum(row["dollars"] for row in rows if row["type"] == "cost") == 1.2
    assert acmctl("inspect", "a.jsonl", "b.jsonl", "--prices", "p.yaml").out.count(" 2.40\n") == 2


def test_an_unknown_model_has_tokens_and_no_dollars(acmctl):
    save("t.jsonl", json.loads(json.dumps(session()).replace("claude-opus-4-5", "in-house")))
    done = acmctl("inspect", "t.jsonl")
    assert "1,200" in done.out and "no price: in-house" in done.err


def test_prices_follow_the_prompts_size_and_date_without_a_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("went to the network"))
    prices._find_model.cache_clear()
    before, after = parse_time("2026-02-20"), parse_time("2026-04-01")
    asked = [(1000, before), (300_000, before), (300_000, after)]
    assert [Prices().of("us.anthropic.claude-opus-4-6-v1", *request).input for request in asked] == [5, 10, 5]
    assert (Prices().of("gpt-4o").write, Prices().of("gpt-4o").read) == (1, 0.5)


def test_a_trace_without_usage_does_not_load_the_prices():
    code = "import acmctl, sys; acmctl.Trace('t.jsonl').inspect(); print('genai_prices' in sys.modules)"
    save("t.jsonl", claude_code(STORY))
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
