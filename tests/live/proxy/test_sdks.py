"""The official SDKs run tool loops through the proxy, against a mock that enforces the providers' rules."""

import asyncio
import json
from itertools import pairwise

import anthropic
import openai
import pytest
from aiohttp import web

from tests.live.conftest import BUDGET, KEY, TASK, history, output
from tests.live.upstream import CHAT, MESSAGES, RESPONSES, Reply, sign, tokens, violation

STEPS = 20
MARK = {"cache_control": {"type": "ephemeral"}}


def claude(proxy, **login):
    return anthropic.Anthropic(base_url=proxy.url, max_retries=0, **(login or {"api_key": KEY}))


def gpt(proxy):
    return openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY, max_retries=0)


def messages_loop(proxy, stream):
    client, messages = claude(proxy), [{"role": "user", "content": [{"type": "text", "text": TASK}]}]
    tools = [{"name": "bash", "input_schema": {"type": "object"}, **MARK}]
    for step in range(STEPS):
        sent = json.loads(json.dumps(messages))
        for message in sent[::-2][:2]:
            message["content"][-1] |= MARK
        request = {"model": "claude-opus-5", "max_tokens": 99, "messages": sent, "tools": tools}
        request["system"] = [{"type": "text", "text": "You write code.", **MARK}]
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": output(step)}
        messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
        messages.append({"role": "user", "content": [result]})
        yield client


def chat_loop(proxy, stream):
    client, messages = gpt(proxy), [{"role": "system", "content": "You write code."}, {"role": "user", "content": TASK}]
    tools = [{"type": "function", "function": {"name": "bash"}}]
    for step in range(STEPS):
        reply = client.chat.completions.create(model="gpt-4o", messages=messages, tools=tools, stream=stream)
        message = next(iter(list(reply))).choices[0].delta if stream else reply.choices[0].message
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": output(step)}
        messages += [message.to_dict(), result]
        yield


def responses_loop(proxy, stream):
    client, items = gpt(proxy), [{"role": "user", "content": TASK}]
    for step in range(STEPS):
        reply = client.responses.create(
            model="gpt-5",
            instructions="You write code.",
            input=items,
            tools=[{"type": "function", "name": "bash"}],
            stream=stream,
        )
        said = (list(reply)[-1].response if stream else reply).output
        items += [item.to_dict() for item in said]
        items.append({"type": "function_call_output", "call_id": said[-1].call_id, "output": output(step)})
        yield


@pytest.fixture
def agent(upstream):
    upstream.script = lambda path, body: Reply("Next part.", "bash", {"command": f"cat {len(upstream.seen)}"}, "Hm.")
    return upstream


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("loop", [messages_loop, chat_loop, responses_loop])
def test_a_tool_loop_crosses_the_budget_without_a_refusal(loop, stream, agent, start):
    proxy = start()
    list(loop(proxy, stream))
    bodies = [seen.body for seen in agent.seen]
    assert (len(bodies), agent.refused) == (STEPS, [])
    assert all(tokens(body) <= BUDGET and TASK in json.dumps(body) for body in bodies)
    sent = [
        json.dumps(body.get("input") or body["messages"]).replace(f", {json.dumps(MARK)[1:-1]}", "") for body in bodies
    ]
    misses = sum(not later.startswith(earlier[:-1]) for earlier, later in pairwise(sent))
    assert 2 <= misses == proxy.savings.compactions < STEPS / 2
    if loop is messages_loop:
        assert all("cache_control" in body["messages"][-1]["content"][-1] for body in bodies)
        assert any(b"[acm " in seen.raw and b"signature" in seen.raw for seen in agent.seen)


def test_bound_thinking_survives_a_restart_with_another_budget(agent, start):
    other = start(budget=2500)
    for step, client in enumerate(messages_loop(start(), False)):
        if step in (9, 12, 15):
            client.base_url = (other if step == 12 else start(budget=4000 + 100 * step)).url
    assert agent.refused and all("signature" in fault for fault in agent.refused)


def test_bound_thinking_survives_a_refusal_for_length(agent, start):
    agent.limit = 1800
    list(messages_loop(start(budget=8000), False))
    assert "too long" in agent.refused[0]
    assert len(agent.seen) - len(agent.refused) == STEPS > 2 * len(agent.refused)


def test_a_restart_changes_no_request(agent, start):
    one, other = start(), start()
    for steps in range(12):
        one.send(history(steps))
    other.send(history(11))
    assert agent.seen[-1].raw == agent.seen[-2].raw


def test_a_subscription_token_passes_like_a_key(upstream, start):
    claude(start(), auth_token=KEY).messages.create(**history(12))
    assert upstream.seen[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_stream_that_stalls_raises_each_sdks_own_error(upstream, start):
    async def stall(request):
        await web.StreamResponse(headers={"content-type": "text/event-stream"}).prepare(request)
        await asyncio.Event().wait()

    upstream.override, proxy = stall, start(silent=0.3)
    with pytest.raises(anthropic.APIError, match="in time"):
        list(claude(proxy).messages.create(**history(0), stream=True))
    with pytest.raises(openai.APIError, match="in time"):
        list(gpt(proxy).responses.create(model="gpt-5", input="hi", stream=True))


def thought_after(first):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": sign(history(0))}
    return [{"role": "user", "content": first}, {"role": "assistant", "content": [thought]}]


@pytest.mark.parametrize(
    ("path", "items", "fault"),
    [
        (MESSAGES, history(1)["messages"][:2], "without `tool_result`"),
        (MESSAGES, history(1)["messages"][::2], "do not match"),
        (MESSAGES, [{"role": "user", "content": "\n"}], "non-whitespace"),
        (MESSAGES, [{"role": "user", "content": [{"type": "text", "text": "a", **MARK}] * 5}], "maximum of 4"),
        (MESSAGES, thought_after("Another task."), "signature"),
        (CHAT, [{"role": "tool", "tool_call_id": "a", "content": ""}], "must be a response"),
        (CHAT, [{"role": "assistant", "tool_calls": [{"id": "a"}]}], "must be followed"),
        (RESPONSES, [{"type": "reasoning", "id": "rs_1"}], "following item"),
        (RESPONSES, [{"role": "assistant", "id": "msg_1_r"}], "'reasoning' item"),
        (RESPONSES, [{"type": "function_call", "call_id": "a"}], "No tool output"),
    ],
)
def test_the_mock_refuses_what_a_provider_would(path, items, fault):
    assert fault in violation(path, {"input" if path == RESPONSES else "messages": items}, None)
