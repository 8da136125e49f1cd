"""One pass over traces and check files. A bad file does not stop it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.api.paths import PathName, as_paths
from acmctl.base.errors import AcmError
from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.base.yamlfile import suggest
from acmctl.batch.discover import is_folder
from acmctl.batch.jobs import Failure, Job, JobOutcome, JobResult, attempt
from acmctl.check import checkfile, lint
from acmctl.check.discover import files_to_check, is_check_file
from acmctl.policy import PolicyChoice, load_policy

BAD_INPUT = "bad-input"
"""In place of a rule, for a file that could not be checked. It cannot be ignored."""


@dataclass(frozen=True)
class Checked:
    """What a run of checks found, and in which files."""

    findings: tuple[Finding, ...]
    """The errors and notes, with secrets masked."""
    traces: tuple[str, ...]
    """The traces that were linted without a check file."""
    check_files: tuple[str, ...]
    passed_over: int
    """How many JSON files in the folders are no traces."""
    _met_bug: bool = field(default=False, repr=False)

    @property
    def ok(self) -> bool:
        """True if there are only notes."""
        return not self.exit_code

    @property
    def exit_code(self) -> int:
        """Return the code with which `acmctl check` would exit."""
        failed = {finding.rule for finding in self.findings if finding.level == "error"}
        return 70 if self._met_bug else 2 if BAD_INPUT in failed else 1 if failed else 0


RunJobs = Callable[[Job[Any], list[Path]], Iterable[tuple[Path, JobOutcome[Any]]]]
"""A function that runs a job on each file, and yields the file with its result or failure."""


class _CheckFileResult(NamedTuple):
    """What came of running one check file."""

    findings: list[Finding]
    traces: list[Path]
    """Those that the check file has linted."""


def run_checks(
    paths: PathName | Iterable[PathName] = ".",
    *,
    ignore: str | Iterable[str] = (),
    policy: PolicyChoice = None,
    update: bool = False,
) -> Checked:
    """Lint the traces and run the check files at `paths`. Only `update` writes files: the snapshots.

    A file that cannot be checked is a finding. A bad argument, or nothing to check, raises `AcmError`.
    """
    if not (places := as_paths(paths, "paths")):
        raise AcmError("nothing to check: no path was given. Name a trace, a check file or a folder.")
    rules = [ignore] if isinstance(ignore, str) else [str(rule) for rule in ignore or ()]
    return check_paths(places, rules, update, policy, lambda job, files: ((f, attempt(job, f)) for f in files))


def check_paths(
    paths: Sequence[Path], ignore: Sequence[str], update: bool, policy: PolicyChoice, run_jobs: RunJobs
) -> Checked:
    """Do what `run_checks` does, but run the jobs with `run_jobs`, which may use several processes."""
    rules = sorted({*lint.RULES, *checkfile.RULES})
    for rule in ignore:
        if rule not in rules:
            raise AcmError(f"--ignore: unknown rule {rule!r}. {suggest(rule, rules)}")
    if policy is not None:
        load_policy(policy)  # one error, and not one for each check file
    findings: list[Finding] = []
    traces, check_files, causes, passed_over = [], [], set(), 0

    def refuse(path: Path, failure: Failure) -> None:
        """Record a finding for a file that could not be checked."""
        findings.append(Finding.of_error(BAD_INPUT, str(path), failure.error))
        causes.add(failure.cause)

    files = _expand_folders(paths, refuse)
    covered: set[str] = set()
    for path, outcome in run_jobs(partial(_check_file_job, update, policy), list(filter(is_check_file, files))):
        if isinstance(outcome, Failure):
            refuse(path, outcome)
        else:
            findings += outcome.value.findings
            check_files.append(_display_path(path))
            covered.update(map(os.path.realpath, outcome.value.traces))
    alone = [path for path in files if not is_check_file(path) and os.path.realpath(path) not in covered]
    for path, outcome in run_jobs(_lint_job, alone):
        if isinstance(outcome, JobResult):
            findings += outcome.value
            traces.append(_display_path(path))
        elif outcome.cause == "no trace" and not files[path]:
            passed_over += 1
        else:
            refuse(path, outcome)
    if not (traces or check_files or findings):
        raise AcmError(
            f"nothing to check: no trace or *.check.yaml under {', '.join(str(path.absolute()) for path in paths)}. "
            "Hidden and git-ignored folders are searched only if you name them."
        )
    kept = (finding for finding in findings if finding.rule not in ignore)
    distinct = tuple(dict.fromkeys(replace(f, file=_display_path(f.file), message=mask(f.message)) for f in kept))
    return Checked(distinct, tuple(traces), tuple(check_files), passed_over, "bug" in causes)


def _check_file_job(update: bool, policy: PolicyChoice, path: Path) -> JobResult[_CheckFileResult]:
    """Return the findings of one check file as a job's result.

    A rerun never reuses it, since it depends on policies, snapshots and other files.
    """
    try:
        checked = _CheckFileResult(checkfile.run_check_file(path, update, policy), checkfile.traces_of(path))
    except checkfile.BadExpectationsError as error:
        faults = [Finding.of_error(BAD_INPUT, str(path), fault) for fault in error.faults]
        checked = _CheckFileResult([*faults, *error.findings], [])
    return JobResult(checked, rests_on=None)


def _lint_job(path: Path) -> JobResult[list[Finding]]:
    """Return the lint findings of one trace as a job's result."""
    findings, is_compaction = lint.findings_and_is_compaction(path)
    return JobResult(findings, rests_on=None if is_compaction else ())


def _expand_folders(paths: Sequence[Path], unreadable: Callable[[Path, Failure], None]) -> dict[Path, bool]:
    """Return each file at or under the paths once, with True if the user named it and False if a folder held it."""
    named = {Path(_display_path(path)) for path in paths}
    found = {
        file for path in sorted(named) for file in (files_to_check(path, unreadable) if is_folder(path) else [path])
    }
    return {file: file in named for file in sorted(found)}


def _display_path(path: Path | str) -> str:
    """Return one fixed spelling of a path. It is relative under the working directory, as CI annotations need."""
    whole = Path(path).parent.resolve() / Path(path).name
    return (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else Path(path)).as_posix()
