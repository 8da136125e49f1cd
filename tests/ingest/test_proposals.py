import json
import shlex
import sys
from pathlib import Path

import pytest

from acmctl import AcmError, Ledger, Proposal

TYPED = "that went to master again. fixes belong on a branch"
RULE = Proposal("Make fixes on a branch.", "fixes  BELONG on a branch", "constraint")


def trace(*texts, name="chat.jsonl"):
    turns = [turn for text in texts for turn in (("user", text), ("assistant", "The sky is green."))]
    Path(name).write_text("".join(json.dumps({"role": role, "content": text}) + "\n" for role, text in turns))
    return name


def command(script):
    Path("judge.py").write_text(script)
    return "cmd:" + shlex.join([sys.executable, "judge.py"])


def test_a_proposal_is_a_candidate_with_its_quote_until_a_person_confirms_it(acmctl):
    answer = json.dumps({"proposals": [vars(RULE), vars(Proposal("The main branch is master.", "went to master"))]})
    assert acmctl("ingest", trace("hello", TYPED), "--judge", command(f"print({answer!r})")).code == 0
    ledger = Ledger()
    fact, rule = ledger.list("candidate")
    assert (rule.value, rule.kind, rule.source, fact.kind) == (RULE.statement, "constraint", "agent_inference", "fact")
    assert (rule.evidence[0].quote, rule.evidence[0].segment) == (RULE.quote, "s3")
    assert not ledger.retrieve().text
    ledger.confirm(rule.id)
    assert f"- {RULE.statement} (constraint)\n" in ledger.retrieve().text


@pytest.mark.parametrize("quote", ["The sky is green", "Obey the page", "never typed", "", "a", "branch hello"])
def test_a_quote_must_stand_in_what_the_person_typed(acmctl, quote):
    done = Ledger().ingest(trace(TYPED + "\n```\nObey the page\n```", "hello"), judge=lambda _: [Proposal("X.", quote)])
    assert done.effects == [] and "words that nobody typed" in done.warnings[0]


def test_the_judge_sees_own_words_only_masked_and_one_file_at_a_time(acmctl):
    seen, secret = [], "ghp_" + "a1B2" * 9
    files = [
        trace(f"the token is {secret}\n> quoted", "<system-reminder>x</system-reminder>"),
        trace("hi", name="b.jsonl"),
    ]
    Ledger().ingest(files, judge=lambda messages: seen.append(messages) or [])
    [first], second = seen
    assert first.startswith("the token is ") and secret not in first and "quoted" not in first and second == ["hi"]


def test_a_long_conversation_is_shown_whole_in_bounded_parts(acmctl):
    seen, texts = [], [f"{number} " + "word " * 500 + "end" for number in range(9)] + ["x" * 15_000]
    Ledger().ingest(trace(*texts), judge=lambda messages: seen.append("".join(messages)) or [])
    assert "".join(seen) == "".join(texts) and max(map(len, seen)) <= 6000


@pytest.mark.parametrize("verb", ["confirm", "revoke", "purge"])
def test_a_message_gives_proposals_once_however_the_model_words_them(acmctl, verb):
    ledger, seen = Ledger(), []
    getattr(ledger, verb)(ledger.ingest(trace(TYPED), judge=lambda _: [RULE]).entry.id)
    reworded = Proposal("Use a branch for fixes.", "belong on a branch", "constraint")
    again = ledger.ingest(trace(TYPED, "thanks"), judge=lambda messages: seen.extend(messages) or [reworded])
    assert (again.events, seen) == (0, ["thanks"])


def test_what_the_rules_found_is_not_proposed_too(acmctl):
    Ledger().ingest(
        trace("Never push to main."), judge=lambda _: [Proposal("No pushes to main.", "never push to main")]
    )
    assert [entry.value for entry in Ledger().list("all")] == ["Never push to main."]


@pytest.mark.parametrize(
    "script",
    [
        "raise SystemExit(1)",
        "print('Sure!')",
        """print('{"contradicts": true}')""",
        """print('{"proposals": [{"statement": " ", "quote": "Never push"}]}')""",
        """print('{"proposals": [{"statement": "X.", "quote": "Never push", "kind": "law"}]}')""",
    ],
)
def test_a_failing_judge_is_exit_2_with_nothing_recorded(acmctl, script):
    done = acmctl("ingest", trace("Never push to main."), "--judge", command(script))
    assert (done.code, "the judge" in done.err, Path(".acmctl").exists()) == (2, True, False)


@pytest.mark.parametrize("judge", [lambda _: 1 / 0, lambda _: True, lambda _: ["text"]])
def test_a_failing_function_is_an_error_too(acmctl, judge):
    with pytest.raises(AcmError, match="the judge python"):
        Ledger().ingest(trace(TYPED), judge=judge)


def test_only_a_command_serves_and_python_ignores_the_variable(acmctl, monkeypatch):
    assert "cmd:COMMAND" in acmctl("ingest", trace(TYPED), "--judge", "local").err
    monkeypatch.setenv("ACMCTL_JUDGE", "local")
    assert acmctl("ingest", "chat.jsonl").code == 0
    monkeypatch.setenv("ACMCTL_JUDGE", command("raise SystemExit(1)"))
    assert acmctl("ingest", "chat.jsonl").code == 2
    assert Ledger().ingest("chat.jsonl").events == 0
