"""acmctl memory scan"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from acmctl.base.escaping import safe
from acmctl.base.units import plural
from acmctl.cli import reporting
from acmctl.cli.memory import shared
from acmctl.cli.options import Json
from acmctl.cli.progress import counting
from acmctl.cli.terminal import one_line, say, styled, warn
from acmctl.scan.judges import VARIABLE

if TYPE_CHECKING:
    from acmctl.api.scanning import Scanned
    from acmctl.scan.findings import ScanFinding

MOST_NOTES = 20


def scan(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Memory files, folders or a mem0 export. Else this repository's memory."),
    ] = None,
    fix: Annotated[bool, Option("--fix", help="Rewrite the names that have moved, and print the diff.")] = False,
    judge: Annotated[
        str, Option(metavar="J", envvar=VARIABLE, help="Finds contradictions: rules, local or cmd:COMMAND.")
    ] = "rules",
    fail_on: reporting.FailOn = "error",
    report: reporting.Report = None,
    json: Json = False,
) -> None:
    """Find what is stale or contradictory in CLAUDE.md, AGENTS.md and their kin. Needs no ledger. Exit 1 on an error.

    \b
    Examples:
      acmctl memory scan
      acmctl memory scan --fix
      acmctl memory scan mem0-export.json --judge local
    """
    from acmctl.api import scanning

    reporting.refuse_both(json, report)
    with counting("Judging") as progress:
        result = scanning.scan(paths or None, fix=fix, judge=judge, progress=progress)
    held_back = 0
    if result.diff:
        (say if json or report else print)(safe(result.diff).removesuffix("\n"))
    if report:
        findings = [finding.as_finding() for finding in result.findings]
        reporting.print_report(report, "memory scan", result.files, findings, fail_on)
    elif json:
        shared.print_json(finding.to_json() for finding in result.findings)
    else:
        notes = sum(finding.level == "note" for finding in result.findings)
        held_back = max(0, notes - MOST_NOTES) if fail_on == "error" else 0
        for finding in result.findings[: len(result.findings) - held_back]:
            _print(finding)
    warn(result.warnings)
    for cause in result.unread:
        say(f"error: {cause}")
    if result.files:
        say(_summary(result, held_back))
    elif not result.unread:
        say("No memory files found, such as CLAUDE.md, AGENTS.md or .cursor/rules. Name a file to have it scanned.")
    raise Exit(2 if result.unread else int(reporting.fails((one.level for one in result.findings), fail_on)))


def _print(finding: "ScanFinding") -> None:
    label = styled(finding.type, "red") if finding.level == "error" else styled(f"note: {finding.type}", "dim")
    print(f"{styled(one_line(f'{finding.file}:{finding.line}'), 'bold')}: {label}: {one_line(finding.message, 300)}")
    if finding.evidence:
        print(f"    {styled(one_line(finding.evidence, 400), 'dim')}", flush=True)


def _summary(result: "Scanned", held_back: int) -> str:
    levels = Counter(finding.level for finding in result.findings)
    counts = [plural(levels[level], level) for level in ("error", "note") if levels[level]]
    counts += ["incomplete"] if result.unread else [] if counts else ["ok"]
    counts += [f"{len(result.fixed):,} fixed"] if result.fixed else []
    text = f"scanned {plural(result.memories, 'memory')} in {plural(len(result.files), 'file')}: {', '.join(counts)}."
    if movable := sum(bool(finding.replacement) for finding in result.findings):
        text += f" --fix rewrites {plural(movable, 'moved name')}."
    return text + (f" The first {MOST_NOTES} notes are shown; --json has all." if held_back else "")
