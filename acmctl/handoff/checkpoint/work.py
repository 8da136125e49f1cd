"""What was done: the plan, the files, the checks and the failures. In each section, the newest comes first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from posixpath import commonpath, dirname

from acmctl.base.secrets import mask
from acmctl.compaction.planning.failures import VARIANT
from acmctl.handoff.checkpoint.items import CheckpointItem, ItemType, Passage, SectionName, quoted
from acmctl.signals.actions import PATCH_HEADER, action
from acmctl.signals.background import Background, started
from acmctl.signals.harness import reason_in
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.plans import find_plan
from acmctl.signals.roles import role_of
from acmctl.signals.runs import Run, RunLog, checks
from acmctl.signals.shell import UNKNOWN, Command, resolve, split, without_cd
from acmctl.trace.jsontext import strings, text_at
from acmctl.trace.model import Segment

LONG_FOLDER = 20  # characters from which the files' common folder is named once

_WRAPPING = re.compile(r"(?i)\s*$|</?\w+>|exit code")
_EVIDENCE = {Sign.TEST: 2, Sign.ERROR: 2, Sign.TALLY: 1, Sign.FRAME: 1}
_TALLY = re.compile(r"(?m)\b\d+ pass(?:ed|ing)?\b[^=\n\x1b]{0,60}|^All checks passed!|^Ran \d+ tests?|^test result: ok")
_OUTSIDE = re.compile(r"^/tmp/|/\.claude/(?:plans|projects)/")
_PATCH_STATUS = {"Update": "changed", "Add": "created", "Delete": "deleted"}


def plan(segments: list[Segment]) -> Iterator[Passage]:
    for item in find_plan(segments).items:
        if item.texts and item.status != "deleted":
            status = {"done": "done", "written": None}.get(item.status, "open")
            title = quoted("plan", item.call, item.texts[0], status, most=600)
            note = "in progress" if item.status == "in_progress" else ""
            yield Passage("finished" if status == "done" else "plan", (title,), note)


def files(runs: list[Run]) -> Iterator[Passage]:
    latest: dict[str, CheckpointItem] = {}
    read: set[str] = set()
    for run in runs:
        if action(run.result).verb == "read" and not run.failed:
            read.update(action(run.result).paths)
        for path, status in _changes(run):
            known = next((old for old in latest if f"/{old}".endswith(f"/{path}") or path.endswith(f"/{old}")), path)
            before = latest.pop(known, None)
            if before and before.status == "created" and status != "deleted":
                status = "created"
            elif status == "created" and (path in read or (before and before.status == "changed")):
                status = "changed"
            latest[path] = quoted("file", run.call, path, status)
    items = list(reversed(latest.values()))
    items.sort(key=_is_scratch)
    rooted = [item for item in items if item.quote.startswith("/") and not _is_scratch(item)]
    folder = commonpath([dirname(item.quote) for item in rooted]) + "/" if len(rooted) > 3 else ""
    folder = folder if len(folder) > LONG_FOLDER else ""
    if folder:
        yield Passage("folder", (replace(rooted[0], quote=folder, status=None),))
    for item in items:
        yield Passage("file", (replace(item, quote=item.quote.removeprefix(folder)),))


def _is_scratch(file: CheckpointItem) -> bool:
    return bool(_OUTSIDE.search(file.quote)) or (file.status != "changed" and "/" not in file.quote)


def running(segments: list[Segment]) -> Iterator[Passage]:
    """Each task's id, with the command or the order that started it."""
    for task, result in reversed(Background(segments).running.items()):
        call = result.partner or result
        order = action(call).command or text_at(call.arguments, "description") or max(call.texts, key=len, default="")
        what = quoted("attempt", call, order if order in call.text else call.text, "running", most=160)
        named = () if result.stays_open else (quoted("identifier", result, task, "running"),)
        yield Passage("running", (*named, what), mask(result.tool_name))


def last_calls(segments: list[Segment], runs: list[Run]) -> Iterator[Passage]:
    """Where a run that was stopped in the middle stands."""
    last = next((segment for segment in reversed(segments) if segment.step), None)
    if not last or last.kind not in ("call", "result"):
        return
    if last.kind == "call" and not last.partner:
        yield Passage("step", (quoted("attempt", last, last.text, "open", most=200),), "no result yet")
    for run in reversed(runs[-2:]):
        status = "failed" if run.failed and not outcome(run.result).logged else "done"
        lines = [line for line in "".join(run.result.texts[-1:]).splitlines() if not _WRAPPING.match(line)]
        ending = [quoted("attempt", run.result, line, status, most=120) for line in lines[-1:]]
        if role_of(run.result) == "refusal":
            refusal = quoted("waiting", run.result, reason_in(run.result.text), "open", most=400)
            yield Passage("waiting", (refusal,), mask(run.result.tool_name))
        elif started(run.result) or role_of(run.result) == "answer":
            continue
        elif run.command and not checks(run.command):
            yield Passage("step", (_command("attempt", run, status), *ending))
        elif not run.command and action(run.result).verb == "other" and run.call.text.strip():
            call = quoted("attempt", run.call, run.call.text, status, most=200)
            yield Passage("step", (call, *ending), mask(run.result.tool_name))


def _changes(run: Run) -> list[tuple[str, str]]:
    done = action(run.result)
    if role_of(run.result) == "refusal":
        return []
    if run.failed and not (done.verb == "write" and done.command):  # a here-document is written before what fails
        return []
    if done.verb == "edit":
        patched = [found for _, text in strings(run.call.arguments) for found in PATCH_HEADER.findall(text)]
        changes = [(path.strip(), _PATCH_STATUS[how]) for how, path, _ in patched]
        return changes or [(path, "changed") for path in done.paths]
    if done.verb == "write":
        existed = "has been updated" in run.result.text[:400]
        return [(path, "changed" if existed else "created") for path in done.paths]
    return [(path, "deleted") for command in split(done.command) for path in _removed(command)]


def _removed(command: Command) -> list[str]:
    """The paths that an `rm` deletes, as it spells them, but for those that only the shell could tell."""
    skip = 2 if command.starts("git") else 1
    if command.words[skip - 1 : skip] != ("rm",) or command.after not in (";", "&&") or "--cached" in command.words:
        return []
    return [path for path in command.operands(skip) if resolve(".", path) != UNKNOWN]


def results(runs: list[Run]) -> Iterator[Passage]:
    edits = (run for run in runs if action(run.result).verb in ("edit", "write"))
    edited = max(
        (run.result.index for run in edits for path, _ in _changes(run) if not _OUTSIDE.search(path)), default=0
    )
    recent = runs[-1].result.turn - 10 if runs else 0
    others = {run.result for run in RunLog(run.result for run in runs).unresolved(recent) if run.result.turn >= recent}
    last = {
        run.key: run for run in runs if run.command and role_of(run.result) != "refusal" and not started(run.result)
    }
    for run in sorted(last.values(), key=lambda run: -run.result.index):
        note = "files were edited since" if run.result.index < edited else ""
        if run.failed and run.settled_by:
            continue
        if run.failed and checks(run.command):
            yield Passage("failure", _failure("verification", run, 6), note)
        elif checks(run.command):
            tally = _TALLY.findall(run.result.text[-2000:])[-1:]
            evidence = (quoted("verification", run.result, line, "passed") for line in tally)
            yield Passage("passed", (_command("verification", run, "passed"), *evidence), note)
        elif outcome(run.result).logged:
            errors = (quoted("attempt", run.result, line, "done", most=200) for line in _lines(run)[:2])
            yield Passage("logged", (_command("attempt", run, "done"), *errors))
        elif run.failed and (run.result in others or _lines(run)):
            printed = outcome(run.result).exit_code == 0
            section: SectionName = "failure" if run.result in others and not printed else "attempt"
            yield Passage(section, _failure("attempt", run, 2), "exit code 0, but printed errors" if printed else "")
    for run in reversed(runs):
        text = run.result.text.strip()
        if run.failed and text and not (run.command or run.settled_by or role_of(run.result) == "refusal"):
            what = [quoted("attempt", run.call, path, "failed") for path in action(run.result).paths[:1]]
            yield Passage("attempt", (*what, quoted("attempt", run.result, text, "failed", most=300)))


def _command(type: ItemType, run: Run, status: str) -> CheckpointItem:
    command = without_cd(run.command) if len(run.command) > 120 else run.command
    if command not in run.call.text:  # it was given as a list of words
        command = run.call.text
    return quoted(type, run.call, command, status, most=200)


def _failure(type: ItemType, run: Run, most: int) -> tuple[CheckpointItem, ...]:
    lines = _lines(run)[:most] or [line for line in run.result.text.splitlines() if line.strip()][-2:]
    return (_command(type, run, "failed"), *(quoted(type, run.result, line, "failed", most=200) for line in lines))


def _lines(run: Run) -> list[str]:
    """The last lines of each sort, as they stand in the output."""
    lines: list[str] = []
    for sign, most in _EVIDENCE.items():
        found = [one for one in outcome(run.result).evidence if one.sign is sign and not one.line.startswith("___")]
        for one in list({VARIANT.sub("", one.line): one for one in found}.values())[-most:]:
            lines.append(run.result.texts[one.text][one.start :].splitlines()[0])
    return lines
