import json
import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from acmctl.base.yamlfile import read_yaml
from acmctl.policy import PROJECT_POLICY, bundled_names, load_policy
from acmctl.policy.explain import inline

BASE = r"""extends: strict
compact:
  pins:
    - pattern: 'it''s #\d+'
memory:
  revoke_on: [decision]
"""
TEAM = r"""extends: base.yaml
compact:
  low_water: 0.00001
  pins:
    - {tool: "\e[31m결제\n", kind: result}
  tools: {"null": {cap: "1,000"}, "12": {}}
memory:
  revoke_on:
  keys: {repo.branch: {lifetime: null}}
  rules: [{pattern: '(?P<v>\d+)', key: 'n.{v}', value: "true"}]
"""


@pytest.fixture
def team(acmctl):
    Path("base.yaml").write_text(BASE, "utf-8")
    Path("team.yaml").write_text(TEAM, "utf-8")


@pytest.mark.parametrize("name", [*bundled_names(), "team.yaml"])
def test_what_is_shown_loads_to_the_same_policy(acmctl, team, name):
    shown = acmctl("policy", "show", name).out
    Path("again.yaml").write_text(shown, "utf-8")
    assert json.dumps(load_policy("again.yaml").tree.data) == json.dumps(load_policy(name).tree.data)
    assert "\x1b" not in shown


def test_any_text_is_spelt_so_that_it_reads_back(tmp_path):
    @given(st.text() | st.text("01.k:#'\"\\ -\n"))
    @example("True")
    @example("a\u2028\ufeff\x85")
    def reads_back(text):
        (path := tmp_path / "one.yaml").write_text(f"{inline(text)}: {inline([text])}", "utf-8")
        assert read_yaml(path).data == {text: [text]}

    reads_back()


def test_each_value_names_the_line_that_set_it(acmctl, team):
    rows = {row.pop("key"): tuple(row.values()) for row in acmctl("policy", "show", "team.yaml", "--json").rows}
    assert rows["compact.low_water"] == (0.00001, "team.yaml", 3)
    assert rows["compact.pins[0]"] == ({"pattern": r"it's #\d+"}, "base.yaml", 4)
    assert rows["compact.pins[1]"][1:] == ("team.yaml", 5)
    assert rows["memory.revoke_on"] == (["decision"], "base.yaml", 6)
    assert rows["memory.retrieval.stale"][:2] == (False, "policies/strict.yaml")
    assert rows['memory.keys["repo.branch"].exact'][:2] == (True, "policies/default.yaml")
    assert re.search(r"low_water: 0.00001 +# team.yaml:3\n", acmctl("policy", "show", "team.yaml").out)


def test_list_marks_the_policy_in_force(acmctl):
    rows = acmctl("policy", "list", "--json").rows
    assert [row["name"] for row in rows if row["about"]] == bundled_names()
    assert [row["name"] for row in rows if row["in_force"]] == ["default"]
    acmctl("policy", "init")
    rows = acmctl("policy", "list", "--json").rows
    assert [row["name"] for row in rows if row["in_force"]] == [str(PROJECT_POLICY.resolve())]


@pytest.mark.parametrize("base", ["default", "coding", "team.yaml"])
def test_a_new_policy_says_what_its_base_says(acmctl, team, base):
    assert acmctl("policy", "init", "--extends", base).code == 0
    assert load_policy().tree.data == load_policy(base).tree.data


def test_the_commented_examples_work(acmctl):
    acmctl("policy", "init")
    PROJECT_POLICY.write_text(re.sub(r"(?m)^  # (?![A-Z])", "  ", PROJECT_POLICY.read_text()))
    policy = load_policy()
    assert policy.compact.pins[0].pattern.matches("TICKET-7")
    assert policy.compact.limit("result", "bash").max_age == 30
    assert policy.memory.key_rules("billing.owner").many


def test_init_never_overwrites(acmctl):
    PROJECT_POLICY.parent.mkdir()
    PROJECT_POLICY.write_text("mine: [")
    done = acmctl("policy", "init")
    assert (done.code, PROJECT_POLICY.read_text()) == (2, "mine: [")
    assert "exists already" in done.err


def test_init_writes_nothing_for_an_unknown_base(acmctl):
    done = acmctl("policy", "init", "--extends", "codng")
    assert done.code == 2 and "Did you mean 'coding'?" in done.err
    assert not PROJECT_POLICY.parent.exists()


def test_init_warns_that_it_hides_a_policy_above(acmctl, monkeypatch):
    acmctl("policy", "init")
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert "hides" in acmctl("policy", "init").err
