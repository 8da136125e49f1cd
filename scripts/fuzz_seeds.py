"""The inputs that fuzzing starts from, and how each kind of input is parsed and spelled again."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from acmctl import Ledger
from acmctl.memory.events import checksum
from tests.builders import FILES, Say, Work, anthropic, chat, log
from tests.trace import test_captures as captures
from tests.trace.formats.harnesses import HARNESSES, saved
from tests.trace.formats.test_more_formats import STORIES

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_traces"
LEDGER = ROOT / "tests/memory/ledger-v1.jsonl"
SMALL = SAMPLES / "checks/renamed-branch.jsonl"
FINDS = sorted(ROOT.glob("tests/scripts/finds/*.jsonl"))
"""Traces that once broke a promise."""


def trace_seeds() -> Iterator[bytes]:
    turns = [Say("user", "Fix it."), *(Work([(f"make {n}", log("part", 12))], "Next.", "Hm.") for n in range(3))]
    yield from (as_lines(build(turns)) for build in FILES.values())
    yield from (as_lines([_shortened(build())]) for _, build in STORIES.values())
    yield from (saved(name, turns) for name in HARNESSES)
    for file in sorted([*SAMPLES.glob("formats/*"), *SAMPLES.glob("checks/ticket.jsonl")]):
        yield as_lines(_shortened(from_lines(file.read_bytes())))
    yield from map(as_lines, _captures(turns))
    yield from (file.read_bytes() for file in FINDS)


def _captures(turns: list[Any]) -> Iterator[list[Any]]:
    """What a proxy logs of three providers' requests, and spans of both conventions."""
    for build in (anthropic, chat):
        sent = build(turns)
        yield [captures.packet(sent[:end], sent[end]) for end in (1, 3, 5)]
    summarised = [captures.said(captures.SUMMARY, "user"), *anthropic(turns)[5:]]
    yield [{"packets": [captures.packet(anthropic(turns)[:6]), captures.packet(summarised, captures.said("Done."))]}]
    output = captures.OUTPUT | {"output": log("part", 30)}
    yield [
        captures.responses([captures.ASK], [captures.ITEM], "r1"),
        captures.responses([output], [captures.DONE], "r2", previous_response_id="r1"),
    ]
    for spans in (captures.genai(), captures.genai(json.dumps)):
        yield from_lines(captures.collected(*spans).replace("blurred", "blurred " * 300).encode())
    said = {"0.message.role": "user", "0.message.contents.0.message_content.text": "List it."}
    said |= {"1.message.role": "assistant", "1.message.tool_calls.0.tool_call.function.name": "ls"}
    said |= {"2.message.role": "tool", "2.message.content": log("part", 30), "2.message.tool_call_id": "c1"}
    yield [{"name": "llm", "attributes": {f"llm.input_messages.{key}": value for key, value in said.items()}}]


def ingest_seeds() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in (SMALL, SAMPLES / "memory/writes.jsonl", SAMPLES / "checks/team.jsonl"))
    with tempfile.TemporaryDirectory() as folder:
        yield Ledger(shutil.copy(LEDGER, folder), "default").export().encode()
    graph = [{"name": "Ann", "entityType": "Person", "observations": ["lives in Oslo"]}]
    yield as_lines([*graph, {"from": "Ann", "to": "Birch", "relationType": "works_at"}, {"revoked_memory_id": "m1"}])


def policy_seeds() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in sorted(ROOT.glob("policies/*.yaml")))
    yield rb"""
compact:
  pins: [{pattern: 'tr(u)nk\b'}, {kind: user}, {tool: 'x*', pattern: main}]
  tools: {'b*': &limit {cap: 50, max_age: 1}, other: *limit}
memory:
  aliases: {branch: repo.default_branch}
  keys: {'repo.*': {many: true, lifetime: 2w, mode: always}, 'deploy.*=git*': {stale_after: 1h}}
  rules:
    - {pattern: '(?P<name>\w+) (?P<value>\S+)', key: 'seen.{name}', command: ^git, kind: lesson, scope: user}
    - {pattern: '(?P<word>\w+)', key: said, value: '{word}!', where: user, confidence: low}
"""


def check_seeds() -> Iterator[bytes]:
    samples = (file.read_bytes() for file in sorted(SAMPLES.glob("checks/*.yaml")))
    yield from (sample for sample in samples if b"coding_run" not in sample)  # which is large
    yield rb"""
trace: ticket.jsonl
budgets: [400]
gone: [{pattern: 'TKT-\d+'}]
checkpoint: {budget: 300, holds: [TKT-5521, {type: verification, status: failed}]}
replay: {max_tokens_per_step: 1k, min_cache_hit: 0.1, max_compactions: 1}
memory: {ingest: [AGENTS.md], at: 2026-09-01, audit: [cents]}
use_memory: true
ignore: [roomy-budget]
"""


def ledger_seeds() -> Iterator[bytes]:
    yield LEDGER.read_bytes()
    alone = [line | {"batch_size": 1} for line in from_lines(LEDGER.read_bytes())]
    yield from (as_ledger(alone[start : start + 5]) for start in range(0, len(alone), 3))
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Path(folder, "ledger.jsonl"), "default")
        ledger.ingest([SMALL, SAMPLES / "memory/AGENTS.md", SAMPLES / "checks/team.jsonl"])
        yield ledger.path.read_bytes()


def _shortened(value: Any) -> Any:
    """Short seeds run faster. Text that holds JSON stays whole."""
    if isinstance(value, dict):
        return {key: _shortened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    return value[:300] if isinstance(value, str) and not value.startswith("{") else value


def from_lines(data: bytes) -> list[Any]:
    try:
        return [json.loads(data, strict=False)]
    except ValueError:
        return [json.loads(line, strict=False) for line in data.splitlines() if line]


def as_lines(values: list[Any]) -> bytes:
    return "".join(json.dumps(value, separators=(",", ":")) + "\n" for value in values).encode()


def as_ledger(lines: list[Any]) -> bytes:
    """With true checksums, or nothing would get past them."""
    for line in lines:
        if isinstance(line, dict):
            line["sum"] = checksum({name: value for name, value in line.items() if name != "sum"})
    return as_lines(lines)


def from_yaml(data: bytes) -> list[Any]:
    return [json.loads(json.dumps(yaml.load(data, yaml.CSafeLoader), default=str))]


def as_yaml(values: list[Any]) -> bytes:
    return yaml.dump_all(values, Dumper=yaml.CSafeDumper, sort_keys=False).encode()
