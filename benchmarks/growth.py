"""How the time of stable mode grows with the history, as ratios of CPU time in one run.

python -m benchmarks.growth

The history is the sample run, with the last 60 lines of each result, repeated with new ids and lines until it has so
many steps. Each figure is the best of several rounds, and leaves out start-up.
"""

import argparse
import gc
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from langchain_core.messages import convert_to_messages
from openai.types.chat import ChatCompletionMessage
from pydantic_ai import messages as pydantic_ai

import acmctl
from acmctl.live.proxy.conversations import Conversations
from acmctl.live.proxy.routes import Route
from acmctl.policy import load_policy
from benchmarks.scale import distinct

SAMPLE = Path(__file__).parents[1] / "sample_traces" / "coding_run.jsonl"
REQUESTS = 60  # the newest, of which the median is taken
LINES = 60  # that stay of a result
Message = dict[str, Any]
Step = list[Message]


def history(length: int) -> list[Step]:
    """Chat messages, in steps that each end where a request is sent."""
    steps: list[Step] = [[]]
    for message in map(json.loads, SAMPLE.read_bytes().splitlines()[1:]):
        if message["role"] == "assistant":
            steps.append([])
        steps[-1].append(message | {"content": "\n".join((message["content"] or "").split("\n")[-LINES:])})
    return [distinct(step, number // len(steps)) for number, step in enumerate(islice(cycle(steps), length))]


def calls(message: Message) -> Iterator[tuple[str, str, str]]:
    for call in message.get("tool_calls", ()):
        yield call["id"], call["function"]["name"], call["function"]["arguments"]


def anthropic(message: Message) -> list[Any]:
    text = message["content"]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
        return [{"role": "user", "content": [result]}]
    uses = [
        {"type": "tool_use", "id": id, "name": name, "input": json.loads(args)} for id, name, args in calls(message)
    ]
    return [{"role": message["role"], "content": [{"type": "text", "text": text}] * bool(text) + uses}]


def responses(message: Message) -> list[Any]:
    text = message["content"]
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}]
    uses = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": args} for id, name, args in calls(message)
    ]
    return [{"role": message["role"], "content": text}] * bool(text) + uses


def gemini(message: Message) -> list[Any]:
    text = message["content"]
    if message["role"] == "tool":
        result = {"id": message["tool_call_id"], "name": "tool", "response": {"output": text}}
        return [{"role": "user", "parts": [{"functionResponse": result}]}]
    uses = [{"functionCall": {"id": id, "name": name, "args": json.loads(args)}} for id, name, args in calls(message)]
    return [{"role": "user" if message["role"] == "user" else "model", "parts": [{"text": text}] * bool(text) + uses}]


def openai_objects(message: Message) -> list[Any]:
    return [ChatCompletionMessage.model_validate(message) if message["role"] == "assistant" else message]


def pydantic_ai_objects(message: Message) -> list[Any]:
    text = message["content"]
    if message["role"] == "tool":
        return [pydantic_ai.ModelRequest([pydantic_ai.ToolReturnPart("tool", text, message["tool_call_id"])])]
    if message["role"] != "assistant":
        return [pydantic_ai.ModelRequest([pydantic_ai.UserPromptPart(text)])]
    uses = [pydantic_ai.ToolCallPart(name, args, id) for id, name, args in calls(message)]
    return [pydantic_ai.ModelResponse([*[pydantic_ai.TextPart(text)] * bool(text), *uses])]


FORMATS: dict[str, Callable[[Message], list[Any]]] = {
    "OpenAI chat": lambda message: [message],
    "Anthropic": anthropic,
    "Responses": responses,
    "Gemini": gemini,
    "LangChain": lambda message: convert_to_messages([message]),
    "objects of OpenAI's SDK": openai_objects,
    "pydantic-ai": pydantic_ai_objects,
}


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def median_request(format: str, steps: list[Step], budget: int) -> float:
    compactor, times = acmctl.Compactor(budget), []
    messages: list[Any] = []
    for number, step in enumerate(steps, 1):
        messages += [converted for message in step for converted in FORMATS[format](message)]
        if number >= len(steps) - REQUESTS:
            times.append(seconds(partial(compactor, messages)))
    return statistics.median(times[1:])


def on_file(command: Callable[[acmctl.Trace, int], object], steps: list[Step], budget: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "trace.jsonl")
        file.write_text("".join(json.dumps(message) + "\n" for step in steps for message in step))
        return seconds(lambda: command(acmctl.Trace(file), budget))


def restarted_proxy(steps: list[Step], budget: int) -> float:
    body = json.dumps({"model": "gpt-5", "messages": [message for step in steps for message in step]}).encode()
    conversations = Conversations(budget, load_policy(None).compact, "auto")
    taken = seconds(partial(conversations.prepare, Route("openai-chat", "messages"), body))
    while seconds(partial(time.sleep, 0.05)) > 0.005:  # its thread studies ahead, which would count in the next figure
        pass
    return taken


CASES: dict[str, Callable[[list[Step], int], float]] = {
    **{f"Median `Compactor` request, {format}": partial(median_request, format) for format in FORMATS},
    "`compact --stable`": partial(on_file, lambda trace, budget: trace.compact(budget, stable=True)),
    "`replay`": partial(on_file, lambda trace, budget: trace.replay([budget])),
    "First request to a restarted proxy": restarted_proxy,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--steps", type=int, default=200, help="of the short history; the long one has ten times as many"
    )
    parser.add_argument("--budget", type=int, default=32_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    histories = [history(options.steps), history(10 * options.steps)]
    median_request("OpenAI chat", histories[0], options.budget)  # loads the vocabulary
    gc.freeze()  # or each collection would walk the libraries and the long history too
    print(f"| Work | {options.steps:,} steps, ms | {10 * options.steps:,} steps, ms | Ratio |")
    print("|---|--:|--:|--:|")
    for name, timed in CASES.items():
        rounds = [[timed(steps, options.budget) for steps in histories] for _ in range(options.rounds)]
        short, long = map(min, zip(*rounds, strict=True))
        print(f"| {name} | {short * 1000:,.2f} | {long * 1000:,.2f} | {long / short:.1f} |", flush=True)


if __name__ == "__main__":
    main()
