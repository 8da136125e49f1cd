"""A large file is read in less memory, and gives what a small one gives."""

import gzip
import json
from pathlib import Path

import pytest

from acmctl.base.errors import AcmError
from acmctl.trace import packed, reader
from acmctl.trace.jsontext import DELETE
from acmctl.trace.source import parse
from tests.conftest import SAMPLES


def take_for_large(monkeypatch, size):
    monkeypatch.setattr(packed, "LARGE", size)
    monkeypatch.setattr(packed, "_BLOCK", 64)
    monkeypatch.setattr(reader, "_LONG", 0)


@pytest.mark.parametrize("sample", sorted((SAMPLES / "formats").iterdir()), ids=lambda path: path.name)
def test_a_compaction_is_the_same(acmctl, monkeypatch, sample):
    def compacted():
        done = acmctl("compact", sample, "-b", "1k", "-o", "out", "--lineage", "rows")
        assert done.code == 0, done.err
        return done, Path("out").read_bytes(), Path("rows").read_bytes()

    small = compacted()
    take_for_large(monkeypatch, 200)
    assert compacted() == small
    assert acmctl("verify", "out").code == 0


@pytest.mark.parametrize(
    "text",
    [
        '\n {\r\n "k\\"é" : "한" ,\r\n "a": [ {"b": 1.0} ,\n {"c": [ ], "d": 123456789012345678901234} ] }\n\n',
        '{"a": [0, 1], "k": "twice", "a": [{"b": 1}, {"c": []}]}',
        '{"k": "\\ud800", "a": [{"b": Infinity}, {"c": []}]}',
        '{"a": [{"b": "é"}, {"c": []}]} {"e": "é"}\n\ufeff{"f": 1}',
    ],
)
def test_values_places_and_edits_are_the_same(monkeypatch, text):
    def read():
        source = parse(text.encode(), "t")
        edits = {(0, "a", 0): DELETE, (0, "a", 1, "c", 0): "new", (0, "a", 2): 2, (0, "z"): None}
        return source.values, list(source.locate([(0, "a", 1), (0, "a", 0, "b")])), source.write(edits), bytes(source)

    small = read()
    take_for_large(monkeypatch, 1)
    assert read() == small and small[-1] == text.encode()


@pytest.mark.parametrize("save", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")])
def test_a_bare_trace_that_fits_keeps_every_byte(acmctl, monkeypatch, save):
    take_for_large(monkeypatch, 100)
    data = save(b'{"role": "user",  "content": "hello"}\n\n' * 9)
    Path("t").write_bytes(data)
    assert acmctl("compact", "t", "--bare", "-o", "out").code == 0
    assert Path("out").read_bytes() == (gzip.decompress(data) if save is gzip.compress else data)


def test_a_file_may_grow_while_it_is_read_but_not_change(tmp_path, monkeypatch):
    take_for_large(monkeypatch, 100)
    data = "".join(json.dumps({"n": n}) + "\n" for n in range(50)).encode()
    (file := tmp_path / "t").write_bytes(data)
    source = parse(data, "t", file=file)
    file.write_bytes(data + b"{}\n")
    assert source.write({}) == data
    file.write_bytes(data.replace(b"33", b"99"))
    with pytest.raises(AcmError, match="was changed or removed while it was being read"):
        source.write({})
