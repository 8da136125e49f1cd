"""What `check`, `memory audit` and `memory scan` share: the level that fails a run, and reports for a CI system."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from typer import Option

from acmctl.base.errors import AcmError
from acmctl.base.findings import Finding
from acmctl.cli.terminal import write

FailOn = Annotated[Literal["error", "note"], Option("--fail-on", help="The lowest level that exits 1.")]
Report = Annotated[Literal["github", "junit"] | None, Option("--report", help="Annotations, or XML.")]


def refuse_both(json: bool, report: Report) -> None:
    if json and report:
        raise AcmError("--json and --report both print to stdout. Choose one.")


def fails(levels: Iterable[str], fail_on: FailOn) -> bool:
    return any(level in ("error", fail_on) for level in levels)


def print_report(
    report: Report, command: str, files: Iterable[str], findings: Sequence[Finding], fail_on: FailOn
) -> None:
    """A finding that fails the run is a failure in the report too."""
    from acmctl.check import reports

    findings = [replace(finding, level="error") if fail_on == "note" else finding for finding in findings]
    write((reports.github(findings) if report == "github" else reports.junit(files, findings, command)).encode())
