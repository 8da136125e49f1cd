import itertools
import subprocess

import pytest

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from tests.memory.state.test_state import under

ORDER = ["session=1", "checkout", "project", "machine", "team", "user", "org"]


def values(memory, scope="session=1"):
    return [entry.value for entry in memory.retrieve(scope=scope)]


def test_a_caller_must_hold_every_pair_and_a_selector_only_those_given(ledger):
    ledger.add("k", "v", scope="team=pay,user=ann")
    assert [values(ledger, s) for s in ("user=ann", "team=pay,user=bo", "team=pay,user=ann")] == [[], [], ["v"]]
    assert [len(ledger.list(scope=s)) for s in (None, "user=ann", "user=bo")] == [1, 1, 0]


def test_readers_and_writers_share_defaults(ledger, monkeypatch):
    monkeypatch.setenv("ACMCTL_USER", "ann")
    assert ledger.add("a", "v").entry.scope == {"project": "."}
    assert ledger.add("b", "v", scope="user,org,team").entry.scope == {
        "user": "ann",
        "org": "default",
        "team": "default",
    }
    assert len(ledger.retrieve()) == 2
    with pytest.raises(AcmError, match="session has no default"):
        ledger.add("c", "v", scope="session")


@pytest.mark.parametrize(("near", "far"), list(itertools.pairwise(ORDER)))
def test_the_nearer_scope_wins_and_revokes_nothing(ledger, near, far):
    for scope in (near, far):
        ledger.add("k", scope, scope=scope)
    assert (values(ledger), len(ledger.list())) == ([near], 2)


def test_an_organisations_constraint_wins_unless_the_policy_says_otherwise(ledger):
    for scope in ("org", "session=1", "user"):
        ledger.add("k", scope, scope=scope, kind="constraint")
    assert values(ledger) == ["org"]
    assert values(under("{org_constraints_win: false}", ledger)) == ["session=1"]
    assert values(under("{org_constraints_win: false, scope_order: [user]}", ledger)) == ["user"]


def test_a_lower_source_never_overrides_a_higher(ledger):
    ledger.add("k", "said", scope="user", kind="preference")
    ledger.add("k", "seen", scope="session=1", source="tool")
    assert values(ledger) == ["said"]


def test_a_key_in_several_scopes_must_be_narrowed(ledger):
    for user in ("ann", "bo"):
        ledger.add("k", user, scope=f"user={user}")
    with pytest.raises(AcmError, match="several scopes"):
        ledger.revoke("k")
    ledger.revoke("k", scope="user=ann")
    assert [entry.value for entry in ledger.list()] == ["bo"]


def test_worktrees_share_the_ledger_and_the_project_but_not_the_checkout(acmctl, tmp_path, monkeypatch):
    git = ["git", "-c", "user.name=n", "-c", "user.email=n@example.com", "-C", tmp_path / "main"]
    (tmp_path / "main").mkdir()
    for words in ("init", "commit --allow-empty -m first", "worktree add ../linked"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    monkeypatch.chdir(tmp_path / "main")
    Ledger().add("a", "shared")
    Ledger().add("b", "local", scope="checkout")
    monkeypatch.chdir(tmp_path / "linked")
    assert [(entry.value, entry.scope) for entry in Ledger().retrieve()] == [("shared", {"project": "."})]
