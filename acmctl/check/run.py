"""One pass over traces and check files. A bad file does not stop it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.base.yamlfile import suggest
from acmctl.batch.discover import is_folder
from acmctl.batch.jobs import Ending, Failure, Job, JobResult, in_turn
from acmctl.check import checkfile, lint
from acmctl.check.discover import checkable, is_check_file
from acmctl.policy import load_policy

BAD_INPUT = "bad-input"
"""In place of a rule, for a file that could not be checked. It cannot be ignored."""


@dataclass
class Outcome:
    traces: list[str] = field(default_factory=list)
    """Those that were linted alone."""
    check_files: list[str] = field(default_factory=list)
    passed_over: int = 0
    """JSON files that a walk found, and that are no traces."""
    findings: list[Finding] = field(default_factory=list)
    """With secrets masked."""
    met_bug: bool = False

    def refuse(self, path: Path, failure: Failure) -> None:
        self.findings.append(Finding.of_error(BAD_INPUT, str(path), failure.error))
        self.met_bug |= failure.cause == "bug"

    @property
    def exit_code(self) -> int:
        failed = {finding.rule for finding in self.findings if finding.level == "error"}
        return 70 if self.met_bug else 2 if BAD_INPUT in failed else 1 if failed else 0


Endings = Callable[[Job[Any], list[Path]], Iterable[tuple[Path, Ending[Any]]]]
"""Runs a job on each file."""


class _Checked(NamedTuple):
    findings: list[Finding]
    traces: list[Path]
    """Those that the check file has linted."""


def run_checks(
    paths: Sequence[Path],
    ignore: Sequence[str] = (),
    update: bool = False,
    policy: str | None = None,
    endings: Endings = in_turn,
) -> Outcome:
    rules = sorted({*lint.RULES, *checkfile.RULES})
    for rule in ignore:
        if rule not in rules:
            raise AcmError(f"--ignore: unknown rule {rule!r}. {suggest(rule, rules)}")
    if policy is not None:
        load_policy(policy)  # one error, and not one for each check file
    outcome = Outcome()
    files = _files(paths, outcome.refuse)
    covered: set[str] = set()
    for path, ending in endings(partial(_run_check_file, update, policy), list(filter(is_check_file, files))):
        if isinstance(ending, Failure):
            outcome.refuse(path, ending)
        else:
            outcome.findings += ending.value.findings
            outcome.check_files.append(_shown(path))
            covered.update(map(os.path.realpath, ending.value.traces))
    alone = [path for path in files if not is_check_file(path) and os.path.realpath(path) not in covered]
    for path, ending in endings(_lint, alone):
        if isinstance(ending, JobResult):
            outcome.findings += ending.value
            outcome.traces.append(_shown(path))
        elif ending.cause == "no trace" and not files[path]:
            outcome.passed_over += 1
        else:
            outcome.refuse(path, ending)
    if not (outcome.traces or outcome.check_files or outcome.findings):
        raise AcmError(
            f"nothing to check: no trace or *.check.yaml under {', '.join(str(path.absolute()) for path in paths)}. "
            "Hidden and git-ignored folders are searched only if you name them."
        )
    kept = (finding for finding in outcome.findings if finding.rule not in ignore)
    outcome.findings = list(dict.fromkeys(replace(f, file=_shown(f.file), message=mask(f.message)) for f in kept))
    return outcome


def _run_check_file(update: bool, policy: str | None, path: Path) -> JobResult[_Checked]:
    """Its verdict rests on policies, snapshots and more, so a rerun never takes an earlier one."""
    try:
        checked = _Checked(checkfile.run_check_file(path, update, policy), checkfile.traces_of(path))
    except checkfile.BadExpectationsError as error:
        faults = [Finding.of_error(BAD_INPUT, str(path), fault) for fault in error.faults]
        checked = _Checked([*faults, *error.findings], [])
    return JobResult(checked, rests_on=None)


def _lint(path: Path) -> JobResult[list[Finding]]:
    findings, is_compaction = lint.examine(path)
    return JobResult(findings, rests_on=None if is_compaction else ())


def _files(paths: Sequence[Path], unreadable: Callable[[Path, Failure], None]) -> dict[Path, bool]:
    """Each file once, and whether it was named outright."""
    named = {Path(_shown(path)) for path in paths}
    found = {file for path in sorted(named) for file in (checkable(path, unreadable) if is_folder(path) else [path])}
    return {file: file in named for file in sorted(found)}


def _shown(path: Path | str) -> str:
    """One spelling for a file, relative if it is under the working directory, as annotations need."""
    whole = Path(path).parent.resolve() / Path(path).name
    return (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else Path(path)).as_posix()
