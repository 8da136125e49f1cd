"""Many files on the command line: finding them, the progress bar, and reporting the bad ones."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Self

from typer import Argument, Exit, Option

from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.batch.discover import absolute, is_folder, may_be_trace, walk
from acmctl.batch.jobs import Ending, Failure, Job, JobResult, T
from acmctl.batch.runner import Runner, weight
from acmctl.cli.terminal import say, warn

Traces = Annotated[
    list[str] | None, Argument(metavar="[TRACE]...", help="Files or folders. Without one, or with -, stdin.")
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", min=1, help="Files at once. Else by size and cores, up to 8.")
]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]

LONG_WORK = 2_000_000  # of `weight`; less needs no progress bar
_NAMED = 5


def is_batch(names: Sequence[str], last: bool, scheduler: str | None) -> bool:
    """Else it is one trace at most, which this process reads."""
    batch = len(names) > 1 or scheduler is not None or any(map(is_folder, names))
    if batch and (last or not names):
        raise AcmError("--last and stdin give one trace, and this would be a batch. Name files or folders instead.")
    return batch


class Batch:
    """Leaving its `with` block exits with 2 if a file was bad, and with 70 if one met a bug."""

    def __init__(self, doing: str, jobs: int | None, scheduler: str | None) -> None:
        self._doing, self._runner, self._open = doing, Runner(jobs, scheduler, say), ExitStack()
        self.files: dict[Path, bool] = {}
        """Each once, and whether it was named outright."""
        self.done = self.passed_over = 0
        self.failures: dict[Path, Failure] = {}

    def __enter__(self) -> Self:
        self._open.enter_context(self._runner)
        return self

    def __exit__(self, *error: object) -> None:
        self._open.__exit__(*error)  # type: ignore[arg-type]
        if error[0] in (None, BrokenPipeError):
            self.exit_if_failed()

    def exit_if_failed(self) -> None:
        if self.failures:
            raise Exit(70 if any(failure.cause == "bug" for failure in self.failures.values()) else 2)

    def find(
        self, names: Sequence[str], wanted: Callable[[Path], bool] = may_be_trace, but: Path | None = None
    ) -> None:
        """A folder stands for the `wanted` files under it, without those in the folder `but`."""

        output = but and but.resolve()

        def left_out(path: Path) -> bool:
            if own := bool(output and path.name == output.name and path.resolve() == output):
                say(f"note: {path}: is not searched, since the output goes there")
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
            self.exit_if_failed()
            raise AcmError(f"{', '.join(names)}: holds no .jsonl or .json file. Hidden folders in it are not searched.")

    def results(self, job: Job[T]) -> Iterator[tuple[Path, T]]:
        """Of the files that were found, in their order. A bad one is reported, and the rest go on."""
        for file, ending in self.endings(job, list(self.files)):
            if isinstance(ending, JobResult):
                warn(ending.warnings)
                self.done += 1
                yield file, ending.value
            else:
                self.report(file, ending)
        if not (self.done or self.failures):
            raise AcmError("none of these files holds a conversation. Name a trace, or its format with --format.")

    def endings(self, job: Job[T], files: list[Path]) -> Iterator[tuple[Path, Ending[T]]]:
        with self._open.enter_context(ExitStack()) as showing:  # so that the bar goes before an error is printed
            yield from self._runner.run(job, files, showing.enter_context(_bar(self._doing, files)))

    def report(self, file: Path, failure: Failure) -> None:
        """Other JSON in a folder is no fault."""
        if failure.cause == "no trace" and not self.files[file]:
            say(f"note: {file}: passed over, since it holds no conversation")
            self.passed_over += 1
        else:
            say(f"error: {failure.message}")
            self.failures[file] = failure

    def shortfall(self) -> str:
        """The end of a summary."""
        passed = f" Passed over {plural(self.passed_over, 'other file')}." if self.passed_over else ""
        names = ", ".join(map(str, list(self.failures)[:_NAMED])) + (", ..." if len(self.failures) > _NAMED else "")
        return passed + (f" {len(self.failures):,} failed: {names}" if self.failures else "")


@contextmanager
def _bar(doing: str, files: list[Path]) -> Iterator[Callable[[Path], object]]:
    """Gives what to call as each file ends."""
    weights = {file: weight(file) for file in files} if sys.stderr.isatty() else {}
    if sum(weights.values()) < LONG_WORK:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), *Progress.get_default_columns(), TextColumn(f"{{task.fields[ended]:,}}/{len(files):,}")
    console = Console(file=sys.stderr, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(doing, total=sum(weights.values()), ended=0)
        yield lambda file: bar.update(task, advance=weights[file], ended=bar.tasks[0].fields["ended"] + 1)
