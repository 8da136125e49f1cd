"""Tasks that are no longer defined: scripts of npm and Composer, and the tasks of make, just, mise, Task and Poe."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import takewhile

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import parsed, table
from acmctl.scanning.checkout.manifests import dependencies
from acmctl.scanning.checkout.mentions import MemoryPassage, unproved
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.tree import CheckoutTree

_COMMAND = re.compile(
    r"(?:^|[$;&|(] ?|\b[A-Z_]+=\S+ |\b(?:uv|poetry) run )\s*"
    r"(?P<command>(?P<tool>npm|pnpm|yarn|bun|make|just|mise|task|composer|poe)"
    r"(?P<options>(?: +(?:--filter|-F|-C|--prefix|--cwd|workspace) +\S+| +-[\w=@/.-]+)*)"
    r"(?P<run> +run(?:-script)?(?= ))? +(?P<name>\w(?:[\w:.-]*\w)?))(?![\w:/=*<{\[.-])"
)
_BUILT_IN = re.compile(
    r"install|i|ci|add|remove|update|upgrade|publish|pack|link|audit|exec|dlx|x|init|create|version|run"
)
_OPEN_ENDED = re.compile(r"^(?:-?include |import |mod |[\w-]*%[\w-]*:|\$[({].*:(?!=))", re.MULTILINE)


@dataclass(frozen=True)
class _Runner:
    """Where a tool's tasks are defined."""

    lacks: str
    """The start of a finding's message."""
    files: str
    """A pattern for the end of their paths."""
    defines: Callable[[str, str, str], bool]
    """Takes a file's path, its text and the name of a task."""


def _has_script(path: str, text: str, name: str) -> bool:
    fields = _fields(path, text)
    return name in table(fields, "scripts") or bool(text and not fields)  # a broken file may hold anything


def _has_target(path: str, text: str, name: str) -> bool:
    return bool(re.search(rf"^(?![#\s]|\.PHONY)(?:[^:\n]* )?@?{re.escape(name)}(?: [^:\n]*)?:", text, re.MULTILINE))


def _has_yaml_task(path: str, text: str, name: str) -> bool:
    """An included file defines its tasks without the namespace."""
    last = re.escape(name.rpartition(":")[2])
    return bool(re.search(rf"^ +['\"]?(?:{re.escape(name)}|{last})['\"]?:|aliases:.*\b{last}\b", text, re.MULTILINE))


def _has_toml_task(path: str, text: str, name: str) -> bool:
    """Mise also takes each script in a folder of tasks as a task."""
    if not path.endswith(".toml"):
        return bool(text) and posixpath.splitext(path)[0].removesuffix("/_default").endswith(
            f"/{name.replace(':', '/')}"
        )
    fields = _fields(path, text)
    tasks = table(fields, "tasks") | table(fields, "tool", "poe", "tasks")
    return name in tasks or any(name in str(table(task).get("alias", "")) for task in tasks.values())


_fields = lru_cache(maxsize=512)(parsed)
_NPM = _Runner("package.json has no script", r"package\.json", _has_script)
_RUNNERS = {
    "make": _Runner("Makefile has no target", r"(?i:[^/]*makefile[^/]*|[^/]*\.(?:mk|mak|make))(?<!\.md)", _has_target),
    "just": _Runner("justfile has no recipe", r"\.?[Jj]ustfile|[^/]*\.just", _has_target),
    "task": _Runner("the Taskfile has no task", r"\.?[Tt]ask(?:file|s/|files/).*\.ya?ml", _has_yaml_task),
    "mise": _Runner("mise has no task", r"\.?mise(?:[\w.]*\.toml|/config\.toml|[-/]tasks/.+)", _has_toml_task),
    "poe": _Runner("pyproject.toml has no task", r"(?:pyproject|poe_tasks)\.toml", _has_toml_task),
    "composer": _Runner("composer.json has no script", r"composer\.json", _has_script),
}


def stale_tasks(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[Finding]:
    files_of = cache(lambda runner: sorted(filter(_path_test(runner), checkout.files)))
    for at, passage in enumerate(passages):
        for match in (match for code in passage.code for match in _COMMAND.finditer(code)):
            tool, name = match["tool"], match["name"]
            if not _is_task(tool, name, bool(match["run"])):
                continue
            runner = _RUNNERS.get(tool, _NPM)
            files = files_of(runner)
            having = [path for path in files if runner.defines(path, checkout.text(path), name)]
            # A line seldom says in which folder its command runs, so any file may be meant. Only a script that
            # moved out of the line's own folder is known to fail there.
            is_near = any(posixpath.dirname(path) in passage.folders for path in having)
            if having and (is_near or runner is not _NPM or match["options"] or _says_where(passages, at, having)):
                continue
            if not passage.disowns(match["command"]):
                yield from _missing(passage, match, files, bool(having), checkout)


def _says_where(passages: Sequence[MemoryPassage], at: int, manifests: list[str]) -> bool:
    """Return True if the line, its introduction or its listing changes folder, or names a manifest's folder."""
    line = passages[at].line
    before = takewhile(lambda one: one.line.block == "code", reversed(passages[:at])) if line.block == "code" else ()
    text = " ".join((line.text, line.paragraph, line.lead, *line.headings[1:], *(one.text for one in before)))
    folders = (re.escape(posixpath.basename(posixpath.dirname(path))) for path in manifests)
    return bool(re.search(rf"(?i)\b(?:cd|{'|'.join(filter(None, folders))})\b", text))


def _path_test(runner: _Runner) -> Callable[[str], object]:
    return re.compile(rf"(?:^|/)(?:{runner.files})$").search


def _is_task(tool: str, name: str, run: bool) -> bool:
    if tool in _RUNNERS:
        return run or tool not in ("mise", "composer") or not _BUILT_IN.fullmatch(name)
    if run:
        return "." not in name  # bun runs files too
    if tool == "npm":
        return name == "test"
    return not _BUILT_IN.fullmatch(name) and not (tool == "bun" and name in ("test", "build"))


def _missing(
    passage: MemoryPassage, match: re.Match[str], files: list[str], elsewhere: bool, checkout: CheckoutTree
) -> Iterator[Finding]:
    command, tool, name = match.group("command", "tool", "name")
    runner = _RUNNERS.get(tool, _NPM)
    if runner is _NPM:
        certain = tool in ("npm", "pnpm") and bool(match["run"])  # else it may be a program of a dependency
        if not certain and any(name in dependencies(checkout, path) for path in files):
            return
    else:
        certain = tool in ("make", "just") and not any(_OPEN_ENDED.search(checkout.text(path)) for path in files)
        if not certain and tool in ("make", "just") and _is_included(name, checkout):
            return
    near = [path for path in files if posixpath.dirname(path) in passage.folders]
    sources = near if elsewhere else _former_files(runner, name, passage, checkout)
    message, holds = f"{runner.lacks} {name}", partial(_is_defined, runner, name, sources)
    if sources and (cause := passage.ended(name, checkout, holds, *(f":(literal){path}" for path in sources))):
        evidence = f"it was removed in {cause}" + "; only other folders have it" * elsewhere
        yield passage.stale("missing", command, message, evidence, cause)
    elif certain and near and not elsewhere and passage.asserts(command):
        yield passage.missing(command, message, unproved(checkout), "note")


def _is_included(name: str, checkout: CheckoutTree) -> bool:
    """Return True if any file has such a target. An included file may have any name."""
    target = f"\n{name}:".encode()
    return any(target in b"\n" + code for code in checkout.names_and_code())


def _former_files(runner: _Runner, name: str, passage: MemoryPassage, checkout: CheckoutTree) -> list[str]:
    """Return the files that may have defined the task when the line was written."""
    writings, word = passage.writings(name, checkout), name.rpartition(":")[2]
    past = PastCode(checkout.history, [word], _path_test(runner))
    found = (past.places(commit, [word]).get(word, []) for commit in {*writings[:1], *writings[-1:]})
    files = {file for lines in found for file, _ in lines}
    files.update(file for file in checkout.history.removals if word in posixpath.basename(file))
    return sorted(filter(_path_test(runner), files))


def _is_defined(runner: _Runner, name: str, files: list[str], tree: CheckoutTree) -> bool:
    return any(runner.defines(path, tree.text(path), name) for path in files)
