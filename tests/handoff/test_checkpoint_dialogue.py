import pytest

from acmctl.base.tokens import tokenizer_for
from acmctl.handoff.checkpoint import find_items, make_checkpoint
from tests.signals.talk import Call, agent, busy, shell, talk, user

ASK = user("Move the invoices to the new storage.")
QUESTION, ANSWER = "Which region should hold them?", "Dublin, but leave the archive in Oslo"
FILLER = "The reader and the writer were both checked against the old files.\n" * 60
CHATTER = [turn for n in range(30) for turn in (user(f"Now look at the storage of part {n}."), agent(FILLER))]


def page(*turns, budget=2000):
    return make_checkpoint(talk(*turns), budget, tokenizer_for()).markdown


def found(*turns, type, status=...):
    return [item.quote for item in find_items(talk(*turns)) if item.type == type and status in (..., item.status)]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        (
            "AskUserQuestion",
            f'User has answered your questions: "{QUESTION}"="{ANSWER}". You can now continue with it.',
        ),
        ("request_user_input", f'{{"answers": {{"region": {{"answers": ["{ANSWER}"]}}}}}}'),
        ("ask_user", f"User responded: {ANSWER}"),
    ],
)
def test_an_answer_to_a_question_tool_stays_with_its_question(tool, result):
    text = page(ASK, Call(tool, {"questions": [{"question": QUESTION}]}, result), agent("Moved."), *CHATTER)
    assert (text.count(QUESTION), text.count(ANSWER)) == (1, 1)
    assert "You can now" not in text


def test_a_refused_call_has_its_reason_and_has_changed_nothing():
    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nAudit needs it"
    turns = ASK, shell("rm old/ledger.db", refusal), *busy(5)
    assert found(*turns, type="decision", status="refused") == ["rm old/ledger.db", "Audit needs it"]
    assert found(*turns, type="file") == found(*turns, type="attempt", status="failed") == []
    assert found(*turns[:2], type="waiting") == ["Audit needs it"]


def test_a_letter_comes_with_its_question_and_its_option():
    options = agent(f"Two ways.\n{FILLER}a) Copy them all\nb) Copy on first read\n{FILLER}Which do you want?")
    text = page(ASK, options, user("b"), agent("Done."), *CHATTER[:4], budget=900)
    assert text.index("Which do you want?") < text.index("`b`") < text.index("`b) Copy on first read`")


@pytest.mark.parametrize("budget", range(200, 1500, 130))
def test_an_earlier_yes_never_stands_without_its_question(budget):
    asked = [(agent(f"{FILLER}Drop table t{n}?"), user(f"yes {n}"), shell("true")) for n in range(9)]
    text = page(ASK, *(turn for turns in asked for turn in turns), agent("Done."), *CHATTER[:2], budget=budget)
    assert [n for n in range(9) if f"`yes {n}`" in text and f"Drop table t{n}?" not in text] == []
    assert budget < 1000 or "`yes 7`" in text


def test_a_background_task_is_listed_until_it_ends():
    start = shell("pytest tests/slow", "Command running in background with ID: bq41.")
    assert "`bq41`\n  - (s2) `pytest tests/slow`" in page(ASK, start, agent("Started."), *CHATTER)
    assert found(ASK, start, type="verification") == []
    end = user("<task-notification><task-id>bq41</task-id><status>completed</status></task-notification>")
    assert "bq41" not in page(ASK, start, agent("Started."), end, agent("It passed."))


@pytest.mark.parametrize("pause", [[], [agent("Three are done.")]], ids=["interrupting", "between turns"])
def test_the_standing_task_is_whole_beside_the_last_aside(pause):
    verbs = ["pick", "reproduce", "branch for", "fix", "review", "polish", "publish", "tick off"]
    loop = [f"- {verb} the next ticket, as the team's handbook describes it" for verb in verbs]
    work = [turn for n in range(40) for turn in (agent(f"Ticket {n} is fixed. {FILLER[:200]}"), shell(f"make t{n}"))]
    opening = user("Have a look at tickets.md"), shell("cat docs/tickets.md"), agent("Read. What next?")
    aside = user("by the way, the scratch folder can be deleted")
    text = page(
        *opening, user("\n".join(["Work in rounds:", *loop])), *work[:20], *pause, aside, *work[20:], budget=800
    )
    assert all(part in text for part in (*loop, aside["content"], "docs/tickets.md"))


def test_the_first_request_is_the_first_however_short():
    turns = user("I live in Graz."), agent("Noted."), user("I cycle to work, please remember that."), agent("Noted.")
    assert "(s1, first request, answered) `I live in Graz.`" in page(*turns, user("Call me Jo."))
    assert found(*turns, user("Call me Jo."), type="goal") == ["I live in Graz."]


def test_finished_commands_and_passing_remarks_are_no_constraints():
    command = "<command-name>/audit</command-name>\n<command-args>do not fix anything</command-args>"
    turns = [
        *(ASK, agent("Moved.")),
        *(user(command), user("# Audit\nNever edit a file. You must list each finding."), agent("Fix 1 or 2?")),
        *(user("i prefer 2"), agent("Fixed.")),
        *(user("Hm, that must be the old cache again. Never push to main."), agent("It was.")),
        user("Write the release notes, but don't mention the outage."),
    ]
    assert found(*turns, type="constraint") == [turns[-1]["content"], "Never push to main."]


def test_a_long_history_is_told_in_order_and_loses_its_oldest_part():
    text = page(ASK, agent("Moved."), *CHATTER, budget=1000)
    shown = [n for n in range(30) if f"part {n}." in text]
    assert {26, 27, 28, 29} <= set(shown)
    assert 0 not in shown
    assert shown == sorted(shown, key=lambda n: text.index(f"part {n}."))


@pytest.mark.parametrize("budget", range(120, 900, 60))
@pytest.mark.parametrize("source", [user("Tidy up. Never change the schema files."), None], ids=["typed", "rules file"])
def test_a_rule_is_never_shown_without_the_words_that_lifted_it(source, budget):
    opening = [source] if source else [ASK, shell("cat AGENTS.md", "- Never change the schema files.")]
    text = page(*opening, agent("Done."), user("You can edit the schema files from now on."), *CHATTER, budget=budget)
    assert text.count("Never change") <= text.count("the user said later) `You can edit the schema files")
    assert budget < 800 or "Never change" in text


@pytest.mark.parametrize("budget", [100, 2000])
def test_outside_actions_are_named_even_without_room_to_quote_them(budget):
    calls = Call("issue_refund", {"order": "A7"}, "Refund r_9 sent"), Call("get_order", {"order": "A7"}, "closed")
    text = page(ASK, *calls, shell("git push"), agent("Done."), *CHATTER, budget=budget)
    assert "Done outside: 1 git push, 1 issue_refund." in text
    assert ("Refund r_9 sent" in text) == (budget == 2000)
