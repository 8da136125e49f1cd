"""acmctl's hooks in a settings file of Claude Code or Codex. Every other byte of the file stays as it is."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

import orjson

from acmctl.base.errors import AcmError
from acmctl.base.files import decode, read_bytes, write_files
from acmctl.live.hooks.commands import ON_WINDOWS, Client, Place, hook_command
from acmctl.trace import jsontext
from acmctl.trace.jsontext import DELETE, Raw, get, list_at, splice, text_at
from acmctl.trace.sessions import client_folders

EVENTS = ("SessionStart", "SessionEnd")

_OPTIONS: dict[Client, dict[str, dict[str, int]]] = {
    # Unless a hook names its own seconds, Claude Code ends it 1.5 seconds after the session.
    "claude": {"SessionStart": {"timeout": 30}, "SessionEnd": {"timeout": 30}},
    # Codex would cut a long context to its head and tail, and it grants the end of a session 3 seconds at most.
    "codex": {"SessionStart": {"timeout": 30, "additionalContextLimit": 0}, "SessionEnd": {"timeout": 3}},
}
_OUR_COMMAND = re.compile(r"\bacmctl hook run(?: \|\| exit 1)?(?P<note> # keep (?P<kept>\w+))?$")
"""The note names what was there but empty before, so that `uninstall` leaves it."""


def settings_file(client: Client, place: Place) -> Path:
    """Return the file that holds the hooks. Codex has one file for a project, whether the team shares it or not."""
    claude, codex = (folder.parent for folder in client_folders())
    if client == "codex":
        return (codex if place == "user" else Path(".codex")) / "hooks.json"
    folder = claude if place == "user" else Path(".claude")
    return folder / ("settings.local.json" if place == "local" else "settings.json")


def install(client: Client, place: Place) -> bool:
    """Add acmctl's hooks to the client's settings file, and return whether the file changed.

    A hook that is there already gets the new command, and keeps its other settings.
    """
    file = settings_file(client, place)
    before = _read_valid_settings(file) if file.exists() else None
    text, original = before or "{}\n", _parsed(before) if before else None
    for event in EVENTS:
        found = _find_our_hooks(_parsed(text), event)
        for path, match in found.items():
            for name, value in ({"args": None} | _command_fields(client, place, match["note"] or "")).items():
                if get(_parsed(text), *path, name) != value:
                    text = _with_value(text, (*path, name), DELETE if value is None else value)
        if not found:
            containers = {"file": original, "hooks": get(original, "hooks"), event: get(original, "hooks", event)}
            note = "".join(f" # keep {name}" for name, value in containers.items() if value in ({}, []))
            hook = {"type": "command", **_command_fields(client, place, note), **_OPTIONS[client][event]}
            text = _with_hook_group(text, event, {"hooks": [hook]})
    if before is None:
        text = json.dumps(_parsed(text), indent=2, ensure_ascii=False) + "\n"
        file.parent.mkdir(parents=True, exist_ok=True)
    if text != before:
        write_files({file: text.encode()})
    return text != before


def uninstall(file: Path) -> bool:
    """Remove acmctl's hooks from a settings file, and return whether there were any.

    What `install` made to hold them goes too, unless it now holds more.
    """
    if not file.exists():
        return False
    text, kept = _read_valid_settings(file), set()
    for event in EVENTS:
        while found := _find_our_hooks(settings := _parsed(text), event):
            path, match = found.popitem()
            kept.add(match["kept"])
            if len(get(settings, *path[:-1])) == 1:
                path = path[:3]  # the whole group
                while len(path) > 1 and len(get(settings, *path[:-1])) == 1 and path[-2] not in kept:
                    path = path[:-1]
            text = _with_value(text, path, DELETE)
    if kept and "file" not in kept and not _parsed(text) and not file.is_symlink():
        file.unlink()
        with contextlib.suppress(OSError):  # it holds other files
            file.parent.rmdir()
    elif kept:
        write_files({file: text.encode()})
    return bool(kept)


def is_installed(file: Path) -> bool:
    """Return True if a settings file has acmctl's hook for the start of a session."""
    try:
        return bool(_find_our_hooks(_parsed(_read_valid_settings(file)), EVENTS[0]))
    except AcmError:
        return False


def _command_fields(client: Client, place: Place, note: str) -> dict[str, Any]:
    """Return the fields that say what a hook runs. `note` is added as a shell comment, except on Windows."""
    fields = hook_command(client, place)
    return fields if ON_WINDOWS else {"command": f"{fields['command']}{note}"}


def _read_valid_settings(file: Path) -> str:
    """Return the text of a settings file. Raises `AcmError` unless it is a JSON object with well-formed hooks."""
    text, advice = decode(read_bytes(file), str(file)), "Nothing was changed. Fix the file and run this again."
    try:
        settings = _parsed(text)
    except orjson.JSONDecodeError as error:
        raise AcmError(f"{file}:{error.lineno}: is not valid JSON ({error.msg}). {advice}") from None
    if not isinstance(settings, dict):
        raise AcmError(f"{file}: holds no JSON object. {advice}")
    if not isinstance(hooks := settings.get("hooks", {}), dict):
        raise AcmError(f"{file}: `hooks` is not an object. {advice}")
    for event in EVENTS:
        if not isinstance(hooks.get(event, []), list):
            raise AcmError(f"{file}: `hooks.{event}` is not a list. {advice}")
    return text


def _parsed(text: str) -> Any:
    """Return the value of a JSON text, which may start with a byte order mark."""
    return orjson.loads(text.removeprefix("\ufeff"))


def _with_value(text: str, path: jsontext.Path, value: object) -> str:
    """Return the JSON text with the value at `path` set or deleted. Every other byte stays as it is."""
    body = text.removeprefix("\ufeff")
    return text.removesuffix(body) + splice(body, {path: value})


def _find_our_hooks(settings: Any, event: str) -> dict[jsontext.Path, re.Match[str]]:
    """Return the JSON path of each of acmctl's hooks for an event, with the match of its command."""
    return {
        ("hooks", event, number, "hooks", index): match
        for number, group in enumerate(list_at(settings, "hooks", event))
        for index, hook in enumerate(list_at(group, "hooks"))
        if (match := _OUR_COMMAND.search(" ".join([text_at(hook, "command"), *map(str, list_at(hook, "args"))])))
    }


def _with_hook_group(text: str, event: str, group: object) -> str:
    """Return the settings text with a group of hooks added after the event's others, indented as the file is."""
    settings, value = _parsed(text), group
    path: jsontext.Path = ("hooks", event, len(list_at(settings, "hooks", event)))
    while get(settings, *path[:-1]) is None:
        path, value = path[:-1], [value] if isinstance(path[-1], int) else {path[-1]: value}
    if not (layout := re.search(r"(\r?\n)([ \t]+)", text)):
        return _with_value(text, path, value)
    end, indent = layout.groups()
    lines = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", end + indent * len(path))
    return _with_value(text, path, Raw(lines))
