import json
import shutil
from pathlib import Path

import pytest

from acmctl.analysis.replay import Prices, replay
from acmctl.analysis.replay.calls import find_calls
from acmctl.analysis.replay.senders import StableSender
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.engine import compact_trace
from acmctl.compaction.planning.settings import Settings
from acmctl.policy import load_policy
from acmctl.signals.reading import from_values
from tests.builders import Say, Work, anthropic, chat, claude_code, codex, responses, save, steps

POLICY = load_policy("default").compact
STORY = [Say("user", "Fix the build"), *steps(30)]
FAILURE = Work([("make test", "Exit code 1\nFAILED tests/test_cart.py::test_total - KeyError\n1 failed")])


def rows_of(turns, budget=4000):
    return replay([from_values(chat(turns), "t")], [budget], {"default": POLICY})


@pytest.mark.parametrize("build", [chat, anthropic, responses, claude_code, codex])
def test_the_last_plan_is_that_of_compact_stable(build):
    trace = from_values(build(STORY), "t")
    settings = Settings(4000, POLICY, tokenizer_for("auto", trace.model), stable=True)
    wanted = compact_trace(trace, settings).episodes[0].plan
    stable = StableSender(trace.episodes[0], settings)
    for call in find_calls(trace.episodes[0].thread):
        assert sum(piece.tokens for piece in stable(call.end)) <= 4000
    assert wanted.end and (stable.plan.end, stable.plan.kept) == (wanted.end, wanted.kept)


def test_each_request_is_as_large_as_compact_stable_makes_it():
    for done, request in enumerate(rows_of(STORY[:15])[2].requests, 1):
        trace = from_values(chat(STORY[:done]), "t")
        plan = compact_trace(trace, Settings(4000, POLICY, tokenizer_for(), stable=True)).episodes[0].plan
        assert request.tokens == sum(map(plan.tokens_of, trace.segments))


def test_cost_follows_the_shared_prefix():
    none, window, stable = rows_of(STORY)
    first, *_, before, last = none.requests
    assert len(none.requests) == 31 and first.cost == first.tokens
    assert last.cost == pytest.approx(0.1 * before.tokens + 1.25 * (last.tokens - before.tokens))
    assert window.requests[-1].cached == 0 and window.totals.over_budget == 0
    assert 0 == none.totals.compactions < stable.totals.compactions < window.totals.compactions


def test_an_opening_that_fills_the_budget_slides_out_of_the_window():
    window = rows_of([Say("user", "word " * 5000), *STORY[1:]])[1]
    assert window.totals.over_budget == 0 and window.requests[-1].tokens > 2000


def test_only_a_quote_of_dropped_history_counts():
    found = Work([("ls", "ledger_v2.csv")])
    turns = [STORY[0], found, *STORY[1:], Work([("wc ledger_v2.csv never_seen.txt", "3")])]
    none, window, _ = rows_of(turns)
    assert window.requests[-2].quoted_dropped == ("ledger_v2.csv",)
    assert none.totals.quoted_dropped == 0


def test_a_failure_is_repeated_only_once_it_was_dropped():
    rows = rows_of([STORY[0], FAILURE, FAILURE, *STORY[1:], FAILURE])
    assert [row.totals.repeated_failures for row in rows] == [0, 1, 0]


@pytest.mark.parametrize(
    ("model", "dollars"),
    [("claude-opus-4-5-20251101", 5), ("anthropic/claude-opus-4.1", 15), ("claude-opus-4-99", None), (None, None)],
)
def test_a_model_gets_its_own_price_or_none(model, dollars):
    assert Prices().of(model).input == dollars


def test_request_bodies_add_up_under_the_users_prices(acmctl):
    Path("p.yaml").write_text("models: {mine: {input: 2, write: 1, read: 1}}")
    body = {"model": "mine", "messages": chat(STORY)}
    Path("one.json").write_text(json.dumps(body))
    other = {"model": "mine", "messages": chat([Say("user", "Another task"), *steps(4)])}
    done = acmctl("replay", "one.json", save("many.jsonl", [body, other]), "--prices", "p.yaml", "--json")
    assert [row["requests"] for row in done.rows] == [31 + 31 + 5] * 3 and "stand-ins" in done.err
    assert done.rows[0]["dollars_per_step"] == pytest.approx(done.rows[0]["tokens_per_step"] * 2e-6, rel=0.001)


def test_since_and_last_take_this_directorys_sessions(acmctl, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "claude")
    monkeypatch.setenv("CODEX_HOME", "codex")
    folder = Path("claude/projects", "".join(c if c.isalnum() else "-" for c in str(Path.cwd().resolve())))
    assert "no Claude Code or Codex session" in acmctl("replay", "--since", "7d").err
    folder.mkdir(parents=True)
    shutil.copy(save(folder / "a.jsonl", claude_code(STORY)), folder / "b.jsonl")
    assert "31 requests in 1 conversation" in acmctl("replay", "--since", "7d").out
    assert "31 requests in 1 conversation" in acmctl("replay", "--last").out


def test_a_bad_price_names_its_line(acmctl):
    Path("p.yaml").write_text("models:\n  mine: {write: -1, read: 1}")
    done = acmctl("replay", save("t.jsonl", chat(STORY)), "--prices", "p.yaml")
    assert done.code == 2 and "p.yaml:2" in done.err


@pytest.mark.parametrize(
    ("limits", "code", "said"),
    [
        ("{max_tokens_per_step: 4k, max_repeated_failures: 0}", 0, "ok"),
        ("{max_compactions: 0}", 1, "t.check.yaml:3: replay: compactions is"),
        ("{min_cache_hit: 0.99}", 1, "under the limit of 0.99"),
        ("{}", 2, "give a limit"),
    ],
)
def test_a_check_file_sets_limits(acmctl, limits, code, said):
    save("t.jsonl", chat(STORY))
    Path("t.check.yaml").write_text(f"trace: t.jsonl\nbudgets: [4k]\nreplay: {limits}\n")
    done = acmctl("check", "t.check.yaml")
    assert done.code == code and said in done.out + done.err
