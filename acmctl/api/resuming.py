"""The checkpoint that goes back into the session that it describes."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError
from acmctl.base.tokens import tokenizer_for
from acmctl.handoff.checkpoint import make_checkpoint
from acmctl.ingest.injected import without_injected


def session_checkpoint(transcript: Path, room: int, length: Callable[[str], int]) -> str:
    """Return a checkpoint of the session, tagged as acmctl's, whose size by `length` is at most `room`.

    Unlike `Trace.checkpoint`, it quotes nothing that acmctl added to the session before.
    """
    given = read_file(transcript, skip_bad_lines=True)
    trace = given.trace
    with contextlib.suppress(AcmError):  # the original of a compacted session is gone: use what is left
        trace = given.original().trace
    trace, budget = without_injected(trace), room // 3
    while length(text := make_checkpoint(trace, budget, tokenizer_for(), tagged=True).markdown.rstrip()) > room:
        budget = int(0.97 * min(budget, tokenizer_for().count(text)) * room / length(text))
    return text
