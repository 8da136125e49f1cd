"""Many files on the command line: the options, the progress bar and the exit code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from acmctl.api.batches import Batch
from acmctl.cli.terminal import say

Traces = Annotated[
    list[str] | None, Argument(metavar="[TRACE]...", help="Files or folders. Without one, or with -, stdin.")
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", min=1, help="Files at once. Else by size and cores, up to 8.")
]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]

LONG_WORK = 2_000_000  # of `Batch.weights`; less needs no progress bar


class TerminalBatch(Batch):
    """A batch that reports on stderr. It exits with 2 if a file was bad, and with 70 if one met a bug."""

    def __init__(self, doing: str, jobs: int | None, scheduler: str | None) -> None:
        super().__init__(jobs, scheduler, say)
        self._doing = doing

    def stop_if_failed(self) -> None:
        """Exit with 2 if a file was bad, or with 70 if one met a bug."""
        if self.failures:
            raise Exit(70 if any(failure.cause == "bug" for failure in self.failures.values()) else 2)

    def progress(self, files: list[Path]) -> AbstractContextManager[Callable[[Path], object]]:
        """Return a context manager that shows a progress bar on a terminal."""
        return _progress_bar(self._doing, self.weights(files) if sys.stderr.isatty() else {})


@contextmanager
def _progress_bar(doing: str, weights: dict[Path, int]) -> Iterator[Callable[[Path], object]]:
    """Give a function to call as each file is finished. It moves a bar, unless there is too little work for one."""
    if sum(weights.values()) < LONG_WORK:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), *Progress.get_default_columns(), TextColumn(f"{{task.fields[ended]:,}}/{len(weights):,}")
    console = Console(file=sys.stderr, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(doing, total=sum(weights.values()), ended=0)
        yield lambda file: bar.update(task, advance=weights[file], ended=bar.tasks[0].fields["ended"] + 1)
