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


def refuse_json_with_report(json: bool, report: Report) -> None:
    """Raise `AcmError` if both `--json` and `--report` are given."""
    if json and report:
        raise AcmError("--json and --report both print to stdout. Choose one.")


def fails(levels: Iterable[str], fail_on: FailOn) -> bool:
    """True if any of the findings' levels should make the run exit with 1."""
    return any(level in ("error", fail_on) for level in levels)


def print_report(
    report: Report, command: str, files: Iterable[str], findings: Sequence[Finding], fail_on: FailOn
) -> None:
    """Print the findings as GitHub annotations or JUnit XML. A note that fails the run is shown as an error."""
    from acmctl.check import reports

    findings = [replace(finding, level="error") if fail_on == "note" else finding for finding in findings]
    write((reports.github(findings) if report == "github" else reports.junit(files, findings, command)).encode())
