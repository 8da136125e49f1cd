"""The runs of a conversation, and which of their failures are still unresolved."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from acmctl.signals.actions import action, prints_file, searches
from acmctl.signals.code_mode import polled_id
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.running import running_task
from acmctl.signals.shell import Command, split
from acmctl.trace.model import Segment

_RUNNER = re.compile(
    r"(?:^|[ /])(?:(?P<tasks>(?:npm|pnpm|yarn|bun|mise|make|just|mvn|gradlew?)(?: run| -\S+)* [\w:-]*"
    r"(?P<task>test|lint|build|check|verify)[\w:-]*)"
    r"|(?P<test>pytest|unittest|runtests\.py|tox|go test|cargo (?:test|nextest)|jest|vitest|rspec|ctest|dotnet test)"
    r"|(?P<build>go build|cargo (?:build|check)|tsc|tsgo|gcc|g\+\+|clang|javac|rustc)"
    r"|(?P<lint>go vet|golangci-lint|cargo clippy|ruff|mypy|pyright|eslint|biome|flake8))(?= |$)(?P<rest>.*)"
)
_NO_TARGET = re.compile(r"-.*|\.?/?\.{0,3}|\d+s?|run|check|tests?/?")
_MENTIONS = frozenset({"echo", "printf", "which", "git", "gh", "rm", "mv", "cp", "mkdir", "pgrep", "pkill"})
"""Programs that may name a runner, and do not run it."""
_INSTALLS = frozenset({"install", "uninstall", "add", "show"})


class Check(NamedTuple):
    """A command that verifies the work."""

    purpose: str
    runner: str
    targets: tuple[str, ...]
    """The files or tests that it names. None means the whole project."""
    general: bool
    """A task runner, which may stand for any other runner."""


@dataclass(eq=False)
class Run:
    """A call that has ended, with its result."""

    call: Segment
    """What holds the command. A poll for late output is not it."""
    result: Segment
    command: str
    failed: bool
    settled_by: "Run | None" = None
    """A later run of the same thing, or a wider one that passed."""

    @property
    def last(self) -> "Run":
        """Return the latest run in the chain of `settled_by`, or this run if nothing settled it."""
        run = self
        while run.settled_by:
            run = run.settled_by
        return run

    @property
    def key(self) -> object:
        """Return a value that is equal for runs of the same command, or of the same tool on the same files."""
        if self.command:
            return checks(self.command) or _essential_commands(self.command)
        return self.result.tool_name, action(self.call if self.call.kind == "call" else self.result).paths


class RunLog:
    """Collects the runs and failures of a conversation as it grows."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        self.runs: list[Run] = []
        """Every call that has ended, in order."""
        self.failures: dict[Segment, Run] = {}
        """The runs that failed, by their results."""
        self._started: dict[str, Segment] = {}
        self._unsettled: dict[object, Run] = {}
        for segment in segments:
            if segment.kind == "result":
                self.add(segment)

    def add(self, result: Segment) -> None:
        """Record the run that this result ends, and mark the earlier failures that it settles."""
        origin, unsettled = self._started.get(polled_id(result), result), self._unsettled
        if (task := running_task(result)) and task.is_session:
            self._started[task.id] = origin
            if not outcome(result).failed:
                return
        run = Run(_segment_with_command(origin), result, action(origin).command, outcome(result).failed)
        self.runs.append(run)
        if not (run.failed or unsettled):
            return
        key = run.key
        if (same := unsettled.get(key)) and (run.failed or same.call is not run.call):
            unsettled.pop(key).settled_by = run
        if run.failed:
            unsettled[key] = self.failures[result] = run
        elif checks(run.command):
            for earlier in [earlier for earlier, failure in unsettled.items() if _covers(run, failure)]:
                unsettled.pop(earlier).settled_by = run

    def unresolved(self, since: float) -> list[Run]:
        """Return all unresolved failed checks, newest first, then up to three other failed commands.

        Of the other commands, all but the newest must have failed in the step `since` or later.

        A one-off command is seldom run again, so its failure would otherwise stay unresolved for ever.
        """
        failed = [run for run in reversed(self.failures.values()) if not run.settled_by and run.command]
        telling = [run for run in failed if any(line.sign > Sign.EXIT for line in outcome(run.result).evidence)]
        others = [run for run in telling if not checks(run.command)]
        recent = others[:1] + [run for run in others[1:3] if run.result.turn >= since]
        return [run for run in telling if checks(run.command)] + recent


def find_runs(segments: Iterable[Segment]) -> list[Run]:
    """Return every call that has ended, in order. A failure without `settled_by` is unresolved."""
    return RunLog(segments).runs


@lru_cache(maxsize=4096)
def checks(line: str) -> tuple[Check, ...]:
    """Return the test, build and lint commands of a shell line, including those inside `bash -c`."""
    return tuple(check for command in split(line) for check in _checks_in_command(command))


def _checks_in_command(command: Command) -> tuple[Check, ...]:
    """Return the checks that one command runs."""
    if command.words[0] in _MENTIONS or prints_file(command) or searches(command):
        return ()
    for program, option, script in zip(command.words, command.words[1:], command.words[2:], strict=False):
        if program.endswith("sh") and option in ("-c", "-lc"):
            return checks(script)
    text = " ".join("\0".join(word.split()) for word in command.words)[:2000]  # a quoted phrase stays one word
    match = _RUNNER.search(text)
    if not match or _INSTALLS.intersection(text[: match.start()].split()):
        return ()
    purpose = next(name for name in ("tasks", "test", "build", "lint") if match[name])
    words = (word.strip("^$)") for word in re.split("[ \0|]", match["rest"]))
    targets = tuple(word.removeprefix("./").removesuffix("/...") for word in words if not _NO_TARGET.fullmatch(word))
    return (Check(match["task"] or purpose, match[purpose], targets, purpose == "tasks"),)


def _essential_commands(line: str) -> object:
    """Return a line's commands without `cd`, and without a `head` or `tail` that only shortens the output."""
    return (
        tuple(
            (command.words, command.writes, command.appends, command.heredoc)
            for command in split(line)
            if not command.starts("cd") and not (command.after == "|" and command.words[0] in ("head", "tail"))
        )
        or line
    )


def _segment_with_command(result: Segment) -> Segment:
    """Return the segment that holds a result's command: its call, or else its step's reply, or else itself."""
    replies = [other for other in result.step.segments if other.kind == "reply"] if result.step else []
    return result.partner or (replies[-1] if replies else result)


def _covers(passed: Run, failure: Run) -> bool:
    """True if the run that passed checked everything that the failed run did."""
    later, earlier = checks(passed.command), checks(failure.command)
    if passed.call is failure.call or not earlier:
        return False
    whole_check = any(check.purpose == "check" and not check.targets for check in later)
    if whole_check and all(check.purpose in ("build", "lint") for check in earlier):
        return True  # a project's `check` task stands for its compiler and linters, though not for its tests
    lines = [found.line for found in outcome(failure.result).evidence if found.sign == Sign.TEST]
    tests = [line for line in lines if "::" in line or not line.startswith("_")]  # not pytest's headings
    return any(_includes(one, other, tests) for one in later for other in earlier)


def _includes(later: Check, earlier: Check, failed_tests: list[str]) -> bool:
    """True if the later check has the earlier one's targets among its own, or runs all its failed tests again."""
    if later.runner != earlier.runner and not (later.general and later.purpose == earlier.purpose):
        return False
    wider = all(any(target in old for old in earlier.targets) for target in later.targets)  # also with no targets
    reran = all(any(target in test for target in later.targets) for test in failed_tests)
    return wider or (reran and bool(failed_tests))
