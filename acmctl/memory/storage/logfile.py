"""Parses a ledger file into valid lines, lines of unfinished writes, and damaged lines."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec
import orjson

from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8
from acmctl.memory.events import VERSION, Event, checksum, line_for
from acmctl.memory.marks import events_repeating_purged, stub_of

EVENT_TYPES = (
    "observe",
    "outcome",
    "revoke",
    "restore",
    "confirm",
    "archive",
    "gone",
    "verdict",
    "judged",
    "purge",
    "stub",
)
COMMON_FIELDS = ("type", "id", "at", "recorded_at")
OPENING_BYTES = 1 << 24  # bytes in which a ledger shows itself to be one

_ENVELOPE = ("batch", "batch_size", "sum")
_ENCODED = (BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE, b'{\0"\0', b'\0{\0"')
_CONFLICT = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_JOINED = re.compile(rb'\}\s*\{\s*"v": ?\d')
_LATEST = datetime(9999, 12, 29, tzinfo=UTC)


class EventLine(NamedTuple):
    """A valid line of the file, with its event and the id and size of its batch."""

    number: int
    raw: bytes
    event: Event
    batch: str
    size: int

    @property
    def fields(self) -> dict[str, Any]:
        """The line's JSON fields, without its batch and checksum."""
        return {name: value for name, value in orjson.loads(self.raw).items() if name not in _ENVELOPE}


class Damage(NamedTuple):
    """A line that cannot be read, and the reason."""

    number: int
    raw: bytes
    cause: str


class Envelope(msgspec.Struct):
    """The fields that every line must have, whatever its event's type."""

    id: Annotated[str, msgspec.Meta(min_length=1)]
    batch: str
    batch_size: int
    recorded_at: str


@dataclass
class Scan:
    """The result of parsing a ledger file."""

    lines: list[EventLine] = field(default_factory=list)
    """Those of complete batches, in the file's order."""
    incomplete: list[EventLine] = field(default_factory=list)
    torn: Damage | None = None
    damaged: list[Damage] = field(default_factory=list)
    appendable: bool = True
    """False if the file must be rewritten before anything is added to it."""

    @property
    def leftovers(self) -> list[EventLine | Damage]:
        """The lines of writes that did not finish."""
        return [*self.incomplete, *filter(None, [self.torn])]

    @cached_property
    def stubs(self) -> dict[str, Event]:
        """The stub of each purged event by id, including purged events that a merge has brought back."""
        stubs = {line.event.id: line.event for line in self.lines if line.event.type == "stub"}
        events = [line.event for line in self.lines if line.event.id not in stubs]
        return stubs | {
            event.id: stub_of(event) for event in events_repeating_purged(events, (e for e in events if e.marks))
        }

    @property
    def holds_purged(self) -> bool:
        """True if the file still has the full line of an event that was purged."""
        return any(line.event.type != "stub" and line.event.id in self.stubs for line in self.lines + self.incomplete)

    def lines_to_keep(self) -> Iterator[EventLine]:
        """Yield the lines that a rewrite keeps. A purged line becomes a stub, so that its batch stays complete."""
        stubs = self.stubs
        stubbed = {(line.event.id, line.batch) for line in self.lines if line.event.type == "stub"}
        for line in self.lines:
            if line.event.type == "stub" or not (stub := stubs.get(line.event.id)):
                yield line
            elif (stub.id, line.batch) not in stubbed:
                yield line._replace(raw=line_for(stub, line.batch, line.size), event=stub)

    def unique_lines(self) -> list[EventLine]:
        """Return one line for each event. If a merge left two, the one that was recorded first is used."""
        first: dict[str, EventLine] = {}
        for line in self.lines_to_keep():
            known = first.setdefault(line.event.id, line)
            if known is not line and (line.event.recorded_at, line.raw) < (known.event.recorded_at, known.raw):
                first[line.event.id] = line
        return list(first.values())


def scan(data: bytes, name: str) -> Scan:
    """Parse a ledger's bytes and return its lines, sorted into valid, unfinished and damaged ones.

    Raise `AcmError` if the file is not a ledger, is in a newer format version, or has a line too long for memory.
    """
    text = as_utf8(data, name) if data.startswith(_ENCODED) else data
    if b"\n" not in text and b"\r" in text:
        text = text.replace(b"\r", b"\n")
    found, read = Scan(), []
    rows = text.split(b"\n")
    for number, raw in enumerate(rows, 1):
        if not (raw := raw.strip().removeprefix(BOM_UTF8)):
            continue
        try:
            read.append(_parse_line(number, raw, name))
        except orjson.JSONDecodeError as error:
            if error.msg.startswith("Not enough memory"):  # no damage, and repair must not drop it
                raise AcmError(f"{name}:{number}: is too long for the memory at hand. Free some.") from None
            damage = Damage(number, raw, _why_not_json(raw))
            if number == len(rows) and b'{"v":'.startswith(raw[:5].strip(b"\0")) and not _JOINED.search(raw):
                found.torn = damage
            else:
                found.damaged.append(damage)
        except (ValueError, TypeError, msgspec.ValidationError) as error:
            found.damaged.append(Damage(number, raw, str(error)))
    if found.damaged and not read:
        require_ledger(text, name)
    members: dict[str, set[str]] = {}
    for line in read:
        members.setdefault(line.batch, set()).add(line.event.id)
    for line in read:
        (found.lines if len(members[line.batch]) >= line.size else found.incomplete).append(line)
    found.appendable = text is data and not (rows[-1] or found.leftovers or found.holds_purged)
    return found


def with_stubs(data: bytes, stubs: Mapping[str, Event]) -> Iterator[bytes]:
    """Yield the lines of a file that is known to be sound and appendable, with each stub in its event's place."""
    for raw in data.split(b"\n"):
        if raw := raw.strip().removeprefix(BOM_UTF8):
            fields = orjson.loads(raw)
            stub = stubs.get(fields["id"])
            yield line_for(stub, fields["batch"], fields["batch_size"]) if stub else raw


def require_ledger(opening: bytes, name: str) -> None:
    """Raise `AcmError` if the start of a file has neither of two markers that every ledger line has."""
    text = opening.replace(b"\0", b"")  # as in UTF-16
    if b'{"v":' not in text and b'"batch_size"' not in text:
        raise AcmError(f"{name}: is not a ledger. Name one with --ledger, or move this file away.")


def is_ledger(file: BinaryIO) -> bool:
    """Return True if the file starts with a ledger's line, perhaps after the marker of a merge conflict."""
    line = file.readline(OPENING_BYTES).removeprefix(BOM_UTF8)
    if line.startswith(_CONFLICT):
        line = file.readline(OPENING_BYTES)
    try:
        fields = orjson.loads(line) if b'"batch_size"' in line else None
    except orjson.JSONDecodeError:
        return False
    return isinstance(fields, dict) and fields.keys() >= {"v", *COMMON_FIELDS, *_ENVELOPE}


def event_in(fields: Any) -> Event:
    """Return the event that a line's fields describe. Raise `ValueError` if they are invalid.

    An unknown type of event may give a known field another meaning. Then only the common fields are read.
    """
    try:
        event = msgspec.convert(fields, Event)
    except msgspec.ValidationError as error:
        if not isinstance(fields, dict) or fields.get("type") in EVENT_TYPES or set(fields) <= set(COMMON_FIELDS):
            raise ValueError(str(error)) from None
        return event_in({name: fields[name] for name in COMMON_FIELDS if name in fields})
    # Another program may write the last time there is, and a decision must be dated after it.
    return event if event.at <= _LATEST else msgspec.structs.replace(event, at=_LATEST)


def _why_not_json(raw: bytes) -> str:
    """Return the likely reason why a line is not JSON, in words for the user."""
    if raw[:7] in _CONFLICT:
        return "a merge conflict marker"
    if raw == b"{" or _JOINED.search(raw):
        return "not one event on each line (if a formatter did that, `jq -c .` undoes it)"
    return "not valid JSON"


def _parse_line(number: int, raw: bytes, name: str) -> EventLine:
    """Return the parsed line. Raise `ValueError` if it is not a ledger line or its checksum is wrong."""
    fields = orjson.loads(raw)
    version = fields.get("v") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise AcmError(f"{name}:{number}: is in format version {version}, from a newer acmctl. Upgrade acmctl.")
    if version not in (1, VERSION) or "sum" not in fields:
        raise ValueError("not a ledger line")
    if fields.pop("sum") != checksum(fields):
        raise ValueError("its checksum does not match, so it was changed after it was written")
    envelope = msgspec.convert(fields, Envelope)
    return EventLine(number, raw, event_in(fields), envelope.batch, envelope.batch_size)
