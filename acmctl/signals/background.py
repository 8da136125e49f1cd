"""Work that the agent started in the background, and whose end has not been reported."""

import re
from collections.abc import Iterable

from acmctl.signals.actions import action
from acmctl.signals.code_mode import polled, script_output
from acmctl.trace.model import Segment

_STARTED = re.compile(
    r"(?:^Command [^\n]{0,100}?background(?:ed by user)? (?:with |\()ID:|^\w+ launched in background\. Task ID:"
    r'|^Monitor started \(task|^Async agent launched successfully\.[^\n]*\nagentId:|\A\{"agent_id": ?"'
    r"|(?P<silent>^Process running with session ID|^Command moved to background \(PID:))\s*(?P<id>[\w-]{1,80})",
    re.MULTILINE,
)
"""The end of a `silent` task is reported only if the agent asks."""
_LONG_RUNNING_COMMAND = re.compile(
    r"\b(?:serve|server|runserver|watch|start|up|uvicorn|nohup|tail -f)\b|(?:run|npm|yarn|bun) dev\b"
)
_ENDED = re.compile(
    r'<status>(?:completed|failed|killed|stopped)|Process exited|"(?:completed|errored|shutdown|previous_status)"'
    r"|Successfully (?:stopped|killed)|Unknown process id|No (?:shell|task) found"
)
_HEADER_LENGTH = 1000  # characters in which a harness says how things stand
_MAX_IDLE_STEPS = 10  # steps in which an agent asks after a task that it still waits for
_MAX_TASKS = 50  # older tasks have been forgotten by the agent too


class Background:
    """Tracks the background tasks that are still running as a conversation grows."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        self.running: dict[str, Segment] = {}
        """Each task's id, and the result that announced it. The oldest comes first."""
        self._silent: dict[str, int] = {}  # the turn in which each was last seen running
        for segment in segments:
            self.add(segment)

    def add(self, segment: Segment) -> None:
        """Record the task that this segment starts, or forget the tasks that it reports as ended."""
        if segment.kind == "user":
            self._forget_abandoned(segment.turn)
        if segment.kind not in ("result", "harness"):
            return
        if segment.stays_open and segment.call_id:  # the provider's own `status: running`
            self._start(segment.call_id, segment, silent=False)
            return
        if segment.caller and segment.call_id:
            self.running.pop(segment.call_id, None)
        if script := script_output(segment):
            self._add_script(segment, script.running)
            return
        text = segment.text
        if segment.kind == "result" and (task := started(segment)):
            self._start(task["id"], segment, bool(task["silent"]))
        elif self.running and _ENDED.search(text, 0, _HEADER_LENGTH):
            asked = self._tasks_named_in(segment.partner.seen()) if segment.partner else []
            for name in asked if len(asked) == 1 else self._tasks_named_in(text if asked else text[:_HEADER_LENGTH]):
                del self.running[name]

    def _add_script(self, result: Segment, running: str) -> None:
        if (asked := polled(result)) != running:
            self.running.pop(asked, None)
        if running:
            self._start(running, result, silent=True)

    def _start(self, task: str, result: Segment, silent: bool) -> None:
        work = action(self.running.setdefault(task, result))
        if silent and not _LONG_RUNNING_COMMAND.search(work.command[:_HEADER_LENGTH]):
            self._silent[task] = result.turn
        if len(self.running) > _MAX_TASKS:
            del self.running[next(iter(self.running))]

    def _forget_abandoned(self, turn: int) -> None:
        """Forget the commands that the agent has stopped asking about, because their end is never reported."""
        for task in [task for task, seen in self._silent.items() if turn - seen > _MAX_IDLE_STEPS]:
            del self._silent[task]
            self.running.pop(task, None)

    def _tasks_named_in(self, text: str) -> list[str]:
        """Return the ids of the running tasks that the text mentions."""
        return [task for task in self.running if task in text and re.search(rf"\b{re.escape(task)}\b", text)]


def started(result: Segment) -> re.Match[str] | None:
    """Return the match, with the group `id`, in which a result says that its work continues, or None."""
    task = _STARTED.search(result.text, 0, _HEADER_LENGTH)
    return None if task and "Process exited" in result.text[: task.start()] else task  # the command printed them
