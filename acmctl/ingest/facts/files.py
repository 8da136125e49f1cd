"""`file.<path>`: what was deleted or moved, and what has come back."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from acmctl.ingest.facts.calls import FinishedCall
from acmctl.ingest.observations import Observation
from acmctl.signals.actions import PATCH_HEADER
from acmctl.signals.shell import Command
from acmctl.trace.jsontext import strings

_GONE = ("deleted", "moved:")
_DISPOSABLE = re.compile(
    r"(?:^|/)(?:\.git|\.?te?mp|scratch|node_modules|dist|build|out|target|coverage|__pycache__|\.?venv|\.next|\.turbo"
    r"|\.\w*cache|\.DS_Store)(?:/|$)|\.(?:log|out|te?mp|bak|backup|orig|rej|old|new|pyc|o|test|prof|tsbuildinfo|pid)$|^\.$"
)
_COMPLAINT = re.compile(r"^(?:rm|mv|fatal|error|usage|cd|\S*sh(?::\d+)?): |\bcd:", re.MULTILINE)


class FileFacts:
    """Follows the state of each file through a trace."""

    def __init__(self) -> None:
        self._states: dict[str, str] = {}
        self._made: set[str] = set()
        """Files that the trace created. To delete one again is no news."""
        self._deleted: set[str] = set()

    def facts(self, call: FinishedCall) -> Iterator[Observation]:
        latest: dict[str, Observation] = {}
        for path, state, quote in _changes(call):
            if _DISPOSABLE.search(path) or _DISPOSABLE.search(state.removeprefix("moved:")):
                continue
            if state == "made" and path not in self._states:
                self._made.add(path)
            if state in ("made", "present"):
                emptied = [
                    str(up) for up in PurePosixPath(path).parents if self._states.get(str(up), "").startswith(_GONE)
                ]
                for name in (*emptied, path):
                    self._states[name] = "present"
                    latest[name] = Observation(f"file.{name}", "present", quote, replaces=_GONE)
            else:
                self._states[path] = state
                replaces = ("present",) if state == "deleted" and path in self._made else ()
                inside = self._deleted_inside(path) if state == "deleted" and not replaces else ()
                latest[path] = Observation(f"file.{path}", state, quote, replaces=replaces, supersedes=inside)
                if state == "deleted":
                    self._deleted.add(path)
        yield from latest.values()

    def _deleted_inside(self, folder: str) -> tuple[tuple[str, str], ...]:
        """Files that were deleted, and perhaps came back. That the folder has gone says all there is to say of them."""
        names = sorted(name for name in self._deleted if name.startswith(f"{folder}/"))
        return tuple(
            (f"file.{name}", state) for name in names if (state := self._states[name]) in ("deleted", "present")
        )


def _changes(call: FinishedCall) -> Iterator[tuple[str, str, str]]:
    """Path, state and quote."""
    if not call.action.command:
        if call.clean and not re.match(r"apply_patch \w+ failed", call.output):
            yield from _edited(call)
        return
    written = call.action.verb == "write" and call.clean and call.commands
    if written and (path := call.path(call.action.paths[0], call.commands[-1].folder)):
        yield path, "made", call.action.paths[0]
    for command in call.reached:
        if command.words[0] in ("rm", "mv", "git", "cp", "touch", "mkdir") and not _COMPLAINT.search(call.output):
            yield from ((path, state, " ".join(command.words)) for path, state in _shell(call, command) if path)


def _edited(call: FinishedCall) -> Iterator[tuple[str, str, str]]:
    arguments = (call.origin.partner or call.origin).arguments
    patches = [text for _, text in strings(arguments) if "*** Begin Patch" in text[:200]]
    for line in PATCH_HEADER.finditer("\n".join(patches)):
        if not (path := call.path(line[2].strip())):
            continue
        if line[3] and (target := call.path(line[3].strip())):
            yield path, f"moved:{target}", line[0]
            yield target, "present", line[0]
        else:
            yield path, {"Add": "made", "Update": "present", "Delete": "deleted"}[line[1]], line[0]
    for name in call.action.paths if not patches and call.action.verb in ("write", "edit", "read") else ():
        if (path := call.path(name)) and not re.search(r"(?i)no such file|does not exist|not found", call.output[:200]):
            yield path, "made" if call.action.verb == "write" else "present", name


def _shell(call: FinishedCall, command: Command) -> Iterator[tuple[str | None, str]]:
    skip = 2 if command.starts("git") else 1
    verb, names = "".join(command.words[skip - 1 : skip]), command.operands(skip)
    paths = [call.path(name, command.folder) for name in names]
    if {"--cached", "--staged", "-n", "--dry-run", "-i", "-t", "--help"} & set(command.words):
        return
    if verb == "rm":
        yield from ((path, "deleted") for path in paths)
    elif verb in ("touch", "mkdir"):
        yield from ((path, "made") for path in paths)
    elif verb == "restore" or (verb == "checkout" and "--" in command.words):
        named = command.words[command.words.index("--") + 1 :] if verb == "checkout" else names
        yield from ((call.path(name, command.folder), "present") for name in named)
    elif verb in ("mv", "cp") and len(names) > 1 and paths[-1]:
        for name, path in zip(names[:-1], paths, strict=False):
            source, target = PurePosixPath(name), PurePosixPath(paths[-1])
            if len(names) > 2 or names[-1].endswith(("/", ".")) or (source.suffix and not target.suffix):
                target /= source.name
            if verb == "mv":
                yield path, f"moved:{target}"
            if path or not re.search(r"[$*?{]", name):
                yield str(target), "made" if verb == "cp" else "present"
