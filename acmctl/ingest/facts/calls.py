"""A finished tool call as the rules see it: what ran, where, and what it printed."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from acmctl.signals.actions import Action, action
from acmctl.signals.code_mode import polled_id
from acmctl.signals.harness import workdir_of
from acmctl.signals.memory_block import MEMORY_BLOCK
from acmctl.signals.outcomes import outcome
from acmctl.signals.running import command_output, poll_found_it_running, running_task
from acmctl.signals.shell import Command, resolve, split
from acmctl.trace.model import Segment

_UNSEEN = re.compile(rf"{MEMORY_BLOCK.pattern}|\x1b\[[\d;]*m|\r", re.DOTALL)
_NESTED = re.compile(r"""(?:\$\(|`|-l?c ['"])acmctl """)
_LAUNCHERS = ("uv", "uvx", "pipx", "poetry", "python", "python3")


@dataclass
class FinishedCall:
    """A tool call that has ended, with its whole output and the folder in which it ran."""

    origin: Segment
    """The first result. The last one differs when the output was polled for."""
    result: Segment
    output: str
    root: str
    folder: str

    @property
    def action(self) -> Action:
        """Return what the call did, such as the command that it ran."""
        return action(self.origin)

    @cached_property
    def commands(self) -> list[Command]:
        """Return the simple commands of the call's shell line."""
        return split(self.action.command, self.folder)

    @cached_property
    def code(self) -> int:
        """Return the call's exit code, or 1 if it failed without one."""
        return outcome(self.result).exit_code or int(self.result.failed)

    @cached_property
    def clean(self) -> bool:
        """True if neither the exit code nor the output shows a failure."""
        return not (outcome(self.result).failed or outcome(self.origin).failed)

    @cached_property
    def reached(self) -> list[Command]:
        """Return the commands that are known to have started."""
        return [c for c in self.commands if c.after == ";" or (c.after == "&&" and self.clean)]

    def at_root(self, *words: str) -> list[Command]:
        """Return the commands that start with these words, provided that all of them ran in the project's root."""
        found = [command for command in self.commands if command.starts(*words)]
        return found if all(command.folder == self.root for command in found) else []

    def in_project(self, command: Command) -> bool:
        """Return True if the command ran at the top of this checkout or of one of its worktrees."""
        rest = command.folder.removeprefix(self.root)
        return rest != command.folder and bool(re.fullmatch(r"|(?:/(?:\.\w+/)?)?[._-]*worktrees?/[^/]+", rest))

    def lines(self, pattern: str) -> Iterator[re.Match[str]]:
        """Return the matches of the pattern in the output, with `^` and `$` matching at each line."""
        return re.finditer(pattern, self.output, re.MULTILINE)


class CallTracker:
    """Turns results into calls, holding back those whose output comes later."""

    def __init__(self) -> None:
        self._running: dict[str, tuple[Segment, str, list[str]]] = {}

    def finished(self, result: Segment, root: str, folder: str) -> FinishedCall | None:
        """Return the call that this result ends, or None if it still runs, was refused, or is a call of acmctl."""
        polled = polled_id(result)
        if named := workdir_of(result.partner or result):
            folder = resolve(folder, named)
        fresh: tuple[Segment, str, list[str]] = (result, folder, [])
        origin, folder, outputs = fresh if action(result).command else self._running.pop(polled, fresh)
        outputs.append(command_output(result))
        task = running_task(result)
        if task or (origin is not result and poll_found_it_running(result)):
            self._running[task.id if task else polled] = origin, folder, outputs
            return None
        if result.failed and not outcome(result).exit_code and "command not found" not in result.text:
            return None  # refused or interrupted
        call = FinishedCall(origin, result, _UNSEEN.sub("", "\n".join(outputs)), root, folder)
        echoed = "acmctl" in origin.tool_name or _NESTED.search(call.action.command)
        return None if echoed or any(map(_is_acmctl, call.commands)) else call


def _is_acmctl(command: Command) -> bool:
    """True if the command runs acmctl, directly or through a launcher such as `uv`."""
    names = [posixpath.basename(word) for word in command.words]
    return names[0] == "acmctl" or (names[0] in _LAUNCHERS and "acmctl" in names[:5])
