"""Ingesting a session as it ends."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.trace.sessions import start_of


def ingest(transcript: Path) -> None:
    """Record a finished session in the ledger. Nothing is done if it has no file or no conversation."""
    from acmctl.api.ledger import Ledger
    from acmctl.api.ledger.sessions import ingest_session

    with contextlib.suppress(ValueError):  # ingest passes over a damaged line
        if not transcript.is_file() or not start_of(transcript):
            return
    ingest_session(Ledger(), transcript)


def ingest_detached(transcript: Path) -> None:
    """Ingest the session in a process that goes on if this one is killed, as Codex does after 3 seconds."""
    command = [sys.executable, "-P", "-m", __name__, str(transcript)]
    with tempfile.TemporaryFile() as output:  # a pipe would break when this process is killed
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        if child.wait():
            output.seek(0)
            raise AcmError(output.read().decode(errors="replace").strip().rpartition("\n")[2])


if __name__ == "__main__":
    try:
        ingest(Path(sys.argv[1]))
    except (AcmError, OSError) as error:
        sys.exit(str(error))
