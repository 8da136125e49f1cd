"""One conversation, as each harness and framework would store it."""

import json
import re

from tests.builders import _numbered


def _turns(turns):
    """Each turn's number, role and words, and its runs as (call id, arguments, output). System text is left out."""
    for n, turn, runs in _numbered(turns):
        if (role := getattr(turn, "role", "assistant")) != "system":
            yield n, role, turn.text, runs


def _text(text, **fields):
    return [{**fields, "text": text}] if text else []


class Arguments(dict):
    """Arguments that name their tool. That of a plain dict is guessed."""

    def __init__(self, given, tool):
        super().__init__(given)
        self.tool = tool


def _tool(arguments, shell="shell"):
    if getattr(arguments, "tool", "bash") != "bash":
        return arguments.tool
    return "edit_file" if "old_string" in arguments else "read_file" if "path" in arguments else shell


def opencode(turns):
    messages = []
    for n, role, text, runs in _turns(turns):
        parts = [{"type": "step-start"}] * (role != "user") + _text(text, type="text")
        for key, arguments, output in runs:
            state = {"status": "completed", "input": arguments, "output": output}
            state["metadata"] = {"output": output, "exit": 0}
            parts.append({"type": "tool", "tool": _tool(arguments, "bash"), "callID": key, "state": state})
        messages.append({"info": {"id": f"msg_{n}", "role": role}, "parts": parts})
    return {"info": {"id": "ses_1", "title": "A session about refunds"}, "messages": messages}


def amp(turns):
    messages = []
    for _, role, text, runs in _turns(turns):
        calls = [
            {"type": "tool_use", "id": key, "name": _tool(given, "Bash"), "input": given} for key, given, _ in runs
        ]
        messages.append({"role": role, "content": _text(text, type="text") + calls})
        results = [
            {"type": "tool_result", "toolUseID": key, "run": {"status": "done", "result": output}}
            for key, _, output in runs
        ]
        messages += [{"role": "user", "content": results}] if runs else []
    return {"v": 3, "id": "T-1", "title": "A thread about refunds", "messages": messages}


def cline(turns, split=True):
    details = {"type": "text", "text": "<environment_details>\n# Current Mode\nACT MODE\n</environment_details>"}
    messages = []

    def say(role, *texts):
        blocks = [{"type": "text", "text": text} for text in texts]
        messages.append({"role": role, "content": blocks + [details] * (role == "user")})

    for _, role, text, runs in _turns(turns):
        if role == "user":
            say(role, f"<task>\n{text}\n</task>")
        elif not runs:
            say(role, f"<attempt_completion>\n<result>\n{text}\n</result>\n</attempt_completion>")
        for _, arguments, output in runs:
            tool = _tool(arguments, "execute_command")
            if not tool.endswith(("_file", "_command")):
                tool, arguments = "use_mcp_tool", {"tool_name": tool, "arguments": json.dumps(arguments)}
            given = "".join(f"<{key}>{value}</{key}>\n" for key, value in arguments.items())
            say(role, f"{text}\n\n<{tool}>\n{given}</{tool}>")
            heading = f"[{tool} for '{next(iter(arguments.values()))}'] Result:"
            say("user", *([heading, output or "(none)"] if split else [f"{heading}\n{output or '(none)'}"]))
    return messages


def cline_native(turns):
    """Calls in blocks, and their results in texts, as Cline stores them for some providers."""
    messages = cline(turns, split=False)
    for number, message in enumerate(messages):
        called = re.fullmatch(r"(?s)(.*?)\n*<(\w+)>\n(<\w+>.*)</\2>", message["content"][0]["text"])
        if message["role"] == "assistant" and called:
            given = {key: value.strip() for key, value in re.findall(r"(?s)<(\w+)>(.*?)</\1>", called[3])}
            call = {"type": "tool_use", "id": f"use{number}", "name": called[2], "input": given}
            message["content"] = [*_text(called[1], type="text"), call]
    return messages


def cursor(turns):
    records = []
    for _, role, text, runs in _turns(turns):
        blocks = _text(f"<user_query>\n{text}\n</user_query>" if role == "user" else text, type="text")
        blocks += [
            {"type": "tool_use", "name": _tool(arguments, "Shell"), "input": arguments} for _, arguments, _ in runs
        ]
        records.append({"role": role, "message": {"content": blocks}})
    return [*records, {"type": "turn_ended", "status": "success"}]


def _contents(turns):
    for _, role, text, runs in _turns(turns):
        calls = [
            {"functionCall": {"id": key, "name": _tool(arguments), "args": arguments}} for key, arguments, _ in runs
        ]
        yield role, {"role": "user" if role == "user" else "model", "parts": _text(text) + calls}
        answers = [
            {"functionResponse": {"id": key, "name": _tool(a), "response": {"output": out}}} for key, a, out in runs
        ]
        yield from [("tool_result", {"role": "user", "parts": answers})] if runs else []


def qwen(turns):
    return [
        {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "type": kind, "message": content}
        for n, (kind, content) in enumerate(_contents(turns))
    ]


def adk(turns):
    events = [{"author": "user" if kind == "user" else "clerk", "content": one} for kind, one in _contents(turns)]
    return {"id": "s1", "appName": "shop", "events": events}


def gemini_cli(turns):
    """As it is written today: calls in the content, each result twice, and the history set anew."""
    messages = []
    for n, (kind, content) in enumerate(_contents(turns)):
        messages.append(
            {"id": f"m{n}", "type": "gemini" if kind == "assistant" else "user", "content": content["parts"]}
        )
        if kind == "tool_result":
            messages[-2]["toolCalls"] = [
                {"id": part["functionResponse"]["id"], "result": [part]} for part in content["parts"]
            ]
    half = len(messages) // 2
    return [
        {"sessionId": "s", "projectHash": "ab"},
        messages[0],
        {"$set": {"messages": messages[:half]}},
        *messages[half:],
    ]


def goose(turns):
    messages = []
    for _, role, text, runs in _turns(turns):
        calls = [
            {
                "type": "toolRequest",
                "id": key,
                "toolCall": {"value": {"name": _tool(given, "developer__shell"), "arguments": given}},
            }
            for key, given, _ in runs
        ]
        messages.append({"role": role, "content": _text(text, type="text") + calls})
        for key, _, output in runs:
            twice = [
                {"type": "text", "text": output, "annotations": {"audience": [one]}} for one in ("assistant", "user")
            ]
            answer = {
                "type": "toolResponse",
                "id": key,
                "toolResult": {"status": "success", "value": {"content": twice}},
            }
            messages.append({"role": "user", "content": [answer]})
    return {"id": "1", "conversation": [{**message, "metadata": {"agentVisible": True}} for message in messages]}


def bedrock(turns):
    messages = []
    for _, role, text, runs in _turns(turns):
        calls = [
            {"toolUse": {"toolUseId": key, "name": _tool(arguments), "input": arguments}} for key, arguments, _ in runs
        ]
        if role == "user" and messages and messages[-1]["role"] == "user":
            messages[-1]["content"] += _text(text)
        else:
            messages.append({"role": role, "content": _text(text) + calls})
        answers = [{"toolResult": {"toolUseId": key, "content": [{"text": output}]}} for key, _, output in runs]
        messages += [{"role": "user", "content": answers}] if runs else []
    return messages


def pydantic_ai(turns):
    messages = []
    for _, role, text, runs in _turns(turns):
        parts = [{"part_kind": "user-prompt" if role == "user" else "text", "content": text}] if text else []
        parts += [{"part_kind": "tool-call", "tool_name": _tool(a), "tool_call_id": k, "args": a} for k, a, _ in runs]
        messages.append({"kind": "request" if role == "user" else "response", "parts": parts})
        parts = [
            {"part_kind": "tool-return", "tool_name": _tool(a), "tool_call_id": k, "content": o} for k, a, o in runs
        ]
        messages += [{"kind": "request", "parts": parts}] if runs else []
    return [one | {"instructions": "Work in small steps."} if one["kind"] == "request" else one for one in messages]


def vercel(turns):
    messages = []
    for _, role, text, runs in _turns(turns):
        calls = [{"type": "tool-call", "toolCallId": k, "toolName": _tool(a), "input": a} for k, a, _ in runs]
        messages.append({"role": role, "content": _text(text, type="text") + calls if runs else text})
        answers = [{"type": "tool-result", "toolCallId": k, "output": {"type": "text", "value": o}} for k, _, o in runs]
        messages += [{"role": "tool", "content": answers}] if runs else []
    return messages


def use_chat(turns, old=False):
    """A whole turn of the agent is one message."""
    messages = []
    for n, role, text, runs in _turns(turns):
        if role == "user" or messages[-1]["role"] == "user":
            messages.append({"id": str(n), "role": role, "parts": []})
        parts = [{"type": "step-start"}] * (role != "user") + _text(text, type="text")
        for key, arguments, output in runs:
            ran = {"state": "result", "toolCallId": key, "toolName": "shell", "args": arguments, "result": output}
            new = {"type": "tool-shell", "state": "output-available", "toolCallId": key, "input": arguments}
            parts.append({"type": "tool-invocation", "toolInvocation": ran} if old else new | {"output": output})
        messages[-1]["parts"] += parts
        if old:
            messages[-1]["content"] = messages[-1].get("content", "") + text
    return messages


def openhands_sdk(turns):
    events = []
    for n, role, text, runs in _turns(turns):
        if not runs:
            message = {"role": role, "content": _text(text, type="text")}
            events.append(
                {"kind": "MessageEvent", "source": role if role == "user" else "agent", "llm_message": message}
            )
        for key, arguments, _ in runs:
            call = {
                "tool_name": _tool(arguments, "terminal"),
                "tool_call_id": key,
                "tool_call": {"arguments": json.dumps(arguments)},
            }
            thought = _text(text if key.endswith("_0") else "", type="text")
            events.append(
                {"kind": "ActionEvent", "source": "agent", "thought": thought, "llm_response_id": str(n), **call}
            )
        for key, _, output in runs:
            seen = {"content": [{"type": "text", "text": output}], "exit_code": 0}
            events.append(
                {"kind": "ObservationEvent", "source": "environment", "tool_call_id": key, "observation": seen}
            )
    return events


def langfuse(turns):
    history = vercel(turns)
    ends = [end for end, message in enumerate(history) if message["role"] == "assistant"] + [len(history)]
    logged = [
        {
            "id": str(end),
            "traceId": "t",
            "type": "GENERATION",
            "startTime": f"{end:04}",
            "input": json.dumps(history[:end]),
        }
        for end in ends[-3:]
    ]
    return {"trace": {"id": "t", "observations": logged}, "observations": logged}


HARNESSES = {
    "opencode": ("opencode", opencode),
    "amp": ("amp", amp),
    "cline": ("cline", cline),
    "cline, in one block": ("cline", lambda turns: cline(turns, split=False)),
    "cline, with calls in blocks": ("cline", cline_native),
    "cursor": ("cursor", cursor),
    "qwen": ("qwen", qwen),
    "adk": ("adk", adk),
    "gemini-cli": ("gemini-cli", gemini_cli),
    "goose": ("goose", goose),
    "bedrock": ("bedrock", bedrock),
    "strands": ("bedrock", lambda turns: [{"message": one, "message_id": n} for n, one in enumerate(bedrock(turns))]),
    "pydantic-ai": ("pydantic-ai", pydantic_ai),
    "vercel": ("vercel", vercel),
    "useChat": ("vercel", use_chat),
    "useChat 4": ("vercel", lambda turns: use_chat(turns, old=True)),
    "openhands-sdk": ("openhands-sdk", openhands_sdk),
    "langfuse": ("vercel", langfuse),
}


def saved(name, turns):
    """The bytes of its file."""
    value = HARNESSES[name][1](turns)
    return "".join(
        json.dumps(one) + "\n" for one in (value if name in ("qwen", "cursor", "gemini-cli") else [value])
    ).encode()
