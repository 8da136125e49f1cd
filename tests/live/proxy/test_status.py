import json

import pytest

from acmctl.analysis.replay.prices import Prices
from acmctl.base.units import dollars_saved
from acmctl.live.proxy.status import NOTICE
from tests.live.conftest import history


@pytest.fixture
def proxy(start, acmctl, monkeypatch):
    running = start()
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{running.url}/v1")
    return running


@pytest.mark.parametrize(("ttl", "write"), [("5m", 1.25), ("1h", 2)])
def test_status_gives_the_sizes_and_what_the_cache_would_have_cost(proxy, acmctl, ttl, write):
    model, cost, last = "claude-sonnet-4-5", 0, (0, 0, 0)
    price = Prices().of(model)
    for steps in range(30):
        request = history(steps) | {"model": model}
        if steps:
            request["messages"][-1]["content"][0]["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        proxy.send(request)
        (status,) = acmctl("status", "--json").rows
        whole, sent, compactions = now = status["tokens_before"], status["tokens"], status["compactions"]
        cached = last[1] if compactions == last[2] else 0
        cost += price.read * (last[0] - cached) + write * ((whole - last[0]) - (sent - cached))
        last = now
    assert sent <= 3000 < whole and compactions > 3
    assert status["dollars_saved"] == pytest.approx(cost * price.input / 1e6)
    line = f"{sent:,} tokens, {whole / 1000:.0f}k without acmctl | {compactions} compactions | "
    assert acmctl("status").out == f"{line}{dollars_saved(status['dollars_saved'])}\n"


def test_side_requests_change_neither_the_size_nor_the_compactions(proxy, acmctl):
    main = history(20) | {"system": "You build things. " * 20}
    side = main | {"messages": [*main["messages"], {"role": "user", "content": "Suggest a prompt."}]}
    proxy.send(main)
    before = acmctl("status").out.split("|")[:2]
    for request in (side, main, history(0), history(0) | {"system": "Judge this command. " * 900}):
        proxy.send(request)
    assert acmctl("status").out.split("|")[:2] == before


def test_too_little_room_is_in_the_status_and_once_in_the_hook_and_no_money_is(proxy, acmctl):
    assert proxy.send({}, NOTICE).body == b"{}"
    proxy.send(history(20) | {"model": "claude-sonnet-4-5", "system": "rule " * 2200})
    first, second = (json.loads(proxy.send({}, NOTICE).body) for _ in range(2))
    assert "too little room" in first["systemMessage"] and not second
    line = acmctl("status").out
    assert "| warning: too little room" in line and "$" not in line


def test_without_a_proxy_status_says_how_to_start_one(acmctl, upstream, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    done = acmctl("status")
    assert (done.code, done.out) == (2, "") and "acmctl proxy -- COMMAND" in done.err
