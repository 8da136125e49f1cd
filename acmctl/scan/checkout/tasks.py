"""Scripts of package.json, make targets and just recipes that are no longer defined."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache

from acmctl.scan.checkout import manifests
from acmctl.scan.checkout.mentions import MemoryPassage, unproved
from acmctl.scan.checkout.tree import CheckoutTree
from acmctl.scan.findings import ScanFinding

_COMMAND = re.compile(
    r"(?:^|[$;&|(] ?|\b[A-Z_]+=\S+ )\s*(?P<command>(?P<tool>npm|pnpm|yarn|bun|make|just)"
    r"(?P<options>(?: +(?:--filter|-F|-C|--prefix|--cwd|workspace) +\S+| +-[\w=@/.-]+)*)"
    r"(?P<run> +run)? +(?P<name>\w(?:[\w:.-]*\w)?))(?![\w:/=*<{\[.-])"
)
_BUILT_IN = re.compile(
    r"install|i|ci|add|remove|update|upgrade|publish|pack|link|audit|exec|dlx|x|init|create|version|run"
)
_FILES = {"make": ("Makefile", "GNUmakefile", "makefile"), "just": ("justfile", "Justfile", ".justfile")}
_OPEN_ENDED = re.compile(r"^(?:-?include |import |mod |[\w-]*%[\w-]*:|\$[({].*:(?!=))", re.MULTILINE)


def stale_tasks(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[ScanFinding]:
    scripts = cache(lambda path: manifests.section(checkout, path, "scripts"))

    def defines(path: str, name: str) -> bool:
        if path.endswith("package.json"):
            return name in scripts(path) or not manifests.package(checkout, path)  # a broken one may hold anything
        return bool(
            re.search(rf"^(?![#\s]|\.PHONY)(?:[^:\n]* )?@?{re.escape(name)}(?: [^:\n]*)?:", checkout.text(path), re.M)
        )

    for passage in passages:
        for match in (match for code in passage.code for match in _COMMAND.finditer(code)):
            tool, name = match["tool"], match["name"]
            if not _is_task(tool, name, bool(match["run"])):
                continue
            files = [path for file in _FILES.get(tool, ["package.json"]) for path in checkout.paths.ending(file)]
            files += [path for path in checkout.files if path.endswith(f".{'mk' if tool == 'make' else 'just'}")]
            having = [path for path in files if defines(path, name)]
            # A line seldom says in which folder its command runs, so any manifest may be meant.
            if any(posixpath.dirname(path) in passage.folders for path in having) or (having and match["options"]):
                continue
            if not passage.disowns(match["command"]):
                yield from _missing(passage, match, files, bool(having), checkout)


def _is_task(tool: str, name: str, run: bool) -> bool:
    if tool in _FILES or run:
        return tool in _FILES or "." not in name  # bun runs files too
    if tool == "npm":
        return name == "test"
    return not _BUILT_IN.fullmatch(name) and not (tool == "bun" and name in ("test", "build"))


def _missing(
    passage: MemoryPassage, match: re.Match[str], files: list[str], elsewhere: bool, checkout: CheckoutTree
) -> Iterator[ScanFinding]:
    """If another folder has the task, it is missing only if the line's folder lost it after the line was written."""
    command, tool, name = match.group("command", "tool", "name")
    spelled = name.replace(".", r"\.")
    if tool in _FILES:
        message = f"{_FILES[tool][0]} has no {'target' if tool == 'make' else 'recipe'} {name}"
        pattern, certain = rf"^@?{spelled}( [^:]*)?:", not any(_OPEN_ENDED.search(checkout.text(f)) for f in files)
    else:
        message, pattern = f"package.json has no script {name}", rf'"{spelled}" *: *"[^0-9^~*]'
        certain = tool in ("npm", "pnpm") and bool(match["run"])  # else it may be a program of a dependency
        if not certain and any(name in manifests.dependencies(checkout, path) for path in files):
            return
    names = _FILES.get(tool, ["package.json"])
    if elsewhere:
        own = (f":(literal){posixpath.join(folder, file)}" for folder in passage.folders for file in names)
        removal, writings = checkout.history.last_loss(pattern, *own), passage.writings(command, checkout)
        if removal and writings and removal.time > writings[-1].time and not re.search(r"\bcd ", passage.text):
            yield passage.missing(command, message, f"it was removed in {removal}; only other folders have it", "error")
    elif removal := checkout.history.last_loss(pattern, *(f":(glob)**/{file}" for file in names)):
        yield passage.missing(command, message, f"it was removed in {removal}", "error")
    elif certain and passage.asserts(command) and any(posixpath.dirname(file) in passage.folders for file in files):
        yield passage.missing(command, message, unproved(checkout), "note")
