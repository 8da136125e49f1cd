"""What a tool call does, whatever the harness names its tools."""

import ast
import contextlib
import re
from typing import Any, Literal, NamedTuple

from acmctl.signals.code_mode import script_calls
from acmctl.signals.shell import Command, split, without_cd
from acmctl.trace.jsontext import strings, text_at
from acmctl.trace.model import Segment, cached_on_segment

Verb = Literal["run", "read", "search", "edit", "write", "plan", "other"]

PATH = re.compile(
    r"(?<![\w./~$*-])(?:[\w.@~-]{0,80}/){0,20}[\w@-][\w.@-]{0,80}\.[A-Za-z][A-Za-z0-9]{0,9}(?![\w/(*-])", re.ASCII
)
PATCH_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.MULTILINE)
RULES_FILE = re.compile(
    r"(?<![^/\\])(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|MEMORY)(?:\.local|\.override)?\.md$|\.mdc$|\.cursorrules$"
)
"""The paths of files that hold standing rules for an agent."""

_VERBS_BY_PRIORITY = ("edit", "write", "run", "search", "read", "other", "plan")
_COMMAND_KEYS = ("command", "cmd", "commands", "keystrokes")
_PATH_KEYS = (
    "file_path",
    "path",
    "filePath",
    "filename",
    "file",
    "notebook_path",
    "target_file",
    "absolute_path",
    "absolutePath",
)
_OLD_KEYS = ("old_string", "old_str", "oldText", "old_text", "oldString")
_NEW_KEYS = ("new_string", "new_str", "newText", "new_text", "newString", "file_text", "content", "contents")
_PLAN_TOOL = re.compile(r"todo|plan$|planmode|^task(?:create|update|list|_tracker)$", re.IGNORECASE)
_SEARCH_TOOL = re.compile(r"grep|glob|search|find|list|^(?:ls|rg)$", re.IGNORECASE)
_PUBLISHES = re.compile(
    r"(?P<git>git (?:commit|push|merge|rebase|tag(?= [^-]| -[as])|checkout -b|switch -c|worktree add))(?!\S)"
    r"|(?P<forge>(?:gh|glab) (?:\w+ (?:create|close|merge|comment|edit|review|delete)"
    r"|api(?= .* (?:-[fFX]|--method)\b)))"
    r"|(?P<release>(?!git |echo |grep |rg )\w+ (?:publish|deploy|apply|destroy|upload|push))(?!\S)"
    r"|(?P<request>curl)(?!.*(?:localhost|127\.0\.0\.1))"
    r".* (?:(?:-X ?|--request )(?:POST|PUT|PATCH|DELETE)|-d|--data|--json)"
    r"|(?P<mail>sendmail|mailx?) "
)
_FENCE = re.compile(r"```(?:mswea_)?(?:bash|sh)\w*\n(.*?)```", re.DOTALL)
_READERS = ("cat", "nl", "head", "tail", "bat", "less")
_SEARCHERS = ("rg", "grep", "find", "fd", "ls", "tree", "wc")
_GIT_SEARCHERS = ("grep", "diff", "show", "log", "blame", "status")
_REPLACEMENT = re.compile(
    r"^[<-]{3,} SEARCH>?\n(?::\w+:\d+\n)*(?:-{3,}\n)?(.*?)^={3,}\n(.*?)^[>+]{3,} REPLACE", re.DOTALL | re.MULTILINE
)
_EDITOR_CALL = re.compile(r"print\(file_editor\(\*\*(\{.*\})\)\)", re.DOTALL)


class Action(NamedTuple):
    """What a call does, with the command, the files and the text involved."""

    verb: Verb
    command: str = ""
    paths: tuple[str, ...] = ()
    removed: str = ""
    """Text that an edit takes out."""
    added: str = ""
    """Text that stands in the file after an edit."""


@cached_on_segment
def action(segment: Segment) -> Action:
    """Return what a call does or, given a result, what its call did."""
    if segment.kind == "result" and segment.partner:
        return action(segment.partner)
    if segment.kind == "result" and segment.step and not segment.arguments:  # the command was written as text
        fenced = _FENCE.search("\n".join(other.text for other in segment.step.segments if other.kind == "reply"))
        return _shell_action(fenced[1].strip()) if fenced else Action("run")
    if segment.kind not in ("call", "result"):
        return Action("other")
    actions = script_actions(segment)
    return _combine_actions(actions) if actions else _tool_action(segment.tool, _arguments(segment.arguments))


def script_actions(call: Segment) -> list[Action]:
    """Return the action of each call in a script."""
    return [_tool_action(inner.tool, _arguments(inner.arguments)) for inner in script_calls(call)]


def is_plan_tool(tool: str) -> bool:
    """True if the tool's name is that of a plan or to-do list tool."""
    return bool(_PLAN_TOOL.search(tool))


def prints_file(command: Command) -> bool:
    """True for `cat`, `head` and their like, unless the output goes to a file."""
    prints = command.words[0] in _READERS or command.starts("sed", "-n")
    return prints and not (command.writes or command.appends) and command.heredoc is None


def searches(command: Command) -> bool:
    """True for `grep`, `ls`, `git log` and their like."""
    return command.words[0] in _SEARCHERS or any(command.starts("git", verb) for verb in _GIT_SEARCHERS)


def publications(line: str) -> list[str]:
    """Return the names, such as `git push`, of the commands in a line whose effects last or are seen by others."""
    found = (_PUBLISHES.match(" ".join(command.words[:12])) for command in split(line))
    return [match[match.lastindex or 0] for match in found if match]


def _combine_actions(actions: list[Action]) -> Action:
    """Return one action for a script, with the most significant verb of its calls and all their commands."""
    verb = min((done.verb for done in actions), key=_VERBS_BY_PRIORITY.index)
    paths = dict.fromkeys(path for done in actions if done.verb == verb for path in done.paths)
    texts = zip(*((done.command, done.removed, done.added) for done in actions), strict=True)
    command, removed, added = ("\n".join(filter(None, some)) for some in texts)
    return Action(verb, command, tuple(paths), removed, added)


def _arguments(given: Any) -> dict[str, Any]:
    """Return a call's arguments as a dictionary.

    Early OpenHands logs hold an editor's arguments only in the Python code that it ran.
    """
    if code := _EDITOR_CALL.fullmatch(text_at(given, "translated_ipython_code")):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            given = {key: value for key, value in dict(ast.literal_eval(code[1])).items() if isinstance(value, str)}
    return given if isinstance(given, dict) else {"input": given}


def _tool_action(tool: str, arguments: dict[str, Any]) -> Action:
    """Return what a call does, judging by the tool's name and its arguments."""
    if is_plan_tool(tool):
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
        return _shell_action(words[-1] if words[1:2] in (["-c"], ["-lc"]) else " ".join(words))
    removed, added = ("\n".join(text for key, text in named if key in keys) for keys in (_OLD_KEYS, _NEW_KEYS))
    if blocks := [block for key, text in named if key == "diff" for block in _REPLACEMENT.findall(text)]:
        removed, added = ("".join(texts) for texts in zip(*blocks, strict=True))
    if paths and (removed or added):
        return Action("edit" if removed else "write", "", paths, removed, added)
    if _SEARCH_TOOL.search(tool):
        return Action("search", "", paths)
    return Action("read" if paths else "other", "", paths)


def _shell_action(line: str) -> Action:
    """Return what a shell line does, judging by its first command other than `cd`."""
    first = next((command for command in split(line) if not command.starts("cd")), None)
    paths = tuple(dict.fromkeys(PATH.findall(without_cd(line).partition("\n")[0][:1000])))
    if not first or first.after == "?":
        return Action("run", line, paths)
    if first.heredoc is not None and (file := _overwritten_file(first)) and "$" not in file:
        return Action("write", line, (file,), "", first.heredoc)
    if prints_file(first) and paths and not paths[0].endswith((".log", ".out", ".output")):
        return Action("read", line, paths)
    if _edits_in_place(first):
        words = (word for command in split(line) if _edits_in_place(command) for word in command.operands())
        return Action("edit", line, tuple(dict.fromkeys(filter(PATH.fullmatch, words))))
    return Action("search" if searches(first) else "run", line, paths)


def _edits_in_place(command: Command) -> bool:
    """True if the command is `sed -i`."""
    return command.starts("sed") and "".join(command.words[1:2]).startswith("-i")


def _overwritten_file(command: Command) -> str:
    """Return the file that `cat` or `tee` replaces with its input, or an empty string."""
    if command.starts("tee") and len(command.words) == 2:
        return command.words[1]
    return command.writes if command.words in (("cat",), ("tee",)) else ""


def patch_context(call: Segment) -> list[str]:
    """Return the unchanged lines by which a call's patch finds its place in a file. Other calls have none."""
    is_patch = action(call).verb == "edit" and "*** Update File:" in call.text
    return [line[1:] for line in call.text.splitlines() if line[:1] == " "] if is_patch else []
