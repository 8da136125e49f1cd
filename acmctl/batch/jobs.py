"""A job is a function from a file to a result. It can be pickled, prints nothing and writes nothing."""

import gc
import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, TypeAlias, TypeVar

from acmctl.base.errors import AcmError, NoTraceError, bug_report

T = TypeVar("T")
STDIN = Path("-")


@dataclass(frozen=True)
class JobResult(Generic[T]):
    """What a job made of one file: its value, its warnings and the files to write."""

    value: T
    warnings: Sequence[str] = ()
    rests_on: Sequence[Path] | None = ()
    """The other files that were read. None if they are not known, so that a rerun does the job again."""
    writes: Mapping[Path, bytes] = field(default_factory=dict)
    """The files to write. The main process writes them, so a worker that dies leaves nothing behind."""
    mode: int = 0o666
    """The permissions of the files that it creates."""


@dataclass(frozen=True)
class Failure:
    """Why a job could not handle one file."""

    error: AcmError
    cause: Literal["bad input", "no trace", "bug"] = "bad input"

    @property
    def message(self) -> str:
        """Return the error's text."""
        return str(self.error)


Job: TypeAlias = Callable[[Path], JobResult[T]]
JobOutcome: TypeAlias = JobResult[T] | Failure
"""What came of a job on one file."""


def run_in_turn(job: Job[T], files: list[Path]) -> Iterator[tuple[Path, JobOutcome[T]]]:
    """Run the job on each file in this process, and yield the file with its result or failure."""
    for number, file in enumerate(files):
        yield file, attempt_after_gc(job, file) if number else attempt(job, file)


def attempt_after_gc(job: Job[T], file: Path) -> JobOutcome[T]:
    """Free the memory of the previous file, then run the job as `attempt` does.

    A parsed trace is full of reference cycles, and the command line collects garbage only rarely.
    """
    gc.collect()
    gc.freeze()  # so that the next collection looks only at what this job leaves
    return attempt(job, file)


def attempt(job: Job[T], file: Path) -> JobOutcome[T]:
    """Return the job's result for one file, or a `Failure` for any error, so that the other files still run."""
    try:
        return job(file)
    except AcmError as error:
        placed = error.within("<stdin>" if file == STDIN else str(file))
        return Failure(placed, "no trace" if isinstance(error, NoTraceError) else "bad input")
    except OSError as error:
        return Failure(
            AcmError.at(error.filename or file, None, f"{error.strerror or error}. Fix that and run it again.")
        )
    except MemoryError:
        return Failure(AcmError.at(file, None, "needs more memory than is free. Free some, or lower --jobs."))
    except Exception as error:
        details = f"\n{traceback.format_exc()}" if os.environ.get("ACMCTL_DEBUG") == "1" else ""
        return Failure(AcmError.at(file, None, bug_report(error) + details), "bug")
