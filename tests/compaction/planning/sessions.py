"""Parts of made-up sessions, for tests of what the planner keeps."""

import json

import acmctl
from tests.builders import Say, Work, chat

ASK = Say("user", "Please get the nightly export working again.")
DONE = Work([("true", "done")])


def sent(turns, budget, spelling=chat, **options):
    return json.dumps(acmctl.compact(spelling(turns), budget, **options).messages)


def holds(text, output):
    return json.dumps(text)[1:-1] in output


def prose(topic, lines):
    """Lines of plain words, with no name, rule or id that a score would notice."""
    return "\n".join(
        f"on the matter of {topic} there is a further remark, which is number {n} here" for n in range(lines)
    )


def amid(text, topic="the weather", lines=40):
    return f"{prose(topic, lines)}\n{text}\n{prose(f'more of {topic}', lines)}"


def code(name, lines):
    return "\n".join(f"    total = total + weigh({name}, {n}) * rate" for n in range(lines))


def busy(count=30):
    """Work that would fill any small budget: each step writes a file, and its result names more files."""
    return [
        Work([(f"touch job_{n}.py", "\n".join(f"made job_{n}_{part}.py status: ok" for part in range(20)))])
        for n in range(count)
    ]


def talk(count=12, lines=12):
    """Exchanges that would fill any small budget."""
    turns = [
        (Say("user", f"Tell me about topic {n}. " * 8), Say("assistant", prose(f"topic {n}", lines)))
        for n in range(count)
    ]
    return [turn for pair in turns for turn in pair]


def call(name, arguments, result, key):
    use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": key, **result}
    return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
