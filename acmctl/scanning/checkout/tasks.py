"""Finds tasks that are no longer defined: scripts of npm and Composer, and tasks of make, just, mise, Task and Poe."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import takewhile

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import parse_fields, table_at
from acmctl.scanning.checkout.history import first_and_last
from acmctl.scanning.checkout.manifests import npm_dependencies
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.scanned_line import ScannedLine, why_unproved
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
_INCLUDE_OR_PATTERN_RULE = re.compile(r"^(?:-?include |import |mod |[\w-]*%[\w-]*:|\$[({].*:(?!=))", re.MULTILINE)
"""A line by which a Makefile or justfile may have more targets than it lists."""


@dataclass(frozen=True)
class _Runner:
    """A tool that runs tasks, with where and how its tasks are defined."""

    missing_message: str
    """The start of a finding's message."""
    files: str
    """A regular expression for the end of the paths of the files that define tasks."""
    defines: Callable[[str, str, str], bool]
    """Takes a file's path, its text and the name of a task, and returns True if the file defines the task."""


def _has_script(path: str, text: str, name: str) -> bool:
    """Return True if a package.json or composer.json has the script, or is too broken to tell."""
    fields = _cached_fields(path, text)
    return name in table_at(fields, "scripts") or bool(text and not fields)  # a broken file may hold anything


def _has_target(path: str, text: str, name: str) -> bool:
    """Return True if the text of a Makefile or justfile has a target of that name."""
    return bool(re.search(rf"^(?![#\s]|\.PHONY)(?:[^:\n]* )?@?{re.escape(name)}(?: [^:\n]*)?:", text, re.MULTILINE))


def _has_yaml_task(path: str, text: str, name: str) -> bool:
    """Return True if a Taskfile has the task or an alias for it. An included file omits the task's namespace."""
    last = re.escape(name.rpartition(":")[2])
    return bool(re.search(rf"^ +['\"]?(?:{re.escape(name)}|{last})['\"]?:|aliases:.*\b{last}\b", text, re.MULTILINE))


def _has_toml_task(path: str, text: str, name: str) -> bool:
    """Return True if a file of mise or Poe defines the task. For mise, a script in a folder of tasks is one too."""
    if not path.endswith(".toml"):
        return bool(text) and posixpath.splitext(path)[0].removesuffix("/_default").endswith(
            f"/{name.replace(':', '/')}"
        )
    fields = _cached_fields(path, text)
    tasks = table_at(fields, "tasks") | table_at(fields, "tool", "poe", "tasks")
    return name in tasks or any(name in str(table_at(task).get("alias", "")) for task in tasks.values())


_cached_fields = lru_cache(maxsize=512)(parse_fields)
_NPM = _Runner("package.json has no script", r"package\.json", _has_script)
_RUNNERS = {
    "make": _Runner("Makefile has no target", r"(?i:[^/]*makefile[^/]*|[^/]*\.(?:mk|mak|make))(?<!\.md)", _has_target),
    "just": _Runner("justfile has no recipe", r"\.?[Jj]ustfile|[^/]*\.just", _has_target),
    "task": _Runner("the Taskfile has no task", r"\.?[Tt]ask(?:file|s/|files/).*\.ya?ml", _has_yaml_task),
    "mise": _Runner("mise has no task", r"\.?mise(?:[\w.]*\.toml|/config\.toml|[-/]tasks/.+)", _has_toml_task),
    "poe": _Runner("pyproject.toml has no task", r"(?:pyproject|poe_tasks)\.toml", _has_toml_task),
    "composer": _Runner("composer.json has no script", r"composer\.json", _has_script),
}


def stale_tasks(lines: Sequence[ScannedLine], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield a finding for each command in the lines, such as `npm run lint`, whose task is not defined."""
    files_of = cache(lambda runner: sorted(filter(_task_file_matcher(runner), checkout.files)))
    for at, line in enumerate(lines):
        for match in (match for code in line.code_spans for match in _COMMAND.finditer(code)):
            tool, name = match["tool"], match["name"]
            if not _is_task(tool, name, bool(match["run"])):
                continue
            runner = _RUNNERS.get(tool, _NPM)
            files = files_of(runner)
            defining_files = [path for path in files if runner.defines(path, checkout.text(path), name)]
            # A line seldom says in which folder its command runs, so any file may be meant. Only a script that
            # moved out of the line's own folder is known to fail there.
            is_near = any(posixpath.dirname(path) in line.folders for path in defining_files)
            any_folder_will_do = runner is not _NPM or bool(match["options"])
            if defining_files and (is_near or any_folder_will_do or _says_which_folder(lines, at, defining_files)):
                continue
            if not line.calls_past_or_banned(match["command"]):
                yield from _missing_task_findings(line, match, files, bool(defining_files), checkout)


def _says_which_folder(lines: Sequence[ScannedLine], at: int, manifests: list[str]) -> bool:
    """Return True if the line at index `at`, or its context, has a `cd` or names the folder of one of the manifests."""
    line = lines[at].parsed
    earlier_in_block = takewhile(lambda one: one.in_code_block, reversed(lines[:at])) if line.block == "code" else ()
    text = " ".join((line.text, line.paragraph, line.lead, *line.headings[1:], *(one.text for one in earlier_in_block)))
    folders = (re.escape(posixpath.basename(posixpath.dirname(path))) for path in manifests)
    return bool(re.search(rf"(?i)\b(?:cd|{'|'.join(filter(None, folders))})\b", text))


def _task_file_matcher(runner: _Runner) -> Callable[[str], object]:
    """Return a function that tests whether a path is one of the files in which the runner's tasks are defined."""
    return re.compile(rf"(?:^|/)(?:{runner.files})$").search


def _is_task(tool: str, name: str, run: bool) -> bool:
    """Return True if `TOOL NAME` runs a task of the project, and not a built-in command.

    `run` means `TOOL run NAME`.
    """
    if tool in _RUNNERS:
        return run or tool not in ("mise", "composer") or not _BUILT_IN.fullmatch(name)
    if run:
        return "." not in name  # bun runs files too
    if tool == "npm":
        return name == "test"
    return not _BUILT_IN.fullmatch(name) and not (tool == "bun" and name in ("test", "build"))


def _missing_task_findings(
    line: ScannedLine, match: re.Match[str], files: list[str], elsewhere: bool, checkout: CheckoutTree
) -> Iterator[Finding]:
    """Yield an error if git shows that the command's task was removed, or a note if it is surely undefined.

    `files` are the runner's task files. `elsewhere` is True if only a file of another folder defines the task.
    """
    command, tool, name = match.group("command", "tool", "name")
    runner = _RUNNERS.get(tool, _NPM)
    if runner is _NPM:
        must_be_listed = tool in ("npm", "pnpm") and bool(match["run"])  # else it may be a program of a dependency
        if not must_be_listed and any(name in npm_dependencies(checkout, path) for path in files):
            return
    elif tool in ("make", "just"):
        must_be_listed = not any(_INCLUDE_OR_PATTERN_RULE.search(checkout.text(path)) for path in files)
        if not must_be_listed and _any_file_has_target(name, checkout):
            return
    else:
        must_be_listed = False
    near = [path for path in files if posixpath.dirname(path) in line.folders]
    sources = near if elsewhere else _former_files(runner, name, line, checkout)
    message, holds = f"{runner.missing_message} {name}", partial(_is_defined, runner, name, sources)
    if sources and (cause := line.commit_that_outdated(name, checkout, holds, sources)):
        evidence = f"it was removed in {cause}" + "; only other folders have it" * elsewhere
        yield line.error("missing", command, message, evidence, cause)
    elif must_be_listed and near and not elsewhere and line.claims_exists(command):
        yield line.note("missing", command, message, why_unproved(checkout))


def _any_file_has_target(name: str, checkout: CheckoutTree) -> bool:
    """Return True if any file at all has a target of that name, since a Makefile may include a file of any name."""
    target = f"\n{name}:".encode()
    return any(target in b"\n" + code for code in checkout.paths_and_code())


def _former_files(runner: _Runner, name: str, line: ScannedLine, checkout: CheckoutTree) -> list[str]:
    """Return the files that may have defined the task when the line was written."""
    written_at, word = line.written_at(name, checkout), name.rpartition(":")[2]
    past = PastCode(checkout.history, [word], _task_file_matcher(runner))
    found = (past.occurrences(commit, [word]).get(word, []) for commit in first_and_last(written_at))
    files = {file for occurrences in found for file, _ in occurrences}
    files.update(file for file in checkout.history.removals if word in posixpath.basename(file))
    return sorted(filter(_task_file_matcher(runner), files))


def _is_defined(runner: _Runner, name: str, files: list[str], tree: CheckoutTree) -> bool:
    """Return True if one of the files defines the task in that tree."""
    return any(runner.defines(path, tree.text(path), name) for path in files)
