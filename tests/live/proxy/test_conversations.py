import asyncio
import gc
import json
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from acmctl.compaction import incremental
from acmctl.compaction.planning import stable
from acmctl.compaction.planning.chunks import Outlines
from acmctl.live.proxy import conversations as module
from acmctl.live.proxy.conversations import Conversations, Prepared
from acmctl.live.proxy.routes import route_of
from acmctl.policy import load_policy
from acmctl.trace import request as requests
from benchmarks import proxy_load
from tests.builders import Say, Work, anthropic, chat, log, responses

BUDGET = 4000
OPENING = [Say("user", "Make the build pass.")]
SHAPES = {"/v1/messages": anthropic, "/v1/chat/completions": chat, "/v1/responses": responses}
CHAT = "/v1/chat/completions"
each_route = pytest.mark.parametrize("path", SHAPES)


def new():
    return Conversations(BUDGET, load_policy(None).compact, "auto")


def work(name, count):
    return [Work([(f"make {name}{n}", log(f"{name}{n}", 40))]) for n in range(count)]


def body_of(path, turns, **fields):
    return json.dumps({"model": "gpt-4o", route_of("POST", path).key: SHAPES[path](turns), **fields}).encode()


def send(conversations, path, turns, refused=0, **fields):
    body = body_of(path, turns, **fields)
    return conversations.prepare(route_of("POST", path), body, refused).body or body


def watch(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def wait_for_study():
    for thread in threading.enumerate():
        if thread.name == "acmctl-study":
            thread.join()


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b'{"messages": []}', b'{"messages": "a"}', b'{"messages": [1]}'])
def test_a_body_without_a_history_passes(body):
    assert new().prepare(route_of("POST", CHAT), body) == Prepared()


@each_route
def test_a_request_that_fits_is_left_alone(path):
    prepared = new().prepare(route_of("POST", path), body_of(path, OPENING + work("a", 2)))
    assert prepared.body is None
    assert 0 < prepared.before == prepared.after < BUDGET


@each_route
def test_conversations_with_one_opening_are_told_apart(path, monkeypatch):
    shared, reads = new(), watch(monkeypatch, requests, "read_request")
    for count in range(1, 16):
        for own, other in (("apple", "birch"), ("birch", "apple")):
            sent = send(shared, path, OPENING + work(own, count))
            assert f"{own}{count - 1}".encode() in sent
            assert other.encode() not in sent
    assert b"[acm " in sent
    assert len(reads) == 2


def test_subagents_and_side_requests_leave_the_main_conversation_cached(monkeypatch):
    shared, path, turns = new(), "/v1/messages", OPENING + work("main", 15)
    send(shared, path, turns, system="You build.")
    assert b"main" not in send(shared, path, OPENING + work("sub", 15), system="You explore.")
    assert b"main" not in send(shared, path, OPENING, system="Write a title.")
    reads = watch(monkeypatch, requests, "read_request")
    sent = send(shared, path, OPENING + work("main", 16), system="You build.")
    assert not reads
    assert sent == send(new(), path, OPENING + work("main", 16), system="You build.")


@each_route
def test_a_side_question_is_forgotten_and_costs_no_replay(path, monkeypatch):
    shared = new()
    send(shared, path, [*OPENING, *work("a", 40), Say("user", "By the way, a riddle.")])
    plans = watch(monkeypatch, stable, "plan")
    sent = send(shared, path, OPENING + work("a", 41))
    assert (resumed := len(plans)) <= 2
    assert b"riddle" not in sent
    assert sent == send(new(), path, OPENING + work("a", 41))
    assert resumed < len(plans) <= resumed + 2


@each_route
@pytest.mark.parametrize("studied", [False, True])
def test_growth_resends_rewinds_and_edits_give_what_a_new_instance_does(path, studied):
    shared, chance, turns = new(), random.Random(1), OPENING + work("a", 12)
    for number in range(24):
        kept = chance.choice([len(turns)] * 3 + [chance.randint(len(turns) // 2 + 1, len(turns))])
        turns = turns[:kept] + work(f"n{number}_", chance.randrange(4))
        assert send(shared, path, turns) == send(new(), path, turns)
        if studied:
            wait_for_study()


@pytest.mark.parametrize(
    ("path", "field", "shape"),
    [
        (CHAT, "response_format", lambda schema: {"json_schema": schema}),
        ("/v1/responses", "text", lambda schema: {"format": {"schema": schema}}),
        ("/v1/messages", "output_config", lambda schema: {"format": schema}),
        ("/v1/messages", "output_format", lambda schema: schema),
    ],
)
def test_an_output_schema_that_comes_later_is_counted(path, field, shape):
    shared, turns, fields = new(), OPENING + work("a", 12), {field: shape({"description": log("schema", 120)})}
    send(shared, path, turns)
    assert send(shared, path, turns, **fields) == send(new(), path, turns, **fields)


def test_new_segments_are_analysed_between_requests(monkeypatch):
    wait_for_study()
    studied = watch(monkeypatch, Outlines, "__getitem__")
    send(new(), CHAT, OPENING + work("a", 2))
    wait_for_study()
    assert [segment.kind for _, segment in studied] == ["user", "call", "result", "call", "result"]


def test_requests_from_many_threads_give_what_they_would_alone():
    shared, histories = new(), [OPENING + work(name, count) for count in range(8, 16) for name in "aab"]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda turns: send(shared, CHAT, turns), histories))
    assert together == [send(new(), CHAT, turns) for turns in histories]


@pytest.mark.parametrize("bound", ["MAX_CONVERSATIONS", "MAX_BYTES", "MAX_TOKENS"])
def test_the_cache_forgets_the_conversation_unused_for_longest(bound, monkeypatch):
    histories = {name: OPENING + work(name, 10) for name in "abcd"}
    body = body_of(CHAT, histories["a"])
    one = {"MAX_BYTES": len(body), "MAX_TOKENS": new().prepare(route_of("POST", CHAT), body).before}.get(bound, 1)
    monkeypatch.setattr(module, bound, 3.5 * one)
    shared, reads = new(), watch(monkeypatch, requests, "read_request")
    sent = {name: send(shared, CHAT, histories[name]) for name in "abcadac"}
    assert len(reads) == 4
    assert send(shared, CHAT, histories["b"]) == sent["b"]
    assert len(reads) == 5


def test_more_conversations_than_fit_mostly_hit_the_cache_and_give_the_same_figures(monkeypatch):
    def figures():
        shared, route = new(), route_of("POST", CHAT)
        bodies = (body_of(CHAT, OPENING + work(name, count)) for count in range(10, 20) for name in "abcde")
        return [(one.body, one.compacted, one.rewritten) for one in (shared.prepare(route, body) for body in bodies)]

    expected = figures()
    monkeypatch.setattr(module, "MAX_CONVERSATIONS", 4)
    reads = watch(monkeypatch, requests, "read_request")
    assert figures() == expected
    assert len(reads) == 5 + 9


def test_what_leaves_the_cache_is_freed_without_automatic_collection(monkeypatch):
    monkeypatch.setattr(module, "MAX_TOKENS", BUDGET)
    shared, counted = new(), watch(monkeypatch, incremental, "count_tokens")
    gc.disable()
    try:
        send(shared, CHAT, OPENING + work("a", 10))
        wait_for_study()
        held = counted[0][0][0].memo["witness"] = threading.Event()
        witness = weakref.ref(held)
        del held, counted[:]
        assert witness()
        send(shared, CHAT, OPENING + work("b", 10))
        wait_for_study()
        assert not witness()
    finally:
        gc.enable()


def test_a_refusal_lowers_the_budget_for_that_conversation_alone():
    shared, route = new(), route_of("POST", CHAT)
    assert shared.prepare(route, body_of(CHAT, OPENING + work("a", 12)), refused=3000).after <= 2250
    own, other = (
        [shared.prepare(route, body_of(CHAT, OPENING + work(name, count))).after for count in range(13, 20)]
        for name in "ab"
    )
    assert max(own) <= 2250 < max(other) <= BUDGET


def test_a_request_that_cannot_fit_passes_with_one_warning(caplog):
    shared, tools = new(), [{"type": "function", "function": {"name": "a", "description": log("tool", 600)}}]
    for count in range(1, 4):
        turns = OPENING + work("a", count)
        assert send(shared, CHAT, turns, tools=tools) == body_of(CHAT, turns, tools=tools)
    assert caplog.text.count("passed on whole") == 1


@pytest.mark.parametrize("number", [2**64 + 1, -(2**63) - 1, 10**30 + 1, 10**400 + 1], ids=lambda n: len(str(n)))
def test_a_long_number_is_not_rounded(number):
    sent = send(new(), CHAT, OPENING + work("a", 12), seed=number)
    assert b"[acm " in sent
    assert json.loads(sent)["seed"] == number


def test_a_real_proxy_under_load_with_faults_and_a_restart():
    load = asyncio.run(proxy_load.run(conversations=6, requests=120, seconds=120))
    assert load.wrong == []
    assert (load.answered, load.restarts) == (120, 1)
    assert load.compacted
    assert {"5xx", "broken stream"} <= set(load.faults)


def test_a_warning_is_logged_once_for_its_topic_although_it_names_other_segments(caplog):
    shared, messages = new(), []
    for turn in range(3):
        messages.append({"role": "user", "content": "\n".join(f"line {n} of paste {turn}" for n in range(BUDGET))})
        shared.prepare(route_of("POST", "/v1/messages"), json.dumps({"messages": messages}).encode())
        messages.append({"role": "assistant", "content": "Read."})
    assert caplog.text.count("the current request did not fit") == 1
    assert caplog.text.count("what the user typed earlier did not fit") == 1
