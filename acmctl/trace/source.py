"""A file as a sequence of JSON values, each with its own bytes: JSON Lines, one document, or several in a row."""

import json
import pathlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8, decode
from acmctl.base.units import plural
from acmctl.trace.items import LARGEST_RECORD, JsonItem, JsonItems, Parser, skip_whitespace
from acmctl.trace.jsontext import DELETE, Edits, Path, Raw, TooDeepError, dumps, parse_at, spans, splice
from acmctl.trace.packed import Packed

_GONE: dict[Path, Any] = {(): DELETE}  # one for all, since nearly every record of a long trace goes
_TORN = "the last line is torn, perhaps mid-write, and is left out"
_STRAYS = {"```": "a Markdown fence", "//": "a comment", "/*": "a comment", "#": "a comment", "'": "a single quote"}


class Located(NamedTuple):
    """The JSON text of a value, and the line on which it starts."""

    line: int
    text: str


@dataclass
class JsonSource:
    """A parsed JSON file that keeps its original bytes, so that it can be written again with edits."""

    name: str
    text: Packed
    """The file in UTF-8."""
    items: JsonItems
    newline: bytes = b"\n"
    warnings: list[str] = field(default_factory=list)
    encoded: Packed | None = None
    """The file as it came, where that is not `text`."""
    bad_lines: list[tuple[int, str]] = field(default_factory=list)
    """The line and the cause of each warning that parsing gave."""
    needs_skip_bad_lines: bool = False
    """True if bad lines were left out, other than a torn last line."""

    def __bytes__(self) -> bytes:
        return bytes(self.encoded or self.text)

    @property
    def values(self) -> list[Any]:
        """Return the file's top-level values."""
        return self.items.values

    def replaced(self, value: Any, warning: str) -> "JsonSource":
        """Return a source with the same name that holds only `value`, with `warning` added."""
        written = parse(dumps(value).encode(), self.name)  # read back, since NaN is written as null
        return replace(written, newline=self.newline, warnings=[*self.warnings, warning])

    def write(self, *edits: Edits) -> bytes:
        """Return the file as UTF-8 with the edits made. Each edit's path starts with the index of a top-level value."""
        by_item, chunks = _group_by_first_key(*edits), []
        for index, item in enumerate(self.items):
            if (own := by_item.pop(index, {})).get(()) is not DELETE:
                chunks.append(self._edited_bytes(item, own))
        chunks += [(own[()] if isinstance(own[()], Raw) else dumps(own[()])).encode() for own in by_item.values()]
        return self.newline.join([*chunks, b""])

    def _edited_bytes(self, item: JsonItem, edits: Edits) -> bytes:
        """Return one value's bytes with the edits made. Their paths are relative to that value."""
        if not edits:
            return self.text.read(item.start, item.end)
        if item.members is None or () in edits:
            return splice(self.text.read(item.start, item.end).decode(), edits).encode()
        # The edits are made in an outline with a 0 for each member, so that what goes is never decoded.
        by_member, gaps, position = _group_by_first_key(edits), [], item.start
        outer: dict[Path, Any] = {}
        for key, member in item.members.items():
            gaps.append(self.text.read(position, member.start))
            own, position = by_member.pop(key, {}), member.end
            outer[(key,)] = DELETE if own.get(()) is DELETE else Raw(self._edited_bytes(member, own).decode())
        outer |= {(key,): own[()] for key, own in by_member.items()}
        return splice(b"0".join([*gaps, self.text.read(position, item.end)]).decode(), outer).encode()

    def locate(self, paths: Iterable[Path]) -> Iterator[Located]:
        """Yield the line and the JSON text of the value at each path."""
        paths, text, found, current = list(paths), "", {}, -1
        inside: dict[int, list[Path]] = {}
        for item, rest in map(self._innermost_item, paths):
            if rest:
                inside.setdefault(item.start, []).append(rest)
        for item, rest in map(self._innermost_item, paths):
            if item.start != current:
                current, text, position, line = item.start, self.text.read(item.start, item.end).decode(), 0, item.line
                found = spans(text, inside.get(item.start, ()))
            start, end = found[rest]
            line += text.count("\n", position, start) - text.count("\n", start, position)
            position = start
            yield Located(line, text[start:end])

    def _innermost_item(self, path: Path) -> tuple[JsonItem, Path]:
        """Return the innermost separately parsed item on the path, and the rest of the path."""
        item, path = self.items[int(path[0])], path[1:]
        while path and item.members:
            item, path = item.members[path[0]], path[1:]
        return item, path


def _group_by_first_key(*edits: Edits) -> dict[Any, dict[Path, Any]]:
    """Return the edits grouped by the first key of their paths, with that key removed from each."""
    grouped: dict[Any, dict[Path, Any]] = {}
    for path, value in chain(*(some.items() for some in edits)):
        if value is DELETE and len(path) == 1:
            grouped[path[0]] = _GONE
        elif (own := grouped.setdefault(path[0], {})) is not _GONE:
            own[path[1:]] = value
    return grouped


def parse(given: bytes, name: str, skip_bad_lines: bool = False, file: pathlib.Path | None = None) -> JsonSource:
    """Return the JSON values in a file's bytes.

    A torn last line is left out with a warning. Any other bad line is an error, unless it is to be skipped.

    Naming the `file` that `given` came from saves time and memory where it is large.
    """
    data = as_utf8(given, name)
    if not data or data.isspace():
        raise AcmError.at(name, None, "is empty. Check that it is the file you meant.")
    items, bad_lines, skipped = _parse_values(data, name, skip_bad_lines)
    warnings = [f"{name}:{line}: {cause}" for line, cause in bad_lines]
    newline = b"\r\n" if data.endswith(b"\r\n", 0, data.find(b"\n") + 1) else b"\n"
    encoded = None if data is given else Packed(given, file)
    return JsonSource(name, Packed(data, file), items, newline, warnings, encoded, bad_lines, skipped)


def _parse_values(data: bytes, name: str, skip_bad_lines: bool) -> tuple[JsonItems, list[tuple[int, str]], bool]:
    """Return the values, the line and cause of each warning, and whether `skip_bad_lines` was needed."""
    parser, items, warnings = Parser(data, name), JsonItems(), []
    bad, first_line, first_cause = 0, 0, ""
    for number, start, end in _line_spans(data):
        parser.count_records()
        try:
            items.extend(parser.parse_line(start, end, number))
        except (ValueError, RecursionError) as error:
            may_span_lines = not bad and (not items or _value_starts_at(data, start))
            if may_span_lines and (document := _parse_as_document(parser, data, name, bool(items))):
                return JsonItems(document), [], False
            if items and data.find(b"\n", end) < 0 and not isinstance(error, TooDeepError | RecursionError):
                warnings.append((number, _TORN))
            elif skip_bad_lines:
                bad, first_line, first_cause = bad + 1, first_line or number, first_cause or _describe_error(error)
            else:
                raise AcmError.at(
                    name, number, f"{_describe_error(error)}. Pass --skip-bad-lines to leave it out."
                ) from None
    if bad and not items:
        raise AcmError.at(
            name, first_line, f"{first_cause}, nor is any other line. Check that it is the file you meant."
        )
    if bad:
        warnings.append((first_line, f"{first_cause}; {plural(bad, 'bad line')} left out"))
    return items, warnings, bool(bad)


def _line_spans(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the number, start and end of each line that is not blank, without its line break."""
    number, position = 1, 0
    while (first := skip_whitespace(data, position)) < len(data):
        number += data.count(b"\n", position, first)
        start, end = data.rfind(b"\n", 0, first) + 1, data.find(b"\n", first)
        position = end = len(data) if end < 0 else end
        while data[end - 1] == ord("\r"):
            end -= 1
        yield number, start, end


def _value_starts_at(data: bytes, start: int) -> bool:
    """True if a complete JSON value starts here. This spares a long file with one bad line a second reading."""
    try:
        parse_at(data[(first := skip_whitespace(data, start)) : first + LARGEST_RECORD].decode("latin-1"), 0)
    except (ValueError, RecursionError):
        return False
    return True


def _parse_as_document(parser: Parser, data: bytes, name: str, has_lines: bool) -> list[JsonItem] | None:
    """Return the values of a file in which they span lines, or None if it is JSON Lines with a bad line.

    Raise `AcmError` for a broken document. `has_lines` says that earlier lines parsed on their own.
    """
    try:
        return parser.parse_whole_file()
    except (ValueError, RecursionError) as error:
        lines = [line.rstrip() for line in data[:1_000_000].split(b"\n", 8)[:8] if line.strip()]
        # A fence or a comment may stand above the bracket. Skipping lines is no way out for a document.
        opens_document = any(line.lstrip() in (b"{", b"[") for line in lines[:3])
        opens_document |= any(line.endswith((b",", b"[", b"{")) for line in lines[:1])
        records_follow = len(lines) > 2 and all(line[:1] == b"{" and line[-1:] == b"}" for line in lines[1:3])
        if has_lines or (len(lines) > 1 and (records_follow or not opens_document)):
            return None
        decode(data, name)
        line = getattr(error, "lineno", 1)
        raise AcmError.at(
            name, line, f"{_describe_error(error, 'file')}. Repair it, or export the trace again."
        ) from None


def _describe_error(error: Exception, unit: str = "line") -> str:
    """Return a phrase that tells the user why a line or a file (the `unit`) could not be parsed."""
    if isinstance(error, UnicodeError):
        return "not UTF-8 text"
    if isinstance(error, TooDeepError | RecursionError):
        return f"not usable JSON ({TooDeepError()})"
    if not isinstance(error, json.JSONDecodeError):
        return "not usable JSON (a number is too long)"
    if stray := next((name for start, name in _STRAYS.items() if error.doc.startswith(start, error.pos)), None):
        return f"not valid JSON ({stray} at column {error.colno})"
    if error.doc[: error.pos + 1].rstrip("]}").rstrip().endswith(",") and error.doc.startswith(("]", "}"), error.pos):
        return f"not valid JSON (a comma before the closing bracket at column {error.colno})"
    if error.msg.startswith("Unterminated string"):
        return f"not valid JSON (the {unit} ends inside a string)"
    if error.pos >= len(error.doc.rstrip()):
        return f"not valid JSON (the {unit} ends too early)"
    return f"not valid JSON ({error.msg[0].lower()}{error.msg[1:]} at column {error.colno})"
