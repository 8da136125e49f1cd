"""How the project is built and checked: its commands, its package manager and its Go module."""

import re
from collections.abc import Iterator

from acmctl.ingest.facts.calls import FinishedCall
from acmctl.ingest.observations import Observation
from acmctl.signals.shell import Command, resolve

_MANAGERS = ("bun", "npm", "pnpm", "yarn")
_TASK = r"(?:(?:bun|npm|pnpm|yarn|mise) run|npm|pnpm|yarn|make|just)"
_PYTHON = r"(?:(?:uv|poetry) run )?(?:python3? -m )?"
_WHOLE = {
    "test": re.compile(rf"{_TASK} test|go test \./\.\.\.|(?:bun|cargo|dotnet|mvn|\./gradlew) test|{_PYTHON}pytest"),
    "lint": re.compile(
        rf"{_TASK} (?:lint|check)|golangci-lint run(?: \./\.\.\.)?|cargo clippy|{_PYTHON}ruff check(?: \.)?"
    ),
    "build": re.compile(rf"{_TASK} build|go build \./\.\.\.|(?:cargo|dotnet|\./gradlew) build"),
}
_WRAPPED = re.compile(rf"{_TASK} ")
_NARROWING = re.compile(
    r"-(?:[kmptwF]|run|bench|list|-(?:filter|workspace|package|test.*|lf|last-failed|co|collect-only|new.*))(?:=.*)?"
    r"|-[hn]|--(?:help|version|dry-run|global|no-run)|-g"
)
_WITH_VALUE = re.compile(r"(?<= )--?(?:count|timeout|tags|parallel) \S+")
_BROKEN = re.compile(
    r"(?i:command not found|missing script|script not found|no rule to make|no task \S+ found|timed out)"
    r"|No module named|ERROR task failed|exited with code [1-9]|ELIFECYCLE|^[1-9]\d* issues?:",
    re.MULTILINE,
)


class ProjectFacts:
    """Follows which commands test, lint and build the project."""

    def __init__(self) -> None:
        self._tasks: set[str] = set()

    def facts(self, call: FinishedCall) -> Iterator[Observation]:
        """Yield what the call shows about the project's commands, package manager and Go module."""
        yield from _go_module(call)
        for command in call.reached if call.clean else ():
            spelled = _without_flags(command) if call.in_project(command) else ""
            purpose = next((name for name, form in _WHOLE.items() if form.fullmatch(spelled)), "")
            manages = re.fullmatch(rf"(?:{'|'.join(_MANAGERS)}) (?:run \S+|test|install|ci)", spelled)
            if not (purpose or manages) or _BROKEN.search(call.output):
                continue
            quote = " ".join(command.words)
            if manages:
                yield Observation("repo.package_manager", command.words[0], quote)
            if purpose and _WRAPPED.match(spelled):
                self._tasks.add(purpose)
            elif purpose in self._tasks:  # the project's own task is the better way to call the same thing
                continue
            if purpose:
                yield Observation(f"repo.{purpose}_command", spelled, quote)


def _without_flags(command: Command) -> str:
    """Return the command without its flags, or an empty string if one limits it to part of the project."""
    words = _WITH_VALUE.sub("", " ".join(command.words)).split()
    module = 2 if words[1:2] == ["-m"] and words[0].startswith("python") else 0
    if any(_NARROWING.fullmatch(word) for word in words[module:]):
        return ""
    spelled = " ".join(words[:module] + [word for word in words[module:] if not word.startswith("-")])
    return re.sub(r"^(npm|pnpm|yarn) run test$", r"\1 test", spelled)


def _go_module(call: FinishedCall) -> Iterator[Observation]:
    """Yield the Go module's path, if the call read the root's go.mod or ran `go test`."""
    is_read = not call.action.command and call.action.verb == "read"
    read = [resolve(call.folder, name) for name in call.action.paths if is_read]
    read += [
        resolve(command.folder, word)
        for command in call.commands
        if command.words[0] in ("cat", "head", "sed", "nl", "grep", "rg")
        for word in command.words
        if word.endswith("go.mod")
    ]
    if read == [resolve(call.root, "go.mod")]:
        for line in call.lines(r"^(?: *\d+[\t→:])?module ([\w./~-]+)$"):
            yield Observation("repo.go_module", line[1], line[0].strip())
    elif tests := call.at_root("go", "test"):
        yield from _tested_module(call, {name for test in tests for name in test.operands(2) if name[:2] == "./"})


def _tested_module(call: FinishedCall, targets: set[str]) -> Iterator[Observation]:
    """Yield the Go module's path, taken from the start of the package names that `go test` printed."""
    folders = {target[2:].removesuffix("...").strip("/") for target in targets}
    tops = "|".join(map(re.escape, sorted(folders - {""}))) if "" not in folders else "cmd|internal|pkg"
    lines = list(call.lines(r"^(?:ok|\?|FAIL) *\t([\w./~-]+)\t.*")) if folders else []
    below = rf"/(?:{tops})(?:/|$)"
    roots = {re.split(below, line[1])[0]: line[0] for line in lines if re.search(below, line[1])}
    if roots and all(f"{line[1]}/".startswith(f"{min(roots)}/") for line in lines):
        yield Observation("repo.go_module", min(roots), roots[min(roots)])
