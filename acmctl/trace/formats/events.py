"""acmctl's own plain format, for people who log by hand. It is forgiving about names."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import SPEAKER_KEYS, Episode, is_conversation
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import DELETE, Edits, Path, get, strings, text_at
from acmctl.trace.model import Record, Segment

LogLine = dict[str, Any]

# Names are compared in lower case, without separators: `exit_code`, `exitCode` and `Exit-Code` are one.
_SPELLINGS: dict[Kind, str] = {
    "system": "system systemprompt systemmessage instructions",
    "developer": "developer",
    "user": "user human customer usermessage userinput userprompt humanmessage prompt request task question",
    "reply": "assistant ai agent model bot gpt llm assistantmessage assistantresponse agentmessage agentresponse"
    " aimessage llmresponse reply answer finalanswer response",
    "reasoning": "reasoning thinking thought",
    "call": "toolcall tooluse toolstart call action functioncall command",
    "result": "tool toolresult tooloutput toolresponse toolend toolerror result observation output function"
    " functionresult functionresponse commandoutput commandresult error",
    "document": "document doc retrieval retrieved retrieveddocument",
    "memory": "memory memoryread",
    "summary": "summary",
    "harness": "harness log note",
}
_KINDS = {name: kind for kind, names in _SPELLINGS.items() for name in names.split()}
_FIELDS = {
    "speaker": SPEAKER_KEYS,
    "content": ("content", "text", "message", "msg", "value", "body", "output", "result", "response", "observation"),
    "streams": ("stdout", "stderr", "error", "traceback"),
    "command": ("command", "cmd"),
    "arguments": ("arguments", "args", "input", "toolinput", "parameters", "params", "path", "filepath", "file", "url"),
    "tool": ("tool", "toolname", "name"),
    "id": ("toolcallid", "callid", "tooluseid"),
    "exit_code": ("exitcode", "returncode", "exitstatus", "exit", "rc"),
    "status": ("status", "iserror", "success", "ok"),
    "bookkeeping": ("timestamp", "time", "ts", "date", "datetime", "createdat", "cwd", "meta", "metadata", "acm"),
}
_FIELD_OF = {name: field for field, names in _FIELDS.items() for name in names}
_FAILURES = {
    "status": ("error", "failed", "failure", "fail", "timeout"),
    "iserror": ("true",),
    "success": ("false",),
    "ok": ("false",),
} | dict.fromkeys(SPEAKER_KEYS, ("error", "toolerror"))
_CHAT_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_OTHER_FORMATS = ("tool_calls", "function_call", "toolCalls", "parts", "parentId")
_BLANK = re.compile(r"\s")
_CALL_FIELDS = {  # further names, on a line that runs a tool: Letta Code's `argsText`, `resultText` and `resultOk`
    "ok": re.compile(r"(?:result|tool)(?:ok|success)"),
    "result": re.compile(
        r"(?:tool|call|function)?(?:result|output|response|observation|return)(?:text|content|value|json|data)?"
    ),
    "arguments": re.compile(r"(?:tool|call|function)?(?:args|arguments|input|params|parameters)(?:text|json)?"),
}
_ENCODED_MESSAGES = re.compile(r'\s*\[\s*\{.*?"(?:role|from)":\s*"(?:user|human|assistant|ai|gpt)"', re.DOTALL)


class Events(Format):
    name = "events"

    def recognises(self, episode: Episode) -> bool:
        """True if most records with text name a speaker, some are not chat messages, and none is another format's."""
        events = [r.value for r in episode.records if isinstance(r.value, dict) and not is_memory_write(r.value)]
        if all(map(_is_chat_message, events)) or any(map(_is_other_format, events)):
            return False
        if self.revision > 1 and any(map(_is_dataset_row, events)):
            return False
        known = [event for event in events if _event_kind(event)]
        unknown = [event for event in events if not _event_kind(event) and _keys_for(event, "content")]
        keyed = {_KINDS.get(_normalised(key)) for event in known for key in event}
        if (
            not any(_keys_for(event, "speaker") or _runs_tool(event) for event in known)
            and not {"user", "reply"} <= keyed
        ):
            return False  # a table with a column named `user`
        return len(known) >= len(unknown) and not all(map(_is_chat_message, known)) and any(map(_event_segments, known))

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of one log line. A line that writes a memory has none."""
        if not isinstance(record.value, dict) or is_memory_write(record.value):
            return []
        record.reply = record
        if self.revision > 1 and (names := _usual_names(record.value)):
            return _segments_with_names(record.value, names)
        return _event_segments(record.value)

    def cross_reference(self, episode: Episode) -> None:
        """Pair calls and results by a plain `id`, and mark SWE-agent's command output as results.

        An `id` pairs a call only if a result repeats it, because many logs number every line.
        """
        if episode.wrapper and self.revision > 1 and _is_swe_agent_row(episode.wrapper.value):
            answered = False
            for segment in (segment for record in episode.records for segment in record.segments):
                segment.kind = "result" if answered and segment.kind == "user" else segment.kind
                answered |= segment.by_agent
        halves = [(s, parts.identifier(get(r.value, "id"))) for r in episode.records for s in r.segments]
        calls = {s.call_id or own for s, own in halves if s.kind == "call"}
        shared = calls & {s.call_id or own for s, own in halves if s.kind == "result"}
        for segment, own in halves:
            if segment.call_id == "" and own in shared:
                segment.call_id = own
            elif segment.kind == "result" and segment.arguments and segment.call_id and segment.call_id not in calls:
                segment.call_id = None  # the line holds its call too

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that empty a dropped field instead of removing it, since a line is read by its fields."""
        homes = {record.path for record in kept if not record.essential}
        return {path: "" for path, value in edits.items() if value in (None, DELETE) and path[:-1] in homes}


def _event_segments(event: LogLine) -> list[Segment]:
    """Return the segments of one log line: a message, a call, a result, or a call with its result."""
    kind, contents, others = _event_kind(event), _keys_for(event, "content", "streams"), _other_text_keys(event)
    arguments = _keys_for(event, "command", "arguments")
    ended = bool(_keys_for(event, "exit_code"))
    if kind == "call" and not ended and not (arguments and contents):
        return [_call_segment(event, arguments + contents + others)]
    if kind in ("call", "result"):
        asked, answered = (arguments + others, contents) if contents or arguments else ([], others)
        found = _result_segments(event, asked, answered)
        found[0].call_id = None if kind == "call" else found[0].call_id  # it is its own call
        return found
    if _runs_tool(event) and ended:
        return _result_segments(event, arguments + others, contents)
    if _runs_tool(event) and arguments:
        return [*_text_segments(event, kind, others + contents), _call_segment(event, arguments)]
    return _text_segments(event, kind, others + contents + arguments) if kind or contents else []


def _usual_names(event: LogLine) -> dict[str, str]:
    """Return a map from the unusual field names of a call or result to the usual names that the line lacks."""
    names: dict[str, str] = {}
    for key in (key for key in event if _normalised(key) not in _FIELD_OF and event[key] is not None):
        for usual, spelling in _CALL_FIELDS.items():
            if spelling.fullmatch(_normalised(key)) and usual not in event and usual not in names.values():
                names[key] = usual
    return names if names and _event_kind(event) in ("call", "result") else {}


def _segments_with_names(event: LogLine, names: dict[str, str]) -> list[Segment]:
    """Return the line's segments as if its fields were renamed by `names`, with paths to the real fields."""
    own: dict[str | int, str] = {usual: key for key, usual in names.items()}

    def restored(path: Path) -> Path:
        """Return the path with the line's own name for its first key."""
        return (own.get(path[0], path[0]), *path[1:]) if path else path

    found = _event_segments({names.get(key, key): value for key, value in event.items()})
    for segment in found:
        segment.path = restored(segment.path)
        segment.bodies = [body._replace(path=restored(body.path)) for body in segment.bodies]
    return found


def _text_segments(event: LogLine, kind: Kind | None, keys: list[str]) -> list[Segment]:
    """Return the segments of the texts under `keys`.

    A key that names a speaker says whose its text is, as in `{"user": "Hi", "assistant": "Hello"}`.
    """
    found = []
    for key in (key for key in event if key in keys):
        named = None if _normalised(key) in _FIELD_OF else _KINDS.get(_normalised(key))
        speaker = named if named and (named == "reasoning" or not _keys_for(event, "speaker")) else kind
        if _normalised(key) in _FIELD_OF or (named and _lacks_speaker_and_content(event)):
            found += parts.content(speaker or "harness", (key,), event[key])
        else:  # it counts for the words in it, so it has no blocks that could go and leave it without any
            found.append(parts.text_segment(speaker or "harness", (key,), parts.json_body((key,), event[key])))
    return found


def _call_segment(event: LogLine, keys: list[str]) -> Segment:
    """Return the segment of the line's tool call, whose arguments are the fields under `keys`."""
    given: dict[str, Any] = {}
    bodies = []
    for key in keys:
        (body,) = (inner := parts.call((), (key,), "", None, event[key])).bodies
        name = "file_path" if _normalised(key) == "filepath" else key.lower()
        given |= inner.arguments if isinstance(inner.arguments, dict) else {name: event[key]}
        bodies.append(body)
    tool, call_id = parts.identifier(_value_for(event, "tool")), parts.identifier(_value_for(event, "id"))
    return Segment("call", (), bodies, tool, call_id, given, by_agent=True)


def _result_segments(event: LogLine, arguments: list[str], contents: list[str]) -> list[Segment]:
    """Return the segment of the line's result, then its images. `arguments` and `contents` are keys."""
    call = _call_segment(event, arguments)
    outputs = [parts.result((), (key,), None, event[key]) for key in contents]
    bodies = [*call.bodies, *(body for output in outputs for body in output[0].bodies)]
    answer = Segment("result", (), bodies, call.tool, call.call_id, call.arguments or None, _reports_failure(event))
    answer.call_bodies = len(call.bodies)
    if code := re.fullmatch(r"\s*(-?\d{1,9})(?:\.0+)?\s*", str(_value_for(event, "exit_code"))):
        answer.exit_code = int(code[1])
    images = [image for output in outputs for image in output[1:]]
    for image in images:
        image.parent = answer
    return [answer, *images]


def _reports_failure(event: LogLine) -> bool:
    """True if the line's status, type or `error` field says that the tool failed."""
    flags = ((_normalised(key), event[key]) for key in _keys_for(event, "status", "speaker"))
    flagged = any(_normalised(str(value)[:40]) in _FAILURES[key] for key, value in flags)
    return flagged or any(event[key] for key in event if _normalised(key) == "error")


@lru_cache(maxsize=1024)
def _normalised(name: str) -> str:
    """Return a name in lower case, without spaces, underscores, dots or hyphens."""
    return re.sub(r"[\s_.-]", "", name).lower()


def _keys_for(event: LogLine, *fields: str) -> list[str]:
    """Return the line's keys that are spellings of these fields, such as `cmd` for "command"."""
    return [key for key, value in event.items() if value is not None and _FIELD_OF.get(_normalised(key)) in fields]


def _values_for(event: LogLine, field: str) -> list[Any]:
    """Return the line's values for a field, with that of the preferred spelling first."""
    return [
        event[key] for key in sorted(_keys_for(event, field), key=lambda key: _FIELDS[field].index(_normalised(key)))
    ]


def _value_for(event: LogLine, field: str) -> Any:
    """Return the line's value for a field, under its most preferred spelling, or None."""
    return next(iter(_values_for(event, field)), None)


def _lacks_speaker_and_content(event: LogLine) -> bool:
    """True if the line has no speaker, content or output field."""
    return not _keys_for(event, "speaker", "content", "streams")


def _other_text_keys(event: LogLine) -> list[str]:
    """Return the keys of any other name that hold words, since the model may have read them."""
    bare = _lacks_speaker_and_content(event)
    return [
        key
        for key, value in event.items()
        if _normalised(key) not in _FIELD_OF
        and any((bare and _normalised(key) in _KINDS) or _BLANK.search(text) for _, text in strings(value))
    ]


def _runs_tool(event: LogLine) -> bool:
    """True if the line names a command, an exit code or a tool."""
    return bool(_keys_for(event, "command", "exit_code")) or any(
        _normalised(key) != "name" for key in _keys_for(event, "tool")
    )


def _event_kind(event: LogLine) -> Kind | None:
    """Return the kind of segment that the line holds, or None if that is unclear."""
    names = [_normalised(name[:40]) for name in _values_for(event, "speaker") if isinstance(name, str)]
    kinds = [_KINDS[name] for name in names if name in _KINDS]
    if kinds:  # what the user or the system says stays theirs, whatever the log calls it
        return kinds[-1] if kinds[-1] in ("user", "system", "developer") and kinds[0] != "result" else kinds[0]
    if _runs_tool(event):
        return "result" if _keys_for(event, "content", "streams", "exit_code") else "call"
    if names or _keys_for(event, "content") or any(isinstance(value, list) for value in event.values()):
        return None  # beside a list, `task` and `agent` describe a document
    keyed = (_KINDS.get(_normalised(key)) for key, value in event.items() if isinstance(value, str))
    return next((kind for kind in keyed if kind in ("system", "user", "reply")), None)


def is_memory_write(event: LogLine) -> bool:
    """True if the line stores or revokes a memory, and is not a message."""
    keyed = ("key" in event or "scope" in event) and ("value" in event or "content" in event)
    return "role" not in event and (keyed or "revoked_memory_id" in event)


def _is_other_format(event: LogLine) -> bool:
    """True if the line has fields that belong to another trace format."""
    nested = text_at(event, "message", "role")
    return bool(nested) or event.get("type") == "gemini" or any(event.get(key) for key in _OTHER_FORMATS)


def _is_dataset_row(event: LogLine) -> bool:
    """True for a row of a data set, which holds whole conversations and is no event of one."""
    if _keys_for(event, "command") or (_event_kind(event) and _keys_for(event, "speaker", "tool")):
        return False
    return any(
        is_conversation(cell) or (isinstance(cell, str) and _ENCODED_MESSAGES.match(cell)) for cell in event.values()
    )


def _is_swe_agent_row(row: Any) -> bool:
    """True for a row of SWE-agent's data set, in which later user turns are really command output."""
    return is_conversation(get(row, "trajectory")) and row.keys() >= {"instance_id", "exit_status"}


def _is_chat_message(event: LogLine) -> bool:
    """True if the line is an ordinary OpenAI chat message."""
    role = parts.role(event)
    if role not in _CHAT_ROLES or (role == "tool" and "tool_call_id" not in event and "tool_call_ids" not in event):
        return False
    says = "content" in event or not _keys_for(event, "content", "streams")
    return says and not _runs_tool(event) and _event_kind(event) == _KINDS[role]
