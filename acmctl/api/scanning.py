"""A scan of memory where it lies: in a repository's files, a client's folder, or another store's export."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from acmctl.api.paths import PathName, as_paths
from acmctl.base.errors import AcmError
from acmctl.base.findings import Finding
from acmctl.base.secrets import mask
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.scan import ScanPolicy
from acmctl.scanning import hygiene
from acmctl.scanning.changes import Changes
from acmctl.scanning.checkout import CheckoutTree
from acmctl.scanning.contradictions import contradictions
from acmctl.scanning.discovery import Discovery, display_path
from acmctl.scanning.fixes import apply_fixes
from acmctl.scanning.judges import resolve_judge
from acmctl.scanning.judges.protocol import Judge, JudgeError
from acmctl.scanning.judges.verdicts import OnProgress
from acmctl.scanning.memories import Memory
from acmctl.scanning.projects import check_project


@dataclass(frozen=True)
class Scanned:
    """What a scan found, and in which files."""

    findings: tuple[Finding, ...]
    """The errors, then the notes, each by file and line. Secrets are masked. Those that `fix` settled are not here."""
    files: tuple[str, ...]
    memories: int
    """How many statements and records the files hold."""
    warnings: tuple[str, ...] = ()
    """What the scan left out, such as a file that it found and could not read."""
    unread: tuple[str, ...] = ()
    """For each path that was named and could not be read, why; and why the judge left pairs without a verdict."""
    fixed: tuple[Finding, ...] = ()
    diff: str = ""
    """What `fix` changed."""
    unseen: tuple[str, ...] = ()
    """Why stale names may have been missed: a shallow, partial or sparse clone, or a git that failed."""

    @property
    def ok(self) -> bool:
        """True if every path and its history could be read, and there are only notes."""
        return not (self.unread or self.unseen) and all(finding.level == "note" for finding in self.findings)


def scan(
    paths: PathName | Iterable[PathName] | None = None,
    *,
    since: str | None = None,
    policy: PolicyChoice = None,
    fix: bool = False,
    judge: str | Judge = "rules",
    progress: OnProgress | None = None,
) -> Scanned:
    """Find what is stale or contradictory in the memory at `paths`, or else in that of the current repository.

    With `since`, a branch or commit, only what the changes since its merge base broke or brought in is reported.
    Only `fix` writes: it rewrites the names that git shows to have moved. `judge` finds the contradictions: `rules`,
    `local`, `cmd:COMMAND` or a callable.
    """
    chosen = resolve_judge(judge)

    @cache
    def policy_at(root: Path) -> ScanPolicy:
        """Return the scan policy for the repository at `root`."""
        return (load_policy(None, root) if policy is None else load_policy(policy)).scan

    checkout_at = cache(CheckoutTree)

    @cache
    def changes_at(root: Path) -> Changes | None:
        """Return the repository's changes since `since`, or None if the scan is of everything."""
        return None if since is None else Changes(checkout_at(root), since)

    def is_wanted(root: Path, path: Path, text: str) -> bool:
        """True if the memory file with this text needs scanning, given the changes since `since`."""
        changes = changes_at(root)
        return changes is None or changes.may_affect(path, text)

    found = Discovery(lambda root: policy_at(root).exclude, is_wanted)
    if paths is None:
        found.add_repository(Path())
    for path in () if paths is None else as_paths(paths, "paths"):
        found.add(path)
    if since is not None and found.stores:
        raise AcmError(f"--since compares commits, and {next(iter(found.stores))} is an export. Scan it without.")
    for root in found.projects:
        changes_at(root)  # a base that git does not know ends the scan, even where no file could be read
    projects = [project for project in found.projects.values() if project.files]
    files = [file for project in projects for file in project.files.values()]
    findings: list[Finding] = []
    unseen: list[str] = []
    judge_errors: list[str] = []

    def conflicts(groups: Sequence[Sequence[Memory]], excluded: Collection[str]) -> Iterator[Finding]:
        """Yield the contradictions in each group, unless they are excluded or the judge has already failed."""
        if "contradiction" not in excluded and not judge_errors:
            try:
                yield from contradictions(groups, chosen, found.warnings.append, progress)
            except JudgeError as error:
                judge_errors.append(str(error))

    for project in projects:
        checkout, excluded = checkout_at(project.root), policy_at(project.root).exclude_types
        own = check_project(project, checkout, changes_at(project.root), partial(conflicts, excluded=excluded))
        findings += (finding for finding in own if finding.type not in excluded)
        where = "this folder" if (name := display_path(project.root)) == "." else name
        if not project.is_checkout:
            found.warnings.append(
                f"{where} is in no checkout, so the names in it were not checked. Run the scan in its repository."
            )
        elif checkout.history.blind_spot:
            unseen.append(f"could not check all of {where}. {checkout.history.blind_spot}")
        elif not checkout.has_git:
            found.warnings.append(
                f"git knows no history of {where}, so a missing name cannot be proved stale, and is a note at most."
            )
    if found.stores:
        excluded = policy_at(Path()).exclude_types
        own = list(conflicts(list(found.stores.values()), excluded))
        for memories in found.stores.values():
            own += [*hygiene.secrets_in_store(memories), *hygiene.duplicates_in_store(memories)]
        findings += (finding for finding in own if finding.type not in excluded)
    fixed, diff = apply_fixes(files, findings) if fix else ([], "")
    left = sorted(set(findings).difference(fixed), key=_sort_key)
    return Scanned(
        tuple(replace(one, message=mask(one.message), evidence=mask(one.evidence)) for one in left),
        (*(file.name for file in files), *found.stores),
        sum(len(file.memories) for file in files) + sum(map(len, found.stores.values())),
        tuple(dict.fromkeys(found.warnings)),
        (*found.errors, *judge_errors),
        tuple(fixed),
        diff,
        tuple(unseen),
    )


def _sort_key(finding: Finding) -> tuple[bool, str, int, str, str]:
    """Return a key that sorts errors before notes, and then by file and line."""
    return finding.level == "note", finding.file, finding.line, finding.message, finding.evidence
