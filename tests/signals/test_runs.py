import json

import pytest

from acmctl.signals.actions import RULES_FILE, action
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.reading import from_values
from acmctl.signals.runs import find_runs


def segments(*steps):
    messages = [{"role": "user", "content": "Go."}]
    for number, (tool, arguments, output) in enumerate(steps):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        messages.append({"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": output})
    return from_values(messages, "test").segments


def shell(command, output):
    return "bash", {"command": command}, output


EDITOR = "print(file_editor(**{%s}))"
FAILURES = {
    "pytest": ("FAILED tests/test_a.py::test_sum - assert 1 == 2", "E       assert 1 == 2"),
    "python -m unittest": ("FAIL: test_sum (tests.SumTest.test_sum)", "AssertionError: 1 != 2"),
    "go test ./...": ("--- FAIL: TestSum (0.00s)", "panic: runtime error: index out of range"),
    "npx jest": ("● sum › adds", "TypeError: sum is not a function"),
    "npx vitest run": ("\x1b[31m FAIL \x1b[0m src/sum.test.ts > adds", "AssertionError: expected 1 to be 2"),
    "cargo test": ("test sum::adds ... FAILED", "thread 'sum::adds' panicked at src/lib.rs:9:5:"),
}


@pytest.mark.parametrize("command", FAILURES)
def test_a_failing_test_is_recognised_without_an_exit_code(command):
    name, error = FAILURES[command]
    ended = outcome(segments(shell(f"{command} | tail", f"starting\n{name}\nmore\n{error}\ndone"))[-1])
    assert ended.failed
    assert [found.sign for found in ended.evidence] == [Sign.TEST, Sign.ERROR]


@pytest.mark.parametrize(
    "line",
    [
        "main.c:3:9: error: expected ';'",
        "src/a.ts(3,9): error TS2304: Cannot find name 'x'.",
        "error[E0425]: cannot find value `x` in this scope",
        "./main.go:3:9: undefined: x",
        "bash: line 1: yq: command not found",
    ],
)
def test_a_compiler_error_is_evidence(line):
    assert [found.line for found in outcome(segments(shell("make", f"building\n{line}\n"))[-1]).evidence] == [line]


@pytest.mark.parametrize(
    "step",
    [
        shell("cat errors.py", "ValueError: raised for bad input"),
        shell("grep -rn nothing .", "Exit code 1"),
        shell("pytest", "12 passed, 0 failed"),
        ("Read", {"file_path": "notes.md"}, "FAILED tests/test_a.py::test_sum"),
    ],
)
def test_text_about_errors_is_no_failure(step):
    assert not outcome(segments(step)[-1]).failed


@pytest.mark.parametrize(
    ("later", "resolves"),
    [
        ("cd /srv && pytest -q tests/test_a.py 2>&1 | tail -5", True),
        ("pytest", True),
        ("pytest tests/test_a.py::test_sum", True),
        ("make test", True),
        ("pytest tests/test_b.py", False),
        ("pytest tests/test_a.py::test_other", False),
        ("ruff check", False),
    ],
)
def test_a_failure_is_resolved_only_by_a_passing_run_that_covers_it(later, resolves):
    failing = shell("pytest tests/test_a.py", "FAILED tests/test_a.py::test_sum")
    first, _ = find_runs(segments(failing, shell(later, "ok")))
    assert bool(first.settled_by) == resolves


def test_late_output_belongs_to_the_command_that_started_it():
    started = ("exec_command", {"cmd": "go test ./..."}, "Process running with session ID 7\nOutput:\n")
    polled = ("write_stdin", {"session_id": 7}, "Process exited with code 1\nOutput:\n--- FAIL: TestSum (0.00s)")
    (run,) = find_runs(segments(started, polled))
    assert (run.command, run.failed) == ("go test ./...", True)


@pytest.mark.parametrize(
    ("tool", "arguments", "verb", "paths"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "x", "new_string": "y"}, "edit", ("a.py",)),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "read", ("a.py",)),
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: a.py\n-x\n+y"}, "edit", ("a.py",)),
        ("shell", {"command": ["bash", "-lc", "cd src && sed -n '1,9p' lib/a.py"]}, "read", ("lib/a.py",)),
        ("bash", {"command": "cat > a.py <<'EOF'\nx\nEOF"}, "write", ("a.py",)),
        ("bash", {"command": "cat <<'EOF' > a.py\nx\nEOF"}, "write", ("a.py",)),
        ("bash_command", {"keystrokes": "cat a.py\n"}, "read", ("a.py",)),
        ("bash", {"command": "tee a.py <<EOF\nx\nEOF"}, "write", ("a.py",)),
        ("editor", {"translated_ipython_code": EDITOR % "'path': 'a.py', 'file_text': 'x'"}, "write", ("a.py",)),
        ("editor", {"path": "a.py", "translated_ipython_code": EDITOR % "'path': open("}, "read", ("a.py",)),
        ("update_plan", {"plan": []}, "plan", ()),
        ("task_tracker", {"command": "plan", "task_list": []}, "plan", ()),
    ],
)
def test_calls_are_understood_whatever_the_tool_is_named(tool, arguments, verb, paths):
    done = action(segments((tool, arguments, "ok"))[-1])
    assert (done.verb, done.paths) == (verb, paths)


TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 3, in main\nKeyError: 1'


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("cat app.log", TRACEBACK, False),
        ("cd /srv && tail -50 /var/log/syslog 2>&1 | grep -A3 Trace", TRACEBACK, False),
        ("docker logs web", "Error: connection refused", False),
        ("cat app.log", "Exit code 1\ncat: app.log: No such file or directory", True),
        ("tail run.log", "FAILED tests/test_a.py::test_sum", True),
        ("tail /tmp/tasks/b1.output", TRACEBACK, True),
        ("cat app.log | python parse.py", TRACEBACK, True),
        ("cat app.log && python app.py", TRACEBACK, True),
    ],
)
def test_the_errors_in_a_log_do_not_fail_the_command_that_shows_it(command, output, failed):
    ended = outcome(segments(shell(command, output))[-1])
    assert ended.failed and ended.logged != failed


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("Command: rm a\nOutput: (empty)\nError: (none)\nExit Code: 0\nSignal: 0", (False, 0)),
        ("no\n<shellId: 6 completed with exit code 2>", (True, 2)),
        ("no\n\n(Command exited with code 3)", (True, 3)),
        ("[ERROR] Exit code 4\nno", (True, 4)),
        ("[ERROR] The call was rejected.", (True, None)),
    ],
)
def test_each_harness_spells_how_a_command_ended_in_its_own_way(output, ending):
    assert outcome(segments(shell("./deploy", output))[-1])[:2] == ending


@pytest.mark.parametrize(("failing", "settled"), [("npx tsc", True), ("pytest", False), ("tsc && pytest", False)])
def test_a_passing_check_task_settles_compilers_and_linters_only(failing, settled):
    first, _ = find_runs(segments(shell(failing, "Exit code 1"), shell("npm run check", "ok")))
    assert bool(first.settled_by) == settled


@pytest.mark.parametrize("path", ["AGENTS.md", "web/CLAUDE.local.md", r"C:\app\GEMINI.md", ".cursor/rules/a.mdc"])
def test_a_rules_file_is_known_by_its_whole_name(path):
    assert RULES_FILE.search(path)
    assert not RULES_FILE.search("docs/SUBAGENTS.md")
