"""Runs the code of docs/integrations.md on the real libraries, with scripted models that note what they are sent."""

import asyncio
import json
import os
import socket
from itertools import pairwise

import pytest
import toktok

from acmctl import Compactor, compact
from tests.builders import log
from tests.conftest import ROOT
from tests.test_docs import BLOCK

BUDGET, STEPS = 8000, 18
TASK = "Find out why checkout is down, and never restart the database."
INSTRUCTIONS, ERROR = log("rule", 120), "ConnectionError: the pool of payments-db is exhausted"


def read_log(service: str) -> str:
    return f"Error: 1 check failed\n{log(service, 70)}\n{ERROR}" if service == "service2" else log(service, 70)


read_log.__doc__ = log("usage", 120).replace(":", "")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("something looked for the network"))


def run_example(library, model, wanted="result"):
    blocks = BLOCK.finditer((ROOT / "docs" / "integrations.md").read_text("utf-8"))
    (code,) = [block["code"] for block in blocks if f"from {library}" in block["code"]]
    names = {"model": model, "instructions": INSTRUCTIONS, "read_log": read_log, "task": TASK}
    exec(code, names)
    return names if wanted == "names" else names[wanted]


def size(texts):
    return sum(toktok.batch_count(texts, "o200k_base"))


def check(requests, preamble):
    """A request is a list of (kind, call id, text). `preamble` is the system text and the tools, as they are sent."""
    assert len(requests) == STEPS + 1
    assert size(preamble) > BUDGET / 3  # so a compaction that did not count them would overflow
    for step, request in enumerate(requests):
        assert size([*preamble, *(text for _, _, text in request)]) <= BUDGET
        assert request[0][0] == "user" and request[0][2].startswith(TASK)
        calls = [index for index, (kind, _, _) in enumerate(request) if kind == "call"]
        assert [request[index + 1][:2] for index in calls] == [("result", request[index][1]) for index in calls]
        assert sum(kind == "result" for kind, _, _ in request) == len(calls)
        assert not step or read_log(f"service{step - 1}") in request[-1][2]
    assert "[acm " in str(requests[-1]) and ERROR in str(requests[-1])
    assert sum(later[: len(earlier)] == earlier for earlier, later in pairwise(requests)) > STEPS / 2  # cache hits


def ai_message(step, blocks):
    from langchain_core.messages import AIMessage

    call = {"id": f"c{step}", "name": "read_log", "args": {"service": f"service{step}"}}
    block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
    return AIMessage([block] if blocks else "", tool_calls=[call])


@pytest.mark.parametrize("blocks", [False, True], ids=["as OpenAI replies", "as Anthropic replies"])
def test_a_langchain_agent_stays_within_budget_and_keeps_its_history(blocks):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.utils.function_calling import convert_to_openai_tool

    sent, schemas = [], []

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            schemas[:] = map(convert_to_openai_tool, tools)
            return self

        def _generate(self, messages, *arguments, **options):
            sent.append(messages)
            return super()._generate(messages, *arguments, **options)

    def read(message):
        if message.type == "ai":
            return [("call", call["id"], json.dumps(call["args"])) for call in message.tool_calls]
        return [("user" if message.type == "human" else "result", getattr(message, "tool_call_id", ""), message.text)]

    result = run_example("langchain", Model(messages=iter([*(ai_message(n, blocks) for n in range(STEPS)), "Done."])))
    assert {request[0].content for request in sent} == {INSTRUCTIONS}
    requests = [[piece for message in request[1:] for piece in read(message)] for request in sent]
    check(requests, [INSTRUCTIONS, json.dumps(schemas)])
    outputs = [message.content for message in result["messages"] if message.type == "tool"]
    assert outputs == [read_log(f"service{n}") for n in range(STEPS)] and size(outputs) > 2 * BUDGET


def test_an_agents_sdk_run_stays_within_budget_and_keeps_its_history():
    from agents import set_tracing_disabled
    from agents.models.openai_responses import Converter
    from agents.testing import ScriptedModel, assistant_message, function_call

    def read(item):
        kind = item.get("role") or {"function_call": "call", "function_call_output": "result"}[item["type"]]
        return kind, item.get("call_id"), item.get("content") or item.get("arguments") or item["output"]

    set_tracing_disabled(True)
    calls = [[function_call("read_log", {"service": f"service{n}"}, call_id=f"c{n}")] for n in range(STEPS)]
    model = ScriptedModel([*calls, [assistant_message("Done.")]])
    with asyncio.Runner():  # run_sync leaves its loop open
        result = run_example("agents", model)
    assert {call.system_instructions for call in model.calls} == {INSTRUCTIONS}
    schemas = Converter.convert_tools(model.calls[0].tools, []).tools
    check([list(map(read, call.input)) for call in model.calls], [INSTRUCTIONS, json.dumps(schemas)])
    outputs = [item["output"] for item in result.to_input_list() if "output" in item]
    assert outputs == [read_log(f"service{n}") for n in range(STEPS)] and size(outputs) > 2 * BUDGET


def test_a_cut_langchain_message_keeps_its_id_and_an_artifact_that_is_no_json():
    from langchain_core.messages import HumanMessage, ToolMessage

    answer = ToolMessage(log("row", 400), tool_call_id="c0", id="m3", artifact=object())
    cut = compact([HumanMessage(TASK), ai_message(0, True), answer], 500).messages[-1]
    assert "[acm " in cut.content and "[acm " not in answer.content
    assert (type(cut), cut.id, cut.artifact) == (ToolMessage, "m3", answer.artifact)


def test_a_langchain_message_that_was_edited_in_place_is_noticed():
    from langchain_core.messages import HumanMessage, ToolMessage

    history, compactor = (
        [HumanMessage(TASK), ai_message(0, False), ToolMessage("ok", tool_call_id="c0")],
        Compactor(500),
    )
    small = compactor(history).tokens
    history[1].tool_calls[0]["args"]["service"] = log("name", 400)
    assert small < compactor(history).tokens == Compactor(500)(history).tokens <= 500


def test_an_artifact_that_cannot_be_compared_does_not_stop_a_compactor():
    from langchain_core.messages import HumanMessage, ToolMessage

    class Array:
        def __eq__(self, other):
            raise ValueError("the truth value of an array is ambiguous")

        __hash__ = None

    history = [HumanMessage(TASK), ai_message(0, False), ToolMessage("ok", tool_call_id="c0", artifact=Array())]
    compactor = Compactor(500)
    compactor(history)
    assert compactor([*history, HumanMessage("Thanks.")]).messages[2] is history[2]


def test_a_pydantic_ai_agent_stays_within_budget_and_recalls_a_dropped_line():
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    sent, preamble = [], []
    kinds = {"user-prompt": "user", "tool-call": "call", "tool-return": "result", "text": "reply"}

    def reply(messages, info):
        preamble[:] = [
            info.instructions,
            *(json.dumps([t.description, t.parameters_json_schema]) for t in info.function_tools),
        ]
        parts = [part for message in messages for part in message.parts]
        sent.append(
            [(kinds[p.part_kind], getattr(p, "tool_call_id", None), str(getattr(p, "content", ""))) for p in parts]
        )
        if (step := len(sent) - 1) < STEPS:
            return ModelResponse([ToolCallPart("read_log", {"service": f"service{step}"}, f"c{step}")])
        recalling = ToolCallPart("acm_recall", {"query": "module_service4_33"}, "r")
        return ModelResponse([recalling if step == STEPS else TextPart("The pool is exhausted.")])

    names = run_example("pydantic_ai", FunctionModel(reply), "names")
    check(sent[: STEPS + 1], preamble)
    assert ("module_service4_33" in str(sent[STEPS]), "acm_recall" in str(sent[STEPS])) == (False, True)
    assert "checked module_service4_33 against" in sent[-1][-1][2]
    names["agent"].run_sync("And now?", message_history=names["result"].all_messages())
    assert [text for kind, _, text in sent[-1] if kind == "user"][-1] == "And now?"
    assert len(names["history"]) == 2 * STEPS + 5
