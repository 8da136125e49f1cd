"""Finds JavaScript package managers and test runners that memory names and the project no longer uses."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from acmctl.base.findings import Finding
from acmctl.scanning.checkout import manifests
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.signals.sentences import plain
from acmctl.signals.topics import find_topics

_RUNNERS = ("jest", "vitest", "mocha", "ava", "jasmine", "karma")
_RUNNER = re.compile(rf"(?i)(?<![\w/.@-])(?:{'|'.join(_RUNNERS)})(?![\w/-]|\.\w)")
_MANAGER = re.compile(r"(?:^\s*|[$&] )(npm|pnpm|yarn|bun) (?:run [\w:-]+|test\b|(?:install|ci)(?=\s*(?:$|[#&])))")


class _ToolChange(NamedTuple):
    """A tool that a line names, and the one that the project uses in its place."""

    old: str
    new: str


def outdated_tools(lines: Sequence[ScannedLine], declarations: manifests.Manifests) -> Iterator[Finding]:
    """Yield a finding for each package manager or test runner that the project has left, once for each file."""
    reported: set[tuple[str, _ToolChange]] = set()
    for line in lines:
        for change, finding in (
            *_outdated_managers(line, declarations.checkout),
            *_outdated_runners(line, declarations),
        ):
            if (line.file, change) not in reported:
                reported.add((line.file, change))
                yield finding


def _outdated_managers(line: ScannedLine, checkout: CheckoutTree) -> Iterator[tuple[_ToolChange, Finding]]:
    """Yield a finding for each package manager that the line prescribes or runs, if the project uses another."""
    if not re.search(r"(?i)npm|yarn|bun", line.text):
        return
    topics = find_topics(plain(line.text).lstrip("-* ")) if line.parsed.block == "prose" else []
    prescribed = [topic.value for topic in topics if topic.key == "repo.package_manager"]
    in_use = next(filter(None, (manifests.package_manager(checkout, folder) for folder in line.folders)), None)
    if in_use is None:
        return
    current, evidence = in_use
    for name in sorted({*prescribed, *(name for code in line.code_spans for name in _MANAGER.findall(code))}):
        locks = [lock for lock, manager in manifests.LOCKS.items() if manager == name]
        is_unused = locks and name != current and not any(map(checkout.paths.ending_with, locks))
        if not is_unused or line.calls_past_or_banned(name):
            continue
        files = [posixpath.join(folder, file) for folder in line.folders for file in ("package.json", *locks)]
        change, message = _ToolChange(name, current), f"the package manager is {current}, not {name}"
        if cause := line.commit_that_outdated(name, checkout, partial(_is_managed_by, name, line.folders), files):
            proof = f"{evidence}; the project left {name} in {cause}"
            yield change, line.error("outdated", name, message, proof, cause)
        elif name in prescribed:
            yield change, line.note("outdated", name, message, evidence)


def _is_managed_by(name: str, folders: list[str], tree: CheckoutTree) -> bool:
    """Return True if one of the folders uses the package manager `name` in that tree."""
    return any((found := manifests.package_manager(tree, folder)) and found[0] == name for folder in folders)


def _outdated_runners(line: ScannedLine, declarations: manifests.Manifests) -> Iterator[tuple[_ToolChange, Finding]]:
    """Yield an error for each test runner in the line that the project has dropped for another."""
    for written in _RUNNER.findall(line.text):
        name = written.lower()
        used = {runner: list(found) for runner in _RUNNERS if (found := declarations.declaring(runner))}
        if len(used) != 1 or name in used or line.calls_past_or_banned(written):
            continue
        [(runner, paths)] = used.items()
        if runner in line.text.lower():  # a line that names both compares them
            continue
        was_declared = partial(manifests.declares, name, paths)
        if cause := line.commit_that_outdated(written, declarations.checkout, was_declared, paths):
            message = f"the test runner is {runner}, not {name}"
            evidence = f"{paths[0]} depends on {runner}; {name} was dropped in {cause}"
            yield _ToolChange(name, runner), line.error("outdated", written, message, evidence, cause)
