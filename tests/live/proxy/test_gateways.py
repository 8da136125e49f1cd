import asyncio
import base64
import contextlib
import json
import os

import pytest
from yarl import URL

from acmctl.live.proxy import gateways
from tests.live.conftest import history
from tests.live.upstream import in_thread


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def gateway(monkeypatch):
    """A web proxy that refuses all it is asked. The mock upstream passes for another machine."""
    monkeypatch.setattr(gateways, "is_loopback", lambda host: False)
    heads = []

    async def refuse(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await reader.read()
        writer.close()

    @contextlib.asynccontextmanager
    async def listening():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"

    with in_thread(listening()) as address:
        yield address, heads


def test_a_request_goes_through_the_web_proxy_with_no_login_from_netrc(gateway, upstream, start, monkeypatch, tmp_path):
    address, heads = gateway
    (tmp_path / "netrc").write_text("default login ann password dummy\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTP_PROXY", address)
    assert start().send(history(1)).status == 403
    assert heads[0].startswith(f"POST {upstream.url}/v1/messages ")
    assert "authorization" not in heads[0].lower() and not upstream.seen


def test_a_refused_tunnel_names_the_variable_and_never_shows_its_login(gateway, upstream, start, monkeypatch, caplog):
    address, heads = gateway
    monkeypatch.setenv("HTTPS_PROXY", f"http://ann:dummy@{address}")
    answer = start(url=upstream.url.replace("http:", "https:")).send(history(1), headers={"x-api-key": "a-key"})
    assert heads[0].startswith("CONNECT 127.0.0.1:") and base64.b64encode(b"ann:dummy").decode() in heads[0]
    assert "a-key" not in heads[0]
    assert answer.status == 502 and b"HTTPS_PROXY" in answer.body
    assert "dummy" not in answer.body.decode() + caplog.text


def test_a_host_in_no_proxy_is_reached_directly(gateway, upstream, start, monkeypatch):
    monkeypatch.setenv("http_proxy", gateway[0])
    monkeypatch.setenv("no_proxy", "other.test, 127.0.0.1")
    start().send(history(1))
    assert len(upstream.seen) == 1 and not gateway[1]


@pytest.mark.parametrize("value", ["socks5://{}", "http://{}:x", "http://"])
def test_a_web_proxy_that_cannot_be_used_is_not_gone_around(value, gateway, upstream, start, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", value.format(gateway[0]))
    answer = start().send(history(1))
    assert answer.status == 502 and "HTTP_PROXY is not an http" in json.loads(answer.body)["error"]["message"]
    assert not upstream.seen


@pytest.mark.parametrize(("host", "direct"), [("localhost", True), ("[::1]", True), ("llm.test", False)])
def test_this_machine_is_always_reached_directly(host, direct, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://gateway.test:3128")
    assert (gateways.web_proxy_for(URL(f"http://{host}:8000/v1")) is None) == direct
