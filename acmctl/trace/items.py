"""From a stretch of a file to its JSON values, each with its place. A large value is parsed one member at a time."""

import codecs
import contextlib
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
import orjson

from acmctl.base.errors import AcmError
from acmctl.trace import packed
from acmctl.trace.jsontext import DEEPEST, check_depth, scan, skip_blank

LARGEST_RECORD = 128 * 2**20  # bytes
MOST_RECORDS = 5_000_000
MOST_SEPARATORS = 100_000_000  # a value takes some 60 bytes of memory, however few it takes in the file
_REMEMBERED = 20_000  # strings; a harness's copy of a text stands close to it
_RESERVE, _RESERVED_FOR = 2**25, 2**18  # bytes of memory, and of the file that they surely hold
_MOST_GROWTH = 16  # orjson's buffer takes 12 times the text, and a string up to 4
_BLANK = re.compile(rb"[ \t\r\n]*+")
_TO_ELEMENT = re.compile(rb"\s*+[\[,]\s*+")
_TO_FIELD = re.compile(rb'\s*+[{,]\s*+"(?:[^"\\]++|\\.)*+"\s*+:\s*+')
_CLOSING = re.compile(rb"\s*+[\[{]?\s*+[\]}]\s*+")


Members = dict[Any, "JsonItem"]


class JsonItem(msgspec.Struct, frozen=True, gc=False):
    """A value, the bytes of the file that it takes, and its first line."""

    value: Any
    start: int
    end: int
    line: int
    members: Members | None = None
    """Of a large object or array, by key or index."""


class JsonItems:
    """Items in a row, held as columns of numbers, which take a fifth of the memory of an object for each."""

    def __init__(self, items: Iterable[JsonItem] = ()) -> None:
        self.values: list[Any] = []
        self._places, self._members = array("q"), dict[int, Members]()
        self.extend(items)

    def extend(self, items: Iterable[JsonItem]) -> None:
        for item in items:
            if item.members is not None:
                self._members[len(self.values)] = item.members
            self.values.append(item.value)
            self._places.extend((item.start, item.end, item.line))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> JsonItem:
        start, end, line = self._places[3 * index : 3 * index + 3]
        return JsonItem(self.values[index], start, end, line, self._members.get(index))

    def __iter__(self) -> Iterator[JsonItem]:
        return map(self.__getitem__, range(len(self)))


class Parser:
    """Parses one file. What is not JSON raises ValueError or RecursionError, and what is too much AcmError."""

    def __init__(self, data: bytes, name: str) -> None:
        if len(data) > MOST_SEPARATORS and sum(map(data.count, (b",", b"[", b"{"))) > MOST_SEPARATORS:
            raise AcmError.at(
                name,
                None,
                f"holds more than {MOST_SEPARATORS:,} commas and opening brackets, the limit for one file. "
                "Split it into smaller files.",
            )
        self._data, self._name, self._count = data, name, 0
        if len(data) > 3 * MOST_RECORDS and data.startswith(b"{") + data.count(b"\n{") > MOST_RECORDS:
            self.count(MOST_RECORDS + 1)  # plain to see before any is parsed
        self._strings: dict[str, str] = {}
        self._unreserved = 0

    def on_line(self, start: int, end: int, line: int) -> list[JsonItem]:
        with contextlib.suppress(ValueError):
            return [self._item(start, end, line, orjson.loads, DEEPEST)]
        return list(self._in_a_row(start + 3 * self._data.startswith(codecs.BOM_UTF8, start), end, line))

    def across_lines(self) -> list[JsonItem]:
        if len(self._data) > packed.LARGE:
            start, end = blank_end(self._data, 0), len(self._data.rstrip())
            with contextlib.suppress(ValueError):
                return [self._item(start, end, 1 + self._data.count(b"\n", 0, start), _exact, DEEPEST)]
        return list(self._in_a_row(0, len(self._data), 1))

    def count(self, more: int = 1) -> None:
        self._count += more
        if self._count > MOST_RECORDS:
            raise AcmError.at(
                self._name,
                None,
                f"holds over {MOST_RECORDS:,} records, the limit for one file. Split it into smaller files.",
            )

    def _in_a_row(self, offset: int, stop: int, line: int) -> Iterator[JsonItem]:
        """The lenient way, which takes NaN, lone surrogates and several values."""
        text, end = str(memoryview(self._data)[offset:stop], "utf-8"), 0
        while (start := skip_blank(text, end)) < len(text):
            line, offset = line + text.count("\n", end, start), offset + start - end
            value, end = scan(text, start)
            check_depth(value)
            size = len(text[start:end].encode())
            yield JsonItem(value, offset, offset + size, line)
            self.count(skip_blank(text, end) < len(text))
            line, offset = line + text.count("\n", start, end), offset + size

    def _item(self, start: int, end: int, line: int, loads: Callable[[bytes], Any], depth: int) -> JsonItem:
        """`depth` is the nesting that is left to it."""
        data = self._data
        if end - start > packed.LARGE and depth and (opening := data[blank_end(data, start)]) in b"[{":
            members, position, at = {}, start, line
            for key, first, last in self._members(start, end, opening == ord("[")):
                at, position = at + data.count(b"\n", position, first), first
                members[key] = self._item(first, last, at, loads, depth - 1)
            values = (member.value for member in members.values())
            whole = list(values) if opening == ord("[") else dict(zip(members, values, strict=True))
            return JsonItem(whole, start, end, line, members)
        if data.startswith(b'"', start):  # no record can hold it, so it is not parsed first
            check_size(self._name, line, end - start)
            if end - start > packed.LARGE:  # a large string is read without orjson's buffer
                return JsonItem(json.loads(data[start:end]), start, end, line)
        self._reserve(end - start)
        value = loads(raw := data[start:end])
        if raw.count(b"{") + raw.count(b"[") > depth:
            check_depth(value, depth)
        return JsonItem(self._shared(value) if len(data) > packed.LARGE else value, start, end, line)

    def _reserve(self, size: int) -> None:
        """Raises MemoryError before a value of `size` bytes might not fit. orjson would crash the process instead."""
        self._unreserved += size
        if self._unreserved > _RESERVED_FOR:
            self._unreserved = 0
            bytes(_RESERVE + _MOST_GROWTH * size)  # its pages are never touched, so this takes no time

    def _members(self, start: int, end: int, is_array: bool) -> Iterator[tuple[str | int, int, int]]:
        """Each one's key, start and end. msgspec finds their lengths without building or copying them.

        `jsontext._members` cannot serve here: it needs the text decoded, at up to four bytes a character, and builds
        each value to find its end. Nor can this serve there, as it refuses NaN and a key that is given twice.
        """
        data, view = self._data, memoryview(self._data)[start:end]
        found: Any = msgspec.json.decode(view, type=list[msgspec.Raw] if is_array else dict[str, msgspec.Raw])
        self.count(len(found))
        for key, raw in enumerate(found) if is_array else found.items():
            gap = (_TO_ELEMENT if is_array else _TO_FIELD).match(data, start)
            if not (gap and data.startswith(raw, gap.end())):
                break
            start = gap.end() + len(raw)
            yield key, gap.end(), start
        if not _CLOSING.fullmatch(data, start, end):
            raise ValueError("a key is given twice, so the lengths do not tell the places")

    def _shared(self, value: Any) -> Any:
        """The same value in less memory: strings that were seen a moment ago are held once."""
        if type(value) is str:
            if len(self._strings) > _REMEMBERED:
                self._strings.clear()
            return self._strings.setdefault(value, value)
        if type(value) is dict:
            return {self._strings.setdefault(key, key): self._shared(item) for key, item in value.items()}
        if type(value) is list:
            value[:] = map(self._shared, value)
        return value


def check_size(name: str, line: int, size: int) -> None:
    if size > LARGEST_RECORD:
        raise AcmError.at(
            name,
            line,
            f"the record is over {LARGEST_RECORD >> 20} MiB, the limit for one record. Shorten or remove it.",
        )


def blank_end(data: bytes, start: int) -> int:
    return _BLANK.match(data, start).end()  # type: ignore[union-attr]


def _exact(raw: bytes) -> Any:
    """Documents are read with `json` at any size: orjson would round a very large integer, and so change a hash."""
    return scan(raw.decode(), 0)[0]
