"""Finds many files and runs one job on each. The modules of this package hold each command's job."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.batch.discover import absolute, is_folder, may_be_trace, walk
from acmctl.batch.jobs import STDIN, Failure, Job, JobOutcome, JobResult, T
from acmctl.batch.runner import Runner, weight

_NAMED = 5


def is_batch(names: Sequence[str], last: bool, scheduler: str | None) -> bool:
    """Return whether these arguments name a batch, and not one trace that this process reads."""
    batch = len(names) > 1 or scheduler is not None or any(map(is_folder, names))
    if batch and (last or not names):
        raise AcmError("--last and stdin give one trace, and this would be a batch. Name files or folders instead.")
    return batch


def names_folder(output: str) -> bool:
    """Return whether an output's name stands for a folder, which need not exist yet."""
    return output.endswith(("/", os.sep)) or is_folder(output)


def source_of(file: Path) -> tuple[Path | BinaryIO, str]:
    """Return what to read for a file of a batch, which is stdin for `-`, and its name in messages."""
    return (sys.stdin.buffer, "<stdin>") if file == STDIN else (file, str(file))


class Batch(ABC):
    """The files of one run, and what became of each. Leaving its `with` block calls `stop_if_failed`."""

    def __init__(self, jobs: int | None, scheduler: str | None, say: Callable[[str], None]) -> None:
        self.say = say
        self._runner, self._open = Runner(jobs, scheduler, say), ExitStack()
        self.files: dict[Path, bool] = {}
        """Each once, and whether it was named outright."""
        self.done = self.passed_over = 0
        self.failures: dict[Path, Failure] = {}

    @abstractmethod
    def stop_if_failed(self) -> None:
        """Raise if any file has failed. Each failure has been reported already."""

    @abstractmethod
    def progress(self, files: list[Path]) -> AbstractContextManager[Callable[[Path], object]]:
        """Return a context manager that shows progress. It gives a function to call as each file is finished."""

    def __enter__(self) -> Self:
        self._open.enter_context(self._runner)
        return self

    def __exit__(self, *error: object) -> None:
        self._open.__exit__(*error)  # type: ignore[arg-type]
        if error[0] in (None, BrokenPipeError):
            self.stop_if_failed()

    @staticmethod
    def weights(files: list[Path]) -> dict[Path, int]:
        """Return an estimate of how much work each file is."""
        return {file: weight(file) for file in files}

    def warn(self, warnings: Iterable[str]) -> None:
        """Report each warning to the user."""
        for warning in warnings:
            self.say(f"warning: {warning}")

    def find(
        self, names: Sequence[str], wanted: Callable[[Path], bool] = may_be_trace, but: Path | None = None
    ) -> None:
        """Add the named files to the batch, and the `wanted` files under named folders, except in the folder `but`."""

        output = but and but.resolve()

        def left_out(path: Path) -> bool:
            """True if the path is the output folder, in which case the user is told that it is not searched."""
            if own := bool(output and path.name == output.name and path.resolve() == output):
                self.say(f"note: {path}: is not searched, since the output goes there")
            return own

        spellings: dict[Path, Path] = {}
        for name in names:
            if not name:  # a shell variable that is not set
                raise AcmError("a file's name is empty. Name a file or a folder.")
            named = not is_folder(name)
            for file in [Path(name)] if named else filter(wanted, walk(Path(name), self.report, left_out)):
                file = spellings.setdefault(absolute(file), file)
                self.files[file] = named or self.files.get(file, False)
        if not self.files:
            self.stop_if_failed()
            raise AcmError(f"{', '.join(names)}: holds no .jsonl or .json file. Hidden folders in it are not searched.")

    def results(self, job: Job[T]) -> Iterator[tuple[Path, T]]:
        """Run the job on the batch's files, and yield each file with its value. A bad file is reported and skipped."""
        for file, outcome in self.outcomes(job, list(self.files)):
            if isinstance(outcome, JobResult):
                self.warn(outcome.warnings)
                self.done += 1
                yield file, outcome.value
            else:
                self.report(file, outcome)
        if not (self.done or self.failures):
            raise AcmError("none of these files holds a conversation. Name a trace, or its format with --format.")

    def outcomes(self, job: Job[T], files: list[Path]) -> Iterator[tuple[Path, JobOutcome[T]]]:
        """Run the job on the files with a progress bar, and yield each file with its result or its failure."""
        with self._open.enter_context(ExitStack()) as showing:  # so that the bar goes before an error is printed
            yield from self._runner.run(job, files, showing.enter_context(self.progress(files)))

    def report(self, file: Path, failure: Failure) -> None:
        """Tell the user why a file failed, and record it.

        A file found in a folder that is no trace only gets a note.
        """
        if failure.cause == "no trace" and not self.files[file]:
            self.say(f"note: {file}: passed over, since it holds no conversation")
            self.passed_over += 1
        else:
            self.say(f"error: {failure.message}")
            self.failures[file] = failure

    def shortfall(self) -> str:
        """Return the sentences for a summary that say which files were passed over or failed, or ""."""
        passed = f" Passed over {plural(self.passed_over, 'other file')}." if self.passed_over else ""
        names = ", ".join(map(str, list(self.failures)[:_NAMED])) + (", ..." if len(self.failures) > _NAMED else "")
        return passed + (f" {len(self.failures):,} failed: {names}" if self.failures else "")
