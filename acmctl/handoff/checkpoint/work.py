"""What was done: the plan, the files, the checks and the failures. In each section, the newest comes first."""

import re
from collections.abc import Iterator

from acmctl.base.secrets import mask
from acmctl.handoff.checkpoint.items import CheckpointItem, ItemType, Passage, Section, quoted
from acmctl.handoff.failures import key_lines
from acmctl.policy import load_policy
from acmctl.signals.actions import PATCH_HEADER, action
from acmctl.signals.background import Background, started
from acmctl.signals.effects import ActionLog
from acmctl.signals.harness import reason_in
from acmctl.signals.outcomes import outcome
from acmctl.signals.plans import find_plan
from acmctl.signals.roles import role_of
from acmctl.signals.runs import Run, RunLog, checks
from acmctl.signals.shell import UNKNOWN, Command, resolve, split, without_cd
from acmctl.trace.jsontext import strings, text_at
from acmctl.trace.model import Segment

_WRAPPING = re.compile(r"(?i)\s*$|</?\w+>|exit code")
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
    newest_first = list(reversed(latest.values()))
    return (Passage("file", [item]) for item in sorted(newest_first, key=lambda one: bool(_OUTSIDE.search(one.quote))))


def running(segments: list[Segment]) -> Iterator[Passage]:
    """Yield each task's id, with the command or the order that started it."""
    for task, result in reversed(Background(segments).running.items()):
        call = result.partner or result
        order = action(call).command or text_at(call.arguments, "description") or max(call.texts, key=len, default="")
        what = quoted("attempt", call, order if order in call.text else call.text, "running", most=160)
        named = () if result.stays_open else (quoted("identifier", result, task, "running"),)
        yield Passage("running", (*named, what), mask(result.tool_name))


def calls(segments: list[Segment], runs: list[Run]) -> Iterator[Passage]:
    """Yield the calls that acted outside the workspace, and the last calls of a run that stopped in the middle."""
    actions, run_of = ActionLog(load_policy("default").compact), {run.result: run for run in runs}
    for segment in segments:
        actions.add(segment)
    for result, names in reversed(actions.done.items()):
        run = run_of.get(result) or Run(result.partner or result, result, action(result).command, False)
        yield Passage("action", _call_and_result(run, "done"), mask(" and ".join(dict.fromkeys(names))))
    last = next((segment for segment in reversed(segments) if segment.step), None)
    if last and last.kind == "call" and not last.partner:
        yield Passage("step", [quoted("attempt", last, last.text, "open", most=200)], "no result yet")
    for run in reversed(runs[-2:]) if last and last.kind in ("call", "result") else ():
        result, tool, role = run.result, mask(run.result.tool_name), role_of(run.result)
        if role == "refusal":
            yield Passage("waiting", [quoted("waiting", result, reason_in(result.text), "open", most=400)], tool)
        elif role == "answer" or started(result) or result in actions.done or checks(run.command):
            continue
        elif run.command or action(result).verb == "other":
            status = "failed" if run.failed and not outcome(result).logged else "done"
            yield Passage("step", _call_and_result(run, status), "" if run.command else tool)


def _call_and_result(run: Run, status: str) -> list[CheckpointItem]:
    """Return a call with the last line that a command printed, or with the opening of any other result."""
    text = "".join(run.result.texts[-1:]) if run.command else run.result.text
    parts = [line for line in text.splitlines() if not _WRAPPING.match(line)][-1:] if run.command else [text]
    return [_command("attempt", run, status), *(quoted("attempt", run.result, one, status, most=160) for one in parts)]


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
    """Return the paths that an `rm` deletes, as it spells them, but for those that only the shell could tell."""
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
            errors = (quoted("attempt", run.result, line, "done", most=200) for line in key_lines(run)[:2])
            yield Passage("logged", (_command("attempt", run, "done"), *errors))
        elif run.failed and (run.result in others or key_lines(run)):
            printed = outcome(run.result).exit_code == 0
            section: Section = "failure" if run.result in others and not printed else "attempt"
            yield Passage(section, _failure("attempt", run, 2), "exit code 0, but printed errors" if printed else "")
    for run in reversed(runs):
        text = run.result.text.strip()
        if run.failed and text and not (run.command or run.settled_by or role_of(run.result) == "refusal"):
            what = [quoted("attempt", run.call, path, "failed") for path in action(run.result).paths[:1]]
            yield Passage("attempt", (*what, quoted("attempt", run.result, text, "failed", most=300)))


def _command(type: ItemType, run: Run, status: str) -> CheckpointItem:
    command = without_cd(run.command) if len(run.command) > 120 else run.command
    if not command or command not in run.call.text:  # it is no shell line, or was given as a list of words
        command = run.call.text
    return quoted(type, run.call, command, status, most=200)


def _failure(type: ItemType, run: Run, most: int) -> tuple[CheckpointItem, ...]:
    lines = key_lines(run)[:most] or [line for line in run.result.text.splitlines() if line.strip()][-2:]
    return (_command(type, run, "failed"), *(quoted(type, run.result, line, "failed", most=200) for line in lines))
