"""Reads many files for one ingest."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from acmctl.api.batches import Batch
from acmctl.base.errors import AcmError
from acmctl.base.files import read_stream
from acmctl.batch.discover import is_folder, may_be_trace
from acmctl.batch.jobs import STDIN, JobResult
from acmctl.memory.scopes import LEVELS
from acmctl.memory.storage.filestore import FileStore
from acmctl.memory.storage.logfile import is_ledger

if TYPE_CHECKING:
    from acmctl.ingest.intake import Intake, IntakeReader, Reading


def read_many(batch: Batch, names: Sequence[str], intake: "Intake") -> None:
    """Add the named files, and those in the named folders, to the intake. Nothing is written yet."""
    intake.folders = [Path(name) for name in names if is_folder(name)]
    try:
        batch.find(names, _is_ingestible)
    except AcmError:  # the folders hold nothing, which is no fault if their last rules file was deleted
        if not intake.has_deleted_files():
            raise
    _read_all(batch, intake)


def _is_ingestible(file: Path) -> bool:
    """True if a file in a folder may be a trace, or is a note or a rules file that is written for an agent."""
    from acmctl.scanning.clients import is_note
    from acmctl.signals.actions import RULES_FILE

    if is_note(file):
        return True
    if may_be_trace(file):
        return not _is_ledger_file(file)
    return bool(RULES_FILE.search(file.name)) and file.name != "CONTRIBUTING.md"


def _is_ledger_file(path: Path) -> bool:
    """Return True if the file is a ledger. One that cannot be read is not, so that its job reports the cause."""
    try:
        if not path.stat().st_size:  # an ingest that finds nothing leaves an empty ledger, with its index
            return FileStore(path).side_file("index").exists()
        with path.open("rb") as file:
            return is_ledger(file)
    except OSError:
        return False


def _read_all(batch: Batch, intake: "Intake") -> None:
    """Add the batch's files to the intake in order. The first bad one stops it, since the write is all or nothing."""
    for level in LEVELS:  # who is asking is settled here, and not on a worker's machine
        intake.reader.defaults.default(level)
    for file, outcome in batch.outcomes(partial(_read_file, intake.reader), list(batch.files)):
        if isinstance(outcome, JobResult):
            intake.add(outcome.value)
        else:
            batch.report(file, outcome)
        batch.stop_if_failed()


def _read_file(reader: "IntakeReader", file: Path) -> "JobResult[Reading]":
    """Return what one file of a batch, or stdin, has for the ledger."""
    reading = reader.read(read_stream(sys.stdin.buffer, "<stdin>") if file == STDIN else file)
    return JobResult(reading, rests_on=reading.originals)
