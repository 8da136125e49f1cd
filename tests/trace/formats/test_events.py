import json
from pathlib import Path

import pytest

from acmctl.signals.actions import action
from acmctl.signals.reading import read_trace

STYLES = {
    "roles": """{"role": "user", "content": "Fix it"}
        {"role": "tool", "tool": "bash", "command": "pytest -q", "exit_code": 1.0, "content": "OUT"}
        {"role": "assistant", "content": "Done"}""",
    "numbered lines": """{"id": 1, "type": "user_message", "text": "Fix it", "time": "2025-01-01 10:00"}
        {"id": 2, "type": "tool_call", "name": "bash", "args": {"command": "pytest -q"}}
        {"id": 3, "type": "tool_result", "stdout": "OUT", "returncode": "1"}
        {"id": 4, "type": "final_answer", "text": "Done"}""",
    "id and call id": """{"Event": "Human", "Msg": "Fix it"}
        {"Event": "ToolUse", "id": "c1", "toolName": "sh", "arguments": "{\\"cmd\\": \\"pytest -q\\"}"}
        {"Event": "ToolResult", "callId": "c1", "Output": "OUT", "ExitCode": 1}
        {"Event": "AI", "Msg": "Done"}""",
    "speakers as keys": """{"user": "Fix it"}
        {"cmd": "pytest -q", "out": "OUT", "exit": 1}
        {"assistant": "Done"}""",
    "role and type": """{"role": "user", "type": "command", "content": "Fix it"}
        {"role": "assistant", "type": "tool_call", "tool": "bash", "command": "pytest -q"}
        {"role": "user", "type": "tool_result", "content": "OUT", "rc": 1}
        {"role": "assistant", "type": "message", "content": "Done"}""",
    "wrapped": """{"conversations": [{"from": "human", "value": "Fix it"},
        {"from": "shell", "command": "pytest -q", "stderr": "OUT", "exit_status": 1},
        {"from": "gpt", "value": "Done"}]}""",
}


def segments(*lines):
    trace = read_trace("\n".join(lines).encode(), "t")
    assert trace.format.name == "events"
    return trace.segments


@pytest.mark.parametrize("style", STYLES)
def test_every_style_tells_the_same_story(style):
    ask, *calls, result, reply = segments(STYLES[style])
    assert (ask.kind, ask.text, reply.kind, reply.text) == ("user", "Fix it", "reply", "Done")
    assert (result.kind, result.exit_code, action(result).command) == ("result", 1, "pytest -q")
    assert [call.partner for call in calls] == [result] * len(calls)


@pytest.mark.parametrize("style", STYLES)
def test_every_style_compacts_and_verifies(acmctl, style):
    output = json.dumps("".join(f"line {number} of the log\n" for number in range(900)))
    Path("t.jsonl").write_text(STYLES[style].replace('"OUT"', output))
    assert acmctl("compact", "t.jsonl", "-b", "400", "-o", "out.jsonl").code == 0
    assert "line 450 " not in Path("out.jsonl").read_text()
    assert (done := acmctl("verify", "out.jsonl")).code == 0, done


def test_results_out_of_order_pair_by_a_plain_id():
    calls = [f'{{"type": "call", "id": "{name}", "cmd": "ls"}}' for name in "ab"]
    a, b, of_b, of_a = segments(*calls, *(f'{{"type": "result", "id": "{name}", "text": "x"}}' for name in "ba"))
    assert (a.partner, b.partner) == (of_a, of_b)


@pytest.mark.parametrize("flag", ['"status": "FAILED"', '"success": false', '"isError": true', '"error": "boom"'])
def test_failure_has_many_spellings(flag):
    failed, passed = segments(f'{{"type": "tool", "output": "x", {flag}}}', '{"type": "tool", "ok": true, "text": "x"}')
    assert (failed.failed, passed.failed) == (True, False)


def test_words_under_any_name_count_but_bookkeeping_does_not():
    (edit,) = segments('{"role": "tool", "path": "a.py", "new_string": "x = 1", "content": "ok", "ts": "1 May"}')
    assert (edit.texts, action(edit).added) == (["a.py", "x = 1", "ok"], "x = 1")


def test_a_line_with_a_call_its_id_and_its_output_lacks_nothing(acmctl):
    ran = '{"type": "tool", "tool": "bash", "command": "make", "output": "ok", "call_id": "c1"}'
    Path("t.jsonl").write_text(f'{{"role": "user", "content": "Go."}}\n{ran}\n')
    assert acmctl("check", "t.jsonl").code == 0
    assert "in 1 step" in acmctl("inspect", "t.jsonl").out
