"""`bill`: what sessions cost, by day, project and model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from acmctl.analysis.bill import Bill, counted_once, make_bill
from acmctl.analysis.cost import Charge, charges_of
from acmctl.analysis.replay.prices import Prices
from acmctl.api.paths import PathName, PathNames, as_paths, optional_path
from acmctl.api.tracefile import read_file
from acmctl.base.errors import AcmError
from acmctl.base.times import Time, parse_time
from acmctl.batch.jobs import Job, JobResult, T
from acmctl.batch.runner import Runner
from acmctl.history.sources import files_to_search, files_worked_in, project_of
from acmctl.trace.formats.metadata import working_folder


@dataclass(frozen=True)
class Period:
    """The time from which requests count, and the clients' files that may hold such requests."""

    since: datetime | None = None
    projects: dict[Path, str | None] = field(default_factory=dict)
    """The project of each file. It is empty where the user names the files."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, since: Time | None, all_projects: bool, named: bool) -> Self:
        """Return the period since a time, with the sessions in it unless the user has `named` the files."""
        if named and all_projects:
            raise AcmError("--all takes every project's sessions, so it goes with no path. Leave out one or the other.")
        start, warnings = None if since is None else parse_time(since, "--since"), list[str]()
        return cls(start, {} if named else files_worked_in(all_projects, start, warnings), warnings)

    def results(self, job: Job[T], paths: Sequence[Path], jobs: int | None) -> Iterator[tuple[Path, T]]:
        """Run the job on `paths`, or else on the clients' files. A file that cannot be read becomes a warning."""
        found = files_to_search(paths, False, self.warnings) if paths else dict.fromkeys(map(str, self.projects), False)
        with Runner(jobs) as runner:
            for file, outcome in runner.run(job, list(map(Path, found))):
                if isinstance(outcome, JobResult):
                    self.warnings.extend(outcome.warnings)
                    yield file, outcome.value
                elif found[str(file)]:
                    raise outcome.error
                elif outcome.cause != "no trace":
                    self.warnings.append(f"left out: {outcome.message}")


def bill(
    paths: PathNames = None,
    *,
    since: Time | None = None,
    all: bool = False,
    prices: PathName | None = None,
    jobs: int | None = 1,
) -> Bill:
    """Return what the requests since a time cost at list prices, from the usage that the sessions recorded.

    Without `paths`, it reads this project's Claude Code and Codex sessions, or with `all` every project's. `jobs`
    processes read the files, and None means as many as the work is worth.
    """
    named, table = named_paths(paths), Prices(optional_path(prices, "prices"))
    period = Period.of(since, all, bool(named))
    return summed_bill(list(period.results(partial(read_charges, table, None, not named), named, jobs)), period)


def named_paths(paths: PathNames) -> Sequence[Path]:
    """Return the paths as a list, and refuse an empty one, which would stand for the clients' sessions."""
    if not (named := as_paths(paths, "paths")) and paths is not None:
        raise AcmError("paths is empty. Name traces or folders, or leave it out for this project's sessions.")
    return named


def read_charges(
    prices: Prices, format: str | None, skip_bad_lines: bool, source: Path | BinaryIO
) -> JobResult[list[Charge]]:
    """Return the charge for each request in one trace, with its project set, and the trace's warnings."""
    trace = read_file(source, format, skip_bad_lines).trace
    folder = working_folder(trace.records)
    project = str(project_of(folder)) if folder and "\0" not in folder and Path(folder).is_absolute() else folder
    return JobResult([replace(one, project=project or None) for one in charges_of(trace, prices)], trace.warnings)


def summed_bill(files: Sequence[tuple[Path, Sequence[Charge]]], period: Period) -> Bill:
    """Return the bill of all the files' charges in the period. A request in several files counts once."""
    charges = [
        replace(charge, project=period.projects.get(file) or charge.project)
        for (file, _), own in zip(files, counted_once([own for _, own in files], period.since), strict=True)
        for charge in own
    ]
    if not charges:
        raise AcmError(
            "no request in that time has its usage recorded, so there is nothing to total. Give an earlier --since, "
            "or name sessions that record usage."
        )
    return make_bill(charges, period.warnings)
