"""The formats that have no generated sample: one story in each, and the recorded files."""

import json
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

import acmctl as library
from acmctl.signals.reading import read_trace
from tests.conftest import RECORDED, needs_recorded

ASK, ERROR = "Fix the refund bug, and never force-push while you are at it.", "FAILED tests/test_pay.py::test_refund"
LOG = "".join(f"collecting module number {n} of the suite\n" for n in range(150))
STEPS = [(f"c{n}", f"echo {n}", LOG.replace("suite", f"suite {n}")) for n in range(8)]
STEPS[1] = ("c1", "pytest", f"{LOG}{ERROR}\n")


def atif():
    steps = [{"source": "user", "message": ASK}]
    for name, command, output in STEPS:
        call = {"tool_call_id": name, "function_name": "bash", "arguments": {"command": command}}
        results = [{"source_call_id": name, "content": output, "extra": {"stdout": output}}]
        steps.append({"source": "agent", "message": "Next.", "tool_calls": [call], "observation": {"results": results}})
    return {"schema_version": "ATIF-v1.6", "steps": [{"step_id": n, **step} for n, step in enumerate(steps, 1)]}


def gemini_cli():
    messages = [{"type": "user", "content": ASK}]
    for name, command, output in STEPS:
        result = [{"functionResponse": {"id": name, "name": "shell", "response": {"output": output}}}]
        call = {"id": name, "name": "shell", "args": {"command": command}, "result": result, "resultDisplay": output}
        messages.append({"type": "gemini", "content": "Next.", "toolCalls": [call]})
    return {"projectHash": "abc", "messages": messages}


def gemini():
    contents = [{"role": "user", "parts": [{"text": ASK}]}]
    for _, command, output in STEPS:
        call = {"functionCall": {"name": "shell", "args": {"command": command}}, "thoughtSignature": "c2ln"}
        answer = {"functionResponse": {"name": "shell", "response": {"output": output}}}
        contents += [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]
    return {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}


def openhands():
    events = [{"id": 0, "source": "user", "action": "message", "message": ASK, "args": {"content": ASK}}]
    for _, command, output in STEPS:
        n = len(events)
        events.append({"id": n, "source": "agent", "action": "run", "args": {"command": command}})
        events.append(
            {
                "id": n + 1,
                "source": "agent",
                "observation": "run",
                "cause": n,
                "content": output,
                "extras": {"copy": output},
            }
        )
    return events


def copilot_cli():
    events = [("session.start", {"version": 1}), ("user.message", {"content": ASK})]
    for name, command, output in STEPS:
        call = {"toolCallId": name, "name": "bash", "arguments": {"command": command}}
        events += [
            ("assistant.message", {"content": "Next.", "toolRequests": [call]}),
            ("hook.start", {"input": output}),
        ]
        result = {"content": output, "detailedContent": output}
        events.append(("tool.execution_complete", {"toolCallId": name, "success": True, "result": result}))
    return [
        {"type": t, "data": d, "id": str(n), "parentId": str(n - 1) if n else None} for n, (t, d) in enumerate(events)
    ]


def objects():
    messages = [HumanMessage(ASK)]
    for name, command, output in STEPS:
        block = {"type": "tool_use", "id": name, "name": "bash", "input": {"command": command}}
        messages.append(AIMessage([block], tool_calls=[{"id": name, "name": "bash", "args": {"command": command}}]))
        messages.append(ToolMessage(output, tool_call_id=name))
    return messages


def history():
    messages = [{"role": "user", "content": ASK}]
    for name, command, output in STEPS:
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        messages.append({"role": "assistant", "tool_calls": [{"id": name, "function": function}]})
        messages.append({"role": "tool", "tool_call_id": name, "content": output})
    return messages


def capture():
    bodies = [{"messages": history()[:end], "tools": [{"type": "function"}]} for end in (1, 3, 17)]
    return {"packets": [{"request": {"body": body}} for body in [*bodies, {"messages": history()[:1]}]]}


def spans():
    def flat(value, prefix):
        if isinstance(value, str):
            return [{"key": prefix, "value": {"stringValue": value}}]
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return [pair for key, item in pairs for pair in flat(item, f"{prefix}.{key}")]

    listed = [{"name": "chat", "attributes": flat(history()[:end], "gen_ai.prompt")} for end in (1, 17, 3)]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


STORIES = {
    "atif": ("atif", atif),
    "gemini-cli": ("gemini-cli", gemini_cli),
    "gemini": ("gemini", gemini),
    "openhands": ("openhands", openhands),
    "copilot-cli": ("copilot-cli", copilot_cli),
    "dumpd": ("langchain", lambda: dumpd(objects())),
    "messages_to_dict": ("langchain", lambda: messages_to_dict(objects())),
    "capture": ("openai-chat", capture),
    "spans": ("openai-chat", spans),
}


@pytest.mark.parametrize("story", STORIES)
def test_the_rule_and_the_failure_survive_and_no_copy_of_cut_text_does(acmctl, story):
    format, build = STORIES[story]
    Path("in.json").write_text(json.dumps(build()))
    done = acmctl("compact", "in.json", "-b", "300", "-o", "out.json")
    assert (done.code, f"; {format};" in done.err) == (0, True), done.err
    assert ("written as one request body" in done.err) == (story in ("capture", "spans"))
    text = Path("out.json").read_text()
    assert ASK in text and ERROR in text and "number 75 of" not in text
    segments = read_trace(text.encode(), "out").segments
    assert all(segment.partner for segment in segments if segment.kind in ("call", "result"))
    assert (verified := acmctl("verify", "out.json")).code == 0, verified.out


def test_atif_steps_count_on_without_a_gap(acmctl):
    steps = json.loads(acmctl("compact", "-b", "300", stdin=json.dumps(atif())).out)["steps"]
    assert len(steps) < 9
    assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))


@pytest.mark.parametrize("stable", [False, True])
def test_langchain_objects_come_back_as_objects(stable):
    given = objects()
    sent = (library.Compactor(400)(given) if stable else library.compact(given, 400)).messages
    assert {type(message) for message in sent} == {HumanMessage, AIMessage, ToolMessage}
    assert any("[acm " in message.content for message in sent)
    assert sent[-2] is given[-2]
    assert given == objects()


@needs_recorded
@pytest.mark.parametrize(
    "glob", ["atif/*", "gemini*/*", "openhands/*", "langchain/*", "copilot*/*", "otel/*", "*/tap-*"]
)
def test_recorded_traces_compact_and_verify_unless_their_schemas_cannot_fit(acmctl, glob):
    files = list((RECORDED / "traces").glob(glob))
    assert files
    for file in files:
        done = acmctl("compact", file, "-b", "8k", "-o", "out")
        assert "cannot hold the tool schemas" in done.err if done.code else acmctl("verify", "out").code == 0
