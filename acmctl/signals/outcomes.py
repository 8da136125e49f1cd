"""How a call ended, and the lines of its output that say why."""

import re
from enum import IntEnum
from typing import NamedTuple

from acmctl.signals.actions import action, prints_file, script_actions
from acmctl.signals.code_mode import script_calls, script_output
from acmctl.signals.shell import split
from acmctl.trace.jsontext import get
from acmctl.trace.model import Segment, cached_on_segment


class Sign(IntEnum):
    """What a line of output is evidence of, the most telling first."""

    EXIT = 0
    TEST = 1
    ERROR = 2
    TALLY = 3
    FRAME = 4


_EXIT = re.compile(
    r"^(?:<returncode>|(?:\[The command completed with |<shellId: \S+ completed with |\[ERROR\] )?[Ee]xit [Cc]ode:? "
    r"|Command executed in terminal [^\n]{0,300}?Exit code: |Command failed with exit code "
    r"|Command executed successfully \(exit code "
    r"|\(?(?:Process|Command) exited with code )(-?\d{1,9})\b",
    re.MULTILINE,
)
_EXIT_FIELDS = ("exit_code", "exitCode", "returncode")
_WRAPPED_EXIT = re.compile(rf'"(?:{"|".join(_EXIT_FIELDS)})": ?(-?\d{{1,9}})\b[^{{]*$')
_SIGNS = {
    Sign.TEST: (
        r"(?:FAILED|ERROR) \S+(?:::|\.py\b)|\S+::\S+ (?:FAILED|ERROR)|_{3,} \S.* _{3,}$",  # pytest
        r"(?:FAIL|ERROR): \w+ \(",  # unittest
        r"--- FAIL: |FAIL\s+\S",  # go test, jest, vitest
        r"● \S|[✕×✗] \S|\(fail\) |not ok \d",  # jest, vitest, bun, TAP
        r"test \S+ \.\.\. FAILED|---- \S+ stdout ----",  # cargo
    ),
    Sign.ERROR: (
        r"E {2,}\S|[\w.]*(?:Error|Exception|DoesNotExist)(?: \[\w+\])?(?::\s(?!\(none\)$)|$)",
        r"panic: |thread '.*panicked at|fatal(?: error)?: |error(?:\[\w+\])?: |npm (?:ERR!|error) |make.*: \*\*\* ",
        r"\S+?[:(]\d+(?:[:,]\d+)?\)?(?::| -) (?:fatal )?error\b|\S+\.go:\d+:\d+: ",  # compilers
        r"(?:(?:line \d+|\S+): ){1,3}(?:command not found|Permission denied)|Segmentation fault|<tool_use_error>",
    ),
    Sign.TALLY: (r"(?:=+ |Tests:? +)?[1-9]\d* fail(?:ed)?\b|FAILED \(|test result: FAILED|Found [1-9]\d* errors?",),
    Sign.FRAME: (
        r"Traceback \(most recent|File \".+\", line \d+|\S+\.\w{1,4}:\d+:(?: |$)|> {3,}\S",
        r"at \S.*:\d+:\d+\)?$|❯ \S+:\d+|--> \S+:\d+|/\S+\.go:\d+|(?:Expected|Received|expected|actual|left|right) *: ",
    ),
}
_SIGN = re.compile(
    r"\n[ \t]{0,24}+(?:" + "|".join(f"(?P<{sign.name}>{'|'.join(forms)})" for sign, forms in _SIGNS.items()) + ")",
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LIBRARY = re.compile(r"site-packages|dist-packages|node_modules|node:internal|/usr/(?:local/)?(?:lib|go)/|/rustc/")
_LOG_VIEWERS = (
    ("journalctl",),
    ("docker", "logs"),
    ("docker", "compose", "logs"),
    ("docker-compose", "logs"),
    ("kubectl", "logs"),
)
_FILTERS = ("grep", "rg", "head", "tail", "sed")
_WIDTH = 300  # characters of a line that are looked at


class FailureLine(NamedTuple):
    """A line of output that is evidence of a failure."""

    sign: Sign
    text: int
    """Which of the segment's texts holds it."""
    start: int
    line: str


class Outcome(NamedTuple):
    """Whether a call failed, with its exit code and the lines that show the failure."""

    failed: bool
    exit_code: int | None
    evidence: tuple[FailureLine, ...] = ()
    logged: bool = False
    """The failure is one that a log tells of. The command that showed the log worked."""


@cached_on_segment
def outcome(result: Segment) -> Outcome:
    """Return how the call behind a result ended.

    A run that prints failures has failed whatever its exit code, because most runs are piped through `tail`.
    """
    code, evidence = result.exit_code, []
    verb = action(result).verb
    for index, text in enumerate(result.texts):
        if exit_line := _EXIT.search(text, 0, 400) or _EXIT.search(text, max(len(text) - 400, 0)):
            code = int(exit_line[1]) if code is None else code
            evidence.append(FailureLine(Sign.EXIT, index, exit_line.start(), exit_line[0]))
    script = script_output(result)
    code = script.exit_code if script and script.exit_code is not None else code
    code = _exit_field(result) if code is None else code
    declared = result.failed or bool(code) or bool(script and script.error)
    flagged = declared or result.text.startswith(("Error", "error:", "[ERROR] "))
    if (
        flagged
        or verb == "run"
        or (verb == "other" and code is not None)
        or _is_poll_result(result)
        or (script and _script_ran_program(result))
    ):
        evidence += [found for index, text in enumerate(result.texts) for found in find_evidence(text, index)]
    printed = any(Sign.EXIT < found.sign < Sign.FRAME for found in evidence)
    if not printed and (not flagged or (verb == "search" and code == 1)):  # grep's 1 means that nothing matched
        return Outcome(False, code)
    tests = any(found.sign in (Sign.TEST, Sign.TALLY) for found in evidence)  # such a log is a check's own output
    logged = not (declared or tests) and _shows_log(action(result).command)
    return Outcome(True, code, tuple(evidence), logged)


def _exit_field(result: Segment) -> int | None:
    """Return the exit code in a result that is an object or an object's JSON, or None."""
    for body in result.bodies[result.call_bodies :]:
        if body.encoded and (wrapped := _WRAPPED_EXIT.search(body.value[-200:])):
            return int(wrapped[1])
        for fields in (body.value, get(body.value, "json")):  # Bedrock's block has it under that key
            for name in _EXIT_FIELDS:
                if type(code := get(fields, name)) is int:
                    return code
    return None


def find_evidence(text: str, index: int = 0) -> list[FailureLine]:
    """Return the lines of a text that show a failure. `index` is the text's index in its segment."""
    lines = text.splitlines(keepends=True)
    shown = "\n" + "\n".join([line[:_WIDTH].rstrip() for line in lines])
    shown = _COLOUR.sub("", shown) if "\x1b" in shown else shown
    found: list[FailureLine] = []
    number = start = position = 0
    for match in _SIGN.finditer(shown):
        passed = shown.count("\n", position, match.start())
        start += sum(map(len, lines[number : number + passed]))
        number, position = number + passed, match.start()
        sign, line = Sign[str(match.lastgroup)], _COLOUR.sub("", lines[number][:_WIDTH]).strip()
        if sign != Sign.FRAME or not _LIBRARY.search(line):
            found.append(FailureLine(sign, index, start, line))
    return found


def _shows_log(line: str) -> bool:
    """True if the line only prints a file or a service's log, perhaps through filters."""
    commands = [command for command in split(line) if not command.starts("cd")]
    if not commands or any(word.endswith(".output") for word in commands[0].words):  # a background command's own
        return False
    first, *rest = commands
    shows = prints_file(first) or any(first.starts(*viewer) for viewer in _LOG_VIEWERS)
    return shows and all(command.after == "|" and command.words[0] in _FILTERS for command in rest)


def _is_poll_result(result: Segment) -> bool:
    """True if the result holds output of a command that was started earlier."""
    return result.tool_name in ("write_stdin", "BashOutput", "TaskOutput", "read_bash")


def _script_ran_program(result: Segment) -> bool:
    """True if a script's result holds the output of a program, whatever else the script did."""
    calls = script_calls(result.partner) if result.partner else ()
    runs = any(done.verb == "run" for done in script_actions(result.partner)) if result.partner else False
    return runs or result.tool_name == "wait" or any(call.tool == "write_stdin" for call in calls)
