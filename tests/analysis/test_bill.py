import json
import os
import re
from pathlib import Path

import pytest

import acmctl as api
from tests.analysis.test_cost import PREFIX, START, STORY, session
from tests.builders import Say, chat, claude_code, codex, load, save, steps

pytestmark = pytest.mark.usefixtures("acmctl")  # for its empty home
DAY = 86_400
EVER = ("--since", "2020-01-01")


def keep(records, name="one", project=".", ids="msg"):
    """Store the records where Claude Code would."""
    cwd = Path(project).resolve()
    file = Path.home() / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(cwd)) / f"{name}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    records = json.loads(json.dumps(records).replace('"msg_', f'"{ids}_'))
    return save(file, [record | {"cwd": str(cwd)} for record in records])


def dollars(records):
    """Opus 4.5's list prices, by hand."""
    rates = {"cache_read_input_tokens": 0.5, "cache_creation_input_tokens": 6.25, "output_tokens": 25}
    usages = [record.get("message", {}).get("usage", {}) for record in records]
    total = sum(usage.get(key, 0) * rate for usage in usages for key, rate in rates.items())
    return pytest.approx(total / 1e6, abs=1e-5)


def test_a_request_counts_once_however_many_forks_hold_it(acmctl):
    keep(session()[:9]), keep(session(), "fork"), keep(session(), "other", ids="other")
    total = api.bill().total
    assert (total.requests, total.dollars) == (24, dollars(session() * 2))
    assert acmctl("replay", *EVER, "--json").rows[0]["dollars"] == total.dollars
    assert acmctl("inspect", *EVER).out.startswith(f"${total.dollars:.2f} for 24 requests")


def test_a_folders_cost_counts_what_forks_share_once(acmctl):
    keep(session()[:9])
    fork = keep(session(), "fork")
    costs = [acmctl("inspect", path).out.partition("Cost of the recorded usage")[2] for path in (fork, fork.parent)]
    assert "total" in costs[0] and costs[0] == costs[1]


def test_only_requests_since_that_time_count():
    records = session(pause=3 * DAY)
    keep(records)
    bill, replayed = api.bill(since="2026-05-30"), api.replay(since="2026-05-30")
    assert (bill.total.requests, bill.total.dollars) == (6, dollars(records[12:]))
    assert replayed.rows[0].dollars == bill.total.dollars and replayed.rows[0].totals.requests == 7
    assert [day.requests for day in api.bill().days] == [6, 6]


def test_context_that_is_read_again_includes_what_a_pause_had_sent_again():
    records = session(pause=600)
    keep(records)
    usages = [record["message"]["usage"] for record in records[1::2]]
    read = sum(usage["cache_read_input_tokens"] for usage in usages)
    resent = usages[5]["cache_read_input_tokens"] + usages[5]["cache_creation_input_tokens"]
    total = api.bill().total
    assert total.reread_tokens == read + resent
    assert total.reread_dollars == pytest.approx((0.5 * read + 6.25 * resent) / 1e6, abs=1e-6)


def test_a_subagent_counts_once_though_its_parent_logs_it_too_and_has_been_idle():
    own = [record | {"isSidechain": True, "agentId": "a"} for record in session()[:4]]
    logged = {"type": "progress", "data": {"agentId": "a", "message": {"message": own[1]["message"] | {"id": "sub_1"}}}}
    parent = keep([*session(), logged])
    keep(own, "one/subagents/agent-a", ids="sub")
    bill = api.bill()
    assert (bill.total.requests, bill.subagents.requests, bill.subagents.dollars) == (14, 2, dollars(own))
    assert api.replay().rows[0].dollars == bill.total.dollars
    os.utime(parent, (START - 9 * DAY,) * 2)
    assert api.bill(since="2026-05-27").total.requests == 2


def test_codex_sessions_with_equal_counts_are_two_but_a_subagents_copy_is_not():
    def rollout(name, turn, **header):
        counts = {"input_tokens": 900, "cached_input_tokens": 600, "output_tokens": 50}
        info = {"last_token_usage": counts, "total_token_usage": counts}
        records = codex(STORY[:2])
        records[0]["payload"] |= {"cwd": str(Path.cwd()), **header}
        records.append({"type": "turn_context", "payload": {"turn_id": turn, "model": "gpt-5"}})
        records.append({"type": "event_msg", "payload": {"type": "token_count", "info": info}})
        (folder := Path.home() / ".codex/sessions").mkdir(parents=True, exist_ok=True)
        save(folder / f"rollout-{name}.jsonl", records)

    rollout("a", "t1"), rollout("b", "t1", source={"subagent": "x"}), rollout("c", "t2", source={"subagent": "x"})
    bill = api.bill()
    assert (bill.total.requests, bill.subagents.requests) == (2, 1)


def test_all_takes_every_project(acmctl):
    Path("other").mkdir()
    keep(session()), keep(session()[:4], project="other", ids="other")
    assert api.bill().total.requests == 12
    rows = [row for row in acmctl("inspect", "--all", "--json").rows if row["type"] == "project"]
    assert [(row["name"], row["requests"]) for row in rows] == [(str(Path.cwd()), 12), (str(Path.cwd() / "other"), 2)]


def test_a_model_without_a_price_is_named_and_the_rest_is_totalled(acmctl):
    keep(session()), keep(json.loads(json.dumps(session()).replace("claude-opus-4-5", "in-house")), "two", ids="two")
    for command, row in (("inspect", "bill"), ("replay", None)):
        done = acmctl(command, *EVER, "--json")
        assert (done.rows[0].get("type"), done.rows[0]["dollars"]) == (row, dollars(session()))
        assert "in-house" in done.err


def test_a_session_that_cannot_be_read_is_not_left_out_in_silence(acmctl):
    keep(session()).with_name("bad.jsonl").write_text('{"parentUuid" oops\nnot json\n')
    done = acmctl("inspect", *EVER)
    assert done.code == 2 and "12 requests" in done.out and "bad.jsonl" in done.err
    assert "bad.jsonl" in api.bill().warnings[0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("inspect", "--since", "1d"), "nothing to total"),
        (("replay", "--since", "1d"), "earlier --since"),
        (("inspect", "--all", "--last"), "Keep one"),
        (("replay", "--all", "t.jsonl"), "goes with no path"),
        (("replay", "--all", "--at", "20k"), "not above the budget of 32,000"),
    ],
)
def test_refusals(acmctl, arguments, said):
    keep(session())
    done = acmctl(*arguments)
    assert done.code == 2 and said in done.err


def test_the_plugin_compacts_to_its_budget_when_the_context_reaches_the_size():
    keep(session())
    recorded, _, proxy, plugin = api.replay(budget="2k", at=PREFIX + 4000).rows
    sizes = [request.tokens for request in plugin.requests]
    first = next(n for n, request in enumerate(recorded.requests) if request.tokens >= PREFIX + 4000)
    assert sizes[:first] == [request.tokens for request in recorded.requests[:first]]
    assert PREFIX + 1500 < sizes[first] <= PREFIX + 2000 and max(sizes) < PREFIX + 4000
    assert plugin.requests[first].cached < PREFIX + 2000 and plugin.totals.compactions > 1
    assert (proxy.dollars, proxy.saved) == (recorded.dollars, 0)  # it never had to compact
    assert plugin.dollars != recorded.dollars
    assert plugin.saved == pytest.approx(1 - plugin.dollars / recorded.dollars, abs=1e-4)


def test_a_session_that_was_already_sent_small_does_not_save_twice():
    records = session()
    for record in records[3::2]:
        record["message"]["usage"] |= {"cache_read_input_tokens": PREFIX, "cache_creation_input_tokens": 10}
    keep(records)
    assert api.replay(budget="+3k").rows[2].saved <= 0


def test_a_compacted_and_resumed_session_counts_each_request_once(acmctl):
    records = session()
    original = keep(records[:17])
    resumed = api.Trace(original).compact("2k", new_session=True).output
    later = records[17:]
    later[0]["parentUuid"] = next(record["uuid"] for record in reversed(load(resumed)) if "uuid" in record)
    for record in later[::2]:
        record["message"]["usage"]["cache_read_input_tokens"] -= 2500
    with resumed.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in later)
    first = acmctl("replay", *EVER, "--json").rows[0]
    assert (first["requests"], first["dollars"], first["compactions"]) == (13, dollars(records), 1)
    assert api.bill().total.dollars == first["dollars"]


@pytest.mark.parametrize(("system", "limit"), [(0, 64_000), (30_000, 78_000)])
def test_without_a_budget_replay_prices_the_proxys_default(system, limit):
    turns = chat([Say("user", "Go"), *steps(170)])
    save("t.jsonl", [{"role": "system", "content": "rule " * system}, *turns])
    whole, _, proxy = api.Trace("t.jsonl").replay().rows
    assert whole.requests[-1].tokens > limit
    assert limit - 1000 < max(request.tokens for request in proxy.requests) <= limit + 20


def test_what_the_clients_summary_lost_is_not_claimed_to_be_nothing(acmctl):
    save("t.jsonl", session(summary_at=8))
    client, *_, proxy = acmctl("replay", "t.jsonl", "--json").rows
    assert (client["quoted_dropped"], client["repeated_failures"], proxy["quoted_dropped"]) == (None, None, 0)
    assert "Reading dropped text again is not priced" in acmctl("replay", "t.jsonl").out


def test_a_new_session_is_set_beside_what_the_client_now_sends(acmctl):
    file = keep(session(summary_at=11))
    total = api.Trace(file).inspect().total
    done = acmctl("compact", "--last", "--new-session", "--budget", "3k")
    assert total.current_tokens < 2000 < 3000 < total.tokens
    assert f"\n{total.current_tokens:,} -> " in done.err and "larger than what the client now sends" in done.err
    small = int(re.search(r"-> ([\d,]+) tokens", done.err)[1].replace(",", ""))
    again = api.Trace.last().compact("1k", new_session=True)
    assert again.tokens_before == small and not any("now sends" in warning for warning in again.warnings)


@pytest.mark.parametrize(
    ("records", "title"),
    [
        ([], "Fix the build"),
        ([{"type": "ai-title", "aiTitle": "Build repair"}], "Build repair"),
        ([{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Build repair"}], "Mine"),
    ],
)
def test_a_compacted_session_has_a_title_of_its_own(records, title):
    file = keep([*claude_code(STORY), *(record | {"sessionId": "one"} for record in records)])
    for budget in ("3k", "2k"):
        file = api.Trace(file).compact(budget, new_session=True).output
        last, verified = load(file)[-1], api.Trace(file).verify()
        assert (last["type"], last["sessionId"]) == ("custom-title", file.stem)
        assert re.fullmatch(rf"\[compacted to [\d.]+k\] {title}", last["customTitle"])
        assert verified.ok and not verified.appended
