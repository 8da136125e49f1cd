"""The seventh promise, over seeded stories in every format.

Each text of a story is unique, so the reader here needs to know no format: it walks the JSON and looks for strings.
"""

import json
import os
import random
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import pytest
from story import Step

from acmctl import Compactor, compact
from acmctl.trace.formats import FORMATS as READ
from tests.builders import MARKER, log, save
from tests.spellings import FORMATS, spelt

SEEDS = range(int(os.environ.get("ACMCTL_TEST_EXAMPLES", "20")) // 10)
UNCHANGED = "File unchanged since last read. Refer to the earlier read of {}."


@dataclass
class Story:
    steps: list[Step] = field(default_factory=list)
    exchanges: list[tuple[str, str]] = field(default_factory=list)
    """Each request, with its answer."""
    outdated: list[tuple[str, str]] = field(default_factory=list)
    """A line of a file or of a failure, with a line of the edit or the run that outdated it."""
    pointers: list[tuple[str, str]] = field(default_factory=list)
    """A result that points at a read, with a line of that read."""


def work(story, name, chance):
    """Read a file, and then perhaps mend it, look at it again, or do something else."""
    path, test = f"src/{name}.py", f"pytest tests/test_{name}.py"
    lines = [f"total_{name}_{n} = add_up_orders(ledger_{name}, {n})" for n in range(chance.randint(5, 60))]
    old, new = chance.choice(lines), f"total_{name} = add_up_refunds(ledger_{name})"
    failure, passed = f"FAILED tests/test_{name}.py::test_total - assert 3 == 4", f"tests/test_{name}.py 7 passed in 1s"

    def call(tool, arguments, output, exit_code=0):
        words = chance.choice(["", "Next.", prose(f"{name} {len(story.steps)}", chance)])
        story.steps.append(Step("assistant", words, tool, arguments, output, exit_code))

    call("read_file", {"path": path}, "\n".join(lines))
    if chance.random() < 0.5:
        call("bash", {"command": f"cat <<E >{name}.txt\n{log(name + 'x', 25)}\nE"}, f"wrote {name}.txt")
    if chance.random() < 0.6:
        call("bash", {"command": test}, f"{log(name, 30)}\n{failure}\n1 failed in 1s", 1)
        call("edit_file", {"path": path, "old_string": old, "new_string": new}, f"Edited {path}.")
        call("bash", {"command": "git status"}, "ok")
        call("bash", {"command": test}, passed)
        story.outdated += [(old, new), (failure, passed)]
    else:
        call("bash", {"command": f"make {name}"}, log(name, chance.randint(1, 80)))
        call("read_file", {"path": path}, UNCHANGED.format(path))
        story.pointers.append((UNCHANGED.format(path), lines[0]))


def prose(name, chance):
    return "\n".join(
        f"I wrote of {name} in line {n}, and that is long enough for it to stand as a line alone."
        for n in range(chance.randint(1, 9))
    )


def story_of(seed):
    chance, story = random.Random(seed), Story()
    for turn in range(chance.randint(8, 14)):
        terse = turn and chance.random() < 0.5
        request = f"yes, do {turn}." if terse else f"Request {turn}: mend the totals, " + "and mind the refunds, " * 5
        story.steps.append(Step("user", request))
        for part in range(chance.randint(1, 2)):
            work(story, f"m{turn}p{part}", chance)
        answer = f"{prose(f'answer {turn}', chance)}\nShall I go on with number {turn + 1}?"
        story.steps.append(Step("assistant", answer))
        story.exchanges.append((request, answer))
    story.steps.pop()
    return story


def strings(value, in_call=False):
    """Each string in order, and whether it stands in a call's arguments."""
    if isinstance(value, str):
        yield value, in_call
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key == "arguments" and isinstance(item, str):
            item = json.loads(item)
        is_message = isinstance(item, dict) and list(item) == ["content"]  # OpenHands has those in `args` too
        yield from strings(item, in_call or (key in ("arguments", "args", "command", "old_string") and not is_message))


_OUTPUTS = {}


@pytest.fixture(
    params=[(format, stable, seed) for format in FORMATS for stable in (False, True) for seed in SEEDS], ids=str
)
def told(request, acmctl):
    """A story, and the strings of its compaction."""
    if request.param not in _OUTPUTS:
        format, stable, _ = request.param
        story = story_of(str(request.param))
        Path("in").write_text(spelt(format, story.steps))
        options = ("-b", random.Random(str(request.param)).randint(1200, 6000), "--tokenizer", "o200k_base")
        done = acmctl("compact", "in", "-o", "out", "--bare", *options, *["--stable"] * stable)
        assert (done.code, f"; {format};" in done.err) == (0, True), done.err
        assert (done := acmctl("verify", "out", "--original", "in", *options)).code == 0, done
        found = list(strings([json.loads(line) for line in Path("out").read_text().splitlines()]))
        assert any(MARKER.search(text) for text, _ in found)
        _OUTPUTS[request.param] = story, found, "\n".join(text for text, _ in found)
    return _OUTPUTS[request.param]


def test_every_format_is_tried():
    assert set(FORMATS) == set(READ)


def test_what_the_model_wrote_holds_no_marker(told):
    story, found, whole = told
    assert not [text for text, in_call in found if "[acm " in text and (in_call or "I wrote of" in text)]
    for step in (step for step in story.steps if step.output.startswith(("wrote", "Edited")) and step.output in whole):
        assert all(value in whole for value in step.arguments.values())


def test_a_finished_request_does_not_look_open(told):
    story, _, whole = told
    kept = [(whole.find(ask[:14]), n) for n, (ask, _) in enumerate(story.exchanges) if ask[:14] in whole]
    for (start, n), (end, _) in pairwise(kept):
        request, answer = story.exchanges[n]
        opened = answer.partition("\n")[0] in whole[start:end]
        assert opened or "; answered]" in whole[start:end], request
        if request.startswith("yes"):
            assert opened and f"Shall I go on with number {n}?" in whole[:start], request


def test_nothing_outdated_stands_alone(told):
    story, _, whole = told
    assert not [old for old, new in story.outdated if old in whole and new not in whole]


def test_nothing_points_at_a_read_that_is_gone(told):
    story, _, whole = told
    assert not [pointer for pointer, line in story.pointers if pointer in whole and line not in whole]


def test_no_unmarked_copy_of_a_prompt_is_left_for_the_client_to_send(acmctl):
    output = acmctl("compact", "-b", 1500, stdin=spelt("copilot-cli", story_of(0).steps)).out
    marked = [
        event["data"]
        for event in json.loads(output)
        if event["type"] == "user.message" and "[acm " in str(event["data"])
    ]
    assert marked and not any("transformedContent" in data for data in marked)


def anthropic_step(key, tool, output, caller=None, before=()):
    call = {"type": "tool_use", "id": key, "name": tool, "input": {}}
    call |= {"caller": {"type": "code_execution_20260120", "tool_id": caller}} if caller else {}
    result = {"type": "tool_result", "tool_use_id": key, "content": output}
    return [{"role": "assistant", "content": [*before, call]}, {"role": "user", "content": [result]}]


def responses_step(key, tool, output, caller=None):
    call = {"type": "function_call", "call_id": key, "name": tool, "arguments": "{}"}
    call |= {"caller": {"type": "program", "caller_id": caller}} if caller else {}
    return [call, {"type": "function_call_output", "call_id": key, "output": output}]


_REFERENCES = [{"type": "tool_reference", "tool_name": name} for name in ("tickets", "a_long_name_" * 8)]
_TOOLS = [{"type": "function", "name": "tickets", "description": log("tickets", 9)}]
_SEARCH = {"type": "tool_search_call", "call_id": "origin", "arguments": {}}
_LOADED = {"type": "tool_search_output", "call_id": "origin"}
_SERVED = {"type": "server_tool_use", "id": "origin", "name": "code_execution", "input": {"code": log("code", 9)}}
_FOUND = {"type": "tool_search_tool_result", "tool_use_id": "origin", "content": {"tool_references": _REFERENCES}}
ORIGINS = {
    "tool_reference": (anthropic_step, None, anthropic_step("origin", "ToolSearch", _REFERENCES)),
    "server's search": (anthropic_step, None, anthropic_step("a", "bash", "ok", None, [_SERVED, _FOUND])),
    "code execution": (anthropic_step, "origin", anthropic_step("a", "bash", "ok", "origin", [_SERVED])),
    "tool_search_output": (responses_step, None, [_SEARCH, _LOADED | {"tools": _TOOLS}]),
    "namespace": (responses_step, None, [_SEARCH, _LOADED | {"tools": [{"type": "namespace", "tools": _TOOLS}]}]),
    "program": (responses_step, "origin", [{"type": "program", "call_id": "origin", "code": log("code", 9)}]),
}


def history_after(name, late):
    """Other work follows the origin, and then the call that needs it."""
    step, caller, origin = ORIGINS[name]
    messages = [{"role": "user", "content": "File the tickets."}, *origin]
    for n in range(14):
        messages += step(f"c{n}", "tickets", "filed", caller) if n == late else step(f"c{n}", "bash", log(f"n{n}", 40))
    return messages, origin


@pytest.mark.parametrize("name", ORIGINS)
@pytest.mark.parametrize("late", range(9, 14))
@pytest.mark.parametrize("stable", [False, True])
def test_a_call_keeps_what_loaded_its_tool_and_the_program_that_made_it(name, late, stable):
    (messages, origin), compactor, calls = history_after(name, late), Compactor(2500), 0
    for end in range(len(origin) + 3, len(messages) + 1, 2) if stable else [len(messages) - 2 * (13 - late)]:
        sent = json.dumps((compactor(messages[:end]) if stable else compact(messages[:end], 2500)).messages)
        if f'"c{late}"' in sent:
            calls += 1
            blocks = [block for message in origin for block in message.get("content", [message])]
            assert all(json.dumps(block) in sent for block in blocks if block.get("tool_use_id") != "a")
    assert calls


@pytest.mark.parametrize("name", ORIGINS)
def test_verify_flags_a_call_that_lost_its_origin(acmctl, name):
    messages, origin = history_after(name, 13)
    save("out.jsonl", [message for message in messages if message not in origin])
    done = acmctl("verify", "out.jsonl", "--original", save("in.jsonl", messages), "-b", "1m")
    assert (done.code, "without what loaded its tool" in done.out) == (1, True), done
