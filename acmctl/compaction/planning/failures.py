"""The few lines that must stay of a failure that nothing has resolved."""

import re

from acmctl.compaction.planning.chunks import Chunk, Outlines
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.runs import Run

KEY_LINES = {Sign.TEST: 4, Sign.ERROR: 3, Sign.TALLY: 1, Sign.FRAME: 2}
VARIANT = re.compile(r"\[[^\]\n]*\]|\d+|\s+|_{3,}")  # what tells the cases of one parametrised test apart


def key_evidence(run: Run, outlines: Outlines) -> list[Chunk]:
    """Return the chunks that best show a failure: one line of each kind, then a second of each, and so on."""
    ranked: list[tuple[int, Chunk]] = []
    for sign, most in KEY_LINES.items():
        chunks = [chunk for chunk in outlines[run.result].chunks if chunk.sign is sign]
        distinct = list({VARIANT.sub("", chunk.content): chunk for chunk in chunks}.values())
        first = 0 if sign is Sign.FRAME else (most + 1) // 2  # a traceback's last frames are nearest to the fault
        ranked += enumerate(dict.fromkeys([*distinct[:first], *reversed(distinct[first - most or -1 :])]))
    polled = [outlines[run.call].head] if run.call is not run.result.partner else []
    lines = [chunk for _, chunk in sorted(ranked, key=lambda pair: pair[0])]
    return (lines or [outlines[run.result].head]) + polled


def failure_reason(run: Run) -> str:
    """Return the reason, in words for the user, for keeping the output of a failed run."""
    if outcome(run.result).logged:
        return "errors in a log"
    if run.settled_by:
        return "an attempt that failed"
    tests = any(found.sign == Sign.TEST for found in outcome(run.result).evidence)
    return "failing test output" if tests else "a failure not yet resolved"
