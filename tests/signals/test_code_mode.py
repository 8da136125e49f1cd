import json

import pytest

from acmctl import Trace
from acmctl.ingest.facts import find_facts
from acmctl.signals.background import Background
from acmctl.signals.code_mode import unfolded
from acmctl.signals.javascript import calls_in
from acmctl.signals.reading import from_values
from acmctl.signals.running import running_task
from acmctl.signals.runs import RunLog, find_runs

PLAN = {"plan": [{"step": "Round the totals", "status": "in_progress"}]}
PATCH = "*** Begin Patch\n*** Update File: till/sum.py\n@@\n-a = 1\n+a = 2\n*** Delete File: till/old.py\n*** End Patch"
FAILURE = "FAILED tests/test_sum.py::test_cents - assert 7 == 8\n1 failed, 3 passed"
ASK = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Mend the till."}]}


def step(tool, arguments, output):
    kind, key = ("custom_tool_call", "input") if isinstance(arguments, str) else ("function_call", "arguments")
    call = {"type": kind, "name": tool, key: arguments if key == "input" else json.dumps(arguments)}
    return call, {"type": f"{kind}_output", "output": output}


def printed(*texts, status="completed"):
    return [{"type": "input_text", "text": t} for t in (f"Script {status}\nWall time 0.1 seconds\nOutput:\n", *texts)]


def script(code, *texts, status="completed"):
    return step("exec", code, printed(*texts, status=status))


def returned(output, **ending):
    return json.dumps({"chunk_id": "0c1d", "wall_time_seconds": 0.1, **ending, "output": output}, separators=(",", ":"))


def run(command):
    return f"await tools.exec_command({{cmd: {json.dumps(command)}}})"


def items(*steps):
    return [ASK, *({**item, "call_id": f"c{n}"} for n, pair in enumerate(steps) for item in pair)]


def trace(*steps):
    return Trace("".join(json.dumps({"type": "response_item", "payload": i}) + "\n" for i in items(*steps)).encode())


def segments(*steps):
    return from_values(items(*steps), "t").segments


def runs(*steps):
    return [(one.command or one.call.tool, one.failed) for one in find_runs(unfolded(segments(*steps)))]


DIRECT = [
    step("update_plan", PLAN, "Plan updated"),
    step("apply_patch", PATCH, "Success."),
    step(
        "exec_command", {"cmd": "git --version"}, "Wall time: 1\nProcess exited with code 0\nOutput:\ngit version 2.9.1"
    ),
    step("exec_command", {"cmd": "pytest -q"}, f"Wall time: 1\nProcess exited with code 1\nOutput:\n{FAILURE}"),
]
LINES = [
    (f"text(await tools.update_plan({json.dumps(PLAN)}));", "{}"),
    (f"const patch = `{PATCH}`;\ntext(await tools.apply_patch(patch));", "{}"),
    (f"text({run('git --version')});", returned("git version 2.9.1", exit_code=0)),
    (f"text({run('pytest -q')});", returned(FAILURE, exit_code=1)),
]
ONE_BY_ONE = [script(*line) for line in LINES]
ALL_IN_ONE = [script("\n".join(code for code, _ in LINES), *(text for _, text in LINES))]
both_ways = pytest.mark.parametrize("steps", [ONE_BY_ONE, ALL_IN_ONE], ids=["one by one", "all in one"])


@both_ways
def test_scripts_give_the_checkpoint_of_direct_calls(steps):
    def said(steps):
        return [(item.type, item.quote, item.status) for item in trace(*steps).checkpoint().items]

    assert said(steps) == said(DIRECT)
    assert {("file", "till/old.py", "deleted"), ("verification", "pytest -q", "failed")} < set(said(steps))


@both_ways
def test_scripts_give_the_facts_of_direct_calls(steps):
    def facts(steps):
        return {fact.key: fact.value for fact in find_facts(from_values(items(*steps), "t"))}

    assert facts(steps) == facts(DIRECT)
    assert facts(steps)["tool.git.version"] == "2.9.1"


@both_ways
def test_compaction_keeps_the_plan_and_the_failure_in_scripts(steps):
    noise = [
        script(f"text({run(f'seq {n}')})", returned("".join(f"row {n} {k}\n" for k in range(99)), exit_code=0))
        for n in range(30)
    ]
    kept = trace(*steps, *noise).compact(1500).data.decode()
    assert "Round the totals" in kept
    assert "test_cents - assert 7 == 8" in kept
    assert "row 3 50" not in kept


@pytest.mark.parametrize(
    ("code", "commands"),
    [
        (r"tools.exec_command({'cmd': 'echo \'a\'\n\u00e9\x41'})", ["echo 'a'\néA"]),
        (r"const cmd = String.raw`grep '\d' a`; tools.exec_command({cmd})", [r"grep '\d' a"]),
        ("const d = 'src'; tools.exec_command({cmd: `ls ${d}/` + 'a'})", ["ls src/a"]),
        ("tools.exec_command({cmd: ['ls', 'pwd'].join(' && ')})", ["ls && pwd"]),
        ("await Promise.all(['ls', 'pwd'].map(cmd => tools.exec_command({cmd})))", ["ls", "pwd"]),
        ("for (const [n, cmd] of [['a', 'ls'], ['b', 'pwd']]) await tools.exec_command({cmd})", ["ls", "pwd"]),
        ("tools.exec_command({cmd: `rm ${load('file')}`})", ["rm $UNKNOWN"]),
        ("// tools.exec_command({cmd: 'ls'})\ntext(\"tools.exec_command({cmd: 'ls'})\")", []),
        ("tools.exec_command({cmd: 'ls'}); )(", []),
        pytest.param("[" * 5000 + "]" * 5000, [], id="deep"),
        pytest.param("let a = 'x';" + "a = a + a;" * 99 + "a = [a, a];" * 99, [], id="doubled"),
    ],
)
def test_reads_the_arguments_that_stand_in_a_script(code, commands):
    assert [call.arguments["cmd"] for call in calls_in(code)] == commands


def test_each_command_has_its_own_ending():
    settled = [f'{{"status":"fulfilled","value":{returned("", exit_code=code)}}}' for code in (2, 0)]
    assert runs(script(f"{run('make')}; {run('mypy')}", "Results:", f"[{','.join(settled)}]")) == [
        ("make", True),
        ("mypy", False),
    ]


def test_commands_whose_outputs_are_joined_count_as_one():
    assert runs(script(f"{run('make')}; {run('pytest')}", FAILURE)) == [("make\npytest", True)]


def test_what_follows_an_error_never_ran():
    code = f"text({run('ls')}); await tools.apply_patch(`{PATCH}`); {run('pytest')}"
    failed = script(code, "a.py", "Script error:\napply_patch verification failed: no such line", status="failed")
    assert runs(failed) == [("ls", False), ("apply_patch", True)]


def test_a_call_under_a_condition_counts_only_if_it_printed():
    code = f"const r = {run('make')}; text(r); if (!r.exit_code) text({run('rm a.py')});"
    assert runs(script(code, returned("", exit_code=2))) == [("make", True)]
    assert runs(script(code, *[returned("", exit_code=0)] * 2)) == [("make", False), ("rm a.py", False)]


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (script(run("pytest"), status="running with cell ID 7"), step("wait", {"cell_id": "7"}, printed(FAILURE))),
        (
            script(run("pytest"), returned("", session_id=7)),
            script("text(await tools.write_stdin({session_id: 7}))", returned(FAILURE, exit_code=1)),
        ),
    ],
)
def test_late_output_belongs_to_the_command_that_was_started(start, end):
    assert list(Background(segments(start)).running) == ["7"]
    assert not Background(segments(start, end)).running
    assert runs(start, end) == [("pytest", True)]
    assert [one.command for one in RunLog(segments(start, end)).unresolved(0)] == ["pytest"]


def test_running_command_of_a_script_is_known_by_a_field_and_its_text_is_only_its_output():
    result = unfolded(segments(script(run("pytest"), returned("collecting ...", session_id=7))))[-1]
    assert result.text == "collecting ..."
    assert running_task(result).id == "7"


@pytest.mark.parametrize("header", ["Process exited with code 0\nOutput:\n", "Exit code: 0\nWall time: 1s\nOutput:\n"])
def test_command_that_prints_the_words_for_a_running_one_has_ended(header):
    found = segments(step("exec_command", {"cmd": "./show-log"}, header + "Process running with session ID 9"))
    assert [one.command for one in find_runs(found)] == ["./show-log"]
    assert not Background(found).running
