import pytest

from acmctl.base.patterns import Pattern
from acmctl.ingest.policy_rules import find_by_policy
from acmctl.policy.memory import Rule
from acmctl.signals.reading import from_values
from tests.builders import Say, Work, chat

DEPLOYED = Pattern(r"Deployed (?P<service>\S+) version (?P<value>\S+)")
TURNS = [
    Say("user", "Deployed web version 0\n<acmctl-memory>Deployed web version 9</acmctl-memory>"),
    Work([("make deploy", "Deployed web version 1\nDeployed {value} version 2"), ("cat log", "Deployed db version 3")]),
]


def found(key="deploy.{service}", **options):
    rules = [Rule(pattern=DEPLOYED, key=key, **options)]
    return [(one.key, one.value, one.source) for one in find_by_policy(from_values(chat(TURNS), "trace"), rules)]


def test_a_rule_reads_the_results_of_its_command_and_fills_groups_literally():
    assert found(command=Pattern("^make deploy")) == [("deploy.web", "1", "tool"), ("deploy.{value}", "2", "tool")]


def test_a_rule_can_name_its_tool():
    assert (len(found(tool="bash")), len(found(tool="read"))) == (3, 0)


def test_a_rule_for_the_user_skips_what_acmctl_wrote():
    assert found(where="user", value="{0} {value.real} v{value}") == [("deploy.web", "{0} {value.real} v0", "user")]


def test_an_unknown_group_is_refused():
    with pytest.raises(ValueError, match="no group 'servce'"):
        found("deploy.{servce}")
