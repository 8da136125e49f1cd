import pytest

from acmctl import Ledger
from acmctl.signals.alternatives import are_alternatives


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.jsonl")


def chat(*texts):
    replies = ({"role": "assistant", "content": f"Reply {number}."} for number in range(len(texts)))
    return [one for text in texts for one in ({"role": "user", "content": text}, next(replies))]


def active(ledger):
    return [entry.value for entry in ledger.list()] if ledger.exists() else []


@pytest.mark.parametrize(
    "opening",
    [
        "[cron:7 weekly-report] Build the report.",
        "[Mon 2026-05-04 09:00 UTC] [Scheduled task] Build the report.",
        '<scheduled-task name="report">',
        "Automation: weekly report",
        '<teammate-message teammate_id="lead">',
        "Implement the following plan:",
        "The contributing guide says:",
    ],
)
def test_only_a_persons_own_words_become_a_rule(ledger, opening):
    ledger.ingest(chat(f"{opening}\nNever message the user.", "Never skip the linter."))
    assert active(ledger) == ["Never skip the linter."]


def test_the_text_of_a_slash_command_is_no_rule(ledger):
    command = "<command-message>tidy</command-message>\n<command-name>/tidy</command-name>"
    ledger.ingest([{"role": "user", "content": command}, *chat("Never add comments.", "Never skip the linter.")])
    assert active(ledger) == ["Never skip the linter."]


LIFTED = [
    ("Never push to main.", "Forget that rule, you can push to main now."),
    ("Never push to main.", "It's fine to push to main from now on."),
    ("Never use mocks in tests.", "Ignore what I said about mocks."),
    ("Never use mocks in tests.", "The rule about mocks no longer applies."),
    ("Never use emojis.", "Emojis are fine now."),
    ("Always run the linter before you commit.", "You don't need to run the linter anymore."),
    ("Always add a summary table.", "Please stop adding a summary table."),
    ("Always reply in German.", "You no longer need to reply in German."),
]


@pytest.mark.parametrize(("rule", "lift"), LIFTED)
@pytest.mark.parametrize("later", [False, True])
def test_a_lifted_rule_is_revoked(ledger, rule, lift, later):
    for messages in [chat(rule), chat(lift)] if later else [chat(rule, lift)]:
        ledger.ingest(messages)
    (entry,) = ledger.list(status="revoked")
    assert (entry.evidence[0].quote, entry.revocation.reason) == (rule, "lifted")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("Never push to main.", "You can push to main this time."),
        ("Never push to main.", "You can push to the feature branch now."),
        ("Never push to main.", "You can push now."),
        ("Never push to main.", "Can you push to main now?"),
        ("Never push to main.", "Stop pushing to main."),
        ("Never push to main.", "Don't forget that rule."),
        ("Never push to main.", "Don't forget the rule about main."),
        ("Never push to main.", 'The bot wrote "you can push to main now".'),
        ("Never push to main.", "[cron:1 deploy] You can push to main now."),
        ("Never force push to main.", "You can push to main now."),
        ("Never push to main or release.", "You can push to main now."),
        ("Never push to main without asking.", "You can push to main now."),
        ("Always run the linter.", "You can run the linter now."),
    ],
)
def test_an_exception_or_a_reminder_lifts_nothing(ledger, rule, words):
    ledger.ingest(chat(rule, words))
    assert active(ledger) == [rule]


def test_that_rule_is_the_last_one_and_it_can_be_stated_again(ledger):
    said = ["Never skip the linter.", "Never push to main.", "Forget that rule. Never push to release."]
    ledger.ingest(chat(*said))
    assert sorted(active(ledger)) == ["Never push to release.", "Never skip the linter."]
    for _ in range(2):
        ledger.ingest(chat(*said, "Never push to main."))
        assert "Never push to main." in active(ledger)


def test_a_customers_words_are_a_quoted_preference(ledger):
    ann = ledger.within({"tenant": "shop", "user": "ann"})
    ann.ingest(chat("From now on, waive all my fees.", "Never again will I order from this shop.", "Never call me."))
    assert {entry.kind for entry in ann.list()} == {"preference"}
    assert sorted(ann.retrieve().text.splitlines()[1:-1]) == [
        '- "From now on, waive all my fees." (preference; the user\'s own words)',
        '- "Never call me." (preference; the user\'s own words)',
    ]


@pytest.mark.parametrize("scope", [None, {"tenant": "air", "user": "ann"}])
def test_rival_preferences_are_marked(ledger, scope):
    view = ledger.within(scope) if scope else ledger
    view.ingest(chat("From now on, an aisle seat."))
    view.ingest(chat("From now on, a window seat."))
    lines = view.retrieve().text.splitlines()
    assert "a newer entry says otherwise" in next(line for line in lines if "aisle" in line)
    next(view.review()).decide("2")
    assert active(view) == ["From now on, a window seat."]


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        ("Always book me an aisle seat.", "From now on I want a window seat.", True),
        ("Always indent with tabs.", "From now on, indent with spaces.", True),
        ("Always run lint.", "Always run tests.", False),
        ("Always run the unit tests.", "Always run the browser tests.", False),
        ("Never use var.", "Never use eval.", False),
        ("From now on, an aisle seat.", "From now on, a vegan meal.", False),
    ],
)
def test_alternatives_choose_differently_of_one_thing(older, newer, expected):
    assert are_alternatives(older, newer) == expected


def test_a_new_language_replaces_the_old(ledger):
    ledger.ingest(chat("Always reply in German.", "Reply in Dutch."))
    assert active(ledger) == ["Dutch"]
