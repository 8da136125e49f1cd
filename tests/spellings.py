"""A story's steps in every format that acmctl reads, each as the text of a file."""

import json

import writers
from story import Step

from tests.builders import Say, Work
from tests.trace.formats.harnesses import HARNESSES, Arguments, saved

Numbered = list[tuple[str, Step]]


def atif(steps: Numbered):
    records = []
    for key, step in steps:
        record = {"step_id": len(records) + 1, "source": "user" if step.role == "user" else "agent"}
        records.append(record | {"message": step.text})
        if step.tool:
            records[-1]["tool_calls"] = [{"tool_call_id": key, "function_name": step.tool, "arguments": step.arguments}]
            records[-1]["observation"] = {"results": [{"source_call_id": key, "content": step.result}]}
    return {"schema_version": "ATIF-v1.6", "steps": records}


def gemini_cli(steps: Numbered):
    messages = []
    for key, step in steps:
        messages.append({"type": "user" if step.role == "user" else "gemini", "content": step.text})
        if step.tool:
            result = [{"functionResponse": {"id": key, "name": step.tool, "response": {"output": step.result}}}]
            messages[-1]["toolCalls"] = [{"id": key, "name": step.tool, "args": step.arguments, "result": result}]
    return {"projectHash": "abc", "messages": messages}


def gemini(steps: Numbered):
    contents = []
    for _, step in steps:
        parts = [{"text": step.text}] if step.text else []
        parts += [{"functionCall": {"name": step.tool, "args": step.arguments}}] if step.tool else []
        contents.append({"role": "user" if step.role == "user" else "model", "parts": parts})
        if step.tool:
            answer = {"functionResponse": {"name": step.tool, "response": {"output": step.result}}}
            contents.append({"role": "user", "parts": [answer]})
    return {"contents": contents}


def openhands(steps: Numbered):
    events = []
    for _, step in steps:
        if step.text:
            source = "user" if step.role == "user" else "agent"
            events.append({"id": len(events), "source": source, "action": "message", "args": {"content": step.text}})
        if step.tool:
            action, n = {"bash": "run", "read_file": "read", "edit_file": "edit"}.get(step.tool, step.tool), len(events)
            events.append({"id": n, "source": "agent", "action": action, "args": step.arguments})
            events.append({"id": n + 1, "source": "agent", "observation": action, "cause": n, "content": step.result})
    return events


def copilot_cli(steps: Numbered):
    events = [("session.start", {"version": 1})]
    for key, step in steps:
        calls = [{"toolCallId": key, "name": step.tool, "arguments": step.arguments}] if step.tool else []
        sent = {"transformedContent": f"<date/>\n{step.text}"} if step.role == "user" else {"toolRequests": calls}
        events.append((f"{step.role}.message", {"content": step.text} | sent))
        if step.tool:
            done = {"toolCallId": key, "success": True, "result": {"content": step.result}}
            events.append(("tool.execution_complete", done))
    return [
        {"type": t, "data": d, "id": str(n), "parentId": str(n - 1) if n else None} for n, (t, d) in enumerate(events)
    ]


def langchain(steps: Numbered):
    messages = []
    for key, step in steps:
        calls = {"tool_calls": [{"id": key, "name": step.tool, "args": step.arguments}]} if step.tool else {}
        messages.append(("human" if step.role == "user" else "ai", {"content": step.text} | calls))
        if step.tool:
            messages.append(("tool", {"content": step.result, "tool_call_id": key}))
    return [{"type": kind, "data": data | {"type": kind, "additional_kwargs": {}}} for kind, data in messages]


_DOCUMENTS = {"openai-chat": writers.openai_chat, "anthropic": writers.anthropic, "responses": writers.responses}
_LINES = {"claude-code": writers.claude_code, "codex": writers.codex, "pi": writers.pi, "events": writers.events}
_OTHERS = {f.__name__.replace("_", "-"): f for f in (atif, gemini_cli, gemini, openhands, copilot_cli, langchain)}
FORMATS = sorted({*_DOCUMENTS, *_LINES, *_OTHERS, *(format for format, _ in HARNESSES.values())})


def spelt(format: str, steps: list[Step]) -> str:
    if format in _LINES:
        return "".join(json.dumps(record) + "\n" for record in _LINES[format](steps))
    if format in _DOCUMENTS:
        return json.dumps(_DOCUMENTS[format](steps))
    if format in _OTHERS:
        return json.dumps(_OTHERS[format]([(f"c{n}", step) for n, step in enumerate(steps)]))
    turns = [
        Work([(Arguments(s.arguments, s.tool), s.result)], s.text) if s.tool else Say(s.role, s.text) for s in steps
    ]
    return saved(format, turns).decode()
