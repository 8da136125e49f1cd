"""Runs a job on other processes, and outlives one that dies."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from acmctl.base.errors import AcmError
from acmctl.batch.jobs import Failure, Job, JobOutcome, T, attempt_after_gc


class Workers(Protocol):
    """Something that runs jobs outside this process: a pool of processes or a cluster."""

    max_pending: int
    """How many files may be under way at once."""

    def submit(self, job: Job[T], file: Path) -> Future[JobOutcome[T]]:
        """Start the job for one file, and return its future."""

    def outcome_of(self, future: Future[JobOutcome[T]]) -> JobOutcome[T] | None:
        """Return the result or failure of a finished future, or None if its worker died."""


def run_on_workers(job: Job[T], files: list[Path], workers: Workers) -> Iterator[tuple[Path, JobOutcome[T]]]:
    """Yield each file with its result or failure as soon as a worker has done it.

    A worker that dies takes several files with it, so each of those is tried once more, alone.
    """
    suspects = []
    for file, outcome in _run_once(job, files, workers, workers.max_pending):
        if outcome:
            yield file, outcome
        else:
            suspects.append(file)
    for file, outcome in _run_once(job, suspects, workers, 1):
        yield (
            file,
            outcome
            or Failure(AcmError.at(file, None, "its worker died twice, perhaps out of memory. Try it on its own.")),
        )


def _run_once(
    job: Job[T], files: list[Path], workers: Workers, room: int
) -> Iterator[tuple[Path, JobOutcome[T] | None]]:
    """Yield each file with its outcome, or with None if its worker died. At most `room` are under way at once."""
    waiting, running = deque(files), dict[Future[JobOutcome[T]], Path]()
    while waiting or running:
        while waiting and len(running) < room:
            file = waiting.popleft()
            running[workers.submit(job, file)] = file
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), workers.outcome_of(future)


class Processes:
    """A pool of worker processes on this machine. They end when this process does, even if it is killed."""

    def __init__(self, count: int) -> None:
        self.count, self.max_pending = count, 4 * count  # so that none waits while a result is written
        self._lifeline, self._held = multiprocessing.Pipe(duplex=False)
        self._pool = self._new_pool()

    def submit(self, job: Job[T], file: Path) -> Future[JobOutcome[T]]:
        """Start the job for one file, and return its future. A broken pool is replaced first."""
        with _delaying_ctrl_c():
            try:
                return self._pool.submit(attempt_after_gc, job, file)
            except BrokenProcessPool:
                self._pool.shutdown()
                self._pool = self._new_pool()
                return self._pool.submit(attempt_after_gc, job, file)

    def outcome_of(self, future: Future[JobOutcome[T]]) -> JobOutcome[T] | None:
        """Return the result or failure of a finished future, or None if its worker died."""
        return None if isinstance(future.exception(), BrokenProcessPool) else future.result()

    def close(self) -> None:
        """Stop the worker processes."""
        self._held.close()
        self._pool.shutdown()
        self._lifeline.close()

    def _new_pool(self) -> ProcessPoolExecutor:
        """Return a new pool whose workers exit when this process closes its pipe to them."""
        spawn = multiprocessing.get_context("spawn")  # a fork would copy the progress bar's thread and its locks
        return ProcessPoolExecutor(self.count, spawn, _set_up_worker, (self._lifeline, gc.get_threshold()))


def _set_up_worker(lifeline: Any, thresholds: tuple[int, int, int]) -> None:
    """Make a new worker ignore Ctrl-C, collect garbage as its parent does, and exit when `lifeline` closes."""

    def watch() -> None:
        """End this worker as soon as the parent's end of the pipe closes."""
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(*thresholds)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _delaying_ctrl_c() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. A worker inherits this, so it prints no traceback as it starts."""
    mask: Callable[..., Any] = getattr(signal, "pthread_sigmask", lambda *_: ())  # not on Windows
    before = mask(getattr(signal, "SIG_BLOCK", 0), {signal.SIGINT})
    try:
        yield
    finally:
        mask(getattr(signal, "SIG_SETMASK", 0), before)
