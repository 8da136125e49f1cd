"""Repair: rewriting a damaged ledger with all that can be saved."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from acmctl.base.files import write_files
from acmctl.base.times import now
from acmctl.memory.entries import Value
from acmctl.memory.events import encode_line
from acmctl.memory.storage import side_files
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.storage.logfile import EventLine, Scan, scan
from acmctl.memory.storage.protocol import EventStore


@dataclass(frozen=True)
class Loss(Value):
    """A line that a repair drops, and the reason."""

    line: int
    cause: str


@dataclass(frozen=True)
class Repaired:
    """The result of a repair."""

    lines_kept: int
    losses: list[Loss]
    copy: Path | None
    """The file as it was. None if nothing was wrong, or in a dry run."""


def repair_ledger(store: EventStore, dry_run: bool) -> Repaired:
    """Rewrite a damaged ledger with every valid line, and return what was kept and lost.

    Lines are kept even if damage has left their batch incomplete. A copy of the damaged file is kept too.
    """
    store.require()
    if not isinstance(store, FileStore):  # a database has no torn lines, so reading every event is the check
        with store.reading() as index:
            return Repaired(len(index.all_events()), [], None)
    with nullcontext() if dry_run else store.locked():
        return _repair(store, dry_run)


def _repair(store: FileStore, dry_run: bool) -> Repaired:
    """Repair a ledger file and return the result. Unless it is a dry run, the caller must hold the lock."""
    data = store.read()
    found = scan(data, str(store.path))
    batches = {line.batch for line in found.incomplete}
    damaged_batches = {batch for batch in batches if _was_cut_by_damage(batch, found)}
    saved = [line for line in found.incomplete if line.batch in damaged_batches]
    losses = [Loss(damage.number, damage.cause) for damage in found.damaged]
    unfinished = [
        line for line in found.leftovers if not (isinstance(line, EventLine) and line.batch in damaged_batches)
    ]
    losses += [Loss(line.number, "part of a write that did not finish") for line in unfinished]
    batch, size = os.urandom(6).hex(), len({line.event.id for line in saved})
    lines = [line.raw for line in found.lines_to_keep()] + [
        encode_line(line.fields | {"batch": batch, "batch_size": size}) for line in saved
    ]
    copy = store.side_file(f"damaged-{now():%Y%m%dT%H%M%S%f}") if losses and not dry_run else None
    if copy:
        store.require_writable()
        write_files({copy: data}, store.mode)
        store.rewrite(lines)
    if not dry_run:
        if found.holds_purged:
            store.tidy(store.scan())
            side_files.erase(store.real_path, lambda event: event.id in found.stubs)
        store.drop_index()
    return Repaired(len(lines), sorted(losses, key=lambda loss: loss.line), copy)


def _was_cut_by_damage(batch: str, found: Scan) -> bool:
    """Return True if a damaged line names this incomplete batch, or is next to one of its lines."""
    numbers = {line.number for line in found.incomplete if line.batch == batch}
    return any(batch.encode() in bad.raw or numbers & {bad.number - 1, bad.number + 1} for bad in found.damaged)
