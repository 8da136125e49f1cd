"""Brings the index up to date with the files that are to be searched."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from acmctl.history.index import Index, IndexedFile, stamp_of
from acmctl.history.passages import Session

Progress = Callable[[int, int], object]


def update(index: Index, paths: Sequence[str], jobs: int | None, progress: Progress | None) -> list[str]:
    """Index the files that are new or have changed, forget those that were deleted, and return any warnings."""
    known, wanted = index.files(), set(paths)
    if gone := [file for path, file in known.items() if path not in wanted and not os.path.exists(path)]:  # noqa: PTH110
        index.forget(gone)
    current = {path for path in wanted & known.keys() if known[path].stamp == _current_stamp(known[path].session)}
    changed = [path for path in paths if path not in current]
    return _index_files(index, changed, jobs, progress) if changed else []


def _current_stamp(session: Session) -> list[int]:
    """Return the present sizes and times of a session's file and its originals."""
    return stamp_of(session.file, *session.originals)


def _index_files(index: Index, paths: list[str], jobs: int | None, progress: Progress | None) -> list[str]:
    """Read the files, store each one's exchanges or its error in the index, and return any warnings."""
    from acmctl.batch.jobs import JobResult
    from acmctl.batch.runner import Runner
    from acmctl.history.reading import read_session

    warnings: list[str] = []
    stamps = {path: stamp_of(path) for path in paths}  # before reading, so that what is added meanwhile is read later
    with Runner(jobs) as runner:
        for done, (file, outcome) in enumerate(runner.each(read_session, list(map(Path, paths))), 1):
            stamp = stamps[str(file)]
            if isinstance(outcome, JobResult):
                session, exchanges = outcome.value
                index.put(IndexedFile(session, stamp + stamp_of(*session.originals)), exchanges)
                warnings += outcome.warnings
            else:
                index.put(
                    IndexedFile(Session(str(file)), stamp, error=outcome.message, is_trace=outcome.cause != "no trace")
                )
            if progress:
                progress(done, len(paths))
    return warnings
