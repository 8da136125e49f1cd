import pytest

from acmctl.signals.background import Background
from tests.signals.talk import Call, agent, busy, shell, talk, user

STARTED = shell("make site", "Command running in background with ID: b7k. Output is being written to: b7k.output")


def running(*turns):
    return list(Background(talk(user("Build it."), *turns).segments).running)


def codex(state, output="", **arguments):
    tool = "exec_command" if "cmd" in arguments else "write_stdin"
    return Call(tool, arguments, f"Chunk ID: 1f\nWall time: 1.0 seconds\nProcess {state}\nOutput:\n{output}")


@pytest.mark.parametrize(
    "words",
    [
        STARTED.result,
        "Command was manually backgrounded by user with ID: b7k.",
        "Command did not complete within its 120s timeout and was moved to the background (ID: b7k).",
        "Workflow launched in background. Task ID: b7k\nSummary: site",
        "Async agent launched successfully.\nagentId: b7k (internal ID)",
        "Monitor started (task b7k, timeout 1000ms).",
        "Command moved to background (PID: b7k). Output hidden.",
        '{"agent_id":"b7k","nickname":"Ada"}',
    ],
)
def test_a_task_runs_from_its_announcement(words):
    assert running(shell("make site", words), *busy(30)) == ["b7k"]


@pytest.mark.parametrize(
    "end",
    [
        user("<task-notification>\n<task-id>b7k</task-id>\n<status>failed</status>\n</task-notification>"),
        Call("TaskOutput", {"task_id": "b7k"}, "<status>completed</status>"),
        Call("TaskStop", {"task_id": "b7k"}, "Successfully stopped task: b7k"),
        Call("close_agent", {"target": "b7k"}, '{"previous_status":"running"}'),
    ],
)
def test_only_the_task_whose_end_is_reported_ends(end):
    assert running(STARTED, shell("make docs", STARTED.result.replace("b7k", "b7k2")), end) == ["b7k2"]


def test_a_wait_that_times_out_ends_nothing():
    assert running(STARTED, Call("wait_agent", {"targets": ["b7k"]}, '{"status":{},"timed_out":true}')) == ["b7k"]


def test_a_session_runs_until_a_poll_shows_its_exit():
    start, poll = codex("running with session ID 41", cmd="make"), codex("running with session ID 41", session_id=41)
    assert running(start, poll) == ["41"]
    assert running(start, poll, codex("exited with code 0", session_id=41)) == []


@pytest.mark.parametrize(
    ("command", "steps", "left"), [("go test ./...", 12, []), ("go test ./...", 2, ["41"]), ("npm run dev", 12, ["41"])]
)
def test_a_session_that_the_agent_left_for_good_is_forgotten_unless_it_serves(command, steps, left):
    assert (
        running(codex("running with session ID 41", cmd=command), *busy(steps), agent("Done."), user("Next.")) == left
    )


def test_printed_words_start_nothing():
    assert running(shell("grep -r ID: logs", f"logs/a:3:{STARTED.result}")) == []
    assert running(codex("exited with code 0", "Process running with session ID 9", cmd="cat run.log")) == []
