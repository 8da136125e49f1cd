"""Random runs of the verbs, against a model that keeps one value for each key and scope."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from acmctl.api.ledger import Ledger

KEYS = st.sampled_from(["db.host", "db.port", "editor"])
VALUES = st.sampled_from(["red", "green", "blue"])
USERS = ["ann", "bo"]
PICK = st.integers(0, 50)


class Verbs(RuleBasedStateMachine):
    def __init__(self, url):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.ledger = Ledger(url or self.folder / "ledger.jsonl", "default")
        self.entries, self.status, self.needs, self.outcomes = {}, {}, {}, {}

    def teardown(self):
        shutil.rmtree(self.folder)

    def fallen(self, name):
        reached = [name]
        for one in reached:
            reached += self.needs.get(one, set()) - set(reached)
        return any(self.status[one] == "revoked" for one in reached)

    def active(self):
        return [name for name, status in self.status.items() if status == "active" and not self.fallen(name)]

    def siblings(self, name):
        return [other for other, entry in self.entries.items() if entry[:2] == self.entries[name][:2]]

    def state(self, name, needs=()):
        """The user or a tool gives this value."""
        if self.status.get(name) != "active":
            self.outcomes[name] = []
        self.needs[name] = {one for one in self.needs.get(name, ()) if not self.fallen(one)} | set(needs)
        self.status |= {other: "revoked" for other in self.siblings(name) if self.status.get(other) == "active"}
        self.status[name] = "active"

    def pick(self, number, names=None):
        names = names or list(self.entries)
        return names[number % len(names)]

    @initialize()
    def begin(self):
        self.add("ann", "editor", "red", "user", None)

    @rule(
        user=st.sampled_from(USERS),
        key=KEYS,
        value=VALUES,
        source=st.sampled_from(["user", "tool"]),
        on=st.none() | PICK,
    )
    def add(self, user, key, value, source, on):
        others = [name for name in self.active() if self.entries[name][:2] != (user, key)]
        needs = [self.pick(on, others)] if others and on is not None else []
        name = self.ledger.add(key, value, scope=f"user={user}", source=source, depends_on=needs).entry.id
        self.entries[name] = (user, key, value)
        self.state(name, needs)

    @rule(user=st.sampled_from(USERS), key=KEYS)
    def guess(self, user, key):
        self.ledger.add(key, "red guess", scope=f"user={user}", source="agent_inference")

    @rule(number=PICK, whole_key=st.booleans())
    def revoke(self, number, whole_key):
        user, key, _ = self.entries[name := self.pick(number)]
        self.ledger.revoke(key if whole_key else name, scope=f"user={user}", actor="me")
        self.status |= dict.fromkeys(self.siblings(name) if whole_key else [name], "revoked")

    @rule(number=PICK)
    def archive(self, number):
        self.ledger.archive(name := self.pick(number), actor="me")
        if self.status[name] == "active":
            self.status[name] = "archived"

    @rule(number=PICK)
    def restore(self, number):
        self.ledger.restore(name := self.pick(number), actor="me")
        self.state(name)

    @precondition(active)
    @rule(number=PICK, results=st.lists(st.booleans(), min_size=1, max_size=3))
    def feedback(self, number, results):
        name = self.pick(number, self.active())
        for success in results:
            self.ledger.feedback(name, success)
            (all_ := self.outcomes[name]).append(success)
            lately = len(all_) >= 3 and sum(all_[-5:]) / len(all_[-5:]) < 0.34
            if lately or (len(all_) >= 5 and (sum(all_) + 1) / (len(all_) + 2) < 0.3):
                self.status[name] = "revoked"
                break

    def in_file(self):
        return isinstance(self.ledger.path, Path)

    @precondition(in_file)
    @rule(random=st.randoms(use_true_random=False), copies=st.sampled_from([1, 2]))
    def shuffle_and_double_the_lines(self, random, copies):
        before = self.ledger.list("all")
        lines = list(dict.fromkeys(self.ledger.path.read_bytes().splitlines(keepends=True))) * copies
        random.shuffle(lines)
        self.ledger.path.write_bytes(b"".join(lines))
        assert self.ledger.list("all") == before

    @precondition(in_file)
    @rule()
    def delete_the_index(self):
        before = self.ledger.list("all"), self.ledger.retrieve("red db", scope="user=ann")
        (self.folder / "ledger.jsonl.index").unlink()
        assert (self.ledger.list("all"), self.ledger.retrieve("red db", scope="user=ann")) == before

    @rule()
    def a_copy_gives_the_same_answers(self):
        self.ledger.copy(path := Path(tempfile.mkdtemp(dir=self.folder), "copy.jsonl"))
        answers = [
            (one.list("all"), one.retrieve("red db", scope="user=ann"))
            for one in (self.ledger, Ledger(path, "default"))
        ]
        assert answers[0] == answers[1]

    @invariant()
    def each_caller_gets_exactly_their_active_entries(self):
        for user in USERS:
            expected = {name for name in self.active() if self.entries[name][0] == user}
            assert {entry.id for entry in self.ledger.retrieve(scope=f"user={user}")} == expected

    @invariant()
    def loading_related_events_agrees_with_loading_all(self):
        for question in ({"key": "editor"}, {"key": "db.[^h]*"}, {"key": "db.p*"}, {"query": "red"}):
            some, everything = (self.ledger.retrieve(**question, scope="user=ann", explain=e) for e in (False, True))
            assert some.entries == everything.entries


@pytest.mark.parametrize("store", ["file", "postgres"])
def test_the_verbs_agree_with_the_model(store, request):
    new_url = request.getfixturevalue("postgres").new_ledger if store == "postgres" else lambda: None
    run_state_machine_as_test(lambda: Verbs(new_url()), settings=settings(max_examples=15, stateful_step_count=25))
