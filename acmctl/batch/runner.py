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
from acmctl.batch.jobs import Ending, Failure, Job, JobResult, T, in_turn

if TYPE_CHECKING:
    from acmctl.batch.workers import Workers

MOST_JOBS = 8  # unless more are asked for: a container may see cores that it has no memory for
WORTH_A_PROCESS = 8_000_000  # of `weight`


def weight(file: Path) -> int:
    """Roughly how much work a file is, in bytes."""
    try:
        return 20_000 + file.stat().st_size * (5 if file.suffix.lower() in (".gz", ".zst") else 1)
    except OSError:
        return 20_000


@dataclass
class Runner:
    """Leave its `with` block without an exception, and the batch has ended: nothing is kept for a rerun."""

    jobs: int | None = 1
    """None for as many as the work is worth."""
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
    ) -> Iterator[tuple[Path, Ending[T]]]:
        """In the order of `files`, each of which is named once. `advance` is called as each ends."""
        due, early = deque(files), dict[Path, Ending[T]]()
        for file, ending in self._resumed(job, files) if len(files) > 1 else self.each(job, files):
            advance(file)
            early[file] = replace(ending, writes={}) if isinstance(ending, JobResult) else ending
            while due and due[0] in early:
                yield due[0], early.pop(due.popleft())

    def _resumed(self, job: Job[T], files: list[Path]) -> Iterator[tuple[Path, Ending[T]]]:
        from acmctl.batch.journal import Journal

        journal = Journal(job, files)
        self._forget.append(journal.forget)
        if finished := {file: result for file in files if (result := journal.recall(file))}:
            self.say(f"Carrying on: an earlier run finished {len(finished):,} of {plural(len(files), 'file')}.")
        yield from finished.items()
        for file, ending in self.each(job, [file for file in files if file not in finished]):
            if isinstance(ending, JobResult):
                journal.record(file, ending)
            yield file, ending

    def each(self, job: Job[T], files: list[Path]) -> Iterator[tuple[Path, Ending[T]]]:
        """The files as they end, with nothing kept for a rerun."""
        here = list(filter(is_stream, files))
        anywhere = [file for file in files if file not in here]
        if anywhere and (workers := self._workers(anywhere)):
            from acmctl.batch.workers import spread

            endings: Iterator[tuple[Path, Ending[T]]] = chain(in_turn(job, here), spread(job, anywhere, workers))
        else:
            endings = in_turn(job, files)
        return ((file, _written(ending)) for file, ending in endings)

    def _workers(self, files: list[Path]) -> "Workers | None":
        if self.scheduler is not None:
            require("dask", "distributed")
            from acmctl.batch.cluster import Cluster

            cluster = self._running.enter_context(closing(Cluster(self.scheduler, self.jobs)))
            if cluster.idle:
                self.say(f"Waiting for a worker to join {self.scheduler}.")
            return cluster
        count = min(len(files), self.jobs or min(_cores(), MOST_JOBS, sum(map(weight, files)) // WORTH_A_PROCESS))
        if count < 2:
            return None
        from acmctl.batch.workers import Processes

        return self._running.enter_context(closing(Processes(count)))


def _written(ending: Ending[T]) -> Ending[T]:
    if isinstance(ending, JobResult) and ending.writes:
        for path in ending.writes:
            with contextlib.suppress(OSError):  # the write says why
                path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_files(ending.writes, ending.mode)
        except AcmError as error:
            return Failure(error)
    return ending


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
