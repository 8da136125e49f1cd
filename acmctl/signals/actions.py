"""What a tool call does, whatever the harness names its tools."""

import ast
import contextlib
import re
from typing import Any, Literal, NamedTuple

from acmctl.trace.jsontext import strings, text_at
from acmctl.trace.model import Segment, once

Verb = Literal["run", "read", "search", "edit", "write", "plan", "other"]

PATH = re.compile(
    r"(?<![\w./~$*-])(?:[\w.@~-]{0,80}/){0,20}[\w@-][\w.@-]{0,80}\.[A-Za-z][A-Za-z0-9]{0,9}(?![\w/(*-])", re.ASCII
)
PATCH_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.MULTILINE)
RULES_FILE = re.compile(
    r"(?<![^/\\])(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|MEMORY)(?:\.local|\.override)?\.md$|\.mdc$|\.cursorrules$"
)
"""The paths of files that hold standing rules for an agent."""

_COMMAND_KEYS = ("command", "cmd", "commands", "keystrokes")
_PATH_KEYS = ("file_path", "path", "filePath", "filename", "file", "notebook_path", "target_file")
_OLD_KEYS = ("old_string", "old_str", "oldText", "old_text", "oldString")
_NEW_KEYS = ("new_string", "new_str", "newText", "new_text", "newString", "file_text", "content")
_PLAN_TOOL = re.compile(r"todo|plan$|planmode|^task(?:create|update|list|_tracker)$", re.IGNORECASE)
_SEARCH_TOOL = re.compile(r"grep|glob|search|find|list|^ls$", re.IGNORECASE)
_FENCE = re.compile(r"```(?:mswea_)?(?:bash|sh)\w*\n(.*?)```", re.DOTALL)
_CD = re.compile(r"\A\s*(?:cd \S+\s*(?:&&|;|\n)\s*)*")
_READER = re.compile(r"(?:cat|sed -n|nl|head|tail|bat|less)\s(?!>|<<)")
_SEARCHER = re.compile(r"(?:rg|grep|find|fd|ls|tree|wc|git (?:grep|diff|show|log|blame|status))\b")
_WRITER = re.compile(r"(?:cat *(?:<<\S+ *)?>|tee +(?:<<\S+ *)?>?) *(\S+) *(?:<<|\n)")
_EDITOR_CALL = re.compile(r"print\(file_editor\(\*\*(\{.*\})\)\)", re.DOTALL)


class Action(NamedTuple):
    verb: Verb
    command: str = ""
    paths: tuple[str, ...] = ()
    removed: str = ""
    """Text that an edit takes out."""
    added: str = ""
    """Text that stands in the file after an edit."""


@once
def action(segment: Segment) -> Action:
    """What a call does. Given a result, what its call did."""
    if segment.kind == "result" and segment.partner:
        return action(segment.partner)
    if segment.kind == "result" and segment.step and not segment.arguments:  # the command was written as text
        fenced = _FENCE.search("\n".join(other.text for other in segment.step.segments if other.kind == "reply"))
        return _shell(fenced[1].strip()) if fenced else Action("run")
    if segment.kind not in ("call", "result"):
        return Action("other")
    return _tool(segment.tool, _arguments(segment.arguments))


def without_cd(command: str) -> str:
    return _CD.sub("", command)


def _arguments(given: Any) -> dict[str, Any]:
    """Early OpenHands logs hold an editor's arguments only in the Python code that it ran."""
    if code := _EDITOR_CALL.fullmatch(text_at(given, "translated_ipython_code")):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            given = {key: value for key, value in dict(ast.literal_eval(code[1])).items() if isinstance(value, str)}
    return given if isinstance(given, dict) else {"input": given}


def _tool(tool: str, arguments: dict[str, Any]) -> Action:
    if _PLAN_TOOL.search(tool):
        return Action("plan")
    named = [(str(path[-1]), text) for path, text in strings(arguments)]
    if patch := next((text for _, text in named if "*** Begin Patch" in text), None):
        lines = patch.splitlines()
        removed = "\n".join(line[1:] for line in lines if line[:1] == "-")
        added = "\n".join(line[1:] for line in lines if line[:1] in ("+", " "))
        return Action("edit", "", tuple(path.strip() for _, path, _ in PATCH_HEADER.findall(patch)), removed, added)
    paths = tuple(text for key, text in named if key in _PATH_KEYS)
    command = next((arguments[key] for key in _COMMAND_KEYS if arguments.get(key)), None)
    if command and not (paths and isinstance(command, str) and command.isidentifier()):  # an editor's own verb
        words = [text for _, text in strings(command)]
        return _shell(words[-1] if words[1:2] in (["-c"], ["-lc"]) else " ".join(words))
    removed, added = ("\n".join(text for key, text in named if key in keys) for keys in (_OLD_KEYS, _NEW_KEYS))
    if paths and (removed or added):
        return Action("edit" if removed else "write", "", paths, removed, added)
    if _SEARCH_TOOL.search(tool):
        return Action("search", "", paths)
    return Action("read" if paths else "other", "", paths)


def _shell(command: str) -> Action:
    core = without_cd(command)
    if written := _WRITER.match(core):
        return Action("write", command, (written[1],), "", core.partition("\n")[2])
    paths = tuple(dict.fromkeys(PATH.findall(core.partition("\n")[0][:1000])))
    if _READER.match(core) and paths and not paths[0].endswith((".log", ".out", ".output")):
        return Action("read", command, paths)
    if core.startswith("sed -i"):
        return Action("edit", command, paths[-1:])
    return Action("search" if _SEARCHER.match(core) else "run", command, paths)
