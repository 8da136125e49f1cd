"""What was done: the plan, the files, the checks and the failures. In each section, the newest comes first."""

import re
from collections.abc import Iterator

from acmctl.base.secrets import mask
from acmctl.handoff.checkpoint.items import CheckpointItem, ItemGroup, ItemType, Section, quote_item
from acmctl.handoff.failures import error_lines
from acmctl.policy import load_policy
from acmctl.signals.actions import PATCH_HEADER, action
from acmctl.signals.background import Background
from acmctl.signals.effects import ActionLog
from acmctl.signals.harness import description_of, overwrote_file, reason_in
from acmctl.signals.outcomes import outcome
from acmctl.signals.plans import find_plan
from acmctl.signals.roles import role_of
from acmctl.signals.running import running_task
from acmctl.signals.runs import Run, RunLog, checks
from acmctl.signals.shell import UNKNOWN, Command, resolve, split, without_cd
from acmctl.trace.jsontext import strings
from acmctl.trace.model import Segment

_NOT_OUTPUT = re.compile(r"(?i)\s*$|</?\w+>|exit code")
_TALLY = re.compile(r"(?m)\b\d+ pass(?:ed|ing)?\b[^=\n\x1b]{0,60}|^All checks passed!|^Ran \d+ tests?|^test result: ok")
_SCRATCH_FILE = re.compile(r"^/tmp/|/\.claude/(?:plans|projects)/")
_PATCH_STATUS = {"Update": "changed", "Add": "created", "Delete": "deleted"}


def plan_items(segments: list[Segment]) -> Iterator[ItemGroup]:
    """Yield a group of items for each item of the agent's plan, marked as open or done."""
    for item in find_plan(segments).items:
        if item.texts and item.status != "deleted":
            status = {"done": "done", "written": None}.get(item.status, "open")
            title = quote_item("plan", item.call, item.texts[0], status, most=600)
            note = "in progress" if item.status == "in_progress" else ""
            yield ItemGroup("finished" if status == "done" else "plan", (title,), note)


def changed_files(runs: list[Run]) -> Iterator[ItemGroup]:
    """Yield a group for each file that the agent created, changed or deleted, newest first and scratch files last."""
    latest: dict[str, CheckpointItem] = {}
    read: set[str] = set()
    for run in runs:
        if action(run.result).verb == "read" and not run.failed:
            read.update(action(run.result).paths)
        for path, status in _file_changes(run):
            known = next((old for old in latest if f"/{old}".endswith(f"/{path}") or path.endswith(f"/{old}")), path)
            before = latest.pop(known, None)
            if before and before.status == "created" and status != "deleted":
                status = "created"
            elif status == "created" and (path in read or (before and before.status == "changed")):
                status = "changed"
            latest[path] = quote_item("file", run.call, path, status)
    newest_first = list(reversed(latest.values()))
    return (
        ItemGroup("file", [item])
        for item in sorted(newest_first, key=lambda one: bool(_SCRATCH_FILE.search(one.quote)))
    )


def background_tasks(segments: list[Segment]) -> Iterator[ItemGroup]:
    """Yield a group of items for each background task that has not ended, with its id and the call that started it."""
    for task, result in reversed(Background(segments).running.items()):
        call = result.partner or result
        order = action(call).command or description_of(call) or max(call.texts, key=len, default="")
        what = quote_item("attempt", call, order if order in call.text else call.text, "running", most=160)
        named = () if result.stays_open else (quote_item("identifier", result, task, "running"),)
        yield ItemGroup("running", (*named, what), mask(result.tool_name))


def actions_and_last_calls(segments: list[Segment], runs: list[Run]) -> Iterator[ItemGroup]:
    """Yield a group for each call that acted outside the workspace, then for the last calls of an unfinished turn."""
    actions, run_of = ActionLog(load_policy("default").compact), {run.result: run for run in runs}
    for segment in segments:
        actions.add(segment)
    for result, names in reversed(actions.done.items()):
        run = run_of.get(result) or Run(result.partner or result, result, action(result).command, False)
        yield ItemGroup("action", _call_and_result(run, "done"), mask(" and ".join(dict.fromkeys(names))))
    last = next((segment for segment in reversed(segments) if segment.step), None)
    if last and last.kind == "call" and not last.partner:
        yield ItemGroup("step", [quote_item("attempt", last, last.text, "open", most=200)], "no result yet")
    for run in reversed(runs[-2:]) if last and last.kind in ("call", "result") else ():
        result, tool, role = run.result, mask(run.result.tool_name), role_of(run.result)
        if role == "refusal":
            yield ItemGroup("waiting", [quote_item("waiting", result, reason_in(result.text), "open", most=400)], tool)
        elif role == "answer" or running_task(result) or result in actions.done or checks(run.command):
            continue
        elif run.command or action(result).verb == "other":
            status = "failed" if run.failed and not outcome(result).logged else "done"
            yield ItemGroup("step", _call_and_result(run, status), "" if run.command else tool)


def _call_and_result(run: Run, status: str) -> list[CheckpointItem]:
    """Return items that quote a call and its result: a command's last line of output, or another result's start."""
    text = "".join(run.result.texts[-1:]) if run.command else run.result.text
    parts = [line for line in text.splitlines() if not _NOT_OUTPUT.match(line)][-1:] if run.command else [text]
    return [
        _command_item("attempt", run, status),
        *(quote_item("attempt", run.result, one, status, most=160) for one in parts),
    ]


def _file_changes(run: Run) -> list[tuple[str, str]]:
    """Return each path that a call touched, with `created`, `changed` or `deleted`."""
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
        existed = overwrote_file(run.result.text)
        return [(path, "changed" if existed else "created") for path in done.paths]
    return [(path, "deleted") for command in split(done.command) for path in _removed_paths(command)]


def _removed_paths(command: Command) -> list[str]:
    """Return the paths that an `rm` or `git rm` deletes, except those that only the shell could resolve."""
    skip = 2 if command.starts("git") else 1
    if command.words[skip - 1 : skip] != ("rm",) or command.after not in (";", "&&") or "--cached" in command.words:
        return []
    return [path for path in command.operands(skip) if resolve(".", path) != UNKNOWN]


def checks_and_failures(runs: list[Run]) -> Iterator[ItemGroup]:
    """Yield a group of items for the last run of each check or failed command, then for other calls that failed."""
    edits = (run for run in runs if action(run.result).verb in ("edit", "write"))
    edited = max(
        (run.result.index for run in edits for path, _ in _file_changes(run) if not _SCRATCH_FILE.search(path)),
        default=0,
    )
    recent = runs[-1].result.turn - 10 if runs else 0
    others = {run.result for run in RunLog(run.result for run in runs).unresolved(recent) if run.result.turn >= recent}
    last = {
        run.key: run
        for run in runs
        if run.command and role_of(run.result) != "refusal" and not running_task(run.result)
    }
    for run in sorted(last.values(), key=lambda run: -run.result.index):
        note = "files were edited since" if run.result.index < edited else ""
        if run.failed and run.settled_by:
            continue
        if run.failed and checks(run.command):
            yield ItemGroup("failure", _failure_items("verification", run, 6), note)
        elif checks(run.command):
            tally = _TALLY.findall(run.result.text[-2000:])[-1:]
            evidence = (quote_item("verification", run.result, line, "passed") for line in tally)
            yield ItemGroup("passed", (_command_item("verification", run, "passed"), *evidence), note)
        elif outcome(run.result).logged:
            errors = (quote_item("attempt", run.result, line, "done", most=200) for line in error_lines(run)[:2])
            yield ItemGroup("logged", (_command_item("attempt", run, "done"), *errors))
        elif run.failed and (run.result in others or error_lines(run)):
            printed = outcome(run.result).exit_code == 0
            section: Section = "failure" if run.result in others and not printed else "attempt"
            yield ItemGroup(
                section, _failure_items("attempt", run, 2), "exit code 0, but printed errors" if printed else ""
            )
    for run in reversed(runs):
        text = run.result.text.strip()
        if run.failed and text and not (run.command or run.settled_by or role_of(run.result) == "refusal"):
            what = [quote_item("attempt", run.call, path, "failed") for path in action(run.result).paths[:1]]
            yield ItemGroup("attempt", (*what, quote_item("attempt", run.result, text, "failed", most=300)))


def _command_item(type: ItemType, run: Run, status: str) -> CheckpointItem:
    """Return an item that quotes a run's shell command, or else the text of its call."""
    command = without_cd(run.command) if len(run.command) > 120 else run.command
    if not command or command not in run.call.text:  # it is no shell line, or was given as a list of words
        command = run.call.text
    return quote_item(type, run.call, command, status, most=200)


def _failure_items(type: ItemType, run: Run, most: int) -> tuple[CheckpointItem, ...]:
    """Return items that quote a failed command and up to `most` of its error lines."""
    lines = error_lines(run)[:most] or [line for line in run.result.text.splitlines() if line.strip()][-2:]
    return (
        _command_item(type, run, "failed"),
        *(quote_item(type, run.result, line, "failed", most=200) for line in lines),
    )
