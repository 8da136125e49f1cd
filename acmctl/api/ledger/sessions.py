"""What the ledger gives a session as it starts, and takes from it as it ends."""

import sys
from pathlib import Path

from acmctl.api.ledger import Ledger, intake_for
from acmctl.memory.retrieval import Question, Retrieved


def standing_entries(ledger: Ledger, session: str) -> Retrieved:
    """Return all of the user's rules and preferences that the session may see, and what a person added or confirmed."""
    scope = {"session": session} if session.strip() else None
    return ledger._answer(Question(budget=sys.maxsize, standing=True), scope)


def ingest_session(ledger: Ledger, transcript: Path) -> None:
    """Ingest a session. One that gives no entry makes no ledger, but later sessions are still compared with it."""
    intake = intake_for(ledger, None, None, skip_bad_lines=True, judge=None, snapshot=False)
    intake.add(intake.reader.read(transcript))
    if ledger.exists() or intake.write(dry_run=True).events:
        intake.write(dry_run=False)
    else:
        intake.keep_remarks()
