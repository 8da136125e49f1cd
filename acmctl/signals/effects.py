"""Which calls changed something outside the workspace, such as a payment, a mail or a push. Those are actions."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from acmctl.policy.compact import CompactPolicy
from acmctl.signals.actions import action, publications
from acmctl.signals.code_mode import script_calls
from acmctl.signals.harness import heading_length
from acmctl.signals.outcomes import outcome
from acmctl.signals.roles import is_conversation_tool, role_of
from acmctl.trace.jsontext import dumps, get, loads, strings, text_at
from acmctl.trace.model import Segment

_HARNESS_TOOL = re.compile(
    r"todo_?(?:write|read)|\w+_todos?(?:_list)?|update_plan|(?:enter|exit)_?plan_?mode|plan_(?:enter|exit)"
    r"|task(?:create|update|stop|_tracker)|spawn_agent|send_input"
    r"|team(?:create|delete)|(?-i:SendMessage)|schedulewakeup|report_intent|tool_suggest|shell|terminal|workflow"
    r"|(?:execute_|run_)?(?:i?python|code)(?:_cell|_interpreter|_execution)?|exec|write_(?:stdin|bash)|bash\w*"
    r"|kill(?:shell|bash)|apply_patch|(?:multi|notebook)_?edit|(?:write|edit|create|delete|move)_(?:file|directory)"
    r"|attempt_completion|\w+_mode_respond|finish|final_answer|\w*task_complete|structuredoutput|lsp",
    re.IGNORECASE,
)
_READS = re.compile(
    r"get|read|list|ls|search|find|grep|rg|glob|fetch|lookup|look|query|retrieve|view|show|describe|inspect|browse|check"
    r"|count|calculate|compute|estimate|validate|preview|extract|think|thinking|wait|sleep|screenshot|snapshot"
    r"|status|info|information|details|history|diff|logs"
)
_CHANGES = re.compile(
    r"add|append|apply|approve|archive|assign|book|buy|cancel|change|charge|clear|close|create|delete|deploy|drop|edit"
    r"|insert|invite|mark|merge|modify|move|pay|place|post|publish|purge|push|put|refund|remove|rename|replace|reply"
    r"|reset|save|schedule|send|set|share|submit|transfer|update|upload|upsert|write|checkin|checkout"
)
_WORD = re.compile(r"[Cc]heck[_-]?(?:[Ii]n|[Oo]ut)(?![a-z])|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WRITING_REQUEST = re.compile(r"\s*(?:(POST|PUT|PATCH|DELETE)$|(?i:(insert) into|(update) \S+ set|(delete) from) )")
_DECLINED = re.compile(
    r'\s*(?:Error\b|\{\s*"(?:error": ?+(?!null|false|""|0)|(?:ok|success)": ?false|status": ?"(?:error|fail)))'
)
_ID_KEY = re.compile(r"(?:^|[_-])(?:id|key|number|name|email)s?$|[a-z](?:Id|ID|Key|Number)s?$")
_ID = re.compile(r"\w+(?:[.@-]\w+)*")
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{4,}")


class ActionLog:
    """Collects the calls that changed something outside the workspace. A tool counts unless known to only read."""

    def __init__(self, policy: CompactPolicy) -> None:
        self.done: dict[Segment, list[str]] = {}
        """The result of each action that succeeded, with its tool's name, or with commands such as `git push`."""
        self.results: list[Segment] = []
        """The keys of `done` as a list, which can be searched by position."""
        self._policy = policy
        self._read_only: dict[str, bool] = {}
        self._by_id: dict[str, list[Segment]] = defaultdict(list)

    def add(self, segment: Segment) -> None:
        """Record a result if its call was a successful action, or learn from tool schemas which tools only read."""
        if segment.kind == "schemas" and "readOnlyHint" in segment.seen():
            with contextlib.suppress(ValueError, RecursionError):
                self._read_only.update(_read_only_hints(loads(segment.seen())))
        elif segment.kind == "result" and (names := self._action_names(segment)) and _succeeded(segment):
            self.done[segment] = names
            self.results.append(segment)
            for name in _record_ids(_tool_call(segment)[1]):
                self._by_id[name].append(segment)

    def changing(self, result: Segment) -> Iterator[Segment]:
        """Yield the later actions on the records that a result shows, which are known by their ids."""
        if self._by_id and not action(result).paths:
            named = dict.fromkeys(_ID.findall(f"{(result.partner or result).seen()} {result.seen()}"))
            yield from (done for name in named for done in self._by_id.get(name, ()) if done.index > result.index)

    def _action_names(self, result: Segment) -> list[str]:
        """Return the names of what the call did outside the workspace, if anything."""
        call, done = result.partner or result, action(result)
        tool, arguments = _tool_call(result)
        if self._declared_to_act(tool) is False:
            return []
        if scripted := script_calls(call):
            return publications(done.command) + [
                c.tool for c in scripted if self._tool_acts(c.tool, "other" if "__" in c.tool else "run")
            ]
        if self._tool_acts(tool, "run" if done.command else done.verb):
            return [tool]
        if done.command or done.paths:
            return publications(done.command)
        requests = (_WRITING_REQUEST.match(text) for _, text in strings(arguments))
        return [f"{tool} {found[found.lastindex or 0]}" for found in requests if found][:1]

    def _declared_to_act(self, tool: str) -> bool | None:
        """Return whether the policy, or else the tool's MCP annotations, say that it acts, or None if neither says."""
        if (acts := self._policy.acts(tool)) is not None:
            return acts
        read_only = self._read_only.get(tool, self._read_only.get(tool.rpartition("__")[2]))
        return None if read_only is None else not read_only

    def _tool_acts(self, tool: str, verb: str) -> bool:
        """True if the tool changes something outside the workspace. `verb` is what its arguments suggest it does."""
        if (declared := self._declared_to_act(tool)) is not None:
            return declared
        server, _, name = tool.rpartition("__")
        if not tool or (server in ("", "developer") and (_HARNESS_TOOL.fullmatch(name) or is_conversation_tool(name))):
            return False
        if name == "recall":  # alone it reads a memory, while `recall_message` acts
            return False
        words = [re.sub("[_-]", "", word.lower()) for word in _WORD.findall(name)]
        if not any(map(_CHANGES.fullmatch, words)) and verb in ("run", "edit", "write"):
            return False
        if verb in ("edit", "write") and not server:
            return not {"send", "post", "upload", "publish"}.isdisjoint(words)
        reads = next((place for place, word in enumerate(words) if _READS.fullmatch(word)), None)
        if reads is None:
            return True
        joined = not {"and", "or"}.isdisjoint(words)  # get_or_create acts, and get_refund does not
        return any(map(_CHANGES.fullmatch, words if joined else words[:reads]))


def _tool_call(result: Segment) -> tuple[str, Any]:
    """Return the tool and the arguments of a result's call, looking inside Cline's wrapper for MCP tools."""
    call = result.partner or result
    if call.tool == "use_mcp_tool":
        with contextlib.suppress(ValueError, RecursionError):
            return text_at(call.arguments, "tool_name"), loads(text_at(call.arguments, "arguments") or "{}")
    return call.tool, call.arguments


def _succeeded(result: Segment) -> bool:
    """True if the result shows neither a refusal nor a failure of its call."""
    if role_of(result) == "refusal" or result.failed or outcome(result).exit_code:
        return False
    if action(result).command:  # the tests that ran beside a push may have failed
        return True
    values = (body.value for body in result.bodies[result.call_bodies :])
    answer = "\n".join(value if isinstance(value, str) else dumps(value) for value in values)
    return not (outcome(result).failed or _DECLINED.match(answer, heading_length(answer)))


def _read_only_hints(value: Any) -> Iterator[tuple[str, bool]]:
    """Yield each tool that has MCP's `readOnlyHint`, with its value."""
    if isinstance(hint := get(value, "annotations", "readOnlyHint"), bool):
        yield text_at(value, "name") or text_at(value, "function", "name"), hint
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _read_only_hints(inner)


def _record_ids(arguments: Any) -> set[str]:
    """Return the arguments that identify a record, judging by their keys or by their mix of letters and digits."""
    given = arguments.items() if isinstance(arguments, dict) else ()
    values = ((key, str(one)) for key, value in given for one in (value if isinstance(value, list) else [value]))
    named = (text.lstrip("#") for key, text in values if len(text) < 80 and (_ID_KEY.search(key) or _CODE.match(text)))
    return set(filter(_ID.fullmatch, named))
