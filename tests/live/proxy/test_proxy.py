import asyncio
import gzip
import http.client
import json
import logging
import socket
import sys
import threading

import pytest
import zstandard
from aiohttp import web

from acmctl.live.proxy import bodies
from acmctl.live.proxy.conversations import Conversations
from acmctl.live.proxy.server import RETRIES
from tests.live.conftest import BUDGET, KEY, history
from tests.live.upstream import CHAT, MESSAGES, RESPONSES, refusal, tokens

LONG = json.dumps(history(20), indent=1).encode()
SHORT = json.dumps(history(1), indent=3).encode()
PACK = {"gzip": gzip.compress, "zstd": zstandard.compress}


def refusing(message, status=400):
    async def answer(request):
        return refusal(request.path, message, status)

    return answer


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", f"{MESSAGES}?beta=true", SHORT),
        ("POST", f"{MESSAGES}/count_tokens", SHORT),
        ("GET", "/v1/models/a%2Fb?after=%7E+x", b""),
        ("POST", MESSAGES, b"\xff not JSON"),
        ("POST", MESSAGES, b"[" * 5000),
        ("POST", CHAT, b'{"messages": [1, null]}'),
        ("POST", RESPONSES, b'{"input":  "hi"}'),
        ("POST", RESPONSES, {"previous_response_id": "r", "input": [{"role": "assistant", "content": "a b " * 9000}]}),
    ],
    ids=range(8),
)
def test_what_needs_no_compaction_passes_byte_for_byte(method, path, body, upstream, start):
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    upstream.override = refusing("Teapot", 418)
    assert start().send(body, path, method=method).status == 418
    assert [(seen.method, seen.target, seen.raw) for seen in upstream.seen] == [(method, path, body)]


@pytest.mark.parametrize("status", [200, 307, 429, 529])
def test_headers_status_and_body_are_relayed(status, upstream, start):
    packed, back = gzip.compress(b"{}"), {"retry-after": "7", "content-encoding": "gzip", "location": "/elsewhere"}

    async def answer(request):
        return web.Response(status=status, body=packed, headers=back)

    upstream.override, up = answer, {"authorization": f"Bearer {KEY}", "anthropic-beta": "a,b"}
    got = start().send(LONG, headers=up | {"connection": "x-hop", "x-hop": "1"})
    assert (got.status, got.body, {name: got.headers[name] for name in back}) == (status, packed, back)
    (seen,) = upstream.seen
    assert {name: seen.headers[name] for name in up} == up
    assert "x-hop" not in seen.headers and upstream.url.endswith(seen.headers["host"])


@pytest.mark.parametrize("encoding", PACK)
def test_compressed_bodies_are_understood(encoding, upstream, start):
    proxy, short, damaged = start(), PACK[encoding](SHORT), PACK[encoding](LONG)[:40]
    statuses = [
        proxy.send(body, headers={"content-encoding": encoding}).status
        for body in (PACK[encoding](LONG), short, damaged)
    ]
    assert statuses == [200, 200, 400]
    assert tokens(upstream.seen[0].body) <= BUDGET
    assert [seen.raw for seen in upstream.seen[1:]] == [short, damaged]


def test_a_websocket_is_declined_with_426(upstream, start):
    answer = start().send(None, RESPONSES, {"connection": "Upgrade", "upgrade": "websocket"}, "GET")
    assert (answer.status, upstream.seen) == (426, [])


@pytest.mark.parametrize("started", [True, False])
def test_chunks_arrive_at_once_and_a_hang_up_closes_upstream(started, upstream, start):
    reached, closed = threading.Event(), threading.Event()

    async def endless(request):
        try:
            if started:
                await (response := web.StreamResponse()).prepare(request)
                await response.write(b"event: ping\n\n")
            reached.set()
            await asyncio.Event().wait()
        finally:
            closed.set()

    upstream.override = endless
    connection = http.client.HTTPConnection("127.0.0.1", start().port, timeout=20)
    connection.request("POST", MESSAGES, SHORT)
    assert reached.wait(20)
    if started:
        assert connection.getresponse().readline() == b"event: ping\n"
    assert not closed.is_set()
    connection.close()
    assert closed.wait(20)


def test_a_stream_that_breaks_off_does_not_look_whole(upstream, start):
    async def broken(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"data: {")
        request.transport.close()
        return response

    upstream.override = broken
    with pytest.raises(http.client.IncompleteRead):
        start().send(SHORT)


def test_counting_holds_up_no_other_request(start, monkeypatch):
    counting, release, prepare = threading.Event(), threading.Event(), Conversations.prepare

    def slow(self, route, body, *rest):
        if body == LONG:
            counting.set()
            release.wait(30)
        return prepare(self, route, body, *rest)

    monkeypatch.setattr(Conversations, "prepare", slow)
    proxy = start()
    (held := threading.Thread(target=proxy.send, args=[LONG])).start()
    assert counting.wait(20) and proxy.send(SHORT).status == 200 and held.is_alive()
    release.set()
    held.join()


@pytest.mark.parametrize("offered", ["identity", "br, gzip"])
def test_a_refusal_for_length_is_retried_smaller(offered, upstream, start):
    async def once(request):
        if len(upstream.seen) > 1:
            return None
        answer = refusal(request.path, "prompt is too long: 9 tokens > 8 maximum")
        answer.enable_compression()
        return answer

    upstream.override = once
    assert start().send(LONG, headers={"accept-encoding": offered}).status == 200
    first, second = upstream.seen
    assert len(second.raw) < len(first.raw)
    assert first.headers["accept-encoding"] == offered.removeprefix("br, ")


@pytest.mark.parametrize(("status", "message"), [(413, "Too large"), (400, "context_length_exceeded")])
def test_retries_are_bounded_and_the_last_refusal_is_relayed(status, message, upstream, start):
    upstream.override = refusing(message, status)
    answer = start(budget=20_000).send(history(40))
    assert (answer.status, json.loads(answer.body)["error"]["message"]) == (status, message)
    assert len(upstream.seen) == RETRIES + 1


def test_another_refusal_that_mentions_input_tokens_is_passed_on(upstream, start):
    upstream.override, proxy = refusing("trigger.input_tokens: must be at least 50000"), start(budget=20_000)
    assert [proxy.send(LONG).status for _ in range(2)] == [400, 400]
    assert [seen.raw for seen in upstream.seen] == [LONG, LONG]


def test_when_compaction_fails_the_original_goes_through(upstream, start, monkeypatch, caplog):
    monkeypatch.setattr(Conversations, "prepare", lambda *_: {}[KEY])
    assert start().send(LONG).status == 200
    assert upstream.seen[0].raw == LONG
    assert "compaction failed" in caplog.text and KEY not in caplog.text


def test_a_budget_that_cannot_be_met_passes_the_original(upstream, start, caplog):
    assert start(budget=5).send(LONG).status == 200
    assert upstream.seen[0].raw == LONG and "passed on whole" in caplog.text


@pytest.mark.parametrize(("path", "kind"), [(MESSAGES, "api_error"), (CHAT, "server_error")])
def test_an_unreachable_upstream_gives_the_providers_error(path, kind, start, caplog):
    caplog.set_level(logging.DEBUG)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = start(url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        answer = proxy.send(b"{}", f"{path}?key={KEY}", {"authorization": f"Bearer {KEY}"})
    assert (answer.status, json.loads(answer.body)["error"]["type"], proxy.savings.requests) == (502, kind, 1)
    assert "upstream" in caplog.text and KEY not in caplog.text + answer.body.decode()


@pytest.mark.parametrize("size", [1, 2**24])
def test_an_upstream_that_neither_reads_nor_answers_gives_504(size, start):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        answer = start(url=f"http://127.0.0.1:{deaf.getsockname()[1]}", silent=0.2).send(b"x" * size)
    assert (answer.status, json.loads(answer.body)["error"]["type"]) == (504, "timeout_error")


@pytest.mark.parametrize("encoding", ["identity", *PACK])
def test_an_oversized_body_is_refused(encoding, upstream, start, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_SIZE", len(LONG) - 1)
    answer = start().send(PACK.get(encoding, bytes)(LONG), headers={"content-encoding": encoding})
    assert (answer.status, json.loads(answer.body)["error"]["type"], upstream.seen) == (413, "request_too_large", [])


def test_shadow_changes_nothing_and_counts_what_it_would_save(upstream, start):
    upstream.limit, proxy = 100, start(shadow=True)
    assert proxy.send(LONG).status == 400
    assert [seen.raw for seen in upstream.seen] == [LONG]
    assert 0 < proxy.savings.after <= BUDGET < proxy.savings.before


def test_a_port_in_use_is_exit_2(upstream, acmctl):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = acmctl("proxy", "--upstream", upstream.url, "--port", taken.getsockname()[1])
    assert done.code == 2 and "in use. Pass another --port" in done.err


def test_a_proxy_that_is_its_own_upstream_is_exit_2(upstream, acmctl):
    done = acmctl("proxy", "--upstream", upstream.url, "--port", upstream.url.rpartition(":")[2])
    assert done.code == 2 and "itself" in done.err


def test_a_missing_extra_is_exit_2(upstream, acmctl, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    done = acmctl("proxy", "--upstream", upstream.url, "--port", upstream.url.rpartition(":")[2])
    assert done.code == 2 and "[proxy]" in done.err


def test_a_history_is_counted_as_it_would_be_sent_and_a_lone_text_whole(upstream, start):
    proxy, lone = start(), {"model": "m", "messages": [{"role": "user", "content": "a line of a file\n" * 3000}]}
    proxy.send(LONG, f"{MESSAGES}/count_tokens")
    proxy.send(lone, f"{MESSAGES}/count_tokens")
    assert not proxy.savings.histories
    proxy.send(LONG)
    assert [seen.body for seen in upstream.seen[:2]] == [upstream.seen[2].body, lone]


@pytest.mark.parametrize("begun", [[], ["response.created", "response.in_progress"]])
@pytest.mark.parametrize(("code", "retried"), [("context_length_exceeded", True), ("rate_limit_exceeded", False)])
def test_a_refusal_for_length_that_opens_a_stream_is_retried(upstream, start, begun, code, retried):
    failed = {"type": "response.failed", "response": {"instructions": "prompt is too long", "error": {"code": code}}}
    events = [*({"type": name} for name in begun), failed]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()

    async def fail_once(request):
        return web.Response(body=stream, content_type="text/event-stream") if len(upstream.seen) == 1 else None

    upstream.override = fail_once
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}.\n" * 40} for n in range(41)]
    answer = start().send({"model": "m", "stream": True, "input": turns}, RESPONSES)
    assert (b"response.completed" in answer.body, answer.body == stream) == (retried, not retried)
    assert (tokens(upstream.seen[-1].body) < tokens(upstream.seen[0].body)) == retried
