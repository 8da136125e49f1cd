"""Chooses where a job runs, writes what it made, and remembers that for a rerun."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from acmctl.base.errors import AcmError
from acmctl.base.extras import require
from acmctl.base.files import write_files
from acmctl.base.units import plural
from acmctl.batch.discover import is_stream
from acmctl.batch.jobs import Failure, Job, JobOutcome, JobResult, T, run_in_turn

if TYPE_CHECKING:
    from acmctl.batch.workers import Workers

DEFAULT_MAX_JOBS = 8  # unless more are asked for: a container may see cores that it has no memory for
WORK_PER_PROCESS = 8_000_000  # of `weight`


def weight(file: Path) -> int:
    """Return roughly how much work a file is: its size in bytes once unpacked, plus a fixed cost."""
    try:
        return 20_000 + file.stat().st_size * (5 if file.suffix.lower() in (".gz", ".zst") else 1)
    except OSError:
        return 20_000


@dataclass
class Runner:
    """Runs a job on many files: in this process, on several processes or on a Dask cluster.

    Use it in a `with` block. If an exception ends the block, finished results are kept for a rerun.
    """

    jobs: int | None = 1
    """The number of processes. With None, it is chosen from the size of the files and the number of cores."""
    scheduler: str | None = None
    say: Callable[[str], object] = lambda _: None
    _forget: list[Callable[[], None]] = field(default_factory=list)
    _running: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._running.close()
        for forget in () if error else self._forget:
            forget()

    def run(
        self, job: Job[T], files: list[Path], advance: Callable[[Path], object] = lambda _: None
    ) -> Iterator[tuple[Path, JobOutcome[T]]]:
        """Yield each file with its result or failure, in the order of `files`, reusing an interrupted run's results.

        No file may be named twice. `advance` is called as soon as a file is done.
        """
        due, early = deque(files), dict[Path, JobOutcome[T]]()
        for file, outcome in self._run_with_journal(job, files) if len(files) > 1 else self.each(job, files):
            advance(file)
            early[file] = replace(outcome, writes={}) if isinstance(outcome, JobResult) else outcome
            while due and due[0] in early:
                yield due[0], early.pop(due.popleft())

    def _run_with_journal(self, job: Job[T], files: list[Path]) -> Iterator[tuple[Path, JobOutcome[T]]]:
        """Yield the results that an interrupted run saved, then run the other files and save theirs."""
        from acmctl.batch.journal import Journal

        journal = Journal(job, files)
        self._forget.append(journal.clear)
        if finished := {file: result for file in files if (result := journal.saved_result(file))}:
            self.say(f"Carrying on: an earlier run finished {len(finished):,} of {plural(len(files), 'file')}.")
        yield from finished.items()
        for file, outcome in self.each(job, [file for file in files if file not in finished]):
            if isinstance(outcome, JobResult):
                journal.save(file, outcome)
            yield file, outcome

    def each(self, job: Job[T], files: list[Path]) -> Iterator[tuple[Path, JobOutcome[T]]]:
        """Yield each file with its result or failure as soon as it is done. Nothing is saved for a rerun."""
        here = list(filter(is_stream, files))
        anywhere = [file for file in files if file not in here]
        if anywhere and (workers := self._start_workers(anywhere)):
            from acmctl.batch.workers import run_on_workers

            outcomes: Iterator[tuple[Path, JobOutcome[T]]] = chain(
                run_in_turn(job, here), run_on_workers(job, anywhere, workers)
            )
        else:
            outcomes = run_in_turn(job, files)
        return ((file, _write_outputs(outcome)) for file, outcome in outcomes)

    def _start_workers(self, files: list[Path]) -> "Workers | None":
        """Return a cluster or a pool of processes for the files, or None if this process should do the work."""
        if self.scheduler is not None:
            require("dask", "distributed")
            from acmctl.batch.cluster import Cluster

            cluster = self._running.enter_context(closing(Cluster(self.scheduler, self.jobs)))
            if cluster.has_no_workers:
                self.say(f"Waiting for a worker to join {self.scheduler}.")
            return cluster
        count = min(
            len(files),
            self.jobs or min(_cores(), DEFAULT_MAX_JOBS, sum(map(weight, files)) // WORK_PER_PROCESS),
        )
        if count < 2:
            return None
        from acmctl.batch.workers import Processes

        return self._running.enter_context(closing(Processes(count)))


def _write_outputs(outcome: JobOutcome[T]) -> JobOutcome[T]:
    """Write the files that a job's result asks for. Return that result, or a `Failure` if writing fails."""
    if isinstance(outcome, JobResult) and outcome.writes:
        for path in outcome.writes:
            with contextlib.suppress(OSError):  # the write says why
                path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_files(outcome.writes, outcome.mode)
        except AcmError as error:
            return Failure(error)
    return outcome


def _cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
