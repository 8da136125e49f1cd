"""acmctl memory audit"""

import os
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from acmctl.api.ledger import Entry, Ledger, format_scope, is_unkeyed, usual_judge
from acmctl.base.escaping import safe
from acmctl.base.units import plural
from acmctl.cli import reporting
from acmctl.cli.memory import shared
from acmctl.cli.memory.read import cite
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.progress import progress_bar
from acmctl.cli.terminal import one_line, say, styled

if TYPE_CHECKING:
    from acmctl.api.ledger import AuditFinding

MOST_NOTES, MOST_ENTRIES, MOST_OLD = 20, 10, 5


def audit(
    workspace: Annotated[Path | None, Option(metavar="DIR", help="Also check entries against this checkout.")] = None,
    fix: Annotated[bool, Option("--fix", help="Record what the workspace shows, as evidence.")] = False,
    judge: Annotated[
        str | None, Option(metavar="J", help="Ask rules, local or cmd:COMMAND about contradictions. Else ACMCTL_JUDGE.")
    ] = None,
    scope: shared.Selector = None,
    as_of: shared.AsOf = None,
    known_at: shared.KnownAt = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    fail_on: reporting.FailOn = "error",
    report: reporting.Report = None,
    json: Json = False,
) -> None:
    """Find stale entries and open conflicts. Exit 1 if there are any; notes alone exit 0.

    \b
    Examples:
      acmctl memory audit
      acmctl memory audit --workspace . --fix
      acmctl memory audit --judge local
    """
    reporting.refuse_json_with_report(json, report)
    opened = Ledger(ledger, policy, scope)
    if judge is None and not (as_of or known_at):
        judge = usual_judge() or None
    with progress_bar("Judging") as progress:
        found = opened.audit(
            workspace, fix=fix, judge=judge, progress=progress, as_of=as_of, known_at=known_at, dry_run=dry_run
        )
    option = f" --policy {shlex.quote(str(policy))}" if policy else ""
    findings = [replace(one, commands=tuple(line + option for line in one.commands)) for one in found.findings]
    counts = Counter(finding.type if finding.level == "error" else "note" for finding in findings)
    if report:
        shown = [replace(one, file=_display_path(one.file), evidence=_evidence(one)) for one in findings]
        reporting.print_report(report, "memory audit", [_display_path(opened.path)], shown, fail_on)
    elif json:
        shared.print_json({"level": "note", "type": "fix", **effect.to_json()} for effect in found.fixed)
        shared.print_json(finding.to_json() for finding in findings)
    else:
        for effect in found.fixed:
            shared.print_effect(effect)
        _print_all(findings)
    tally = [plural(counts["conflict"], "open conflict"), f"{counts['stale']:,} stale", plural(counts["note"], "note")]
    held_back = counts["note"] > MOST_NOTES and not (json or report)
    more = f" The first {MOST_NOTES} notes are shown; --json has all." if held_back else ""
    say(f"{plural(found.active, 'active entry')}: {', '.join(tally)}.{more}")
    if judge:
        say(f"The judge was asked about {plural(found.judged, 'new pair')}.")
    if found.candidates:
        say(f"{plural(found.candidates, 'candidate')} to decide on: `acmctl memory review` walks through them.")
    if dry_run:
        say(shared.DRY_RUN)
    raise Exit(int(reporting.fails((finding.level for finding in findings), fail_on)))


def _evidence(finding: "AuditFinding") -> str:
    """Return a line for each of the finding's first entries and commands."""
    entries = [
        f"{entry.id}  {shared.format_statement(entry.key, entry.value)}" for entry in finding.entries[:MOST_ENTRIES]
    ]
    return "\n".join([*entries, *finding.commands[:MOST_ENTRIES]])


def _display_path(place: Path | str) -> str:
    """Return a file's path from the current folder, or a database's address as it is."""
    return Path(os.path.relpath(place)).as_posix() if Path(place).is_absolute() else str(place)


def _print_all(findings: list["AuditFinding"]) -> None:
    """Print the errors, then the entries that are merely old, then the first notes."""
    old = [finding for finding in findings if finding.merely_old]
    for finding in findings:
        if finding.level == "error" and not finding.merely_old:
            _print_finding(finding)
    if len(old) > MOST_OLD:
        _print_old([finding.entries[0] for finding in old])
    else:
        for finding in old:
            _print_finding(finding)
    for finding in [finding for finding in findings if finding.level == "note"][:MOST_NOTES]:
        _print_finding(finding)


def _print_old(entries: list[Entry]) -> None:
    """Print many old entries as one finding that shows the oldest few."""
    print(f"{styled('stale   ', 'red')}  {len(entries):,} entries are merely old, with no evidence against them")
    for entry in sorted(entries, key=lambda entry: entry.confirmed_at)[:MOST_OLD]:
        print(f"  {shared.format_entry(entry)}  (last confirmed {entry.confirmed_at:%Y-%m-%d})")
    print(f"  and {len(entries) - MOST_OLD:,} more; --json has all, each with the commands that settle it")


def _print_finding(finding: "AuditFinding") -> None:
    """Print one finding, with its entries and the commands that settle it."""
    first = finding.entries[0]
    error = finding.level == "error"
    label = styled(f"{finding.type if error else 'note':<8}", "red" if error else "dim")
    where = "" if first.scope == {"project": "."} else one_line(f"[{format_scope(first.scope)}]") + " "
    keyed = not is_unkeyed(first.key) and finding.type != "duplicate"
    head = f"{label}  {where}" + (f"{one_line(first.key)}: " if keyed else "")
    if finding.type == "settled":
        old, new = (one_line(entry.value, 60) for entry in finding.entries)
        print(f"{head}{old} -> {new} ({finding.message})")
        return
    print(head + one_line(finding.message))
    for entry in finding.entries[:MOST_ENTRIES]:
        said = one_line(entry.value, 100) if keyed else shared.format_statement(entry.key, entry.value)
        print(f"  {entry.id}  {said}  ({entry.status}, {entry.source}, {entry.confirmed_at:%Y-%m-%d})")
        if quoted := next(filter(None, map(cite, reversed(entry.evidence))), ""):
            print(styled(f"    {one_line(quoted, 200)}", "dim"))
    if len(finding.entries) > MOST_ENTRIES:
        print(f"  and {len(finding.entries) - MOST_ENTRIES:,} more; --json has all")
    for number, command in enumerate(finding.commands[:MOST_ENTRIES]):
        print(f"  {'or: ' if number else 'run:'} {styled(safe(command), 'cyan')}")
