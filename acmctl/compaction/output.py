"""A compaction as the bytes of files: the trace with its lineage, a new session, and the lineage alone."""

import hashlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.compaction import lineage
from acmctl.compaction.engine import Compaction
from acmctl.compaction.lineage import Header
from acmctl.compaction.originals import Original
from acmctl.signals.harness import unwrapped
from acmctl.trace import jsontext
from acmctl.trace.formats.titles import title_record
from acmctl.trace.jsontext import DELETE, dumps


class NewSession(NamedTuple):
    """A compacted session that the client can resume under a new id."""

    id: str
    file_name: str
    data: bytes


def header_for(compaction: Compaction, original: Original, folder: Path, as_original: bool = False) -> Header:
    """Return the lineage header for an output that will be written in `folder`."""
    settings = compaction.settings
    header = Header(
        version=lineage.VERSION,
        budget=settings.budget,
        tokenizer=settings.tokenizer.name,
        policy_hash=settings.policy.digest(),
        format=compaction.trace.format.name,
        parts=[piece.part(folder) for piece in original.pieces],
    )
    if as_original or any(map(lineage.carried, original.pieces[0].records[:1])):  # as after a rewind into an output
        header["as_original"] = True
    return header


def lineage_edits(compaction: Compaction, header: Header | None) -> jsontext.Edits:
    """Return edits that add rows to each kept record and the header to the first. Without a header they remove both."""
    edits: dict[jsontext.Path, Any] = {}
    for applied in compaction.episodes:
        wrapper = applied.episode.wrapper
        rows = lineage.rows_of(wrapper, applied) if wrapper and wrapper.segments else []
        for record in applied.episode.records:
            if not applied.keeps(record) or not isinstance(record.value, dict):
                continue
            if header:
                own = {"segments": rows + lineage.rows_of(record, applied)}
                edits[(*record.path, lineage.KEY)], rows = own if edits else {**header, **own}, []
            elif lineage.KEY in record.value:
                edits[(*record.path, lineage.KEY)] = DELETE
    return edits


def trace_file(compaction: Compaction, header: Header | None, further: jsontext.Edits | None = None) -> bytes:
    """Return the bytes of the compacted trace, with lineage if a header is given, and with the `further` edits."""
    assert compaction.trace.source
    return compaction.trace.source.write(compaction.edits, further or {}, lineage_edits(compaction, header))


def new_session(compaction: Compaction, header: Header) -> NewSession:
    """Return the output as a session of its own, whose id is a hash of its content."""
    trace, applied = compaction.trace, compaction.episodes[0]
    kept = list(filter(applied.keeps, applied.episode.records))
    session = str(uuid.UUID(bytes=hashlib.sha256(trace_file(compaction, header)).digest()[:16], version=4))
    try:
        if not kept or any(len(record.path) > 1 for record in trace.records):
            raise ValueError("does not hold one record on each line, as the client's own files do")
        edits = trace.format.new_session_edits(kept, session, applied.tokens)
    except ValueError as cause:
        raise AcmError(f"{trace.name}: {cause}. Pass -o FILE instead of --new-session.") from None
    data = trace_file(compaction, {**header, "session": session}, edits)
    typed = (segment.text for segment in applied.episode.thread.segments if segment.kind == "user")
    label, opening = f"[compacted to {applied.tokens / 1000:.3g}k]", unwrapped(next(typed, ""))
    if trace.source and (title := title_record(applied.episode, trace.format, session, label, opening)):
        data += dumps(title).encode() + trace.source.newline
    return NewSession(session, trace.format.session_file(kept, session), data)


def lineage_file(compaction: Compaction, header: Header) -> bytes:
    """Return the lineage as JSON Lines, one row on each line. The first line also holds the header's fields."""
    rows: Iterator[Any] = (row for applied in compaction.episodes for row in lineage.all_rows(applied))
    return "".join(f"{dumps(row if index else {**row, **header})}\n" for index, row in enumerate(rows)).encode()
