"""acmctl memory scan"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from acmctl.api.ledger import JUDGE_VARIABLE
from acmctl.base.escaping import safe
from acmctl.base.findings import Finding, group_by_cause
from acmctl.base.units import plural
from acmctl.cli import reporting
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.progress import progress_bar
from acmctl.cli.terminal import one_line, say, styled, warn

if TYPE_CHECKING:
    from acmctl.api.scanning import Scanned

MOST_NOTES = 20


def scan(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Memory files, folders or a mem0 export. Else this repository's memory."),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="REF", help="Report only what the changes since this branch or commit caused.")
    ] = None,
    fix: Annotated[bool, Option("--fix", help="Rewrite the names that have moved, and print the diff.")] = False,
    judge: Annotated[
        str, Option(metavar="J", envvar=JUDGE_VARIABLE, help="Finds contradictions: rules, local or cmd:COMMAND.")
    ] = "rules",
    policy: PolicyOption = None,
    fail_on: reporting.FailOn = "error",
    report: reporting.Report = None,
    json: Json = False,
) -> None:
    """Find what is stale or contradictory in CLAUDE.md, AGENTS.md and their kin. Needs no ledger. Exit 1 on an error.

    \b
    Examples:
      acmctl memory scan
      acmctl memory scan --since origin/main
      acmctl memory scan --fix
      acmctl memory scan mem0-export.json --judge local
    """
    from acmctl.api import scanning

    reporting.refuse_json_with_report(json, report)
    with progress_bar("Judging") as progress:
        result = scanning.scan(paths or None, since=since, policy=policy, fix=fix, judge=judge, progress=progress)
    groups, held_back = group_by_cause(result.findings), 0
    if result.diff:
        (say if json or report else print)(safe(result.diff).removesuffix("\n"))
    if report:
        causes = [replace(group[0], evidence="\n".join(_evidence(group))) for group in groups]
        reporting.print_report(report, "memory scan", result.files, causes, fail_on)
    elif json:
        shared.print_json(finding.to_json() for finding in result.findings)
    else:
        notes = sum(group[0].level == "note" for group in groups)
        held_back = max(0, notes - MOST_NOTES) if fail_on == "error" else 0
        for group in groups[: len(groups) - held_back]:
            _print_group(group)
    warn(result.warnings)
    for cause in (*result.unread, *result.unseen):
        say(f"error: {cause}")
    if result.files:
        more = f" The first {MOST_NOTES} notes are shown; --json has all." if held_back else ""
        say(_summary(result, groups, since) + more)
    elif not result.unread:
        say("No memory files found, such as CLAUDE.md, AGENTS.md or .cursor/rules. Name a file to have it scanned.")
    levels = {finding.level for finding in result.findings}
    incomplete = result.unread or (result.unseen and "error" not in levels)
    raise Exit(2 if incomplete else int(reporting.fails(levels, fail_on)))


def _print_group(group: list[Finding]) -> None:
    """Print the findings of one cause as a single finding."""
    first = group[0]
    label = styled(first.type, "red") if first.level == "error" else styled(f"note: {first.type}", "dim")
    print(f"{styled(one_line(f'{first.file}:{first.line}'), 'bold')}: {label}: {one_line(first.message, 300)}")
    for row in _evidence(group):
        print(f"    {styled(one_line(row, 400), 'dim')}", flush=True)


def _evidence(group: list[Finding]) -> list[str]:
    """Return the first finding's evidence, and a line for each other finding that its commit caused."""
    first, *others = group
    rows = [first.evidence, *(f"same commit: {one.file}:{one.line}: {one.message}" for one in others)]
    return [row for row in rows if row]


def _summary(result: "Scanned", groups: list[list[Finding]], since: str | None) -> str:
    """Return the closing line, which counts the memories, errors and notes."""
    counts = []
    for level in ("error", "note"):
        if sizes := [len(group) for group in groups if group[0].level == level]:
            counts.append(plural(len(sizes), level) + (f" in {sum(sizes):,} places" if max(sizes) > 1 else ""))
    counts += ["incomplete"] if result.unread or result.unseen else [] if counts else ["ok"]
    counts += [f"{len(result.fixed):,} fixed"] if result.fixed else []
    text = f"scanned {plural(result.memories, 'memory')} in {plural(len(result.files), 'file')}"
    text += f"{'' if since is None else f' for changes since {one_line(since)}'}: {', '.join(counts)}."
    if movable := sum(bool(finding.replacement) for finding in result.findings):
        text += f" --fix rewrites {plural(movable, 'moved name')}."
    if result.ok and not result.findings:
        text += " No name or version was proved stale. What the text says of behaviour is not checked."
    return text
