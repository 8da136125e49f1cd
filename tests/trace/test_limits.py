"""Each limit takes what is just under it, and refuses what is just over with its place and the way out."""

import gzip
import json
from pathlib import Path

import pytest

from acmctl import AcmError, Compactor, compact
from acmctl.base import files
from acmctl.signals.reading import read_trace
from acmctl.trace import items, packed
from acmctl.trace.jsontext import DEEPEST
from acmctl.trace.source import parse

LINE = b'{"role": "user", "content": "hello"}\n'
TOO_DEEP = f"nested too deeply: the limit is {DEEPEST} levels"


def nested(depth, leaf="a line of the output, to be cut\n" * 400):
    for _ in range(depth):
        leaf = {"a": leaf}
    return leaf


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["t.jsonl", "<stdin>"])
def test_a_file_over_the_limit_is_refused(acmctl, monkeypatch, pack, name):
    def inspect(data):
        Path("t.jsonl").write_bytes(pack(data))
        return acmctl("inspect", "-" if name == "<stdin>" else name, stdin=pack(data))

    monkeypatch.setattr(files, "LARGEST", len(LINE) * 100)
    assert inspect(LINE * 100).code == 0
    done = inspect(LINE * 100 + b"\n")
    assert done.code == 2 and f"{name}: is over" in done.err and "Split it" in done.err


def test_a_plain_file_over_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST", 10)
    (file := tmp_path / "t").write_bytes(LINE)
    with file.open("rb") as stream:
        with pytest.raises(AcmError, match="is over"):
            files.read_stream(stream, "t")
        assert stream.tell() == 0


@pytest.mark.parametrize("container", ["{0}\n{1}\n", "[{0},\n{1}]", '{{"messages": [{0},\n{1}]}}'])
def test_a_record_over_the_limit_is_refused_with_its_line(monkeypatch, container):
    long = json.dumps({"role": "assistant", "content": "é" * 100}, ensure_ascii=False)
    data = container.format(LINE.decode().strip(), long).encode()
    monkeypatch.setattr(items, "LARGEST_RECORD", len(long.encode()))
    assert len(read_trace(data, "t").segments) == 2
    monkeypatch.setattr(items, "LARGEST_RECORD", len(long.encode()) - 1)
    with pytest.raises(AcmError, match="t:2: the record is over"):
        read_trace(data, "t")


@pytest.mark.parametrize("data", [b"{}\n" * 11, b"{}" * 11, b"{}\n" + b"bad\n" * 10, b"[" + b"{}," * 10 + b"{}]"])
def test_too_many_records_are_refused(monkeypatch, data):
    monkeypatch.setattr(packed, "LARGE", 8)
    monkeypatch.setattr(items, "MOST_RECORDS", 10)
    assert len(parse(b"{}\n\n" * 10, "t").items) == 10
    with pytest.raises(AcmError, match="over 10 records"):
        parse(data, "t", skip_bad_lines=True)


def test_too_many_tiny_values_are_refused_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr(items, "MOST_SEPARATORS", 4)
    assert parse(b"[[], {}]", "t").values == [[[], {}]]
    with pytest.raises(AcmError, match="more than 4 commas and opening brackets"):
        parse(b"[[], {}, no JSON", "t")


@pytest.mark.parametrize("large", [100, packed.LARGE])
@pytest.mark.parametrize(("leaf", "indent"), [(1, None), (float("nan"), None), (1, 0)])
def test_the_depth_is_the_same_for_every_parser(monkeypatch, large, leaf, indent):
    monkeypatch.setattr(packed, "LARGE", large)
    assert parse(json.dumps(nested(DEEPEST, leaf), indent=indent).encode(), "t").items
    with pytest.raises(AcmError, match=TOO_DEEP):
        parse(json.dumps(nested(DEEPEST + 1, leaf), indent=indent).encode(), "t")


def test_a_last_line_that_is_too_deep_is_not_called_torn():
    with pytest.raises(AcmError, match=f"t:2: .*{TOO_DEEP}"):
        parse(LINE + json.dumps(nested(DEEPEST + 1)).encode(), "t")


def deep_history(depth):
    """Deep in a message, and as deep again inside the strings of a call and its result."""
    inner = json.dumps(nested(DEEPEST, "mem_0123456789ab is a line of the output, to be cut\n" * 400))
    call = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": inner}}
    return [
        {"role": "user", "content": "Go on."},
        {"role": "assistant", "content": None, "tool_calls": [call], "extra": nested(depth - 1, inner)},
        {"role": "tool", "tool_call_id": "c1", "content": nested(depth - 1)},
    ]


@pytest.mark.parametrize(
    "command",
    ["verify out", "show out s3", "inspect t", "checkpoint t", "anticipate t", "check out", "replay t -b 1k"],
)
def test_commands_work_at_the_deepest_nesting(acmctl, command):
    Path("t").write_text("".join(json.dumps(message) + "\n" for message in deep_history(DEEPEST)))
    assert acmctl("compact", "t", "-b", "3k", "-o", "out", "--html", "page").code == 0
    done = acmctl(*command.split())
    assert done.code == 0, done.err


@pytest.mark.parametrize("run", [lambda messages: compact(messages, "3k"), Compactor("3k")])
def test_the_api_has_the_same_depth(run):
    history = deep_history(DEEPEST - 2)  # they stand in a list, in a request
    assert run(history).tokens <= 3000
    loop = {"role": "user"}
    loop["content"] = loop
    for deeper in (deep_history(DEEPEST - 1)[-1], loop):
        with pytest.raises(AcmError, match=TOO_DEEP):
            run([*history, deeper])


def test_a_long_run_of_chunks_that_cost_next_to_nothing_is_cut():
    messages = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": " " * 1_500_000}]
    assert 0 < compact(messages, "8k").tokens <= 8000
