"""Status: conflict, trust, coming back, outcomes and dependencies."""

from datetime import timedelta
from pathlib import Path

import pytest

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.base.times import now, parse_time
from acmctl.memory.events import Event, prepare_event
from acmctl.memory.state import compute_state
from acmctl.policy import load_policy


def under(policy, ledger):
    """The same ledger under a bundled policy, or under one with this `memory:` section."""
    if policy.startswith("{"):
        (path := Path("other.yaml")).write_text(f"memory: {policy}")
        policy = str(path)
    return Ledger(ledger.path, policy)


def statuses(ledger, **options):
    return {entry.value: entry.status for entry in ledger.list("all", **options)}


def replayed(*events, policy="default"):
    """The entries by value, after events of one key that come a day apart."""
    made = [
        prepare_event(Event(**{"type": "observe", "key": "k", "at": parse_time(f"2026-01-{day}"), **fields}), str(day))
        for day, fields in enumerate(events, 1)
    ]
    return {entry.value: entry for entry in compute_state(made, load_policy(policy).memory, now()).entries}


def test_the_time_given_decides_what_has_expired():
    event = Event(type="observe", key="k", value="v", at=parse_time("2020-01-01"), expires_at=parse_time("2020-02-01"))
    states = [
        compute_state([event], load_policy("default").memory, parse_time(day)) for day in ("2020-01-31", "2020-02-01")
    ]
    assert [state.entries[0].status for state in states] == ["active", "archived"]


def test_a_reason_is_shown_as_written(ledger):
    ledger.add("k", "v")
    assert ledger.revoke("k", actor="{0}", reason="{entry} {").entry.why == "revoked by {0}: {entry} {"


def test_another_value_revokes_the_older_and_both_say_so(ledger):
    old, new = (ledger.add("k", value).entry for value in "ab")
    revocation = ledger.list("revoked")[0].revocation
    assert new.supersedes == (old.id,)
    assert (revocation.revoked_memory_id, revocation.reason) == (old.id, "conflicting_new_evidence")
    assert revocation.new_evidence_id == new.evidence[0].id


def test_the_time_of_the_evidence_decides_not_the_time_of_writing(ledger):
    ledger.add("k", "new", at="2026-02-01")
    ledger.add("k", "old", at="2026-01-01")
    assert statuses(ledger) == {"new": "active", "old": "revoked"}
    assert statuses(ledger, as_of="2026-01-15") == {"old": "active"}
    assert statuses(ledger, known_at="2026-01-15") == {}


def test_another_spelling_is_support_unless_the_key_is_exact(ledger):
    for value in ("Neo  Vim", "\uff4eeo vim "):
        ledger.add("editor", value)
        ledger.add("repo.default_branch", value)
    assert [(e.key, e.supports) for e in ledger.list()] == [("editor", 2), ("repo.default_branch", 1)]


def test_many_valued_keys_do_not_conflict(ledger):
    ledger = under("{keys: {k: {many: true}}}", ledger)
    for value in "ab":
        ledger.add("k", value)
    assert statuses(ledger) == {"a": "active", "b": "active"}


def test_an_alias_is_the_same_key_even_when_a_clock_ran_ahead(ledger):
    ledger = under("{aliases: {branch: repo.default_branch}}", ledger)
    ledger.add("branch", "main", at=now() + timedelta(hours=14))
    ledger.add("repo.default_branch", "trunk")
    assert statuses(ledger) == {"main": "revoked", "trunk": "active"}


@pytest.mark.parametrize("kind", ["fact", "lesson", "task_state", "preference", "constraint"])
@pytest.mark.parametrize("source", ["user", "system", "tool", "agent_inference"])
def test_who_may_replace_the_users_word(kind, source):
    found = replayed({"value": "a", "kind": kind}, {"value": "b", "kind": kind, "source": source})
    wins = source in ("user", "system") or (source == "tool" and kind not in ("preference", "constraint"))
    assert (found["a"].status, found["b"].status) == (("revoked", "active") if wins else ("active", "candidate"))
    assert found["b"].conflicts_with == (() if wins else (found["a"].id,))


@pytest.mark.parametrize("kind", ["preference", "constraint"])
@pytest.mark.parametrize("source", ["user", "tool"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_tool_cannot_turn_a_fact_into_an_instruction(kind, source, order):
    events = [{"value": "a", "source": source}, {"value": "a", "source": "tool", "kind": kind}]
    entry = replayed(*events[::order])["a"]
    assert (entry.kind, entry.status) == ("fact", "active")


def test_a_tool_does_not_support_a_weak_instruction():
    echo = {"value": "a", "kind": "constraint", "source": "tool"}
    entry = replayed({"value": "a", "kind": "constraint", "weak": True}, echo, echo)["a"]
    assert (entry.status, entry.supports) == ("candidate", 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_rules_file_and_a_tool_that_disagree_both_stand(order):
    events = [{"value": "npm", "kind": "constraint", "rules_file": "AGENTS.md"}, {"value": "pnpm", "source": "tool"}]
    npm, pnpm = map(replayed(*events[::order]).get, ("npm", "pnpm"))
    assert (npm.status, pnpm.status, npm.conflicts_with) == ("active", "active", (pnpm.id,))


def test_a_rule_that_leaves_its_file_is_revoked():
    found = replayed({"value": "a", "rules_file": "AGENTS.md"}, {"type": "gone", "rules_file": "AGENTS.md"})
    assert found["a"].revocation.reason == "evidence_gone"


def test_confirming_a_candidate_revokes_its_rival(ledger):
    ledger.add("k", "a")
    ledger.add("k", "b", source="agent_inference")
    ledger.confirm("k")
    assert statuses(ledger) == {"a": "revoked", "b": "active"}


def test_a_value_comes_back_as_the_same_entry_with_fresh_counts(ledger):
    first = ledger.add("k", "a").entry
    ledger.feedback("k", False)
    ledger.add("k", "b")
    back = ledger.add("k", "a", source="tool").entry
    assert (back.id, back.status, back.trials, back.created_at) == (first.id, "active", 0, first.created_at)


def test_revoking_a_key_covers_evidence_that_arrives_late_and_revoking_an_id_does_not(ledger):
    ledger.add("whole", "a", at="2026-01-01")
    ledger.revoke(["whole", ledger.add("one", "a", at="2026-01-01").entry.id])
    late = [ledger.add(key, "b", at="2026-01-02").entry.status for key in ("whole", "one")]
    assert late == ["revoked", "active"]


@pytest.mark.parametrize("source", ["user", "tool", "system", "agent_inference"])
def test_only_the_user_or_a_tool_lifts_a_revocation(source):
    entry = replayed({"value": "a"}, {"type": "revoke"}, {"value": "a", "source": source})["a"]
    assert entry.status == ("active" if source in ("user", "tool") else "revoked")


def test_revoking_revives_nothing_and_restoring_a_key_means_its_newest_entry(ledger):
    old, new = (ledger.add("k", value, source="tool").entry for value in "ab")
    ledger.revoke(new.id)
    assert ledger.list() == []
    assert [(e.id, e.source) for e in [ledger.restore("k").entry]] == [(new.id, "user")]
    ledger.restore(old.id)
    assert statuses(ledger) == {"a": "active", "b": "revoked"}


def outcomes(marks):
    return [{"type": "outcome", "success": mark == "+"} for mark in marks]


@pytest.mark.parametrize(
    ("marks", "policy", "status"),
    [
        ("--", "default", "active"),
        ("---", "default", "revoked"),
        ("+--", "default", "revoked"),
        ("--+", "default", "revoked"),
        ("+++++---", "default", "active"),
        ("+++++----", "default", "revoked"),
        ("+++-+-", "strict", "active"),
        ("+++--", "strict", "revoked"),
        ("-----", "last-write-wins", "active"),
    ],
)
def test_failed_outcomes_revoke(marks, policy, status):
    assert replayed({"value": "a"}, *outcomes(marks), policy=policy)["a"].status == status


def test_a_low_score_revokes_after_five_trials(ledger):
    ledger = under("{outcomes: {recent_share: 0}}", ledger)
    ledger.add("k", "a")
    seen = [ledger.feedback("k", success).entry for success in (True, False, False, False, False)]
    assert [entry.revocation and entry.revocation.reason for entry in seen] == [None] * 4 + ["failed_outcomes"]


@pytest.mark.parametrize(
    ("seen", "marks", "policy", "status"),
    [
        (1, "+", "default", "candidate"),
        (2, "+", "default", "active"),
        (3, "", "default", "candidate"),
        (3, "+++", "strict", "candidate"),
    ],
)
def test_promotion_takes_three_supports_and_the_score(seen, marks, policy, status):
    guesses = [{"value": "a", "source": "agent_inference"}] * seen
    assert replayed(*guesses, *outcomes(marks), policy=policy)["a"].status == status


def test_revoking_follows_dependencies_and_restoring_undoes_it(ledger):
    ledger.add("a", "1")
    ledger.add("b", "2", depends_on="a")
    ledger.add("c", "3", depends_on="b")
    reasons = [effect.entry.revocation.reason for effect in ledger.revoke("a").effects]
    assert reasons == ["manual", "dependency_revoked", "dependency_revoked"]
    ledger.restore("a")
    assert len(ledger.list()) == 3
    ledger.archive("a")
    assert statuses(ledger) == {"1": "archived", "2": "active", "3": "active"}


def test_an_entry_whose_dependency_fell_blocks_no_other_value(ledger):
    ledger.add("root", "r")
    ledger.add("k", "a", kind="preference", depends_on="root")
    ledger.revoke("root")
    assert ledger.add("k", "b", source="tool").entry.status == "active"


def test_a_key_cannot_depend_on_the_value_that_it_replaces(ledger):
    ledger.add("k", "a")
    with pytest.raises(AcmError, match="cannot depend"):
        ledger.add("k", "b", depends_on="k")
    assert statuses(ledger) == {"a": "active"}


def test_entries_expire_and_go_stale(ledger):
    ledger.add("k", "brief", at="2026-01-01", expires="2d")
    ledger.add("repo.branch", "fix", at="2026-01-01")
    ledger.add("fact", "lasting", at="2026-01-01")
    assert statuses(ledger, as_of="2026-01-04") == {"brief": "archived", "fix": "active", "lasting": "active"}
    assert [(e.value, e.stale) for e in ledger.list(as_of="2026-03-01")] == [("lasting", False)]
    assert [(e.value, e.stale) for e in ledger.list(as_of="2026-05-01")] == [("lasting", True)]


def test_the_baseline_policies(ledger):
    ledger.add("k", "a", kind="constraint")
    ledger.add("k", "b", kind="constraint", source="agent_inference")
    ledger.add("brief", "c", at="9d", expires="1d")
    ledger.revoke(ledger.add("other", "d").entry.id)
    assert statuses(under("append-only", ledger)) == {"a": "active", "b": "active", "c": "archived", "d": "active"}
    latest = {"a": "revoked", "b": "active", "c": "archived", "d": "revoked"}
    assert statuses(under("last-write-wins", ledger)) == latest


def test_strict_keeps_out_the_stale_and_the_doubtful_until_they_are_confirmed(ledger):
    ledger.add("old", "a", at="40d")
    ledger.add("unsure", "b", confidence="low")
    assert (len(ledger.retrieve()), len(under("strict", ledger).retrieve())) == (2, 0)
    ledger.confirm(["old", "unsure"])
    assert len(under("strict", ledger).retrieve()) == 2
