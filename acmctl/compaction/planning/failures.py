"""The few lines that must stay of a failure that nothing has resolved."""

import re

from acmctl.compaction.planning.chunks import Chunk, chunks_of
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.runs import Run, checks

KEY_LINES = {Sign.TEST: 4, Sign.ERROR: 3, Sign.TALLY: 1, Sign.FRAME: 2}
VARIANT = re.compile(r"\[[^\]\n]*\]|\d+|\s+|_{3,}")  # what tells the cases of one parametrised test apart


def unresolved(runs: list[Run], since: float) -> list[Run]:
    """Failed checks, however old, newest first. Then the last other commands that failed after the step `since`.

    A one-off command is seldom run again, so its failure would otherwise stay unresolved for ever.
    """
    failed = [run for run in reversed(runs) if run.failed and not run.settled_by and run.command]
    telling = [run for run in failed if any(found.sign > Sign.EXIT for found in outcome(run.result).evidence)]
    others = [run for run in telling if not checks(run.command)]
    recent = others[:1] + [run for run in others[1:3] if run.result.turn >= since]
    return [run for run in telling if checks(run.command)] + recent


def key_evidence(run: Run) -> list[Chunk]:
    """The command, then one line of each sort, then a second of each, and so on."""
    ranked: list[tuple[int, Chunk]] = []
    for sign, most in KEY_LINES.items():
        chunks = [chunk for chunk in chunks_of(run.result) if chunk.sign is sign]
        distinct = list({VARIANT.sub("", chunk.content): chunk for chunk in chunks}.values())
        first = 0 if sign is Sign.FRAME else (most + 1) // 2  # a traceback's last frames are nearest to the fault
        ranked += enumerate(dict.fromkeys([*distinct[:first], *reversed(distinct[first - most or -1 :])]))
    command = [chunk for chunk in chunks_of(run.call) if chunk.essential or run.command[:40] in chunk.content]
    return command[:1] + [chunk for _, chunk in sorted(ranked, key=lambda pair: pair[0])]


def failure_reason(run: Run, of_command: bool = False) -> str:
    if outcome(run.result).logged:
        return "a command that showed errors in a log" if of_command else "errors in a log"
    if of_command:
        return "a command that failed"
    if run.settled_by:
        return "an attempt that failed"
    tests = any(found.sign == Sign.TEST for found in outcome(run.result).evidence)
    return "failing test output" if tests else "a failure not yet resolved"
