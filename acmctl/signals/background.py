"""Work that the agent started in the background, and whose end has not been reported."""

import re
from collections.abc import Iterable

from acmctl.trace.model import Segment

_STARTED = re.compile(
    r"(?:running in (?:the )?background with ID:|Process running with session ID|launched in background\. Task ID:"
    r'|Async agent launched successfully\.[^\n]*\nagentId:|\A\{"agent_id": ?")\s*([\w-]{1,80})'
)
_ENDED = re.compile(
    r'<status>(?:completed|failed|killed|stopped)|Process exited|"(?:completed|errored|shutdown|previous_status)"'
    r"|Successfully (?:stopped|killed)|Unknown process id|No (?:shell|task) found"
)
_OPENING = 1000  # characters in which a harness says how things stand
_MOST = 50  # older tasks have been forgotten by the agent too


class Background:
    """Reads a conversation as it grows."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        self.running: dict[str, Segment] = {}
        """Each task's id, and the result that announced it. The oldest comes first."""
        for segment in segments:
            self.add(segment)

    def add(self, segment: Segment) -> None:
        if segment.kind not in ("result", "harness"):
            return
        text = segment.text
        if segment.kind == "result" and (started := _STARTED.search(text, 0, 400)):
            self.running.setdefault(started[1], segment)
            if len(self.running) > _MOST:
                del self.running[next(iter(self.running))]
        elif self.running and _ENDED.search(text, 0, _OPENING):
            asked = self._named(segment.partner.seen()) if segment.partner else []
            for task in asked if len(asked) == 1 else self._named(text if asked else text[:_OPENING]):
                del self.running[task]

    def _named(self, text: str) -> list[str]:
        return [task for task in self.running if task in text and re.search(rf"\b{re.escape(task)}\b", text)]
