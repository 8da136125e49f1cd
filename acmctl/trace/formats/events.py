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
        """Most records with text name a speaker, some are no chat message, and none bears another format's keys."""
        events = [r.value for r in episode.records if isinstance(r.value, dict) and not is_memory_write(r.value)]
        if all(map(_is_chat, events)) or any(map(_is_foreign, events)):
            return False
        if self.revision > 1 and any(map(_is_row, events)):
            return False
        known = [event for event in events if _kind(event)]
        unknown = [event for event in events if not _kind(event) and _keys(event, "content")]
        keyed = {_KINDS.get(_folded(key)) for event in known for key in event}
        if not any(_keys(event, "speaker") or _runs_tool(event) for event in known) and not {"user", "reply"} <= keyed:
            return False  # a table with a column named `user`
        return len(known) >= len(unknown) and not all(map(_is_chat, known)) and any(map(_read, known))

    def segments(self, record: Record) -> list[Segment]:
        if not isinstance(record.value, dict) or is_memory_write(record.value):
            return []
        record.reply = record
        if self.revision > 1 and (names := _usual_names(record.value)):
            return _read_renamed(record.value, names)
        return _read(record.value)

    def cross_reference(self, episode: Episode) -> None:
        """A plain `id` pairs a call only if a result repeats it: many logs number every line."""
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
        """A dropped field stays, empty: which fields a record has decides how the others are read."""
        homes = {record.path for record in kept if not record.essential}
        return {path: "" for path, value in edits.items() if value in (None, DELETE) and path[:-1] in homes}


def _read(event: LogLine) -> list[Segment]:
    kind, contents, others = _kind(event), _keys(event, "content", "streams"), _other_texts(event)
    arguments = _keys(event, "command", "arguments")
    ended = bool(_keys(event, "exit_code"))
    if kind == "call" and not ended and not (arguments and contents):
        return [_call(event, arguments + contents + others)]
    if kind in ("call", "result"):
        asked, answered = (arguments + others, contents) if contents or arguments else ([], others)
        found = _result(event, asked, answered)
        found[0].call_id = None if kind == "call" else found[0].call_id  # it is its own call
        return found
    if _runs_tool(event) and ended:
        return _result(event, arguments + others, contents)
    if _runs_tool(event) and arguments:
        return [*_said(event, kind, others + contents), _call(event, arguments)]
    return _said(event, kind, others + contents + arguments) if kind or contents else []


def _usual_names(event: LogLine) -> dict[str, str]:
    """The usual name of each field of a call or result that has an unusual one, where the line lacks the usual."""
    names: dict[str, str] = {}
    for key in (key for key in event if _folded(key) not in _FIELD_OF and event[key] is not None):
        for usual, spelling in _CALL_FIELDS.items():
            if spelling.fullmatch(_folded(key)) and usual not in event and usual not in names.values():
                names[key] = usual
    return names if names and _kind(event) in ("call", "result") else {}


def _read_renamed(event: LogLine, names: dict[str, str]) -> list[Segment]:
    """The segments of the line as if it had the usual names, with paths that lead to its own."""
    own: dict[str | int, str] = {usual: key for key, usual in names.items()}

    def restored(path: Path) -> Path:
        return (own.get(path[0], path[0]), *path[1:]) if path else path

    found = _read({names.get(key, key): value for key, value in event.items()})
    for segment in found:
        segment.path = restored(segment.path)
        segment.bodies = [body._replace(path=restored(body.path)) for body in segment.bodies]
    return found


def _said(event: LogLine, kind: Kind | None, keys: list[str]) -> list[Segment]:
    """A key that names a speaker says whose its text is, as in `{"user": "...", "assistant": "..."}`."""
    found = []
    for key in (key for key in event if key in keys):
        named = None if _folded(key) in _FIELD_OF else _KINDS.get(_folded(key))
        speaker = named if named and (named == "reasoning" or not _keys(event, "speaker")) else kind
        if _folded(key) in _FIELD_OF or (named and _is_bare(event)):
            found += parts.content(speaker or "harness", (key,), event[key])
        else:  # it counts for the words in it, so it has no blocks that could go and leave it without any
            found.append(parts.said(speaker or "harness", (key,), parts.structure((key,), event[key])))
    return found


def _call(event: LogLine, keys: list[str]) -> Segment:
    given: dict[str, Any] = {}
    bodies = []
    for key in keys:
        (body,) = (inner := parts.call((), (key,), "", None, event[key])).bodies
        name = "file_path" if _folded(key) == "filepath" else key.lower()
        given |= inner.arguments if isinstance(inner.arguments, dict) else {name: event[key]}
        bodies.append(body)
    tool, call_id = parts.identifier(_first(event, "tool")), parts.identifier(_first(event, "id"))
    return Segment("call", (), bodies, tool, call_id, given, by_agent=True)


def _result(event: LogLine, arguments: list[str], contents: list[str]) -> list[Segment]:
    """A result, with its call where the same record holds that too."""
    call = _call(event, arguments)
    outputs = [parts.result((), (key,), None, event[key]) for key in contents]
    bodies = [*call.bodies, *(body for output in outputs for body in output[0].bodies)]
    answer = Segment("result", (), bodies, call.tool, call.call_id, call.arguments or None, _failed(event))
    answer.call_bodies = len(call.bodies)
    if code := re.fullmatch(r"\s*(-?\d{1,9})(?:\.0+)?\s*", str(_first(event, "exit_code"))):
        answer.exit_code = int(code[1])
    images = [image for output in outputs for image in output[1:]]
    for image in images:
        image.parent = answer
    return [answer, *images]


def _failed(event: LogLine) -> bool:
    flags = ((_folded(key), event[key]) for key in _keys(event, "status", "speaker"))
    flagged = any(_folded(str(value)[:40]) in _FAILURES[key] for key, value in flags)
    return flagged or any(event[key] for key in event if _folded(key) == "error")


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name).lower()


def _keys(event: LogLine, *fields: str) -> list[str]:
    return [key for key, value in event.items() if value is not None and _FIELD_OF.get(_folded(key)) in fields]


def _ranked(event: LogLine, field: str) -> list[Any]:
    return [event[key] for key in sorted(_keys(event, field), key=lambda key: _FIELDS[field].index(_folded(key)))]


def _first(event: LogLine, field: str) -> Any:
    return next(iter(_ranked(event, field)), None)


def _is_bare(event: LogLine) -> bool:
    return not _keys(event, "speaker", "content", "streams")


def _other_texts(event: LogLine) -> list[str]:
    """Fields of any other name count if they hold words, since the model may have read them."""
    bare = _is_bare(event)
    return [
        key
        for key, value in event.items()
        if _folded(key) not in _FIELD_OF
        and any((bare and _folded(key) in _KINDS) or _BLANK.search(text) for _, text in strings(value))
    ]


def _runs_tool(event: LogLine) -> bool:
    return bool(_keys(event, "command", "exit_code")) or any(_folded(key) != "name" for key in _keys(event, "tool"))


def _kind(event: LogLine) -> Kind | None:
    names = [_folded(name[:40]) for name in _ranked(event, "speaker") if isinstance(name, str)]
    kinds = [_KINDS[name] for name in names if name in _KINDS]
    if kinds:  # what the user or the system says stays theirs, whatever the log calls it
        return kinds[-1] if kinds[-1] in ("user", "system", "developer") and kinds[0] != "result" else kinds[0]
    if _runs_tool(event):
        return "result" if _keys(event, "content", "streams", "exit_code") else "call"
    if names or _keys(event, "content") or any(isinstance(value, list) for value in event.values()):
        return None  # beside a list, `task` and `agent` describe a document
    keyed = (_KINDS.get(_folded(key)) for key, value in event.items() if isinstance(value, str))
    return next((kind for kind in keyed if kind in ("system", "user", "reply")), None)


def is_memory_write(event: LogLine) -> bool:
    keyed = ("key" in event or "scope" in event) and ("value" in event or "content" in event)
    return "role" not in event and (keyed or "revoked_memory_id" in event)


def _is_foreign(event: LogLine) -> bool:
    nested = text_at(event, "message", "role")
    return bool(nested) or event.get("type") == "gemini" or any(event.get(key) for key in _OTHER_FORMATS)


def _is_row(event: LogLine) -> bool:
    """True for a row of a data set, which holds whole conversations and is no event of one."""
    if _keys(event, "command") or (_kind(event) and _keys(event, "speaker", "tool")):
        return False
    return any(
        is_conversation(cell) or (isinstance(cell, str) and _ENCODED_MESSAGES.match(cell)) for cell in event.values()
    )


def _is_swe_agent_row(row: Any) -> bool:
    """SWE-agent writes commands as text, so all that follows the task in the user's role is their output."""
    return is_conversation(get(row, "trajectory")) and row.keys() >= {"instance_id", "exit_status"}


def _is_chat(event: LogLine) -> bool:
    role = parts.role(event)
    if role not in _CHAT_ROLES or (role == "tool" and "tool_call_id" not in event and "tool_call_ids" not in event):
        return False
    says = "content" in event or not _keys(event, "content", "streams")
    return says and not _runs_tool(event) and _kind(event) == _KINDS[role]
