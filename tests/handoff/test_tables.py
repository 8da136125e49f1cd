"""Each tier keeps something that is lost without it."""

import pytest

from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.tiers import fill
from acmctl.handoff import checkpoint
from acmctl.handoff.anticipate import table as anticipating
from acmctl.handoff.anticipate.needs import Need
from tests.signals.talk import Call, agent, shell, talk, user

FILLER = "The reader and the writer were both checked against the old files. " * 12
CHATTER = [turn for n in range(25) for turn in (user(f"Look at part {n}. {FILLER}"), agent(f"Part {n}. {FILLER}"))]
STORY = [
    user("Move the invoices to the new storage."),
    shell("cat AGENTS.md", "- Never edit the lock file."),
    Call("ask_user", {"question": "Which region?"}, "User responded: Dublin"),
    Call("update_plan", {"plan": [{"step": "Copy the archive", "status": "pending"}]}, "ok"),
    Call("send_mail", {"to": "ops@example.org"}, "queued"),
    shell("sed -i s/a/b/ store/paths.py"),
    shell("ruff check", "All checks passed!"),
    shell("pytest", "FAILED tests/test_store.py::test_move - KeyError\nExit code 1"),
    agent("Raising the timeout did not help at all."),
    user("Never push to main."),
    *CHATTER,
    agent(f"{FILLER[:400]}It holds the backups. {FILLER[:400]}Shall I drop the old bucket?"),
    user(f"{FILLER}The key is in the vault. {FILLER}"),
    user("yes, drop it"),
]
KEPT = {
    "the current request": ("request", "in the vault"),
    "the user's constraints": ("constraint", "Never push to main."),
    "what still fails": ("verification", "test_move"),
    "the reply that the request answers": ("request", "holds the backups"),
    "the request that set the task": ("goal", "Move the invoices"),
    "the user's decisions": ("decision", "Dublin"),
    "what is still open": ("plan", "Copy the archive"),
    "outside actions": ("attempt", "ops@example.org"),
    "standing rules": ("constraint", "lock file"),
    "the state of the work": ("file", "store/paths.py"),
    "checks and ids": ("verification", "ruff check"),
    "the dialogue": ("request", "Look at part 23."),
    "what was tried": ("attempt", "did not help"),
}


def without(tiers, reason):
    return [tier for tier in tiers if tier.reason != reason]


@pytest.mark.parametrize("reason", KEPT)
def test_each_tier_of_a_checkpoint_keeps_its_own(monkeypatch, reason):
    def is_kept(tiers):
        monkeypatch.setattr(checkpoint, "TIERS", tiers)
        type, words = KEPT[reason]
        items = checkpoint.make_checkpoint(talk(*STORY), 2000, tokenizer_for()).items
        return any(item.type == type and words in item.quote for item in items)

    tiers = checkpoint.TIERS
    assert is_kept(tiers)
    general = {"the dialogue", "there was room"} - {reason}  # these take whatever the others leave
    specific = [tier for tier in tiers if tier.reason not in general]
    assert is_kept(specific) and not is_kept(without(specific, reason))


def test_a_large_budget_holds_everything_whole():
    trace = talk(user("Explain it."), agent(FILLER * 20), user("Thanks, now write that down."), agent(FILLER * 20))
    assert checkpoint.make_checkpoint(trace, 20_000, tokenizer_for()).items == checkpoint.find_items(trace)


NEEDS = [
    *(Need("file", f"src/part{n}.py", "edited", "s2", 1) for n in range(12)),
    Need("command", "make test", "failing test output", "s3", 1, "KeyError"),
    Need("plan", "Ship it", "still open", "s4", 1),
    Need("memory", "m1", "bears on the request", None, 1, "cart.unit: cents"),
]


@pytest.mark.parametrize(
    ("reason", "budget", "words"),
    [
        ("what fails", 60, "make test"),
        ("what the ledger knows", 120, "cents"),
        ("the other names", 1000, "Ship it"),
        ("errors, excerpts and diffs", 1000, "KeyError"),
    ],
)
def test_each_tier_of_anticipate_keeps_its_own(reason, budget, words):
    def listed(tiers):
        fill(selection := anticipating.Selection(tokenizer_for()), tiers, NEEDS, budget)
        return "".join(need.render() for need in selection.shown.values())

    assert words in listed(anticipating.TIERS)
    assert words not in listed(without(anticipating.TIERS, reason))
