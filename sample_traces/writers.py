"""One story, as each provider or client records it."""

import json
from collections.abc import Iterator
from uuid import UUID

from story import ROOT, SYSTEM, Step, ident, moment, stamp

CLAUDE, GPT = "claude-sonnet-4-5", "gpt-5"
TOOLS = {
    "bash": ("Run a shell command in the repository.", ["command"]),
    "read_file": ("Return a file with line numbers.", ["path"]),
    "edit_file": ("Replace old_string with new_string throughout a file.", ["path", "old_string", "new_string"]),
}


def uuid(key: object) -> str:
    return str(UUID(ident("", key, 32), version=4))


def tools(schema_key: str) -> Iterator[dict]:
    for name, (description, keys) in TOOLS.items():
        schema = {"type": "object", "properties": {key: {"type": "string"} for key in keys}, "required": keys}
        yield {"name": name, "description": description, schema_key: schema}


def text_blocks(text: str, kind: str = "text") -> list[dict]:
    return [{"type": kind, "text": text}] if text else []


def chat_messages(steps: list[Step]) -> Iterator[dict]:
    yield {"role": "system", "content": SYSTEM}
    for i, step in enumerate(steps):
        message = {"role": step.role, "content": step.text or None}
        if not step.tool:
            yield message
            continue
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        yield message | {"tool_calls": [{"id": ident("call_", i), "type": "function", "function": function}]}
        yield {"role": "tool", "tool_call_id": ident("call_", i), "content": step.result}


def openai_chat(steps: list[Step]) -> dict:
    functions = [{"type": "function", "function": tool} for tool in tools("parameters")]
    return {"model": GPT, "tools": functions, "messages": list(chat_messages(steps))}


def anthropic_blocks(i: int, step: Step) -> Iterator[dict]:
    if step.thought:
        yield {"type": "thinking", "thinking": step.thought, "signature": ident("EqQB", i, 64)}
    yield from text_blocks(step.text)
    if step.tool:
        yield {"type": "tool_use", "id": ident("toolu_", i), "name": step.tool, "input": step.arguments}


def anthropic_result(i: int, step: Step) -> dict:
    block = {"type": "tool_result", "tool_use_id": ident("toolu_", i), "content": step.result}
    return {"role": "user", "content": [block | {"is_error": step.exit_code != 0}]}


def anthropic(steps: list[Step]) -> dict:
    messages, cached = [], {"cache_control": {"type": "ephemeral"}}
    for i, step in enumerate(steps):
        messages.append({"role": step.role, "content": list(anthropic_blocks(i, step))})
        if step.tool:
            messages.append(anthropic_result(i, step))
    messages[-2]["content"][-1] |= cached
    return {
        "model": CLAUDE,
        "max_tokens": 8192,
        "thinking": {"type": "enabled", "budget_tokens": 2048},
        "system": [{"type": "text", "text": SYSTEM} | cached],
        "tools": list(tools("input_schema")),
        "messages": messages,
    }


def response_items(steps: list[Step]) -> Iterator[dict]:
    for i, step in enumerate(steps):
        if step.thought:
            item = {"type": "reasoning", "id": ident("rs_", i), "summary": text_blocks(step.thought, "summary_text")}
            yield item | {"encrypted_content": ident("gAAAAAB", i, 64)}
        if step.text:
            kind = "input_text" if step.role == "user" else "output_text"
            yield {"type": "message", "role": step.role, "content": text_blocks(step.text, kind)}
        if step.tool:
            call = ident("call_", i)
            yield {"type": "function_call", "call_id": call, "name": step.tool, "arguments": json.dumps(step.arguments)}
            yield {"type": "function_call_output", "call_id": call, "output": step.result}


def responses(steps: list[Step]) -> dict:
    functions = [{"type": "function"} | tool for tool in tools("parameters")]
    body = {"model": GPT, "instructions": SYSTEM, "store": False, "include": ["reasoning.encrypted_content"]}
    return body | {"tools": functions, "input": list(response_items(steps))}


def claude_code_records(i: int, step: Step) -> Iterator[dict]:
    if step.role == "user":
        yield {"type": "user", "message": {"role": "user", "content": step.text}}
        return
    reply = {"id": ident("msg_", i), "type": "message", "role": "assistant", "model": CLAUDE}
    reply["stop_reason"] = "tool_use" if step.tool else "end_turn"
    for block in anthropic_blocks(i, step):
        yield {"type": "assistant", "requestId": ident("req_", i), "message": reply | {"content": [block]}}
    copy = {"filePath": step.arguments.get("path"), "content": step.output}
    if step.tool == "bash":
        data = {"type": "bash_progress", "output": step.output.splitlines()[0], "elapsedTimeSeconds": 1}
        yield {"type": "progress", "data": data, "parentToolUseID": ident("toolu_", i)}
        copy = f"Error: {step.result}" if step.exit_code else {"stdout": step.output, "stderr": ""}
    if step.tool:
        yield {"type": "user", "message": anthropic_result(i, step), "toolUseResult": copy}


def claude_code(steps: list[Step], name: str = "claude-code", day: int = 0) -> Iterator[dict]:
    session, parent = uuid(name), None
    shared = {"isSidechain": False, "userType": "external", "cwd": ROOT, "sessionId": session, "version": "2.1.90"}
    records = (record for i, step in enumerate(steps, 100 * day) for record in claude_code_records(i, step))
    for n, record in enumerate(records):
        own = {"uuid": uuid(1000 * day + n), "timestamp": stamp(86_400 * day + 4 * n)}
        yield {"parentUuid": parent} | shared | record | own
        parent = own["uuid"]
    yield {"type": "last-prompt", "lastPrompt": steps[0].text, "sessionId": session}


def codex(steps: list[Step]) -> Iterator[dict]:
    meta = {"id": uuid("codex"), "timestamp": stamp(0), "cwd": ROOT, "originator": "codex_cli_rs", "source": "cli"}
    meta |= {"cli_version": "0.118.0", "model_provider": "openai", "base_instructions": {"text": SYSTEM}}
    turn = {"turn_id": uuid("turn")}
    context = {"cwd": ROOT, "approval_policy": "never", "sandbox_policy": {"type": "workspace-write"}, "model": GPT}
    records = [("session_meta", meta), ("event_msg", {"type": "task_started"} | turn), ("turn_context", turn | context)]
    for item in response_items(steps):
        records.append(("response_item", item))
        if item["type"] == "message":
            kind = "user_message" if item["role"] == "user" else "agent_message"
            records.append(("event_msg", {"type": kind, "message": item["content"][0]["text"]}))
    records.append(("event_msg", {"type": "task_complete", "last_agent_message": steps[-1].text} | turn))
    for n, (kind, payload) in enumerate(records):
        yield {"timestamp": stamp(4 * n), "type": kind, "payload": payload}


def pi_messages(i: int, step: Step) -> Iterator[dict]:
    content, call = text_blocks(step.text), ident("toolu_", i)
    if step.role == "user":
        yield {"role": "user", "content": content}
        return
    if step.thought:
        content.insert(0, {"type": "thinking", "thinking": step.thought, "thinkingSignature": ident("EqQB", i, 64)})
    reply = {"role": "assistant", "api": "anthropic-messages", "provider": "anthropic", "model": CLAUDE}
    if not step.tool:
        yield reply | {"content": content, "stopReason": "stop"}
        return
    content.append({"type": "toolCall", "id": call, "name": step.tool, "arguments": step.arguments})
    yield reply | {"content": content, "stopReason": "toolUse"}
    result = {"role": "toolResult", "toolCallId": call, "toolName": step.tool}
    yield result | {"content": text_blocks(step.result), "isError": step.exit_code != 0}


def pi(steps: list[Step]) -> Iterator[dict]:
    yield {"type": "session", "id": uuid("pi"), "timestamp": stamp(0), "cwd": ROOT, "modelId": CLAUDE}
    for n, message in enumerate(message for i, step in enumerate(steps) for message in pi_messages(i, step)):
        message["timestamp"] = int(moment(4 * n).timestamp()) * 1000
        yield {"type": "message", "timestamp": stamp(4 * n), "message": message}


def events(steps: list[Step]) -> Iterator[dict]:
    yield {"role": "system", "content": SYSTEM, "timestamp": stamp(0)}
    for i, step in enumerate(steps):
        if step.text:
            yield {"role": step.role, "content": step.text, "timestamp": stamp(10 * i)}
        if step.tool:
            call = step.arguments | ({"exit_code": step.exit_code} if step.tool == "bash" else {})
            yield {"role": "tool", "tool": step.tool} | call | {"content": step.output, "timestamp": stamp(10 * i + 4)}
