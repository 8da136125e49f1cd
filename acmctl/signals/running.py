"""How each harness says that a command, a script or a subagent is still running, and wraps its output."""

import re
from typing import NamedTuple

from acmctl.signals.code_mode import script_output
from acmctl.trace.model import Segment, cached_on_segment

HEADER_LENGTH = 1000  # characters in which a harness says how things stand
_STARTED = re.compile(  # a search for a line end is far quicker than one for ^
    r"\n(?:Command [^\n]{0,100}?background(?:ed by user)? (?:with |\()ID:|\w+ launched in background\. Task ID:"
    r'|Monitor started \(task|Async agent launched successfully\.[^\n]*\nagentId:|(?<=\A\n)\{"agent_id": ?"'
    r"|(?P<session>Process running with session ID)|(?P<detached>Command moved to background \(PID:))"
    r"\s*(?P<id>[\w-]{1,80})"
)
_HEADER = re.compile(r"\A(?:Command: |Chunk ID: |Exit code: |Wall time: ).*?^Output:[\n ]", re.DOTALL | re.MULTILINE)
_FOOTER = re.compile(r"\n(?:<shellId: [^\n]*>|Error: \(none\)\nExit Code: .{0,200})\Z", re.DOTALL)


class RunningTask(NamedTuple):
    """Work that goes on after its call has returned."""

    id: str
    is_session: bool
    """The call only stopped waiting, and the agent polls for the rest of its output."""
    is_end_announced: bool
    """The harness reports its end without being asked."""


@cached_on_segment
def running_task(result: Segment) -> RunningTask | None:
    """Return the task that a result says is still running, or None if its work has ended."""
    script = script_output(result)
    if session := script.running if script else result.running_session:
        return RunningTask(session, is_session=True, is_end_announced=False)
    # The same words further down are the output of a command, such as one that prints a log.
    header = result.text[:HEADER_LENGTH].partition("Process exited")[0].partition("\nOutput:\n")[0]
    if script or not (found := _STARTED.search("\n" + header)):
        return None
    return RunningTask(found["id"], bool(found["session"]), not (found["session"] or found["detached"]))


def poll_found_it_running(result: Segment) -> bool:
    """True if the answer to a poll of a background task says that the task has not ended."""
    return "<status>running" in result.text[:400]


def command_output(result: Segment) -> str:
    """Return what a command printed, without the lines that the harness put before and after it."""
    header = _HEADER.match(result.text)
    return _FOOTER.sub("", result.text[header.end() :] if header else result.text)
