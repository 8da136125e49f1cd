"""The mock refuses what a provider would."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.live.upstream import MESSAGES, RESPONSES, Reply, Upstream, in_thread, offered, violation

USER = {"role": "user", "content": "Go."}
TOOLS = {"type": "additional_tools", "tools": [{"type": "namespace", "name": "functions", "tools": [{"name": "exec"}]}]}


def test_the_model_calls_only_a_tool_that_was_offered():
    with in_thread(Upstream(lambda path, body: Reply("Next.", "exec", "text(1)")).listening()) as mock:

        def post(*items):
            return build_opener(ProxyHandler({})).open(mock.url + RESPONSES, json.dumps({"input": items}).encode())

        with post(TOOLS, USER) as answer:
            assert json.load(answer)["output"][-1]["input"] == "text(1)"
        with pytest.raises(HTTPError, match="400") as refusal:
            post(USER)
        refusal.value.close()


def test_a_deferred_tool_is_offered_once_it_is_loaded():
    tools, reference = [{"name": "ship", "defer_loading": True}], {"type": "tool_reference", "tool_name": "ship"}
    loaded = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": [reference]}]}
    assert not offered({"tools": tools, "messages": [USER]})
    assert "ship" in offered({"tools": tools, "messages": [USER, loaded]})
    assert "'ship' not found" in violation(MESSAGES, {"messages": [USER, loaded]})


@pytest.mark.parametrize(
    ("path", "first", "second"),
    [
        (MESSAGES, {"type": "server_tool_use", "id": "s1"}, {"type": "web_search_tool_result", "tool_use_id": "s1"}),
        (RESPONSES, {"type": "program", "call_id": "s1"}, {"type": "program_output", "call_id": "s1"}),
        (RESPONSES, {"type": "shell_call", "call_id": "s1"}, {"type": "shell_call_output", "call_id": "s1"}),
    ],
)
def test_a_server_result_needs_its_call(path, first, second):
    def body(*parts):
        reply = {"role": "assistant", "content": list(parts)}
        return {"messages": [USER, reply, USER]} if path == MESSAGES else {"input": [USER, *parts]}

    assert violation(path, body(first, second)) is None
    assert "s1" in violation(path, body(second))


@pytest.mark.parametrize("status", ["running", "completed"])
def test_only_a_running_call_takes_a_further_result(status):
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "job"}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "job", "status": status}]}
    fault = violation(
        MESSAGES, {"messages": [USER, call, result, {"role": "assistant", "content": "Waiting."}, result]}
    )
    assert (fault is None) == (status == "running")
    assert violation(MESSAGES, {"messages": [result]})
    assert not violation(MESSAGES, {"messages": [result], "thread": {"previous_message_id": "m"}})
