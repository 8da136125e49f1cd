"""acmctl check"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from acmctl.base.errors import AcmError
from acmctl.base.escaping import inert
from acmctl.base.files import write_files
from acmctl.base.units import plural
from acmctl.cli import batches, reporting
from acmctl.cli.options import Json
from acmctl.cli.terminal import print_row, say, styled, write

if TYPE_CHECKING:
    from acmctl.check.run import Checked


def command(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="Traces, check files or folders. Else this folder.")
    ] = None,
    ignore: Annotated[list[str] | None, Option("--ignore", metavar="RULE", help="Turn a rule off. Repeatable.")] = None,
    policy: Annotated[str | None, Option("--policy", metavar="P", help="In place of the check files' own.")] = None,
    update: Annotated[bool, Option("--update", help="Write the snapshots.")] = False,
    fail_on: reporting.FailOn = "error",
    report: reporting.Report = None,
    json: Json = False,
    init: Annotated[Path | None, Option("--init", metavar="TRACE", help="Draft a check file for a trace.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="A new file for the draft.")] = None,
    jobs: batches.Jobs = None,
    scheduler: batches.Scheduler = None,
) -> None:
    """Lint traces and run *.check.yaml files. Exit 1 on a finding.

    \b
    Examples:
      acmctl check
      acmctl check fixtures --policy new-policy.yaml --report github
      acmctl check --init run.jsonl -o run.check.yaml
    """
    if init:
        if paths or ignore or policy or update or report or json or fail_on != "error":
            raise AcmError("--init only drafts a check file. Give it one trace, and no other option than -o.")
        _write_draft(init, output)
        return
    if output:
        raise AcmError("-o goes with --init. To keep a report, redirect it: acmctl check --report junit > report.xml")
    reporting.refuse_json_with_report(json, report)
    from acmctl.check.run import check_paths

    rules = [rule.strip() for listed in ignore or () for rule in listed.split(",")]
    with batches.TerminalBatch("Checking", jobs, scheduler) as batch:
        result = check_paths(paths or [Path()], rules, update, policy, batch.outcomes)
    if report:
        reporting.print_report(report, "check", [*result.check_files, *result.traces], result.findings, fail_on)
    elif json:
        for finding in result.findings:
            print_row(finding.to_check_json())
    else:
        _print_findings(result)
    if (update or policy) and not result.check_files:
        say(f"warning: {'--update' if update else '--policy'} did nothing, since no check file ran")
    code = result.exit_code or int(reporting.fails((finding.level for finding in result.findings), fail_on))
    say(_summary(result, bool(code)))
    raise Exit(code)


def _write_draft(trace: Path, output: Path | None) -> None:
    """Draft a check file for the trace, and write it to `output` or to stdout."""
    from acmctl.check.discover import is_check_file
    from acmctl.check.draft import draft_check_file

    if output and os.path.lexists(output):
        raise AcmError(f"{output}: exists already. Name a new file, or delete this one first.")
    if output and not is_check_file(output):
        raise AcmError(f"{output}: would not be found as a check file. End its name with .check.yaml.")
    if output:
        write_files({output: draft_check_file(trace, output.parent).encode()})
        say(f"wrote {output}. Read it, then run: acmctl check {output}")
    else:
        write(draft_check_file(trace).encode())


def _print_findings(result: "Checked") -> None:
    """Print the findings, and bad input as errors. Later lines are indented, so that none passes for a finding."""
    from acmctl.check.run import BAD_INPUT

    for finding in result.findings:
        if finding.rule == BAD_INPUT:
            say(inert(f"error: {finding.file}:{finding.line}: {finding.text}").replace("\n", "\n    "))
        else:
            first, *rest = inert(str(finding)).split("\n")
            print(styled(first, "dim") if finding.level == "note" else first, *rest, sep="\n    ", flush=True)


def _summary(result: "Checked", failed: bool) -> str:
    """Return the last line of a run, which counts what was checked and what was found."""
    from acmctl.check.run import BAD_INPUT

    def listed(counts: dict[str, int]) -> str:
        """Return the counts that are not zero as a phrase, such as `2 traces, 1 note`."""
        return ", ".join(plural(count, noun) for noun, count in counts.items() if count)

    bad = [finding.file for finding in result.findings if finding.rule == BAD_INPUT]
    notes = sum(finding.level == "note" for finding in result.findings)
    checked = listed({"check file": len(result.check_files), "trace": len(result.traces)})
    found = listed({"finding": len(result.findings) - notes - len(bad), "bad file": len(set(bad)), "note": notes})
    if result.passed_over:
        checked = f"{checked or 'nothing'}, passed over {plural(result.passed_over, 'other JSON file')}"
    return f"checked {checked or 'nothing'}: {found if failed else f'ok, {found}' if found else 'ok'}"
