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
_TOOLS_WITHOUT_OUTPUT = ("apply_patch", "update_plan")  # they return `{}`, or throw


class Printed(NamedTuple):
    """One thing that a script printed. Only a command's whole result has more than a text."""

    text: str
    exit_code: int | None = None
    session: str = ""
    """The id of a command that is still running."""


class ScriptOutput(NamedTuple):
    """What a script printed, and whether it failed or is still running."""

    printed: list[Printed]
    error: str
    """Why it stopped early, if it did."""
    cell: str
    """The id of a script that is still running."""

    @property
    def exit_code(self) -> int | None:
        """Return the exit code of the first command that failed, 0 if none did, or None if no code was printed."""
        return max((one.exit_code for one in self.printed if one.exit_code is not None), key=bool, default=None)

    @property
    def running(self) -> str:
        """Return the id of the script or command that is still running, or an empty string."""
        return self.cell or next((one.session for one in self.printed if one.session), "")


@cached_on_segment
def script_calls(call: Segment) -> Sequence[ScriptCall]:
    """Return the calls in a script, or nothing if the segment is not a script."""
    return calls_in(call.arguments) if call.tool == "exec" and isinstance(call.arguments, str) else ()


def tool_calls(call: Segment) -> Sequence[ScriptCall]:
    """Return the calls in a script, or else the call itself."""
    return script_calls(call) or [ScriptCall(call.tool, call.arguments)]


def polled_id(result: Segment) -> str:
    """Return the id of the running command or script whose output the result's call asked for, or an empty string."""
    calls = tool_calls(result.partner or result)
    ids = (get(call.arguments, key) for call in calls for key in ("session_id", "cell_id", "task_id", "bash_id"))
    return str(next(filter(None, ids), ""))


def script_output(result: Segment) -> ScriptOutput | None:
    """Return the parsed result of a script or of a wait for one, or None for any other segment."""
    return _parse_script_output(result) if result.kind == "result" and result.tool_name in ("exec", "wait") else None


@cached_on_segment
def _parse_script_output(result: Segment) -> ScriptOutput | None:
    """Return the parsed result, or None if it does not start with a script's header."""
    texts = [body.value for body in result.bodies if isinstance(body.value, str)]
    if not (header := _HEADER.match(texts[0]) if texts else None):
        return None
    texts[0] = texts[0][header.end() :]
    error = header[0].partition("\n")[0] if header["failed"] else ""
    if error and _ERROR in texts[-1]:
        texts[-1], _, error = texts[-1].rpartition(_ERROR)
    printed = [one for text in texts if text not in ("", "{}") for one in _parse_printed(text)]
    return ScriptOutput(printed, error, header["cell"] or "")


def _parse_printed(text: str) -> list[Printed]:
    """Return the command results in a printed text, or else the text itself as one item."""
    with contextlib.suppress(ValueError, RecursionError):
        if '"wall_time_seconds"' in text and (results := list(_command_results(loads(text)))):
            return results
    return [Printed(text)]


def _command_results(value: Any) -> Iterator[Printed]:
    """Yield the command results in a JSON value: in a list, under names, or as `Promise.allSettled` wraps them."""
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
        """Return one result for each call of a finished script, none for a running one, or else the segment itself."""
        if not (result.partner and (output := script_output(result))):
            return [result]
        waited = self._running.pop(polled_id(result), None) if result.tool_name == "wait" else None
        script, earlier = waited or (result.partner, [])
        if output.cell:
            self._running[output.cell] = script, earlier + output.printed
            return []
        paired = _pair_calls_with_output(list(script_calls(script)), earlier + output.printed, output.error)
        return [_as_direct_result(script, result, *pair) for pair in paired] or [result]


def unfolded(segments: Iterable[Segment]) -> list[Segment]:
    """Return the segments, with each script's result replaced by the results of the calls in that script."""
    unfolder = ScriptUnfolder()
    return [one for segment in segments for one in unfolder.results(segment)]


def _pair_calls_with_output(
    calls: list[ScriptCall], printed: list[Printed], error: str
) -> Iterator[tuple[ScriptCall, Printed, bool]]:
    """Yield each call that is known to have run, with its output and whether it threw."""
    command_results = [one for one in printed if one.exit_code is not None or one.session]
    if len(command_results) == len(_indexes_with_output(calls)) > 0:
        printed = command_results  # without the headings that the script printed between them
    thrower = next((index for index, call in enumerate(calls) if call.tool in error), None)
    culprit = ScriptCall("exec", None) if thrower is None else calls[thrower]
    if error:  # only the calls before it have run
        last_that_printed = max(_indexes_with_output(calls)[: len(printed)], default=-1)
        calls = calls[: last_that_printed + 1 if thrower is None else thrower]
    all_printed = len(_indexes_with_output(calls)) == len(printed)
    calls = [call for call in calls if call.certain or (all_printed and call.tool not in _TOOLS_WITHOUT_OUTPUT)]
    with_output = _indexes_with_output(calls)
    outputs = dict(zip(with_output, printed, strict=False)) if len(with_output) == len(printed) else {}
    for index, call in enumerate(calls):
        if index in outputs or index not in with_output:
            yield call, outputs.get(index, Printed("")), False
        elif index == with_output[-1]:  # their outputs cannot be told apart
            both = ScriptOutput(printed, "", "")
            text = "\n".join(one.text for one in printed)
            yield _merge_calls([calls[at] for at in with_output]), Printed(text, both.exit_code, both.running), False
    if error:
        yield culprit, Printed(error), True


def _indexes_with_output(calls: list[ScriptCall]) -> list[int]:
    """Return the indexes of the calls whose tools return output."""
    return [index for index, call in enumerate(calls) if call.tool not in _TOOLS_WITHOUT_OUTPUT]


def _merge_calls(calls: list[ScriptCall]) -> ScriptCall:
    """Return one call that stands for all. Commands that ran in one folder become the lines of one command."""
    commands = [text_at(call.arguments, "cmd") for call in calls]
    if all(commands) and len({text_at(call.arguments, "workdir") for call in calls}) == 1:
        return calls[0]._replace(arguments={**calls[0].arguments, "cmd": "\n".join(commands)})
    return calls[0] if len(calls) == 1 else ScriptCall("exec", None)


def _as_direct_result(script: Segment, whole: Segment, made: ScriptCall, output: Printed, threw: bool) -> Segment:
    """Return the result, with its call as partner, that `made` would have had outside a script."""
    call, result = copy(script), copy(whole)
    call.tool, call.arguments, call.partner, call.memo = made.tool, made.arguments, result, {}
    call.bodies = script.bodies if made.arguments is None else [Body((), made.arguments, list(strings(made.arguments)))]
    result.bodies, result.partner, result.memo = [Body((), output.text, [((), output.text)])], call, {}
    result.exit_code, result.running_session, result.failed = output.exit_code, output.session, threw
    return result
