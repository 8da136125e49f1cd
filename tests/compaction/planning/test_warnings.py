import pytest

import acmctl
from tests.builders import Say, anthropic, steps
from tests.compaction.planning.sessions import ASK, call, prose

SKILL = prose("the release", 300)
COMMAND = Say("user", "<command-message>release</command-message>\n<command-name>/release</command-name>")
LAUNCH = call("Skill", {"skill": "release"}, {"content": "Launching skill: release"}, "skill")
OPENINGS = {
    "a slash command": anthropic([COMMAND, Say("user", SKILL)]),
    "a skill with its folder": anthropic(
        [COMMAND, Say("user", f"Base directory for this skill: /skills/release\n{SKILL}")]
    ),
    "a skill that the agent launched": [*anthropic([ASK]), *LAUNCH, *anthropic([Say("user", SKILL)])],
}


@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("later", [[], [Say("assistant", "It is released."), ASK]])
def test_a_skill_that_is_cut_is_not_called_the_users_words(opening, later):
    result = acmctl.compact([*OPENINGS[opening], *anthropic([*steps(5), *later])], 1500)
    assert "number 150 here" not in str(result.messages)
    assert all("command or skill" in warning for warning in result.warnings)


def test_the_users_own_words_that_are_cut_are_called_so():
    result = acmctl.compact(anthropic([Say("user", SKILL), *steps(5), Say("assistant", "Done."), ASK]), 1500)
    assert ["what the user typed earlier" in warning for warning in result.warnings] == [True]
