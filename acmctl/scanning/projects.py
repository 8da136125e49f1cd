"""Runs every check on one project's memory files, either in full or for what a branch has changed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from acmctl.base.findings import Finding
from acmctl.scanning import hygiene
from acmctl.scanning.changes import Changes
from acmctl.scanning.checkout import CheckoutTree, find_stale
from acmctl.scanning.checkout.mentions import scanned_lines
from acmctl.scanning.checkout.paths import names_a_project_file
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
    files = list(project.files.values())
    # The steps of one task may differ from the rules, and from each other, on purpose.
    rules = [file for file in files if file.path not in project.task_files]
    if changes is None:
        # Notes that lie apart from their project speak of files that are not at hand. Only their links can be checked.
        found = find_stale(files if project.is_checkout else [replace(file, lines=()) for file in files], checkout)
        found += (secret for file in files for secret in hygiene.secrets_in_file(file))
        found += [*hygiene.oversize_files(rules), *_duplicates_and_contradictions(rules, conflicts)]
    else:
        found = _newly_stale(files, checkout, changes)
        edited = {file.name: new for file in files if (new := changes.new_lines(file))}
        secrets = (secret for file in files if file.name in edited for secret in hygiene.secrets_in_file(file))
        found += (secret for secret in secrets if secret.line in edited[secret.file])
        if any(file.name in edited for file in rules):
            found += (finding for finding in hygiene.oversize_files(rules) if finding.file in edited)
            before = [replace(file, memories=changes.old_memories(file)) for file in rules]
            found += set(_duplicates_and_contradictions(rules, conflicts)).difference(
                _duplicates_and_contradictions(before, conflicts)
            )
    task_files = {project.files[path].name for path in project.task_files}
    by_name = {file.name: file for file in files}

    def is_doubtful(finding: Finding) -> bool:
        """Return True for a stale name in an archive, or in a skill that may be about another project."""
        if finding.rule not in ("missing", "outdated"):
            return False
        file = by_name[finding.file]
        if _ARCHIVE.search(checkout.relative(file.path) or ""):
            return True
        return file.name in task_files and not _is_about_the_project(finding, file, checkout)

    return [replace(one, level="note", replacement=None) if is_doubtful(one) else one for one in found]


def _is_about_the_project(finding: Finding, file: MemoryFile, checkout: CheckoutTree) -> bool:
    """Return True if the stale line of a skill, command or agent surely speaks of this project."""
    if any(link.line == finding.line for link in file.links):
        return bool(finding.cause)  # a skill often shows a link that the agent is to write
    subject = str(finding.subject)
    passage = next((one for one in scanned_lines(file, checkout) if one.line.number == finding.line), None)
    if passage and passage.gives_as_example(subject):
        return False
    # Samples and instructions make up short names, and the project may have had the same.
    if "/" not in subject and (_FILE_NAME.fullmatch(subject) or (passage and passage.line.is_sample)):
        return False
    # Skills are copied between projects. One that names none of this project's files teaches some other tool.
    return "/skills/" not in f"/{checkout.relative(file.path)}" or names_a_project_file(file, checkout)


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
