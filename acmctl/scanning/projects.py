"""Runs every check on one project's memory files, either in full or for what a branch has changed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from acmctl.base.findings import Finding
from acmctl.scanning import hygiene
from acmctl.scanning.changes import Changes
from acmctl.scanning.checkout import CheckoutTree, find_stale
from acmctl.scanning.checkout.paths import names_a_project_file
from acmctl.scanning.checkout.scanned_line import scanned_lines
from acmctl.scanning.discovery import Project
from acmctl.scanning.memories import Memory, MemoryFile

FindConflicts = Callable[[Sequence[Sequence[Memory]]], Iterable[Finding]]

_ARCHIVE = re.compile(r"(?i)(?:^|/)[._]?archived?/")
"""A file in such a folder records how things were."""
_FILE_NAME = re.compile(r"[\w-]+\.[a-z]+")


def check_project(
    project: Project, checkout: CheckoutTree, changes: Changes | None, conflicts: FindConflicts
) -> list[Finding]:
    """Return the project's findings. With `changes`, return only those that the changes broke or brought in."""
    if changes is None:
        found = _check_everything(project, checkout, conflicts)
    else:
        found = _check_changes(project, checkout, changes, conflicts)
    by_name = {file.name: file for file in project.files.values()}

    @cache
    def teaches_another_tool(name: str) -> bool:
        """Return True for a skill that names none of the project's files. Skills are copied between projects."""
        file = by_name[name]
        return "/skills/" in f"/{checkout.relative(file.path)}" and not names_a_project_file(file, checkout)

    def is_doubtful(finding: Finding) -> bool:
        """Return True for a stale name in an archive, or in a skill that may be about another project."""
        if finding.rule not in ("missing", "outdated"):
            return False
        file = by_name[finding.file]
        if _ARCHIVE.search(checkout.relative(file.path) or ""):
            return True
        if file.path not in project.task_files:
            return False
        if any(link.line == finding.line for link in file.links):
            return not finding.cause  # a skill often shows a link that the agent is to write
        return _may_be_made_up(finding, file, checkout) or teaches_another_tool(file.name)

    return [replace(one, level="note", replacement=None) if is_doubtful(one) else one for one in found]


def _check_everything(project: Project, checkout: CheckoutTree, conflicts: FindConflicts) -> list[Finding]:
    """Return the findings of every check on all of the project's memory files."""
    files, rules = list(project.files.values()), _rules_files(project)
    # Notes that lie apart from their project speak of files that are not at hand. Only their links can be checked.
    found = find_stale(files if project.is_checkout else [replace(file, lines=()) for file in files], checkout)
    found += (secret for file in files for secret in hygiene.secrets_in_file(file))
    return [*found, *hygiene.oversize_files(rules), *_duplicates_and_contradictions(rules, conflicts)]


def _check_changes(
    project: Project, checkout: CheckoutTree, changes: Changes, conflicts: FindConflicts
) -> list[Finding]:
    """Return the findings of every check, as far as the changes caused them."""
    files, rules = list(project.files.values()), _rules_files(project)
    found = _newly_stale(files, checkout, changes)
    new_lines = {file.name: numbers for file in files if (numbers := changes.new_lines(file))}
    secrets = (secret for file in files if file.name in new_lines for secret in hygiene.secrets_in_file(file))
    found += (secret for secret in secrets if secret.line in new_lines[secret.file])
    if any(file.name in new_lines for file in rules):
        found += (finding for finding in hygiene.oversize_files(rules) if finding.file in new_lines)
        old_rules = [replace(file, memories=changes.old_memories(file)) for file in rules]
        now = set(_duplicates_and_contradictions(rules, conflicts))
        found += now.difference(_duplicates_and_contradictions(old_rules, conflicts))
    return found


def _rules_files(project: Project) -> list[MemoryFile]:
    """Return the project's files except skills, commands and agents, which may differ from the rules on purpose."""
    return [file for file in project.files.values() if file.path not in project.task_files]


def _may_be_made_up(finding: Finding, file: MemoryFile, checkout: CheckoutTree) -> bool:
    """Return True if a skill, command or agent may have made up the stale name, which the project happened to have."""
    subject = str(finding.subject)
    line = next((one for one in scanned_lines(file, checkout) if one.parsed.number == finding.line), None)
    if line and line.gives_as_example(subject):
        return True
    return "/" not in subject and bool(_FILE_NAME.fullmatch(subject) or (line and line.parsed.is_sample))


def _duplicates_and_contradictions(files: Sequence[MemoryFile], conflicts: FindConflicts) -> Iterator[Finding]:
    """Yield the findings for statements in the files that repeat or contradict each other."""
    yield from hygiene.duplicates_in_files(files)
    yield from conflicts([[memory for file in files for memory in file.memories]])


def _newly_stale(files: Sequence[MemoryFile], checkout: CheckoutTree, changes: Changes) -> list[Finding]:
    """Return the findings for stale names and versions that the changes caused."""
    by_name = {file.name: file for file in files}

    def caused_in(part: Iterable[MemoryFile]) -> list[Finding]:
        """Check these files, and return only the findings that the changes caused."""
        return [one for one in find_stale(list(part), checkout) if changes.caused(one, by_name[one.file])]

    # A line can depend on the rest of its file, so a file with a finding in its narrowed form is checked again whole.
    suspects = {finding.file for finding in caused_in(map(changes.affected_part, files))}
    return caused_in(by_name[name] for name in sorted(suspects)) if suspects else []
