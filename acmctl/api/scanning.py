"""A scan of memory where it lies: in a repository's files, a client's folder, or another store's export."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from acmctl.api.paths import PathName, as_paths
from acmctl.base.secrets import mask
from acmctl.scan import hygiene
from acmctl.scan.checkout import CheckoutTree, find_stale
from acmctl.scan.contradictions import contradictions
from acmctl.scan.discovery import Discovery, Project, shown
from acmctl.scan.findings import ScanFinding
from acmctl.scan.fixes import apply_fixes
from acmctl.scan.judges import resolve_judge
from acmctl.scan.judges.protocol import Judge, JudgeError
from acmctl.scan.judges.verdicts import OnProgress


@dataclass(frozen=True)
class Scanned:
    """What a scan found, and in which files."""

    findings: tuple[ScanFinding, ...]
    """The errors, then the notes, each by file and line. Secrets are masked. Those that `fix` settled are not here."""
    files: tuple[str, ...]
    memories: int
    """How many statements and records the files hold."""
    warnings: tuple[str, ...] = ()
    """What the scan could not see: history that is not at hand, or a file that it found and could not read."""
    unread: tuple[str, ...] = ()
    """For each path that was named and could not be read, why; and why the judge left pairs without a verdict."""
    fixed: tuple[ScanFinding, ...] = ()
    diff: str = ""
    """What `fix` changed."""

    @property
    def ok(self) -> bool:
        """True if every path was read, and there are only notes."""
        return not self.unread and all(finding.level == "note" for finding in self.findings)


def scan(
    paths: PathName | Iterable[PathName] | None = None,
    *,
    fix: bool = False,
    judge: str | Judge = "rules",
    progress: OnProgress | None = None,
) -> Scanned:
    """Find what is stale or contradictory in the memory at `paths`, or else in that of the current repository.

    Only `fix` writes: it rewrites the names that git shows to have moved. `judge` finds the contradictions: `rules`,
    `local`, `cmd:COMMAND` or a callable.
    """
    chosen = resolve_judge(judge)
    found = Discovery()
    if paths is None:
        found.add_repository(Path())
    for path in () if paths is None else as_paths(paths, "paths"):
        found.add(path)
    projects = [project for project in found.projects.values() if project.files]
    files = [file for project in projects for file in project.files.values()]
    findings: list[ScanFinding] = []
    for project in projects:
        checkout = CheckoutTree(project.root)
        findings += _check_project(project, checkout)
        found.warnings += _hidden_history(project, checkout)
    for memories in found.stores.values():
        findings += [*hygiene.secrets_in_store(memories), *hygiene.duplicates_in_store(memories)]
    groups = [[memory for file in project.files.values() for memory in file.memories] for project in projects]
    try:
        for finding in contradictions([*groups, *found.stores.values()], chosen, found.warnings.append, progress):
            findings.append(finding)
    except JudgeError as error:
        found.errors.append(str(error))
    fixed, diff = apply_fixes(files, findings) if fix else ([], "")
    left = sorted(set(findings).difference(fixed), key=_order)
    return Scanned(
        tuple(replace(one, message=mask(one.message), evidence=mask(one.evidence)) for one in left),
        (*(file.name for file in files), *found.stores),
        sum(len(file.memories) for file in files) + sum(map(len, found.stores.values())),
        tuple(dict.fromkeys(found.warnings)),
        tuple(found.errors),
        tuple(fixed),
        diff,
    )


def _check_project(project: Project, checkout: CheckoutTree) -> Iterator[ScanFinding]:
    files = list(project.files.values())
    # Notes that lie apart from their project speak of files that are not at hand. Only their links can be checked.
    yield from find_stale(files if project.is_checkout else [replace(file, lines=()) for file in files], checkout)
    for file in files:
        yield from hygiene.secrets_in_file(file)
    yield from hygiene.duplicates_in_files(files)
    yield from hygiene.oversize(files)


def _hidden_history(project: Project, checkout: CheckoutTree) -> Iterator[str]:
    where = "this folder" if (name := shown(project.root)) == "." else name
    if not project.is_checkout:
        yield f"{where} is in no checkout, so the names in it were not checked. Run the scan in its repository."
    elif not checkout.has_git:
        yield f"git knows no history of {where}, so a missing name cannot be proved stale, and is a note at most."
    elif checkout.history.failure:
        yield f"{checkout.history.failure} in {where}, so stale names may be missed. Scan again, or in a smaller clone."
    elif checkout.history.shallow:
        yield (
            f"{where} is a shallow clone, so names removed before its first commit are notes at most. "
            "Run `git fetch --unshallow`, or in GitHub Actions check out with `fetch-depth: 0`."
        )


def _order(finding: ScanFinding) -> tuple[bool, str, int, str, str]:
    return finding.level == "note", finding.file, finding.line, finding.message, finding.evidence
