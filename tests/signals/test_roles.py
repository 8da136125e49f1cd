import pytest

from acmctl.signals.roles import role_of
from tests.signals.talk import Call, shell, talk, user


@pytest.mark.parametrize(
    ("turn", "role"),
    [
        (Call("AskUserQuestion", {}, "Blue"), "answer"),
        (Call("request_user_input", {}, "Blue"), "answer"),
        (Call("mcp__desk__ask_user", {}, "Blue"), "answer"),
        (Call("ask_question", {"repo": "a/b"}, "The wiki says so."), None),
        (Call("ExitPlanMode", {"plan": "Go"}, "User has approved your plan."), "approval"),
        (Call("ExitPlanMode", {"plan": "Go"}, "The user doesn't want to proceed with this tool use."), "refusal"),
        (shell("rm a", "exec command rejected by user"), "refusal"),
        (shell("git push", "! [rejected] main -> main"), None),
        (shell("cat skills/pdf/SKILL.md"), "skill"),
        (Call("Read", {"file_path": "a.py"}, "File unchanged since last read."), "pointer"),
        (Call("Agent", {}, "The leak is in pool.py."), "report"),
        (user("<task-notification>\n<status>completed</status></task-notification>"), "report"),
        (Call("Agent", {}, "Async agent launched successfully.\nagentId: a1"), None),
        (Call("Agent", {}, "Spawned successfully.\nagent_id: a@b"), None),
        (Call("wait_agent", {}, '{"status":{},"timed_out":true}'), None),
    ],
)
def test_a_role_is_known_under_each_harnesss_name(turn, role):
    assert role_of(talk(user("Go on."), turn).segments[-1]) == role
