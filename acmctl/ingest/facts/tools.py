"""Finds the facts `tool.<name>.version` and `tool.<name>.installed` in the output of commands."""

import re
from collections.abc import Iterator

from acmctl.ingest.facts.calls import FinishedCall
from acmctl.ingest.observations import Observation

_VERSION = r"(\d+\.\d+(?:\.\d+)?(?:-[a-z]+[.\d]*)?)\b"
_PROGRAM = re.compile(r"[A-Za-z][\w+.-]{0,40}")
_BANNERS = {"bun": rf"^bun (?:test|install|add) v{_VERSION}", "node": rf"^Node\.js v{_VERSION}$"}
_LAUNCHERS = {"bun": ("bun",), "node": ("node", "npm", "npx")}


def tool_facts(call: FinishedCall) -> Iterator[Observation]:
    """Yield what the call shows about which programs are installed, and in which versions."""
    called = dict.fromkeys(c.words[0] for c in call.commands if _PROGRAM.fullmatch(c.words[0]))
    if "not found" in call.output:
        yield from _missing(call, set(called))
    elif call.clean:
        for command in call.reached:
            if command.words[0] in called:
                key = f"tool.{command.words[0]}.installed"
                yield Observation(key, "true", " ".join(command.words), level="machine", replaces=("false",))
    for name, pattern in _version_forms(call).items():
        for line in list(call.lines(pattern))[:1]:
            yield Observation(f"tool.{name}.version", line[1], line[0].strip(), level="machine")


def _missing(call: FinishedCall, called: set[str]) -> Iterator[Observation]:
    """Yield a fact for each program that the agent called directly and the shell did not find.

    A program that a script calls is left out, since it may come with the project's install.
    """
    for line in call.lines(r"^.{1,100}not found.{0,50}$") if call.code in (0, 127) else ():
        complaint = re.search(r"command not found: (\S+)$|: (\S+): (?:command )?not found$", line[0])
        if complaint and (name := complaint[1] or complaint[2]) in called:
            yield Observation(f"tool.{name}.installed", "false", line[0], level="machine")


def _version_forms(call: FinishedCall) -> dict[str, str]:
    """Return, for each program whose version the call may print, a pattern that finds it."""
    commands = [command for command in call.commands if not command.starts("cd") and command.after != "|"]
    forms = {name: _BANNERS[name] for name, by in _LAUNCHERS.items() if any(c.words[0] in by for c in commands)}
    for command in commands:
        name = command.words[0]
        if command.words[1:] in (("--version",), ("version",), ("-V",)) and _PROGRAM.fullmatch(name):
            named = rf"(?i:{re.escape(name.rstrip('0123456789.'))})[\w-]*(?: has)?(?: version:?)? (?:go|v)?"
            forms[name] = rf"^(?:{named}|v?){_VERSION}" if len(commands) == 1 else rf"^{named}{_VERSION}"
    return forms
