"""The latency that a recording `acmctl proxy` adds to a request, beside the proxy of the `cliffcompaction` package.

uv run --extra proxy --with cliffcompaction python -m benchmarks.proxy_latency --traces FOLDER
"""

import argparse
import asyncio
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import aiohttp
import orjson
from aiohttp import web

from benchmarks.proxy_load import ROUTE, Server, acmctl_proxy, mock
from benchmarks.yardstick import corpus


def requests_of(path: Path) -> Iterator[bytes]:
    """The history before each reply."""
    messages = corpus.load(path)
    for index, message in enumerate(messages):
        if index and message["role"] == "assistant":
            yield orjson.dumps({"model": "gpt-4o", "messages": messages[:index]})


async def measure(paths: list[Path], budget: int, cliff: str, answer_ms: float, record: str) -> None:
    async def upstream(request: web.Request) -> web.Response:
        size, started = len(await request.read()), time.perf_counter()
        await asyncio.sleep(0 if request.headers["x-way"] == "direct" else answer_ms / 1000)
        return web.json_response({"size": size, "waited": time.perf_counter() - started})

    async with (
        mock(upstream) as direct,
        acmctl_proxy(direct, budget, record) as ours,
        Server(
            cliff, "serve", f"--threshold={budget}", "--openai-upstream", direct, "--anthropic-upstream", direct
        ) as theirs,
        aiohttp.ClientSession(raise_for_status=True) as client,
    ):
        ways = [("direct", direct), ("acmctl", ours.url), ("cliffcompaction", theirs.url)]
        times: dict[str, list[float]] = {name: [] for name, _ in ways}
        sizes = dict.fromkeys(times, 0)
        for number, body in enumerate(body for path in paths for body in requests_of(path)):
            for name, url in ways if number % 2 else reversed(ways):
                started = time.perf_counter()
                async with client.post(url + ROUTE, data=body, headers={"x-way": name}) as response:
                    answer = await response.json()
                times[name].append(1000 * (time.perf_counter() - started - answer["waited"]))
                sizes[name] += answer["size"]
        print(f"{len(paths)} sessions, {len(times['direct'])} requests, budget {budget}, answers after {answer_ms} ms")
        figures = []
        for name, server in (("acmctl", ours), ("cliffcompaction", theirs)):
            added = [through - plain for through, plain in zip(times[name], times["direct"], strict=True)]
            cuts = statistics.quantiles(added, n=100, method="inclusive")
            figures.append((cuts[49], cuts[94]))
            print(
                f"{name}: median {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms, p99 {cuts[98]:.1f} ms; "
                f"sent on {sizes[name] / sizes['direct']:.0%} of the bytes; {server.megabytes()} MB resident"
            )
        print("ratio: median {:.2f}, p95 {:.2f}".format(*(one / other for one, other in zip(*figures, strict=True))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, required=True, help="a folder as the yardstick reads it")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth session")
    parser.add_argument("--budget", type=int, default=64_000)
    parser.add_argument("--answer-ms", type=float, default=30, help="how long upstream takes to answer")
    parser.add_argument("--cliff", default="cliff", help="the command of cliffcompaction")
    options = parser.parse_args()
    if not (paths := corpus.sessions(options.traces)[:: options.every]):
        parser.error(f"{options.traces} holds no sessions. See benchmarks/yardstick/corpus.py for its layout.")
    if not (cliff := shutil.which(options.cliff)):
        parser.error(f"{options.cliff}: no such command. Run this with `uv run --with cliffcompaction`.")
    with tempfile.TemporaryDirectory() as record:
        asyncio.run(measure(paths, options.budget, cliff, options.answer_ms, record))


if __name__ == "__main__":
    main()
