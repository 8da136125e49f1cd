"""The lines of a ledger file: which count, which are left over from a failed write, and which are damaged."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import msgspec
import orjson

from acmctl.base.errors import AcmError
from acmctl.base.files import as_utf8
from acmctl.memory.events import VERSION, Event, checksum, line_for
from acmctl.memory.marks import erased, stub_of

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
OPENING = 1 << 24  # bytes in which a ledger shows itself to be one

_ENVELOPE = ("batch", "batch_size", "sum")
_ENCODED = (BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE, b'{\0"\0', b'\0{\0"')
_CONFLICT = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_JOINED = re.compile(rb'\}\s*\{\s*"v": ?\d')
_LATEST = datetime(9999, 12, 29, tzinfo=UTC)


class EventLine(NamedTuple):
    number: int
    raw: bytes
    event: Event
    batch: str
    size: int

    @property
    def fields(self) -> dict[str, Any]:
        """All but those of its batch and checksum."""
        return {name: value for name, value in orjson.loads(self.raw).items() if name not in _ENVELOPE}


class Damage(NamedTuple):
    number: int
    raw: bytes
    cause: str


class Envelope(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(min_length=1)]
    batch: str
    batch_size: int
    recorded_at: str


@dataclass
class Scan:
    lines: list[EventLine] = field(default_factory=list)
    """Those of complete batches, in the file's order."""
    incomplete: list[EventLine] = field(default_factory=list)
    torn: Damage | None = None
    damaged: list[Damage] = field(default_factory=list)
    appendable: bool = True
    """False if the file must be rewritten before anything is added to it."""

    @property
    def leftovers(self) -> list[EventLine | Damage]:
        return [*self.incomplete, *filter(None, [self.torn])]

    @cached_property
    def stubs(self) -> dict[str, Event]:
        """By id. What a merge has brought of a purged entry has one too, though the file may not yet."""
        stubs = {line.event.id: line.event for line in self.lines if line.event.type == "stub"}
        events = [line.event for line in self.lines if line.event.id not in stubs]
        return stubs | {event.id: stub_of(event) for event in erased(events, (e for e in events if e.marks))}

    @property
    def holds_purged(self) -> bool:
        return any(line.event.type != "stub" and line.event.id in self.stubs for line in self.lines + self.incomplete)

    def kept(self) -> Iterator[EventLine]:
        """What a rewrite keeps. A purged line that came in another batch becomes a stub, so that batch stays whole."""
        stubs = self.stubs
        stubbed = {(line.event.id, line.batch) for line in self.lines if line.event.type == "stub"}
        for line in self.lines:
            if line.event.type == "stub" or not (stub := stubs.get(line.event.id)):
                yield line
            elif (stub.id, line.batch) not in stubbed:
                yield line._replace(raw=line_for(stub, line.batch, line.size), event=stub)

    def effective(self) -> list[EventLine]:
        """One line for each event. Of two that a merge brought together, the one that was recorded first counts."""
        first: dict[str, EventLine] = {}
        for line in self.kept():
            known = first.setdefault(line.event.id, line)
            if known is not line and (line.event.recorded_at, line.raw) < (known.event.recorded_at, known.raw):
                first[line.event.id] = line
        return list(first.values())


def scan(data: bytes, name: str) -> Scan:
    """Raises only for a file that is no ledger, and for a newer format version, which is never guessed at."""
    text = as_utf8(data, name) if data.startswith(_ENCODED) else data
    if b"\n" not in text and b"\r" in text:
        text = text.replace(b"\r", b"\n")
    found, read = Scan(), []
    rows = text.split(b"\n")
    for number, raw in enumerate(rows, 1):
        if not (raw := raw.strip().removeprefix(BOM_UTF8)):
            continue
        try:
            read.append(_line(number, raw, name))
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
    """Damage apart, every line has both of these signs."""
    text = opening.replace(b"\0", b"")  # as in UTF-16
    if b'{"v":' not in text and b'"batch_size"' not in text:
        raise AcmError(f"{name}: is not a ledger. Name one with --ledger, or move this file away.")


def event_in(fields: Any) -> Event:
    """An event of an unknown type may use a known field's name for something else."""
    try:
        event = msgspec.convert(fields, Event)
    except msgspec.ValidationError as error:
        if not isinstance(fields, dict) or fields.get("type") in EVENT_TYPES or set(fields) <= set(COMMON_FIELDS):
            raise ValueError(str(error)) from None
        return event_in({name: fields[name] for name in COMMON_FIELDS if name in fields})
    # Another program may write the last time there is, and a decision must be dated after it.
    return event if event.at <= _LATEST else msgspec.structs.replace(event, at=_LATEST)


def _why_not_json(raw: bytes) -> str:
    if raw[:7] in _CONFLICT:
        return "a merge conflict marker"
    if raw == b"{" or _JOINED.search(raw):
        return "not one event on each line (if a formatter did that, `jq -c .` undoes it)"
    return "not valid JSON"


def _line(number: int, raw: bytes, name: str) -> EventLine:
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
