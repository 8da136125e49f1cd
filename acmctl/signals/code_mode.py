"""Codex's code mode, in which the model calls one tool, `exec`, with a script that calls the others."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

from acmctl.signals.javascript import ScriptCall, calls_in
from acmctl.trace.jsontext import get, loads, strings, text_at
from acmctl.trace.model import Body, Segment, cached_on_segment

_HEADER = re.compile(
    r"Script (?:completed|(?P<failed>failed|terminated)|running with cell ID (?P<cell>\S+))\n.*\nOutput:\n?"
)
_ERROR = "Script error:\n"
_SILENT = ("apply_patch", "update_plan")  # they return `{}`, or throw


class Printed(NamedTuple):
    """One thing that a script printed. Only a command's whole result has more than a text."""

    text: str
    exit_code: int | None = None
    session: str = ""
    """The id of a command that is still running."""


class ScriptOutput(NamedTuple):
    printed: list[Printed]
    error: str
    """Why it stopped early, if it did."""
    cell: str
    """The id of a script that is still running."""

    @property
    def exit_code(self) -> int | None:
        """That of the first command that failed."""
        return max((one.exit_code for one in self.printed if one.exit_code is not None), key=bool, default=None)

    @property
    def running(self) -> str:
        """The id by which the agent asks for the rest."""
        return self.cell or next((one.session for one in self.printed if one.session), "")


@cached_on_segment
def script_calls(call: Segment) -> Sequence[ScriptCall]:
    """The calls in a script. Empty for any other segment."""
    return calls_in(call.arguments) if call.tool == "exec" and isinstance(call.arguments, str) else ()


def tool_calls(call: Segment) -> Sequence[ScriptCall]:
    """The calls in a script, or else the call itself."""
    return script_calls(call) or [ScriptCall(call.tool, call.arguments)]


def polled(result: Segment) -> str:
    """The id of the running command or script that the result's call asked after."""
    calls = tool_calls(result.partner) if result.partner else ()
    ids = (get(call.arguments, key) for call in calls for key in ("session_id", "cell_id"))
    return str(next(filter(None, ids), ""))


def script_output(result: Segment) -> ScriptOutput | None:
    """What came of a script, or of a wait for one. None for any other segment."""
    return _output(result) if result.kind == "result" and result.tool_name in ("exec", "wait") else None


@cached_on_segment
def _output(result: Segment) -> ScriptOutput | None:
    texts = [body.value for body in result.bodies if isinstance(body.value, str)]
    if not (header := _HEADER.match(texts[0]) if texts else None):
        return None
    texts[0] = texts[0][header.end() :]
    error = header[0].partition("\n")[0] if header["failed"] else ""
    if error and _ERROR in texts[-1]:
        texts[-1], _, error = texts[-1].rpartition(_ERROR)
    printed = [one for text in texts if text not in ("", "{}") for one in _printed(text)]
    return ScriptOutput(printed, error, header["cell"] or "")


def _printed(text: str) -> list[Printed]:
    with contextlib.suppress(ValueError, RecursionError):
        if '"wall_time_seconds"' in text and (results := list(_command_results(loads(text)))):
            return results
    return [Printed(text)]


def _command_results(value: Any) -> Iterator[Printed]:
    """A script may print them in a list, under names, or as `Promise.allSettled` wraps them."""
    if get(value, "wall_time_seconds") is not None:
        code = value.get("exit_code")
        yield Printed(
            text_at(value, "output"), code if isinstance(code, int) else None, str(value.get("session_id") or "")
        )
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _command_results(inner)


class ScriptUnfolder:
    """Reads results in order, and gives a script's as those of the calls in it, had they been made directly.

    These have the ids of the segments that they come from, but are in no thread: they serve to report, not to cut.
    """

    def __init__(self) -> None:
        self._running: dict[str, tuple[Segment, list[Printed]]] = {}

    def results(self, result: Segment) -> list[Segment]:
        if not (result.partner and (output := script_output(result))):
            return [result]
        waited = self._running.pop(polled(result), None) if result.tool_name == "wait" else None
        script, earlier = waited or (result.partner, [])
        if output.cell:
            self._running[output.cell] = script, earlier + output.printed
            return []
        paired = _paired(list(script_calls(script)), earlier + output.printed, output.error)
        return [_direct(script, result, *pair) for pair in paired] or [result]


def unfolded(segments: Iterable[Segment]) -> list[Segment]:
    """The segments, with each result as `ScriptUnfolder` gives it."""
    unfolder = ScriptUnfolder()
    return [one for segment in segments for one in unfolder.results(segment)]


def _paired(calls: list[ScriptCall], printed: list[Printed], error: str) -> Iterator[tuple[ScriptCall, Printed, bool]]:
    """Each call that is known to have run, with its output, and whether it threw."""
    whole = [one for one in printed if one.exit_code is not None or one.session]
    printed = whole if len(whole) == len(_speaking(calls)) > 0 else printed  # without the headings between them
    thrower = next((index for index, call in enumerate(calls) if call.tool in error), None)
    culprit = ScriptCall("exec", None) if thrower is None else calls[thrower]
    if error:
        calls = calls[: max(_speaking(calls)[: len(printed)], default=-1) + 1 if thrower is None else thrower]
    all_spoke = len(_speaking(calls)) == len(printed)
    calls = [call for call in calls if call.certain or (all_spoke and call.tool not in _SILENT)]
    speaking = _speaking(calls)
    outputs = dict(zip(speaking, printed, strict=False)) if len(speaking) == len(printed) else {}
    for index, call in enumerate(calls):
        if index in outputs or index not in speaking:
            yield call, outputs.get(index, Printed("")), False
        elif index == speaking[-1]:  # their outputs cannot be told apart
            both = ScriptOutput(printed, "", "")
            text = "\n".join(one.text for one in printed)
            yield _as_one([calls[at] for at in speaking]), Printed(text, both.exit_code, both.running), False
    if error:
        yield culprit, Printed(error), True


def _speaking(calls: list[ScriptCall]) -> list[int]:
    return [index for index, call in enumerate(calls) if call.tool not in _SILENT]


def _as_one(calls: list[ScriptCall]) -> ScriptCall:
    """Commands that ran in one folder are as the lines of one command."""
    commands = [text_at(call.arguments, "cmd") for call in calls]
    if all(commands) and len({text_at(call.arguments, "workdir") for call in calls}) == 1:
        return calls[0]._replace(arguments={**calls[0].arguments, "cmd": "\n".join(commands)})
    return calls[0] if len(calls) == 1 else ScriptCall("exec", None)


def _direct(script: Segment, whole: Segment, made: ScriptCall, output: Printed, threw: bool) -> Segment:
    call, result = copy(script), copy(whole)
    call.tool, call.arguments, call.partner, call.memo = made.tool, made.arguments, result, {}
    call.bodies = script.bodies if made.arguments is None else [Body((), made.arguments, list(strings(made.arguments)))]
    # A command that is still running says so in the words of the direct tool.
    header = f"Wall time: \nProcess running with session ID {output.session}\nOutput:\n" if output.session else ""
    text = header + output.text
    result.bodies, result.partner, result.memo = [Body((), text, [((), text)])], call, {}
    result.exit_code, result.failed = output.exit_code, threw
    return result
