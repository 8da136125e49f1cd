"""Many conversations at once through a real `acmctl proxy`, with upstream faults and one restart. All on loopback.

python -m benchmarks.proxy_load [--conversations 50] [--requests 2000] [--rounds 1]
"""

import argparse
import asyncio
import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import orjson
import toktok
from aiohttp import web

ROUTE = "/v1/chat/completions"
BUDGET = 8000
FAULTS = {7: "5xx", 11: "broken stream", 13: "length refusal"}  # by the request's number, modulo 40
OWNER = re.compile(r"owner_(\d+)_")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.asynccontextmanager
async def mock(handler: Callable[[web.Request], Awaitable[web.StreamResponse]]) -> AsyncIterator[str]:
    app = web.Application(client_max_size=2**27)
    app.router.add_post(ROUTE, handler)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


class Server:
    """A proxy's process. It gets none of the caller's keys or proxy settings."""

    def __init__(self, *command: str) -> None:
        self._port, self._command = free_port(), command
        self.url = f"http://127.0.0.1:{self._port}"

    async def __aenter__(self) -> "Server":
        self._process = subprocess.Popen(
            [*self._command, "--host", "127.0.0.1", "--port", str(self._port)],
            env={name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "PYTHONPATH") if name in os.environ},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
                return self
            await asyncio.sleep(0.05)
        await self.__aexit__()
        raise SystemExit(f"`{' '.join(self._command)}` did not start. Run it alone to see why.")

    async def __aexit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def megabytes(self) -> int:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._process.pid)])) // 1024


def acmctl_proxy(upstream: str, budget: int, record: str) -> Server:
    options = ("--budget", str(budget), "--upstream", upstream, "--record", record)
    return Server(sys.executable, "-m", "acmctl", "proxy", *options)


def step(owner: int, number: int) -> list[dict[str, Any]]:
    """Every line names its conversation. The ids of calls are the same in all of them."""
    function = {"name": "bash", "arguments": f'{{"command":"cat owner_{owner}_{number}.log"}}'}
    output = "\n".join(f"owner_{owner}_{number}_{line} handled a batch of the queue" for line in range(60))
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"call_{number}", "content": output},
    ]


def tokens_in(messages: list[dict[str, Any]]) -> int:
    """Counted apart from acmctl, with three tokens around each message."""
    texts = [message["content"] or "" for message in messages]
    texts += [
        text for message in messages for call in message.get("tool_calls", []) for text in call["function"].values()
    ]
    return sum(toktok.batch_count(texts, "o200k_base", threads=1)) + 3 * len(messages)


@dataclass
class Load:
    answered: int = 0
    arrived: int = 0
    compacted: int = 0
    largest: int = 0
    restarts: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    memory: dict[int, int] = field(default_factory=dict)
    """The proxy's resident megabytes, by the number of requests answered."""
    _limits: dict[str, int] = field(default_factory=dict)

    async def upstream(self, request: web.Request) -> web.StreamResponse:
        body, owner = await request.read(), request.headers["x-owner"]
        messages = orjson.loads(body)["messages"]
        tokens, marked = tokens_in(messages), b"[acm " in body
        self.arrived, self.compacted = self.arrived + 1, self.compacted + marked
        self.largest = max(self.largest, tokens)
        if (found := set(OWNER.findall(body.decode()))) - {owner} or (len(messages) > 2 and not found):
            self.wrong.append(f"a request of {owner} holds text of {sorted(found)}")
        if tokens > BUDGET:
            self.wrong.append(f"a request of {owner} has {tokens} tokens")
        fault = FAULTS.get(self.arrived % 40)
        if fault == "length refusal" and tokens > 0.75 * BUDGET:
            self._limits[owner] = tokens - 1  # it holds from now on, as a model's window does
        if tokens > self._limits.get(owner, tokens):
            self.faults["length refusal"] += 1
            return web.json_response({"error": {"code": "context_length_exceeded"}}, status=400)
        if fault == "5xx":
            self.faults[fault] += 1
            return web.json_response({"error": {"type": "server_error"}}, status=503)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        with contextlib.suppress(ConnectionError):  # the proxy was killed
            await response.prepare(request)
            await response.write(f"data: owner_{owner}_\n\n".encode())
            await asyncio.sleep(0.02)
            if fault == "broken stream" and request.transport:
                self.faults[fault] += 1
                request.transport.close()
            else:
                await response.write_eof(b"data: [DONE]\n\n")
        return response

    async def converse(self, client: aiohttp.ClientSession, url: str, owner: int, requests: int) -> None:
        """All open with the same request, and ten share a key. A 503 or a lost connection is tried again."""
        headers = {"x-owner": str(owner), "authorization": f"Bearer dummy-{owner // 10}"}
        history = [{"role": "system", "content": "You read logs."}, {"role": "user", "content": "Find the slow batch."}]
        for number in range(requests):
            history += step(owner, number) if number else []
            body = orjson.dumps({"model": "gpt-4o", "stream": True, "messages": history})
            while True:
                with contextlib.suppress(aiohttp.ClientError):
                    async with client.post(url + ROUTE, data=body, headers=headers) as answer:
                        text = await answer.text()
                    if answer.status != 503:
                        break
                await asyncio.sleep(0.1)
            if text != f"data: owner_{owner}_\n\ndata: [DONE]\n\n":
                self.wrong.append(f"{owner} got {answer.status} {text!r}")
            self.answered += 1


async def run(conversations: int, requests: int, seconds: float, rounds: int = 1) -> Load:
    with tempfile.TemporaryDirectory() as record:
        load = await _run(conversations, requests, seconds, rounds, record)
        owners = [sorted(set(OWNER.findall(file.read_text()))) for file in Path(record).glob("*.json")]
        if sorted(filter(None, owners)) != sorted([str(owner)] for owner in range(conversations * rounds)):
            load.wrong.append("the conversations do not have one recording each")
        if branches := len(list(Path(record).glob("*-branch*.json"))):
            load.wrong.append(f"{branches} recordings were set aside, although none was rewound")
    return load


async def _run(conversations: int, requests: int, seconds: float, rounds: int, record: str) -> Load:
    load, each = Load(), requests // conversations
    total = each * conversations * rounds
    async with asyncio.timeout(seconds), mock(load.upstream) as upstream, aiohttp.ClientSession() as client:
        proxy = acmctl_proxy(upstream, BUDGET, record)

        async def agent(owners: range) -> None:
            for owner in owners:
                await load.converse(client, proxy.url, owner, each)

        async with asyncio.TaskGroup() as clients:
            for first in range(conversations):
                clients.create_task(agent(range(first, conversations * rounds, conversations)))
            for tenths in (range(6), range(6, 11)):  # it is killed in between, with requests under way
                load.restarts += bool(load.answered)
                async with proxy:
                    for tenth in tenths:
                        while load.answered < total * tenth // 10:
                            await asyncio.sleep(0.01)
                        if sys.platform != "win32":
                            load.memory[load.answered] = proxy.megabytes()
    return load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=1, help="repeat with new conversations, to fill the cache")
    parser.add_argument("--seconds", type=float, default=300, help="fail if it takes longer")
    options, started = parser.parse_args(), time.monotonic()
    load = asyncio.run(run(options.conversations, options.requests, options.seconds, options.rounds))
    print(f"{load.answered} requests answered in {time.monotonic() - started:.0f} s, with {load.restarts} restart")
    print(f"{load.arrived} reached upstream, {load.compacted} in compacted form; faults: {dict(load.faults)}")
    print(f"largest request: {load.largest} tokens of {BUDGET}")
    print("resident MB by requests answered:", load.memory)
    if load.wrong:
        raise SystemExit("\n".join([f"{len(load.wrong)} faults of the proxy:", *load.wrong[:10]]))
    print("no text crossed between conversations or their recordings, and nothing was over budget")


if __name__ == "__main__":
    main()
