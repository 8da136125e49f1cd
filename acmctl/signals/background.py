"""Work that the agent started in the background, and whose end has not been reported."""

import re
from collections.abc import Iterable

from acmctl.signals.actions import action
from acmctl.signals.code_mode import polled_id, script_output
from acmctl.signals.running import HEADER_LENGTH, running_task
from acmctl.trace.model import Segment

_LONG_RUNNING_COMMAND = re.compile(
    r"\b(?:serve|server|runserver|watch|start|up|uvicorn|nohup|tail -f)\b|(?:run|npm|yarn|bun) dev\b"
)
_ENDED = re.compile(
    r'<status>(?:completed|failed|killed|stopped)|Process exited|"(?:completed|errored|shutdown|previous_status)"'
    r"|Successfully (?:stopped|killed)|Unknown process id|No (?:shell|task) found"
)
_MAX_IDLE_STEPS = 10  # steps in which an agent asks after a task that it still waits for
_MAX_TASKS = 50  # older tasks have been forgotten by the agent too


class Background:
    """Tracks the background tasks that are still running as a conversation grows."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        self.running: dict[str, Segment] = {}
        """Each task's id, and the result that announced it. The oldest comes first."""
        self._last_seen: dict[str, int] = {}  # the turn for each task whose end will not be announced
        for segment in segments:
            self.add(segment)

    def add(self, segment: Segment) -> None:
        """Record the task that this segment starts, or forget the tasks that it reports as ended."""
        if segment.kind == "user":
            self._forget_abandoned(segment.turn)
        if segment.kind not in ("result", "harness"):
            return
        if segment.stays_open and segment.call_id:  # the provider's own `status: running`
            self._start(segment.call_id, segment, is_end_announced=True)
            return
        if segment.caller and segment.call_id:
            self.running.pop(segment.call_id, None)
        task = running_task(segment) if segment.kind == "result" else None
        is_script = script_output(segment) is not None
        if is_script and not (task and task.id == polled_id(segment)):
            self.running.pop(polled_id(segment), None)
        if task:
            self._start(task.id, segment, task.is_end_announced)
        elif self.running and not is_script and _ENDED.search(text := segment.text, 0, HEADER_LENGTH):
            asked = self._tasks_named_in(segment.partner.seen()) if segment.partner else []
            for name in asked if len(asked) == 1 else self._tasks_named_in(text if asked else text[:HEADER_LENGTH]):
                del self.running[name]

    def _start(self, task: str, result: Segment, is_end_announced: bool) -> None:
        """Record that a task is running. It keeps the result that first announced it."""
        work = action(self.running.setdefault(task, result))
        if not is_end_announced and not _LONG_RUNNING_COMMAND.search(work.command[:HEADER_LENGTH]):
            self._last_seen[task] = result.turn
        if len(self.running) > _MAX_TASKS:
            del self.running[next(iter(self.running))]

    def _forget_abandoned(self, turn: int) -> None:
        """Forget the commands that the agent has stopped asking about, because their end is never reported."""
        for task in [task for task, seen in self._last_seen.items() if turn - seen > _MAX_IDLE_STEPS]:
            del self._last_seen[task]
            self.running.pop(task, None)

    def _tasks_named_in(self, text: str) -> list[str]:
        """Return the ids of the running tasks that the text mentions."""
        return [task for task in self.running if task in text and re.search(rf"\b{re.escape(task)}\b", text)]
