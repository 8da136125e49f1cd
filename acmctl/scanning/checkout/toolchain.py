"""Finds JavaScript package managers and test runners that memory names and the project no longer uses."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial

from acmctl.base.findings import Finding
from acmctl.scanning.checkout import manifests
from acmctl.scanning.checkout.mentions import MemoryPassage
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.signals.sentences import plain
from acmctl.signals.topics import find_topics

_RUNNERS = ("jest", "vitest", "mocha", "ava", "jasmine", "karma")
_RUNNER = re.compile(rf"(?i)(?<![\w/.@-])(?:{'|'.join(_RUNNERS)})(?![\w/-]|\.\w)")
_MANAGER = re.compile(r"(?:^\s*|[$&] )(npm|pnpm|yarn|bun) (?:run [\w:-]+|test\b|(?:install|ci)(?=\s*(?:$|[#&])))")


def outdated_tools(passages: Sequence[MemoryPassage], declarations: manifests.Manifests) -> Iterator[Finding]:
    """Yield a finding for each package manager or test runner that the project has left, once for each file."""
    told: set[tuple[str, str]] = set()
    for passage in passages:
        for finding in (*_outdated_managers(passage, declarations.checkout), *_outdated_runners(passage, declarations)):
            if (finding.file, finding.message) not in told:  # one change of tool is one finding in a file
                told.add((finding.file, finding.message))
                yield finding


def _outdated_managers(passage: MemoryPassage, checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield a finding for each package manager that the line prescribes or runs, if the project uses another."""
    if not re.search(r"(?i)npm|yarn|bun", passage.text):
        return
    topics = find_topics(plain(passage.text).lstrip("-* ")) if passage.line.block == "prose" else []
    chosen = [topic.value for topic in topics if topic.key == "repo.package_manager"]
    now = next(filter(None, (manifests.package_manager(checkout, folder) for folder in passage.folders)), None)
    for name in sorted({*chosen, *(name for code in passage.code_spans for name in _MANAGER.findall(code))}):
        locks = [lock for lock, manager in manifests.LOCKS.items() if manager == name]
        if (
            not locks
            or not now
            or now[0] == name
            or any(map(checkout.paths.ending_with, locks))
            or passage.calls_past_or_banned(name)
        ):
            continue
        files = [
            f":(literal){posixpath.join(one, file)}" for one in passage.folders for file in ("package.json", *locks)
        ]
        message = f"the package manager is {now[0]}, not {name}"
        if cause := passage.commit_that_outdated(
            name, checkout, partial(_is_managed_by, name, passage.folders), *files
        ):
            yield passage.error("outdated", name, message, f"{now[1]}; the project left {name} in {cause}", cause)
        elif name in chosen:
            yield Finding("outdated", passage.file, passage.line.number, message, "note", now[1], name)


def _is_managed_by(name: str, folders: list[str], tree: CheckoutTree) -> bool:
    """Return True if one of the folders uses the package manager `name` in that tree."""
    return any((found := manifests.package_manager(tree, folder)) and found[0] == name for folder in folders)


def _outdated_runners(passage: MemoryPassage, declarations: manifests.Manifests) -> Iterator[Finding]:
    """Yield an error for each test runner in the line that the project has dropped for another."""
    for written in _RUNNER.findall(passage.text):
        name = written.lower()
        used = {runner: list(found) for runner in _RUNNERS if (found := declarations.declaring(runner))}
        if len(used) != 1 or name in used or passage.calls_past_or_banned(written):
            continue
        [(runner, paths)] = used.items()
        if runner in passage.text.lower():  # a line that names both compares them
            continue
        files = (f":(literal){path}" for path in paths)
        if cause := passage.commit_that_outdated(
            written, declarations.checkout, partial(manifests.declares, name, paths), *files
        ):
            evidence = f"{paths[0]} depends on {runner}; {name} was dropped in {cause}"
            yield passage.error("outdated", written, f"the test runner is {runner}, not {name}", evidence, cause)
