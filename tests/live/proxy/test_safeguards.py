"""What the proxy must never cut, lose or send elsewhere."""

import json

import pytest
from aiohttp import web

from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.live.proxy.clients import client_of
from acmctl.live.proxy.conversations import Conversations
from acmctl.live.proxy.routes import CHATGPT, OPENAI, is_too_long_error, route_of
from acmctl.policy import load_policy
from tests.builders import log
from tests.live.conftest import history, output
from tests.live.upstream import CHAT, MESSAGES, RESPONSES, tokens

OTHER_TOOL = {"OPENAI_BASE_URL": "http://other.test/v1", "ANTHROPIC_BASE_URL": "http://other.test"}
POLICY = log("policy", 500)


def chat(steps, **fields):
    messages = [{"role": "user", "content": "Count the rows."}]
    for step in range(steps):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "bash", "arguments": f'{{"n": {step}}}'}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call], **fields})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output(step)})
    return {"model": "local", "messages": messages}


@pytest.mark.parametrize("prefill", [[], [{"role": "assistant", "content": "<verdict>"}]])
@pytest.mark.parametrize("path", [MESSAGES, CHAT, RESPONSES])
def test_a_request_without_an_answered_reply_passes_whole(upstream, start, path, prefill):
    asked = [{"role": "user", "content": log(name, 400)} for name in ("rules", "transcript")]
    request = {"model": "judge", route_of("POST", path).key: asked + prefill}
    assert start().send(request, path).status == 200
    assert upstream.seen[0].raw == json.dumps(request).encode()


def test_such_a_request_is_not_cut_after_a_refusal_either(upstream, start):
    upstream.limit = 100
    assert start().send(history(0) | {"system": POLICY}).status == 400
    assert len(upstream.seen) == 1


@pytest.mark.parametrize("beyond", [None, -500, 1500])
@pytest.mark.parametrize("place", [0, 5])
def test_with_room_on_top_system_text_is_never_cut(place, beyond):
    request = chat(6)
    request["messages"].insert(place, {"role": "system", "content": POLICY})
    request["messages"].append({"role": "user", "content": log("pasted", 2000)})
    conversations = Conversations(1, load_policy(None).compact, "auto", room=2000)
    refused = tokenizer_for("auto", "local").count(POLICY) + beyond if beyond else 0
    prepared = conversations.prepare(route_of("POST", CHAT), json.dumps(request).encode(), refused)
    if beyond == -500:  # less than the system text, so the refusal is relayed
        assert prepared.body is None
    else:
        assert {"role": "system", "content": POLICY} in json.loads(prepared.body)["messages"]
        assert prepared.after < prepared.before / 2


def test_every_kept_call_has_reasoning_that_a_strict_provider_accepts(upstream, start):
    proxy = start(12_000)
    for steps in range(1, 60, 3):
        assert proxy.send(chat(steps, reasoning_content="Let me think. " * 30), CHAT).status == 200
    assert " " in {message.get("reasoning_content") for seen in upstream.seen for message in seen.body["messages"]}


@pytest.mark.parametrize("status", [200, 422, 500, 503])
def test_a_refusal_of_length_is_retried_in_any_status_or_in_a_chat_stream(upstream, start, status):
    async def refuse(request):
        error = json.dumps({"error": {"message": "the request exceeds the available context size"}})
        if tokens(upstream.seen[-1].body) <= 1000:
            return None
        if status == 200:
            return web.Response(text=f"data: {error}\n\n", content_type="text/event-stream")
        return web.Response(text=error, status=status)

    upstream.override = refuse
    answer = start().send(chat(4), CHAT)
    assert (answer.status, b"Done." in answer.body) == (200, True)
    assert len(upstream.seen) > 1


@pytest.mark.parametrize(
    ("arguments", "base"),
    [
        ([], "http://user.test/v1"),
        (["-p", "work"], "http://profile.test/v1"),
        (["-pwork", "-cmodel_provider=openai"], "http://user.test/v1"),
        (["-p", "work", "-c", 'model_providers.own={base_url = "http://given.test/v1"}'], "http://given.test/v1"),
        (["exec", "--ignore-user-config"], OPENAI),
    ],
)
def test_the_key_of_codex_goes_where_its_own_settings_say(tmp_path, arguments, base):
    (tmp_path / "config.toml").write_text('openai_base_url = "http://user.test/v1"')
    profile = 'model_provider = "own"\n[model_providers.own]\nbase_url = "http://profile.test/v1"'
    (tmp_path / "work.config.toml").write_text(profile)
    client = client_of(["codex", *arguments], {"CODEX_HOME": str(tmp_path), **OTHER_TOOL})
    headers = {"authorization": "Bearer sk-ant-dummy", "originator": "codex_exec"}
    assert client.upstreams().url(RESPONSES, headers) == f"{base}/responses"
    assert "OPENAI_BASE_URL" not in client.variables("http://proxy.test")


@pytest.mark.parametrize(("sources", "host"), [("user,local", "user.test"), ("local", "other.test")])
def test_settings_that_claude_code_is_told_to_skip_do_not_choose_the_upstream(tmp_path, sources, host):
    (tmp_path / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_BASE_URL": "http://user.test"}}))
    client = client_of(["claude", "--setting-sources", sources], {"CLAUDE_CONFIG_DIR": str(tmp_path), **OTHER_TOOL})
    assert client.upstreams().anthropic == f"http://{host}"


def test_the_login_of_codex_never_follows_another_tools_variable(tmp_path):
    login, environment = {"chatgpt-account-id": "1"}, {"CODEX_HOME": str(tmp_path), **OTHER_TOOL}
    assert client_of(["codex"], environment).upstreams().url(RESPONSES, login) == f"{CHATGPT}/responses"
    standing = client_of([], environment).upstreams()
    assert standing.url(RESPONSES, {}) == "http://other.test/v1/responses"
    for headers in (login, {"originator": "codex_exec"}):
        with pytest.raises(AcmError, match="--upstream"):
            standing.url(RESPONSES, headers)


def test_short_system_notes_stay_whole_but_a_running_count_does_not_fill_the_room():
    names = [first + second for first in "abcdef" for second in "abcdefghij"]
    rules = [{"role": "system", "content": f"Never write to the table {name}. " * 12} for name in names]
    request = chat(0)
    for step, rule in enumerate(rules):
        count = {"role": "system", "content": f"{90_000 - step:,} tokens are left, so plan your work. " * 8}
        request["messages"] += [rule, count, {"role": "user", "content": log(f"pasted{step}", 10)}]
        request["messages"].append({"role": "assistant", "content": "Noted."})
    request["messages"].append({"role": "user", "content": "Go on."})
    conversations = Conversations(1, load_policy(None).compact, "auto", room=2000)
    sent = json.loads(conversations.prepare(route_of("POST", CHAT), json.dumps(request).encode()).body)["messages"]
    assert all(rule in sent for rule in rules)
    assert sum("tokens are left" in message["content"] for message in sent) < len(rules) / 2


@pytest.mark.parametrize(
    ("message", "is_too_long"),
    [
        ("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000", True),
        ("Input validation error: `inputs` must have less than 4096 tokens. Given: 5000", True),
        ("Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens)", True),
        ("Range of input length should be [1, 30720]", True),
        ("Total tokens of image and text exceed max message tokens", True),
        ("Input validation error: `temperature` must be strictly positive", False),
        ("context deadline exceeded", False),
    ],
)
def test_the_refusals_of_other_servers_are_recognised(message, is_too_long):
    assert is_too_long_error(400, message.encode()) == is_too_long
