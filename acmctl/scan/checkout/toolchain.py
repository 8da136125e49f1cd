"""Versions, package managers and test runners that the checkout's manifests contradict."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from acmctl.scan.checkout import manifests
from acmctl.scan.checkout.mentions import MemoryPassage
from acmctl.scan.checkout.tree import CheckoutTree
from acmctl.scan.findings import ScanFinding
from acmctl.signals.sentences import plain
from acmctl.signals.topics import find_topics

_NUMBER = r"(\d+(?:\.\d+){0,2})"
_LANGUAGES = {
    "go": [("go.mod", rf"^go {_NUMBER}")],
    "python": [("pyproject.toml", rf"^(?:requires-)?python *= *[\"'][>=~^ ]+{_NUMBER}")],
    "rust": [("Cargo.toml", rf'^rust-version *= *"{_NUMBER}'), ("rust-toolchain.toml", rf'^channel *= *"{_NUMBER}')],
    "node": [("package.json", rf'"node" *: *"[>=~^ v]*{_NUMBER}'), (".nvmrc", rf"\Av?{_NUMBER}")],
}
"""For each language, the files that give its lowest version. The first that does so counts."""
_ALIASES = {"golang": "go", "msrv": "rust", "angular": "@angular/core", "tailwind": "tailwindcss"}
_VERSION = re.compile(
    r"(?i)(?<![\w/.-])(?P<name>[a-z][a-z-]{1,30}?)(?:\.?js| css)?(?:[*` ]+version)?[*`:|(@ ]+(?:>= ?|≥ ?|[v^~])?"
    rf"{_NUMBER}(?:\.x)?(?:\+|(?=[*`]*(?:\s*$|\s*[,;(|):]|\.\s|\.$| [-–—+/] |[-–]\d+\.\d|"
    r" (?:or|and|with|is|for|required|minimum|lts|app|application|project|frontend|backend)\b)))"
)
_OF_A_FEATURE = re.compile(r"(?i)(?:\b(?:since|from|in|on|before|until|than|of|for|to)|[(<]) *$")
_RUNNERS = ("jest", "vitest", "mocha", "ava", "jasmine", "karma")
_RUNNER = re.compile(rf"(?i)(?<![\w/.@-])(?:{'|'.join(_RUNNERS)})(?![\w/-]|\.\w)")
_MANAGER = re.compile(r"(?:^\s*|[$&] )(npm|pnpm|yarn|bun) (?:run [\w:-]+|test\b|(?:install|ci)(?=\s*(?:$|[#&])))")


def outdated_tools(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[ScanFinding]:
    packages = {path: manifests.dependencies(checkout, path) for path in checkout.paths.ending("package.json")}
    told: set[tuple[str, str]] = set()
    for passage in passages:
        yield from _versions(passage, checkout, packages)
        for finding in (*_managers(passage, checkout), *_runners(passage, checkout, packages)):
            if (finding.file, finding.message) not in told:  # one change of tool is one finding in a file
                told.add((finding.file, finding.message))
                yield finding


def _outdated(passage: MemoryPassage, subject: str, message: str, evidence: str) -> ScanFinding:
    return ScanFinding("outdated", "error", passage.file, passage.line.number, message, evidence, subject)


def _versions(
    passage: MemoryPassage, checkout: CheckoutTree, packages: dict[str, dict[str, str]]
) -> Iterator[ScanFinding]:
    """Versions below the lowest that the manifests allow. A higher one may be what the team runs."""
    for match in _VERSION.finditer(passage.text):
        name = _ALIASES.get(match["name"].lower(), match["name"].lower())
        if name in _LANGUAGES:
            lowest = _language_version(name, passage, checkout)
        else:
            lowest = _package_version(name, passage, packages)
        if lowest is None or _OF_A_FEATURE.search(passage.text[: match.start()]) or passage.disowns(match[0]):
            continue
        stated = _numbers(match[2])[:2]
        if stated < _numbers(lowest[0])[: len(stated)]:
            message = f"{match['name']} {match[2]} is older than the checkout allows"
            yield _outdated(passage, match[0], message, f"{lowest[1]} asks for {lowest[0]}")


def _language_version(name: str, passage: MemoryPassage, checkout: CheckoutTree) -> tuple[str, str] | None:
    """From the nearest manifest above the line. Failing that, the lowest of those elsewhere."""
    versions = [
        (found[1], path)
        for file, pattern in _LANGUAGES[name]
        for path in checkout.paths.ending(file)
        if (found := re.search(pattern, checkout.text(path), re.MULTILINE))
    ]
    near = (version for folder in passage.folders for version in versions if posixpath.dirname(version[1]) == folder)
    return next(near, None) or min(versions, key=lambda version: _numbers(version[0]), default=None)


def _package_version(name: str, passage: MemoryPassage, packages: dict[str, dict[str, str]]) -> tuple[str, str] | None:
    ranges = ((re.match(rf"[>=~^ ]*{_NUMBER}", str(needs.get(name))), path) for path, needs in packages.items())
    versions = [(found[1], path) for found, path in ranges if found]
    near = [version for version in versions if posixpath.dirname(version[1]) == passage.folders[0]]
    return min(near or versions, key=lambda version: _numbers(version[0]), default=None)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _managers(passage: MemoryPassage, checkout: CheckoutTree) -> Iterator[ScanFinding]:
    """A manager that the line prescribes, or whose commands it gives though git shows the project to have left it."""
    if not re.search(r"(?i)npm|yarn|bun", passage.text):
        return
    topics = find_topics(plain(passage.text).lstrip("-* ")) if passage.line.block == "prose" else []
    chosen = [topic.value for topic in topics if topic.key == "repo.package_manager"]
    for name in {*chosen, *(name for code in passage.code for name in _MANAGER.findall(code))}:
        locks = [lock for lock, manager in manifests.LOCKS.items() if manager == name]
        now = next(filter(None, (manifests.package_manager(checkout, folder) for folder in passage.folders)), None)
        if not locks or not now or now[0] == name or any(map(checkout.paths.ending, locks)) or passage.disowns(name):
            continue
        old = (posixpath.join(folder, lock) for folder in passage.folders for lock in locks)
        left = max((commit.time for commit in map(checkout.history.removal, old) if commit), default=-1)
        # A command that was written after the change is meant as it stands.
        commands = [match[0].lstrip("$& \t") for code in passage.code for match in _MANAGER.finditer(code)]
        writings = (passage.writings(command, checkout) for command in commands if command.startswith(name))
        if name in chosen or (left >= 0 and any(commits and commits[-1].time <= left for commits in writings)):
            yield _outdated(passage, name, f"the package manager is {now[0]}, not {name}", now[1])


def _runners(
    passage: MemoryPassage, checkout: CheckoutTree, packages: dict[str, dict[str, str]]
) -> Iterator[ScanFinding]:
    for written in _RUNNER.findall(passage.text):
        used = {runner: path for path, needs in packages.items() for runner in _RUNNERS if runner in needs}
        name = written.lower()
        if len(used) != 1 or name in used or passage.disowns(written):
            continue
        [(runner, path)] = used.items()
        if runner not in passage.text.lower():  # a line that names both compares them
            yield _outdated(passage, written, f"the test runner is {runner}, not {name}", f"{path} depends on {runner}")
