"""Ingesting a session as it ends."""

from pathlib import Path

from acmctl.api.ledger import Ledger, intake_for


def ingest_session(ledger: Ledger, transcript: Path) -> None:
    """Ingest a session. One that gives no entry makes no ledger, but later sessions are still compared with it."""
    intake = intake_for(ledger, None, None, skip_bad_lines=True, judge=None, snapshot=False)
    intake.add(intake.reader.read(transcript))
    if ledger.exists() or intake.write(dry_run=True).events:
        intake.write(dry_run=False)
    else:
        intake.keep_remarks()
