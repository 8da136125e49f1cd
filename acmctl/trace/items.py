"""Parses bytes into JSON values, each with its position. A large value is parsed one member at a time."""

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
from acmctl.trace.jsontext import DEEPEST, check_depth, parse_at, skip_blank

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
    """A parsed JSON value, with its byte offsets in the file and its first line."""

    value: Any
    start: int
    end: int
    line: int
    members: Members | None = None
    """The members of a large object or array, by key or index."""


class JsonItems:
    """A list of `JsonItem`s, stored as columns of numbers, which take a fifth of the memory."""

    def __init__(self, items: Iterable[JsonItem] = ()) -> None:
        self.values: list[Any] = []
        self._places, self._member_spans = array("q"), dict[int, Members]()
        self.extend(items)

    def extend(self, items: Iterable[JsonItem]) -> None:
        """Append the items."""
        for item in items:
            if item.members is not None:
                self._member_spans[len(self.values)] = item.members
            self.values.append(item.value)
            self._places.extend((item.start, item.end, item.line))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> JsonItem:
        start, end, line = self._places[3 * index : 3 * index + 3]
        return JsonItem(self.values[index], start, end, line, self._member_spans.get(index))

    def __iter__(self) -> Iterator[JsonItem]:
        return map(self.__getitem__, range(len(self)))


class Parser:
    """Parses one file. Invalid JSON raises ValueError or RecursionError, and too much of it raises AcmError."""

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
            self.count_records(MOST_RECORDS + 1)  # plain to see before any is parsed
        self._strings: dict[str, str] = {}
        self._unreserved = 0

    def parse_line(self, start: int, end: int, line: int) -> list[JsonItem]:
        """Return the JSON values between two byte offsets of one line."""
        with contextlib.suppress(ValueError):
            return [self._parse_value(start, end, line, orjson.loads, DEEPEST)]
        return list(self._parse_leniently(start + 3 * self._data.startswith(codecs.BOM_UTF8, start), end, line))

    def parse_whole_file(self) -> list[JsonItem]:
        """Return the JSON values of a file in which a value may span lines."""
        if len(self._data) > packed.LARGE:
            start, end = skip_whitespace(self._data, 0), len(self._data.rstrip())
            with contextlib.suppress(ValueError):
                return [
                    self._parse_value(start, end, 1 + self._data.count(b"\n", 0, start), _parse_with_stdlib, DEEPEST)
                ]
        return list(self._parse_leniently(0, len(self._data), 1))

    def count_records(self, more: int = 1) -> None:
        """Add `more` to the number of records seen, and raise `AcmError` if the file is over the limit."""
        self._count += more
        if self._count > MOST_RECORDS:
            raise AcmError.at(
                self._name,
                None,
                f"holds over {MOST_RECORDS:,} records, the limit for one file. Split it into smaller files.",
            )

    def _parse_leniently(self, offset: int, stop: int, line: int) -> Iterator[JsonItem]:
        """Yield the JSON values between two byte offsets, accepting NaN and lone surrogates."""
        text, end = str(memoryview(self._data)[offset:stop], "utf-8"), 0
        while (start := skip_blank(text, end)) < len(text):
            line, offset = line + text.count("\n", end, start), offset + start - end
            value, end = parse_at(text, start)
            check_depth(value)
            size = len(text[start:end].encode())
            yield JsonItem(value, offset, offset + size, line)
            self.count_records(skip_blank(text, end) < len(text))
            line, offset = line + text.count("\n", start, end), offset + size

    def _parse_value(self, start: int, end: int, line: int, loads: Callable[[bytes], Any], depth: int) -> JsonItem:
        """Return the one value between two byte offsets. It may be nested at most `depth` levels deep."""
        data = self._data
        if end - start > packed.LARGE and depth and (opening := data[skip_whitespace(data, start)]) in b"[{":
            members, position, at = {}, start, line
            for key, first, last in self._member_spans(start, end, opening == ord("[")):
                at, position = at + data.count(b"\n", position, first), first
                members[key] = self._parse_value(first, last, at, loads, depth - 1)
            values = (member.value for member in members.values())
            whole = list(values) if opening == ord("[") else dict(zip(members, values, strict=True))
            return JsonItem(whole, start, end, line, members)
        if data.startswith(b'"', start):  # no record can hold it, so it is not parsed first
            check_size(self._name, line, end - start)
            if end - start > packed.LARGE:  # a large string is read without orjson's buffer
                return JsonItem(json.loads(data[start:end]), start, end, line)
        self._check_free_memory(end - start)
        value = loads(raw := data[start:end])
        if raw.count(b"{") + raw.count(b"[") > depth:
            check_depth(value, depth)
        return JsonItem(self._intern_strings(value) if len(data) > packed.LARGE else value, start, end, line)

    def _check_free_memory(self, size: int) -> None:
        """Raise MemoryError if a value of `size` bytes might not fit. orjson would crash the process instead."""
        self._unreserved += size
        if self._unreserved > _RESERVED_FOR:
            self._unreserved = 0
            bytes(_RESERVE + _MOST_GROWTH * size)  # its pages are never touched, so this takes no time

    def _member_spans(self, start: int, end: int, is_array: bool) -> Iterator[tuple[str | int, int, int]]:
        """Yield the key, start and end of each member of a large object or array, without parsing the members.

        `jsontext.members` cannot serve here: it needs the text decoded, at up to four bytes a character, and builds
        each value to find its end. Nor can this serve there, as it refuses NaN and a key that is given twice.
        """
        data, view = self._data, memoryview(self._data)[start:end]
        found: Any = msgspec.json.decode(view, type=list[msgspec.Raw] if is_array else dict[str, msgspec.Raw])
        self.count_records(len(found))
        for key, raw in enumerate(found) if is_array else found.items():
            gap = (_TO_ELEMENT if is_array else _TO_FIELD).match(data, start)
            if not (gap and data.startswith(raw, gap.end())):
                break
            start = gap.end() + len(raw)
            yield key, gap.end(), start
        if not _CLOSING.fullmatch(data, start, end):
            raise ValueError("a key is given twice, so the lengths do not tell the places")

    def _intern_strings(self, value: Any) -> Any:
        """Return an equal value that takes less memory, because recently seen strings are stored only once."""
        if type(value) is str:
            if len(self._strings) > _REMEMBERED:
                self._strings.clear()
            return self._strings.setdefault(value, value)
        if type(value) is dict:
            return {self._strings.setdefault(key, key): self._intern_strings(item) for key, item in value.items()}
        if type(value) is list:
            value[:] = map(self._intern_strings, value)
        return value


def check_size(name: str, line: int, size: int) -> None:
    """Raise `AcmError` if the record at this line of the file is over the size limit."""
    if size > LARGEST_RECORD:
        raise AcmError.at(
            name,
            line,
            f"the record is over {LARGEST_RECORD >> 20} MiB, the limit for one record. Shorten or remove it.",
        )


def skip_whitespace(data: bytes, start: int) -> int:
    """Return the offset of the first byte from `start` on that is not whitespace."""
    return _BLANK.match(data, start).end()  # type: ignore[union-attr]


def _parse_with_stdlib(raw: bytes) -> Any:
    """Return the value as `json` parses it. orjson would round a very large integer, and so change a hash."""
    return parse_at(raw.decode(), 0)[0]
