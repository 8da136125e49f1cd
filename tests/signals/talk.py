"""Conversations with any tool, as chat messages."""

import json
from typing import NamedTuple

from acmctl.signals.reading import from_values


class Call(NamedTuple):
    tool: str
    arguments: dict
    result: str


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def shell(command, output="ok"):
    return Call("Bash", {"command": command}, output)


def busy(count):
    return [shell(f"make part{n}") for n in range(count)]


def talk(*turns):
    messages = []
    for n, turn in enumerate(turns):
        if isinstance(turn, Call):
            function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            messages.append(
                {"role": "assistant", "tool_calls": [{"id": f"c{n}", "type": "function", "function": function}]}
            )
        messages.append(
            {"role": "tool", "tool_call_id": f"c{n}", "content": turn.result} if isinstance(turn, Call) else turn
        )
    return from_values(messages, "t")
