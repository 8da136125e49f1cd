"""Replays many traces."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from acmctl.api.batches import Batch, source_of
from acmctl.api.billing import Period
from acmctl.api.outputs import refuse_overwriting
from acmctl.api.replaying import Replayer, TraceReplay
from acmctl.api.tracefile import read_file
from acmctl.batch.discover import LINEAGE, may_be_trace
from acmctl.batch.jobs import JobResult

_BRANCH = re.compile(r"[0-9a-f]{8,16}-\d+-branch\d+\.json")  # of `proxy --record`; it repeats its conversation's start


def without_lineage(names: list[str]) -> list[str]:
    """Return the names without the lineage files that `DIR/*` brings, unless there are no others."""
    return [name for name in names if not name.endswith(LINEAGE)] or names


def replay_many(
    batch: Batch,
    names: Sequence[str],
    period: Period,
    replayer: Replayer,
    html: Path | None,
    format: str | None,
    skip_bad_lines: bool,
) -> list[TraceReplay]:
    """Return the replay of each named trace, or else of each of the period's sessions."""
    batch.files = dict.fromkeys(period.projects, False)
    batch.find(names, _is_replayable)
    refuse_overwriting({"--html": html}, list(batch.files))
    return [one for _, one in batch.results(partial(_replay_file, replayer, format, skip_bad_lines or not names))]


def _replay_file(replayer: Replayer, format: str | None, skip_bad_lines: bool, file: Path) -> JobResult[TraceReplay]:
    """Return the replay of one file of a batch, with its warnings."""
    source, name = source_of(file)
    return replayer.job(read_file(source, format, skip_bad_lines, name))


def _is_replayable(file: Path) -> bool:
    """True if a file in a folder may be a trace, and is not a recorded branch that repeats another."""
    return may_be_trace(file) and not _BRANCH.fullmatch(file.name)
