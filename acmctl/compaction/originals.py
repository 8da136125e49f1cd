"""Compaction always starts from the original. This finds it again, given an output."""

import contextlib
import hashlib
import mmap
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from acmctl.base.errors import AcmError, AlreadyCompactedError
from acmctl.base.files import read_bytes
from acmctl.compaction import lineage
from acmctl.compaction.alignment import written_records
from acmctl.compaction.lineage import Header, Part
from acmctl.compaction.markers import first_sealed
from acmctl.signals.reading import READERS, read_trace
from acmctl.trace import packed
from acmctl.trace.formats.claude_returned import count_originals, opening_boundary, returned_rows
from acmctl.trace.formats.codex import continued_rollout, count_before_ordinal
from acmctl.trace.jsontext import DELETE, Raw, dumps, get, temporary_copy
from acmctl.trace.model import Record
from acmctl.trace.reader import ParsedTrace, Reader
from acmctl.trace.sessions import find_rollout, stored_path
from acmctl.trace.source import parse


@dataclass(frozen=True)
class OriginalPart:
    """The records of one file that belong to an original."""

    file: Path | None
    trace: ParsedTrace
    start: int
    count: int

    @property
    def records(self) -> list[Record]:
        """Return the records of the trace that this part covers."""
        return _episode_records(self.trace)[self.start : self.start + self.count]

    def digest(self) -> str:
        """Return the SHA-256 of the records' values, which a change of encoding or whitespace does not affect."""
        digest, large = hashlib.sha256(), self.trace.source and len(self.trace.source.text) > packed.LARGE
        for record in self.records:
            digest.update(dumps(temporary_copy(record.value) if large else record.value).encode() + b"\n")
        return digest.hexdigest()

    def part(self, folder: Path) -> Part:
        """Return this part's entry in the lineage of an output that lies in `folder`."""
        path = _relative_path(self.file, folder) if self.file else None
        return Part(path=path, start=self.start, records=self.count, sha256=self.digest())


@dataclass(frozen=True)
class Original:
    """A whole uncompacted history, and the parts of files from which it was joined."""

    trace: ParsedTrace
    pieces: list[OriginalPart]

    @property
    def files(self) -> list[Path]:
        """Return the files from which the original was read."""
        return [piece.file for piece in self.pieces if piece.file]


def as_it_stands(trace: ParsedTrace, file: Path | None) -> Original:
    """Return the trace as its own original, without looking for an earlier one."""
    return Original(trace, [OriginalPart(file, trace, 0, len(_episode_records(trace)))])


def find_original(trace: ParsedTrace, file: Path | None, given: Sequence[Path] = ()) -> Original:
    """Return the uncompacted history behind `trace`.

    That is the trace itself or, for an output, its original followed by the records appended to the output.
    """
    return join(_original_parts(trace, file, given, len(_episode_records(trace))))


def _original_parts(
    trace: ParsedTrace, file: Path | None, given: Sequence[Path], end: int, later: tuple[Path, ...] = ()
) -> list[OriginalPart]:
    """Return the parts of the original behind the first `end` records. `later` are the files already visited."""
    if not is_output(trace.records):
        if forked := _parts_before_claude_fork(trace, file, given, later):
            return [*forked, OriginalPart(file, trace, 0, end)]
        inherited = _parts_before_codex_fork(trace, file, given, later)
        return [*inherited, OriginalPart(file, trace, 1, end - 1) if inherited else OriginalPart(file, trace, 0, end)]
    records = _episode_records(trace)
    if header := header_of(trace):
        pieces = recorded_pieces(header, trace.name, file, given)
        written = records.index(_records_with_lineage(records)[-1]) + 1
    elif given:
        first = read_original(given[0], None)
        pieces, written = as_it_stands(first, given[0]).pieces, written_records(trace, first)
    else:
        raise AlreadyCompactedError.at(
            trace.name,
            None,
            "is acmctl's own output and does not say where its original is. Name that with --original, "
            "or take this file as it stands with compact --as-original.",
        )
    if end < written:  # rewound into the compacted part, whose original holds the turns that were undone
        return [OriginalPart(file, trace, 0, end)]
    return pieces + ([OriginalPart(file, trace, written, end - written)] if written < end else [])


def _parts_before_codex_fork(
    trace: ParsedTrace, file: Path | None, given: Sequence[Path], later: tuple[Path, ...]
) -> list[OriginalPart]:
    """Return the parts of other rollouts that a forked or rewound Codex session continues."""
    rollout, end = continued_rollout(get(trace.values, 0))
    if end is None or not (place := find_rollout(rollout, file)) or place in later:
        return []  # reading warned of a missing one
    base = read_trace(read_bytes(place), str(place), trace.format.name, skip_bad_lines=True)
    count = count_before_ordinal(_episode_records(base), end)
    return _original_parts(base, place, given, count, (*later, place))


def _parts_before_claude_fork(
    trace: ParsedTrace, file: Path | None, given: Sequence[Path], later: tuple[Path, ...]
) -> list[OriginalPart]:
    """Return the parts of the parent session behind the compacted rows that start a forked Claude Code session."""
    if not (file and (boundary := opening_boundary(_episode_records(trace)))):
        return []
    for place in sorted(set(file.parent.glob("*.jsonl")) - {file, *later}):
        if not _file_contains(place, boundary):
            continue
        base = read_trace(read_bytes(place), str(place), trace.format.name, skip_bad_lines=True)
        if count := count_originals(_episode_records(base), boundary):
            return _original_parts(base, place, given, count, (*later, file))
    return []


def _file_contains(file: Path, text: str) -> bool:
    """True if the file can be read and contains the text."""
    with (
        contextlib.suppress(OSError, ValueError),  # an empty file cannot be mapped
        file.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return data.find(text.encode()) >= 0
    return False


def read_original(path: Path, format: str | None) -> ParsedTrace:
    """Return the trace in a file. Raise `AlreadyCompactedError` if acmctl wrote that file."""
    trace = read_trace(read_bytes(path), str(path), format, skip_bad_lines=True)
    if is_output(trace.records):
        raise AlreadyCompactedError.at(path, None, "is itself acmctl's output. Name the file that it was made from.")
    return trace


def is_output(records: Sequence[Record]) -> bool:
    """True for what `compact` wrote. A session that the plugin compacted is the client's file, and is not."""
    if _records_with_lineage(records):
        return True
    returned = {row for rows in returned_rows(records).values() for row in rows}
    return bool(first_sealed(s for record in records if record not in returned for s in record.segments))


def _records_with_lineage(records: Sequence[Record]) -> list[Record]:
    """Return the records that acmctl wrote with lineage, without the copies that Claude Code made for the plugin."""
    if not (carrying := list(filter(lineage.carried, records))):
        return []
    copies = {row for at, rows in returned_rows(records).items() if not lineage.carried(at) for row in rows}
    return [record for record in carrying if record not in copies]


def refuse_own_output(records: Sequence[Record], name: str) -> None:
    """Raise `AlreadyCompactedError` if the records are acmctl's own output."""
    if is_output(records):
        raise AlreadyCompactedError.at(
            name,
            None,
            "this is acmctl's own output. Keep the original history and pass that each time, "
            "or pass as_original=True to take it as it stands.",
        )


def header_of(trace: ParsedTrace) -> Header | None:
    """Return the lineage header that the trace carries, or None."""
    found = (lineage.carried(record) or {} for record in _records_with_lineage(trace.records))
    return next((read_header(carried, trace.name) for carried in found if "version" in carried), None)


def read_header(fields: dict[str, Any], name: str) -> Header:
    """Return the fields as a lineage header. Raise `AcmError` if they are damaged or from a newer release."""
    if isinstance(fields.get("version"), int) and fields["version"] > lineage.VERSION:
        raise AcmError.at(
            name, None, f"has lineage of version {fields['version']}, from a newer acmctl. Upgrade acmctl."
        )
    try:
        header = msgspec.convert(fields, Header)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise AcmError.at(name, None, f"its lineage is damaged ({error}). Compact the original again.") from None
    if not header["parts"]:
        raise AcmError.at(name, None, "its lineage is damaged (it lists no parts). Compact the original again.")
    return header


def recorded_pieces(
    header: Header, name: str, file: Path | None, given: Sequence[Path], reader: Reader | None = None
) -> list[OriginalPart]:
    """Return the parts of the original that the header lists, each confirmed by its hash.

    Each part is looked for in `given`, at its recorded path, and beside the output.

    Without a `reader`, it is read by the newest one that finds the records which were hashed.
    """
    pieces = []
    folder = file.resolve().parent if file else Path()
    for number, part in enumerate(header["parts"]):
        path = part["path"]
        recorded = [Path(os.path.normpath(folder / path)), Path(path), folder / Path(path).name] if path else []
        found = [*given, *(place for place in map(stored_path, recorded) if os.path.isfile(place))]  # noqa: PTH113
        for place, one in product(dict.fromkeys(found), [reader] if reader else READERS.values()):
            try:
                trace = one.read_trace(read_bytes(place), str(place), header["format"], skip_bad_lines=True)
            except AcmError:
                if place in given and not place.is_file():
                    raise
                continue
            piece = OriginalPart(place, trace, part["start"], part["records"])
            if piece.digest() == part["sha256"]:
                pieces.append(piece)
                break
        else:
            which = "its original" if not number else f"part {number + 1} of its original"
            cause = (
                f"{found[0]} is not that file, or has changed"
                if found
                else f"nothing is at {path}"
                if path
                else "it came from stdin"
            )
            raise AlreadyCompactedError.at(
                name,
                None,
                f"is acmctl's own output, and {which} is not at hand: {cause}.",
                "Name it with --original, or take this file as it stands with compact --as-original.",
            )
    return pieces


def join(pieces: list[OriginalPart]) -> Original:
    """Return one original made of all the pieces, in the container of the first. Records keep their bytes and lines."""
    base, *later = pieces
    surplus = _episode_records(base.trace)[base.count :]
    if not later and not surplus:
        return Original(base.trace, pieces)
    *home, last = _episode_records(base.trace)[-1].path
    if not base.trace.source or not isinstance(last, int) or (later and len(base.trace.episodes) > 1):
        raise AlreadyCompactedError.at(
            pieces[-1].trace.name,
            None,
            "has grown since it was compacted, in a container that cannot be joined to its "
            "original. Add the new records to the original and compact that, or use compact --as-original.",
        )
    grown = [
        episode.wrapper
        for episode in base.trace.episodes[1:]
        if episode.wrapper and set(episode.records) <= set(surplus)
    ]
    edits: dict[tuple[str | int, ...], Any] = {record.path: DELETE for record in [*surplus, *grown]}
    texts = [text for piece in later for text in _source_texts(piece)]
    edits |= {(*home, index): Raw(text) for index, text in enumerate(texts, last + 1)}
    reader = READERS[base.trace.format.revision]
    trace = reader.from_source(parse(base.trace.source.write(edits), base.trace.name), base.trace.format.name)
    for joined, record in zip(
        _episode_records(trace), (record for piece in pieces for record in piece.records), strict=True
    ):
        joined.line = record.line
    return Original(trace, pieces)


def _source_texts(piece: OriginalPart) -> Iterable[str]:
    """Return the text of each record of the piece, exactly as it stands in its file."""
    places = piece.trace.source.locate(record.path for record in piece.records) if piece.trace.source else ()
    return (place.text for place in places)


def _episode_records(trace: ParsedTrace) -> list[Record]:
    """Return the records of all episodes in order, without the wrappers around them."""
    return [record for episode in trace.episodes for record in episode.records]


def _relative_path(file: Path, folder: Path) -> str:
    """Return the file's path from `folder`, or its absolute path if it is on another drive."""
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # another drive
        return file.resolve().as_posix()
