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
from acmctl.batch.jobs import Ending, Failure, Job, T, attempt_afresh


class Workers(Protocol):
    room: int
    """How many files may be under way at once."""

    def submit(self, job: Job[T], file: Path) -> Future[Ending[T]]: ...

    def ending(self, future: Future[Ending[T]]) -> Ending[T] | None:
        """What a finished future gave. None if its worker died."""


def spread(job: Job[T], files: list[Path], workers: Workers) -> Iterator[tuple[Path, Ending[T]]]:
    """As they end. A death takes several files with it, so each of those is tried once more, alone."""
    suspects = []
    for file, ending in _run(job, files, workers, workers.room):
        if ending:
            yield file, ending
        else:
            suspects.append(file)
    for file, ending in _run(job, suspects, workers, 1):
        yield (
            file,
            ending
            or Failure(AcmError.at(file, None, "its worker died twice, perhaps out of memory. Try it on its own.")),
        )


def _run(job: Job[T], files: list[Path], workers: Workers, room: int) -> Iterator[tuple[Path, Ending[T] | None]]:
    waiting, running = deque(files), dict[Future[Ending[T]], Path]()
    while waiting or running:
        while waiting and len(running) < room:
            file = waiting.popleft()
            running[workers.submit(job, file)] = file
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), workers.ending(future)


class Processes:
    """On this machine. They end with the process that began them, however that ends."""

    def __init__(self, count: int) -> None:
        self.count, self.room = count, 4 * count  # so that none waits while a result is written
        self._lifeline, self._held = multiprocessing.Pipe(duplex=False)
        self._pool = self._start()

    def submit(self, job: Job[T], file: Path) -> Future[Ending[T]]:
        with _deaf_to_ctrl_c():
            try:
                return self._pool.submit(attempt_afresh, job, file)
            except BrokenProcessPool:
                self._pool.shutdown()
                self._pool = self._start()
                return self._pool.submit(attempt_afresh, job, file)

    def ending(self, future: Future[Ending[T]]) -> Ending[T] | None:
        return None if isinstance(future.exception(), BrokenProcessPool) else future.result()

    def close(self) -> None:
        self._held.close()
        self._pool.shutdown()
        self._lifeline.close()

    def _start(self) -> ProcessPoolExecutor:
        spawn = multiprocessing.get_context("spawn")  # a fork would copy the progress bar's thread and its locks
        return ProcessPoolExecutor(self.count, spawn, _serve, (self._lifeline, gc.get_threshold()))


def _serve(lifeline: Any, thresholds: tuple[int, int, int]) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(*thresholds)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A worker inherits this, so one that is still starting prints no traceback. Here the signal only waits."""
    mask: Callable[..., Any] = getattr(signal, "pthread_sigmask", lambda *_: ())  # not on Windows
    before = mask(getattr(signal, "SIG_BLOCK", 0), {signal.SIGINT})
    try:
        yield
    finally:
        mask(getattr(signal, "SIG_SETMASK", 0), before)
