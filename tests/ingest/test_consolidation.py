import json
import shlex
import sys
from pathlib import Path

import pytest

from acmctl import AcmError, Ledger, Proposal, search
from acmctl.ingest import consolidation

REDIS, SQLITE = "let us cache in Redis", "drop it, we cache in SQLite"
CALL = {"id": "call_1", "type": "function", "function": {"name": "edit", "arguments": "{}"}}
WORK = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "call_1", "content": "written"}]


def session(day, typed, reply="Noted.", work=(), before=(), **fields):
    rows = [*before, {"role": "user", "content": typed}, *work, {"role": "assistant", "content": reply}]
    stamp = {"timestamp": f"2025-03-{day:02}T10:00:00Z", **fields}
    Path(f"{day}.jsonl").write_text("".join(json.dumps(row | stamp) + "\n" for row in rows))
    return f"{day}.jsonl"


class Judge:
    """States each of its phrases wherever an exchange has it, and keeps what it was shown."""

    def __init__(self, *phrases, kind="fact", key="cache.backend", replaces=()):
        self.phrases, self.fields, self.shown = phrases, {"kind": kind, "key": key, "replaces": replaces}, []

    def __call__(self, instructions, data):
        self.shown.append(json.loads(data))
        return [
            Proposal(phrase, phrase, exchange=exchange["n"], **self.fields)
            for exchange in self.shown[-1]["exchanges"]
            for phrase in self.phrases
            if phrase in json.dumps(exchange)
        ]


def statuses(ledger=None):
    return {entry.value: entry.status for entry in (ledger or Ledger()).list("all")}


def command(script):
    Path("judge.py").write_text(script)
    return "cmd:" + shlex.join([sys.executable, "judge.py"])


@pytest.fixture
def small_prompts(monkeypatch):
    monkeypatch.setattr(consolidation, "EXCHANGE_TOKENS", 1)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_later_decision_revokes_the_earlier_in_any_order_of_files(acmctl, small_prompts, dry_run):
    judge = Judge("Redis", "SQLite")
    done = Ledger().ingest([session(2, SQLITE), session(1, REDIS)], judge=judge, dry_run=dry_run)
    assert {one.entry.value: one.entry.status for one in done.effects} == {"Redis": "revoked", "SQLite": "active"}
    assert [[entry["statement"] for entry in data["entries"]] for data in judge.shown] == [[], ["Redis"]]
    assert (done.prompts, done.tokens > 1000, Path(".acmctl").exists()) == (2, True, not dry_run)


def test_the_command_reports_its_cost_and_history_has_the_quote_as_typed(acmctl):
    answer = {"exchange": 1, "quote": "CACHE in redis", "key": "cache", "statement": "Redis.", "kind": "fact"}
    judge = command(f"print({json.dumps({'statements': [answer]})!r})")
    done = acmctl("ingest", session(1, "let us cache in `Redis`"), "--judge", judge)
    assert (done.code, "answered 1 prompt," in done.err) == (0, True)
    assert [(one.status, one.evidence.quote) for one in Ledger().history("cache")] == [("active", "cache in `Redis")]


def test_a_statement_replaces_other_keys(acmctl):
    Ledger().add("redis.port", "6379", at="2025-01-01")
    Ledger().ingest(session(2, SQLITE), judge=Judge("SQLite", replaces=("redis.port",)))
    assert statuses() == {"6379": "revoked", "SQLite": "active"}


@pytest.mark.parametrize(
    ("typed", "reply"),
    [("what now", "I use Redis."), ("see\n```\nuse Redis\n```", "Seen."), ("Redis " + "log line\n" * 400, "Seen.")],
)
def test_the_agents_words_and_pastes_make_only_candidates(acmctl, typed, reply):
    Ledger().ingest(session(1, typed, reply), judge=Judge("Redis"))
    assert statuses() == {"Redis": "candidate"}


def test_an_option_that_the_user_chose_is_theirs(acmctl):
    offer = [{"role": "user", "content": "We need a cache."}, {"role": "assistant", "content": "Shall I use Redis?"}]
    answer = [Proposal("Redis", "use Redis", "fact", "cache", 2)]
    assert Ledger().ingest(session(1, "yes", before=offer), judge=lambda *_: answer).entry.status == "active"


@pytest.mark.parametrize(
    ("kind", "work", "status"), [("fact", WORK, "revoked"), ("fact", (), "active"), ("constraint", WORK, "active")]
)
def test_an_agents_report_ends_only_a_fact_and_only_after_work(acmctl, kind, work, status):
    files = [session(1, REDIS), session(2, "the cache is slow", "I moved it to SQLite.", work)]
    Ledger().ingest(files, judge=Judge("Redis", "SQLite", kind=kind))
    assert statuses() == {"Redis": status, "SQLite": "candidate"}


def test_an_exchange_is_shown_once_even_if_it_gave_nothing_or_was_copied_or_purged(acmctl):
    judge, files = Judge("Redis"), [session(1, REDIS), session(2, "hello")]
    Path("copy.jsonl").write_text(Path(files[0]).read_text())
    Ledger().ingest([*files, "copy.jsonl"], judge=judge)
    Ledger().purge("cache.backend")
    assert Ledger().ingest(files, judge=judge).prompts == 0
    assert ([len(data["exchanges"]) for data in judge.shown], statuses()) == ([2], {})


RULE = "From now on, never deploy on the billing host."


@pytest.mark.parametrize("fields", [{}, {"timestamp": None}])
def test_what_was_purged_before_it_was_judged_is_not_shown(ledger, fields):
    files = [session(1, RULE, "I will keep off the billing host.", **fields), session(2, REDIS)]
    ledger.ingest(files)
    ledger.purge(ledger.list("all")[0].id)
    ledger.ingest(files, judge=(judge := Judge("billing host", "Redis")))
    assert (statuses(ledger), "billing" in json.dumps(judge.shown)) == ({"Redis": "active"}, False)


def test_a_purge_while_the_judge_reads_holds(ledger):
    def judge(instructions, data):
        ledger.purge(ledger.list("all")[0].id)
        return Judge("billing host")(instructions, data)

    with pytest.raises(AcmError, match="purged while"):
        ledger.ingest(session(1, RULE), judge=judge)
    assert statuses(ledger) == {}


def test_a_customers_purge_keeps_only_their_own_words_from_the_judge(ledger):
    ann, bob, file = ledger.within({"user": "ann"}), ledger.within({"user": "bob"}), session(1, RULE)
    ann.ingest(file)
    ann.purge(ann.list("all")[0].id)
    assert [view.ingest(file, judge=Judge("billing host")).prompts for view in (ann, bob)] == [0, 1]


def test_search_marks_the_decision_that_a_judge_found_overturned(ledger, monkeypatch):
    monkeypatch.setenv("ACMCTL_LEDGER", str(ledger.path))
    ledger.ingest(files := [session(1, REDIS), session(2, SQLITE)], judge=Judge("cache in Redis", "cache in SQLite"))
    rows = {row.text: row for row in search("cache", files)}
    assert (rows[REDIS].status, "SQLite" in rows[REDIS].why, rows[SQLITE].status) == ("revoked", True, "latest")
    ledger.purge("cache.backend")
    assert not {REDIS, SQLITE} & {row.text for row in search("cache", files)}


def test_an_invented_quote_voids_its_prompt_alone_and_the_next_run_carries_on(acmctl, small_prompts):
    honest, files = Judge("Redis", "SQLite"), [session(1, REDIS), session(2, SQLITE)]

    def liar(instructions, data):
        return honest(instructions, data) + [Proposal("X.", "use Mongo", "fact", "db", 1)] * (SQLITE in data)

    with pytest.raises(AcmError, match=r"use Mongo.*1 of 2 prompts"):
        Ledger().ingest(files, judge=liar)
    assert statuses() == {"Redis": "active"}
    assert Ledger().ingest(files, judge=honest).prompts == 1
    assert statuses() == {"Redis": "revoked", "SQLite": "active"}


def test_a_judge_may_mend_its_quote(acmctl):
    def judge(instructions, data):
        return [Proposal("Redis", "in Redis" if "use Mongo" in instructions else "use Mongo", "fact", "cache", 1)]

    assert (Ledger().ingest(session(1, REDIS), judge=judge).prompts, statuses()) == (2, {"Redis": "active"})


def test_tenants_share_no_prompt_and_secrets_are_masked(acmctl):
    secret, judge = "ghp_" + "a1B2c3" * 6, Judge("Redis", "SQLite")
    files = [session(1, f"{REDIS} {secret}", firm="a"), session(2, SQLITE, firm="b")]
    Ledger().ingest(files, scope="tenant=@firm", judge=judge)
    first, second = map(json.dumps, judge.shown)
    assert (secret in first, "SQLite" in first, "Redis" in second) == (False, False, False)
    assert statuses() == {"Redis": "active", "SQLite": "active"}


def test_a_customer_sets_no_constraint_and_replaces_none(acmctl):
    Ledger().add("cache.backend", "Redis", kind="constraint", source="system", scope="tenant=a", at="2025-01-01")
    view = Ledger().within("tenant=a")
    assert view.ingest(session(2, SQLITE), judge=Judge("SQLite", kind="constraint")).entry.kind == "preference"
    assert statuses(view) == {"Redis": "active", "SQLite": "candidate"}


def test_the_nearest_entries_are_shown_when_not_all_fit(acmctl, monkeypatch):
    monkeypatch.setattr(consolidation, "ENTRY_TOKENS", 25)
    for key, value in [("lunch", "Soup."), ("cache.backend", "Redis."), ("editor", "Vim.")]:
        Ledger().add(key, value)
    Ledger().ingest(session(2, SQLITE), judge=(judge := Judge()))
    assert [entry["key"] for entry in judge.shown[0]["entries"]] == ["cache.backend"]


@pytest.mark.parametrize("script", ["raise SystemExit(3)", "print('no')", """print('{"proposals": []}')"""])
def test_a_failing_command_is_exit_2_with_nothing_recorded(acmctl, script):
    done = acmctl("ingest", session(1, REDIS), "--judge", command(script))
    assert (done.code, "the judge" in done.err, statuses()) == (2, True, {})


@pytest.mark.parametrize("judge", [lambda *_: 1 / 0, lambda *_: "no", lambda *_: ["text"], lambda messages: []])
def test_a_failing_function_is_an_error_too(acmctl, judge):
    with pytest.raises(AcmError, match="the judge python"):
        Ledger().ingest(session(1, REDIS), judge=judge)


def test_a_judge_that_cannot_write_is_refused(acmctl):
    assert "cmd:COMMAND" in acmctl("ingest", session(1, REDIS), "--judge", "local").err
