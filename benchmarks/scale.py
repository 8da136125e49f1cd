"""Time and peak memory of `acmctl compact -o` as a trace grows. docs/benchmarks.md has the method.

python benchmarks/scale.py --traces FOLDER

FOLDER holds recorded sessions under claude-code/, codex/ and openai-chat/. They are stitched, round after round, into
one session of each size. Every copy gets its own ids and its own lines of text, so nothing can be shared or skipped.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.signals.reading import read_trace
from acmctl.trace.jsontext import dumps, get, loads

Session = list[Any]
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:toolu|msg|call|req)_\w{12,}")
_LINE = re.compile(r".{16,}")
_SENT = ("role", "content", "tool_calls", "tool_call_id")


class Cost(NamedTuple):
    seconds: float
    cpu: float
    memory: int


def distinct(value: Any, copy: int) -> Any:
    """`value` with the number of its copy in every id, and at the end of every line of some length."""
    if isinstance(value, dict):
        return {key: distinct(item, copy) for key, item in value.items()}
    if isinstance(value, list):
        return [distinct(item, copy) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith('{"'):
        with contextlib.suppress(ValueError):
            return dumps(distinct(loads(value), copy))
    if _ID.fullmatch(value):
        return f"{value[:-5]}{copy:05x}"
    return _LINE.sub(lambda line: f"{line[0]} {copy}", value) if " " in value else value


def copies(sessions: list[Session]) -> Iterator[Session]:
    return (distinct(session, copy) for copy, session in enumerate(cycle(sessions)))


def recorded(folder: Path) -> list[Session]:
    traces = [read_trace(file.read_bytes(), str(file), skip_bad_lines=True) for file in sorted(folder.iterdir())]
    return [[record.value for record in episode.records] for trace in traces for episode in trace.episodes]


def claude_code(traces: Path) -> Iterator[Any]:
    """Each session's first record continues from the last of the one before."""
    newest = None
    for session in copies([one for one in recorded(traces / "claude-code") if not get(one, 0, "isSidechain")]):
        linked = [record for record in session if "parentUuid" in record]
        linked[0]["parentUuid"], newest = newest, linked[-1]["uuid"]
        yield from session


def codex(traces: Path) -> Iterator[Any]:
    for number, session in enumerate(copies(recorded(traces / "codex"))):
        yield from (record for record in session if not number or record["type"] != "session_meta")


def openai_chat(traces: Path) -> Iterator[Any]:
    """Only what a provider is sent, so there is no bookkeeping to pass over."""
    sessions = [one for one in recorded(traces / "openai-chat") if any(get(m, "tool_call_id") for m in one)]
    for number, session in enumerate(copies(sessions)):
        roles = ("user", "assistant", "tool", *(() if number else ("system",)))
        yield from ({key: m[key] for key in _SENT if key in m} for m in session if get(m, "role") in roles)


CASES: dict[str, tuple[Callable[[Path], Iterator[Any]], bytes, bytes, bytes]] = {
    "claude-code": (claude_code, b"", b"\n", b"\n"),
    "codex": (codex, b"", b"\n", b"\n"),
    "openai-chat": (openai_chat, b'{"model":"gpt-5","messages":[', b",", b"]}\n"),
}
"""The records, and what stands before, between and after them."""


def stitch(case: str, traces: Path, file: Path, size: float) -> None:
    records, opening, between, closing = CASES[case]
    with file.open("wb") as out:
        for index, record in enumerate(records(traces)):
            out.write((between if index else opening) + dumps(record).encode())
            if out.tell() >= size:
                break
        out.write(closing)


def cost_of(arguments: list[str]) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "acmctl", *arguments], stderr=subprocess.PIPE) as process:
        said = process.stderr.read().decode() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said)
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--traces", type=Path, required=True)
    parser.add_argument("--sizes", type=float, nargs="+", default=[40, 400], metavar="MB")
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the stitched traces here, and reuse them")
    options = parser.parse_args()
    print("| Trace | MB | Seconds | CPU seconds | Growth | Growth of CPU | Peak MB | Peak / size |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as stitcher:
        for case in options.only:
            costs = []
            for size in options.sizes:
                file = (options.keep or Path(scratch)) / f"{case}-{size:g}.json"
                if not file.exists():  # in another process, because a child's peak memory starts from its parent's
                    stitcher.submit(stitch, case, options.traces, file, size * 1e6).result()
                costs.append(cost := cost_of(["compact", str(file), "-o", f"{scratch}/out"]))
                print(
                    f"| {case} | {size:g} | {cost.seconds:.1f} | {cost.cpu:.1f} "
                    f"| {cost.seconds / costs[0].seconds:.1f} | {cost.cpu / costs[0].cpu:.1f} "
                    f"| {cost.memory / 1e6:.0f} | {cost.memory / file.stat().st_size:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
