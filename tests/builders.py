"""Conversations for tests, written once and spelled in each format, and a reader that shares no code with acmctl."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import toktok
from hypothesis import strategies as st

MARKER = re.compile(r"\[acm [^\]\n]*\]")


class Say(NamedTuple):
    role: str
    text: str


class Work(NamedTuple):
    """One reply: commands or arguments with their outputs, perhaps after some words and signed thinking."""

    runs: list[tuple[str, str]]
    text: str = ""
    thinking: str = ""


def log(name, lines):
    return "\n".join(f"{name}: checked module_{name}_{n} against rule {n * 7 % 13}" for n in range(lines))


def steps(count, lines=60):
    return [Work([(f"make part{n}", log(f"part{n}", lines))]) for n in range(count)]


def _numbered(turns):
    for n, turn in enumerate(turns):
        runs = turn.runs if isinstance(turn, Work) else []
        given = [(run if isinstance(run, dict) else {"command": run}, output) for run, output in runs]
        yield n, turn, [(f"call_{n}_{i}", arguments, output) for i, (arguments, output) in enumerate(given)]


def chat(turns):
    messages = []
    for _, turn, runs in _numbered(turns):
        if not runs:
            messages.append({"role": turn.role, "content": turn.text})
            continue
        calls = [
            {"id": key, "type": "function", "function": {"name": "bash", "arguments": json.dumps(arguments)}}
            for key, arguments, _ in runs
        ]
        messages.append({"role": "assistant", "content": turn.text or None, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": key, "content": output} for key, _, output in runs]
    return messages


def anthropic(turns):
    messages = []
    for n, turn, runs in _numbered(turns):
        if not runs:
            role = "assistant" if turn.role == "assistant" else "user"
            messages.append({"role": role, "content": [{"type": "text", "text": turn.text}]})
            continue
        blocks = [{"type": "thinking", "thinking": turn.thinking, "signature": f"sig{n}"}] if turn.thinking else []
        blocks += [{"type": "text", "text": turn.text}] if turn.text else []
        blocks += [{"type": "tool_use", "id": key, "name": "bash", "input": arguments} for key, arguments, _ in runs]
        results = [{"type": "tool_result", "tool_use_id": key, "content": output} for key, _, output in runs]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return messages


def responses(turns):
    def message(role, text):
        kind = "output_text" if role == "assistant" else "input_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    items = []
    for n, turn, runs in _numbered(turns):
        if not runs:
            items.append(message(*turn))
            continue
        if turn.thinking:
            summary = [{"type": "summary_text", "text": turn.thinking}]
            items.append({"type": "reasoning", "id": f"rs_{n}", "summary": summary, "encrypted_content": "x" * 80})
        items += [message("assistant", turn.text)] if turn.text else []
        items += [
            {"type": "function_call", "call_id": key, "name": "bash", "arguments": json.dumps(arguments)}
            for key, arguments, _ in runs
        ]
        items += [{"type": "function_call_output", "call_id": key, "output": output} for key, _, output in runs]
    return items


def claude_code(turns):
    records = []
    for n, message in enumerate(anthropic(turns)):
        links = {"parentUuid": f"u{n - 1}" if n else None, "uuid": f"u{n}", "sessionId": "one"}
        records.append({**links, "type": message["role"], "message": message})
        if message["role"] == "assistant":
            message |= {"id": f"msg_{n}", "model": "claude-opus-4-5"}
        elif output := message["content"][0].get("content"):
            records[-1]["toolUseResult"] = {"stdout": output}
    return records


def codex(turns):
    meta = {"type": "session_meta", "payload": {"id": "one", "cwd": "/repo"}}
    items = [{"type": "response_item", "payload": item} for item in responses(turns)]
    return [{"timestamp": "2026-01-01T00:00:00Z", **record} for record in [meta, *items]]


LISTS = {"openai-chat": chat, "anthropic": anthropic, "responses": responses}
FILES = {**LISTS, "claude-code": claude_code, "codex": codex}


def save(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def load(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def pieces(value):
    """What a model reads, in order, as (kind, call id, text)."""
    if isinstance(value, list):
        return [piece for item in value for piece in pieces(item)]
    if not isinstance(value, dict):
        return [("text", None, value)] if value else []
    match value.get("type", value.get("role")):
        case _ if "message" in value or "payload" in value:
            return pieces(value.get("message") or value["payload"])
        case "tool" | "tool_result" | "function_call_output":
            key = value.get("tool_call_id") or value.get("tool_use_id") or value["call_id"]
            return [("result", key, value.get("output", value.get("content")))]
        case "tool_use":
            return [("call", value["id"], value["input"]["command"])]
        case "function" | "function_call":
            arguments = json.loads(value.get("function", value)["arguments"])
            return [("call", value.get("call_id") or value["id"], arguments["command"])]
        case "thinking" | "reasoning":
            return [("thinking", None, value.get("thinking") or value["summary"][0]["text"])]
    return pieces([value.get("text"), value.get("content"), value.get("tool_calls")])


def text_of(records):
    return "\n".join(text for _, _, text in pieces(records))


def tokens_of(records):
    """The least that a provider could charge: the texts, and three tokens around each."""
    return sum(count + 3 for count in toktok.batch_count([text for _, _, text in pieces(records)], "o200k_base"))


def ids_of(records, kind):
    return [key for found, key, _ in pieces(records) if found == kind]


_LINES = st.sampled_from(
    [
        "",
        "   ",
        "ok",
        "FAILED tests/test_pay.py::test_refund - AssertionError: 3 != 4",
        'Traceback (most recent call last):\n  File "pay.py", line 9, in refund\nKeyError: order_id',
        "Exit code 1",
        "결제가 완료되었습니다 😀 주문 번호 A-1042",
        "a windows line\r",
        "10%\r50%\r100%",
        "<|endoftext|>",
        '{"status": "paid", "note": "back\\\\slash"}',
        "one very long line, " * 40,
        "0f3a" * 120,
    ]
)
_TEXTS = st.lists(_LINES | st.builds(log, st.sampled_from("abcdef"), st.integers(1, 40)), max_size=5).map("\n".join)
_WORDS = st.builds("{} {}".format, st.sampled_from(["Fix it.", "Yes.", "Never push."]), st.just("") | _TEXTS)
_WORK = st.builds(
    Work,
    st.lists(st.tuples(st.sampled_from(["pytest", "cat pay.py", "ls"]) | _WORDS, _TEXTS), min_size=1, max_size=3),
    st.just("") | _WORDS,
    st.just("") | _WORDS,
)


@st.composite
def conversations(draw):
    turns = [Say("system", draw(_WORDS))] if draw(st.booleans()) else []
    for _ in range(draw(st.integers(1, 3))):
        turns += [Say("user", draw(_WORDS)), *draw(st.lists(_WORK, min_size=1, max_size=4))]
        turns += [Say("assistant", draw(_WORDS))] if draw(st.booleans()) else []
    return turns
