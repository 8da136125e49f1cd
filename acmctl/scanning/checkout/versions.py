"""Finds version numbers in memory that the project's manifests no longer give."""

import bisect
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import PROJECT, canonical_name, declared_versions, is_manifest
from acmctl.scanning.checkout.history import Commit
from acmctl.scanning.checkout.manifests import Manifests
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree

_PLATFORMS = {"go", "python", "rust", "node", "ruby", "php", "java", "dotnet", "cmake", "npm", "pnpm", "yarn", "bun"}
"""A manifest gives the lowest version of these, and a team may well run a higher one."""
_NUMBER = r"(?P<number>\d{1,9}(?:\.\d{1,9}){0,2})(?:\.x)*"
_NAME_AND_VERSION = re.compile(
    r"(?<![\w/.@-])(?=(?P<whole>(?P<name>[@.]?[A-Za-z][\w./-]{1,60}?(?: [A-Z][A-Za-z]+)??)"
    r"(?i:[*`:|( ]+(?:version|toolchain|sdk|runtime|requires|minimum|at least))*"
    rf"(?P<joint>[*`:|(@ ]+|(?=[>=]=))(?P<sign>>= ?|≥ ?|==|[v^~])?{_NUMBER}(?P<more>\+| or (?:later|newer|higher))?))"
)
_AFTER_A_VERSION = re.compile(
    r"[*`]*(?:\s*$|\s*[,;(|):]|\.\s|\.$| [-–—+/&#] |[-–]\d+\.\d|-[a-z]| [A-Z]|"
    r" (?:or|and|with|via|is|for|required|installed|minimum|app|application|project|monorepo|frontend|backend)\b)"
)
"""What may follow a number for it to be a version, and not a count as in "React 3 times"."""
_PROJECT_VERSION = re.compile(
    r"(?i)^\W*(?:(?:current|project|package) (?:version|release)[*`:| ]+(?:is )?|[\w*`-]+ is an? [^.()]{1,80}\((?=v))"
    rf"(?P<whole>v?{_NUMBER})(?![\w+-])"
)
_DATES_AN_EVENT = re.compile(
    r"(?i)\b(?:since|from|in|before|after|until|than|as of|to|if|when|unlike|against|"
    r"(?:verified|tested|checked|measured|confirmed|observed|reproduced|seen) (?:with|on|under))[ *`]*$"
)
"""A version that dates a feature, or a trial, stays true after an upgrade."""
_THEN_A_CAPITAL = r"[*`]* [A-Z]"
"""A capitalized word after a version makes it part of a title, as in "Go 1.24 Features"."""
_FILE_NAME = re.compile(r"[\w./-]*\.[a-z][\w.-]*\w")


@dataclass(frozen=True)
class _VersionClaim:
    """A line's statement that the project uses some version of a tool or package, such as "Node 20"."""

    written: str
    name: str
    number: str
    is_image: bool = False
    """True if it is written as the tag of a container image, as in `node:20`."""
    is_minimum: bool = False
    """True if it allows later versions too, as "Node 20+" does."""

    def matches_any(self, versions: list[str]) -> bool:
        """Return True if one of the versions starts with the claimed one. A claim of 3.12 matches 3.12.1."""
        stated = _version_parts(self.number)
        return any([*_version_parts(version), 0, 0][: len(stated)] == stated for version in versions)

    def is_older_than(self, version: str) -> bool:
        """Return True if the claimed version is older than `version`, comparing only the parts that the claim gives."""
        stated = _version_parts(self.number)
        return stated < _version_parts(version)[: len(stated)]

    def is_allowed_by(self, versions: list[str]) -> bool:
        """Return True if one of a manifest's versions matches the claim, or is a platform's minimum at or below it."""
        if self.is_image or self.name not in _PLATFORMS:
            return self.matches_any(versions)
        stated = _version_parts(self.number)[:2]
        return any(_version_parts(version)[: len(stated)] <= stated for version in versions)


def stale_versions(lines: Sequence[ScannedLine], manifests: Manifests) -> Iterator[Finding]:
    """Yield a finding for each version in the lines that the manifests contradict."""
    for line in lines:
        for claim in _version_claims(line):
            sources = _contradicting_manifests(claim, line, manifests)
            if not sources or line.calls_past_or_banned(claim.written):
                continue
            if not _is_supported_elsewhere(claim, line, manifests.checkout):
                yield from _outdated_findings(claim, line, sources, manifests.checkout)


def _version_claims(line: ScannedLine) -> Iterator[_VersionClaim]:
    """Yield the versions that the line says are in use, leaving out those that date an event."""
    text, taken = line.text, set()
    if not re.search(r"\d", text) or line.is_in_example_block:
        return
    if own := _PROJECT_VERSION.match(text):
        yield _VersionClaim(own["whole"], PROJECT, own["number"])
    for match in _NAME_AND_VERSION.finditer(text):
        name, before, end = canonical_name(match["name"]), text[: match.start()], match.end("whole")
        is_minimum = bool(match["more"] or (match["sign"] or " ")[0] in ">≥")
        if _DATES_AN_EVENT.search(before) or not _AFTER_A_VERSION.match(text, end) or (name, end) in taken:
            continue
        # "2.1+" stays true of a newer package, and a minimum in brackets only says what some feature needs.
        if is_minimum and (name not in _PLATFORMS or before.count("(") > before.count(")")):
            continue
        taken.add((name, end))
        if name not in _PLATFORMS or not _dates_a_feature(match):
            yield _VersionClaim(match["whole"], name, match["number"], match["joint"] == ":", is_minimum)


def _dates_a_feature(match: re.Match[str]) -> bool:
    """Return True for a release that is a topic, or that brought what the line speaks of.

    "Go 1.24 Features" and "Use os.Root (Go 1.24)" stay true after an upgrade. "Backend (Go 1.24)" does not.
    """
    before, after = match.string[: match.start()], match.string[match.end("whole") :]
    if re.match(rf"{_THEN_A_CAPITAL}[a-z]", after):
        return True
    if not after.startswith(")") or ":" in match["joint"] or match["name"].lower() == "msrv":
        return False
    if before.startswith("#"):
        return before.endswith("(") or "(" in match["joint"]
    return before.endswith("(") and len(re.findall(r"\w+", before)) > 2


def _contradicting_manifests(claim: _VersionClaim, line: ScannedLine, manifests: Manifests) -> dict[str, list[str]]:
    """Return the manifests and lock files that the line may mean, with their versions, if none supports the claim."""
    sources = {path: versions for path, versions in manifests.declaring(claim.name).items() if versions}
    if claim.is_image:
        sources = {path: one for path, one in sources.items() if re.search("(?i)docker|container|compose\\b", path)}
    # Prefer the manifests that the line names, and then those in the nearest folder at or above its file.
    sources = {path: one for path, one in sources.items() if posixpath.basename(path) in line.text} or sources
    folder = next((one for one in line.folders if one in map(posixpath.dirname, sources)), None)
    near = {path: versions for path, versions in sources.items() if posixpath.dirname(path) == folder}
    if claim.name == PROJECT:
        sources = near
    elif folder is not None:
        sources = near | {path: one for path, one in sources.items() if path.startswith(line.folders[0])}
    if any(map(claim.matches_any, sources.values())) or any(map(claim.is_allowed_by, (near or sources).values())):
        return {}
    locked = manifests.locked_versions(claim.name, sources)
    return {} if any(map(claim.matches_any, locked.values())) else (near or sources) | locked


def _is_supported_elsewhere(claim: _VersionClaim, line: ScannedLine, checkout: CheckoutTree) -> bool:
    """Return True if the code imports the version by name, as in `zod/v3`, or a file that the line names gives it."""
    if (
        claim.number.isdigit()
        and claim.name not in _PLATFORMS
        and checkout.has_string_ending(f"{claim.name}/v{claim.number}")
    ):
        return True
    paths = (posixpath.join(folder, name) for name in _FILE_NAME.findall(line.text) for folder in line.folders)
    gives = re.compile(rf"(?i){re.escape(claim.name)}.*(?<![\d.]){re.escape(claim.number)}(?!\d)").search
    return any(gives(checkout.text(path)) for path in paths if path in checkout.files and not is_manifest(path))


def _outdated_findings(
    claim: _VersionClaim, line: ScannedLine, sources: dict[str, list[str]], checkout: CheckoutTree
) -> Iterator[Finding]:
    """Yield an error if git shows that a contradicted version was once right, or else a note if it is merely old.

    `sources` holds the manifests that contradict the claim, with the versions that they give now.
    """

    def supporting_manifest(tree: CheckoutTree) -> str | None:
        """Return the first of the manifests that supports the claim in that tree, or None."""
        versions = ((path, declared_versions(path, tree.text(path)).get(claim.name, [])) for path in sources)
        return next((path for path, found in versions if claim.is_allowed_by(found)), None)

    written_at = line.written_at(claim.written, checkout)
    cause = line.commit_that_outdated(claim.written, checkout, lambda tree: bool(supporting_manifest(tree)), sources)
    path = (
        next(filter(None, (supporting_manifest(checkout.at(commit)) for commit in written_at)), None) if cause else None
    )
    newer = _newer_manifest(claim, sources) if line.claims_exists(claim.written) else None
    if not cause and written_at:
        cause = _upgrading_commit(claim, next(iter(sources)), checkout)
        # A line may come before the manifest that makes it true, or be written from what held before an upgrade.
        is_behind = newer and _states_current_version(claim, line)
        if cause and (is_behind or checkout.history.precedes(written_at[0], cause)):
            path = supporting_manifest(checkout.at(replace(cause, id=f"{cause.id}^")))
    if cause and path:
        name = "the project's version" if claim.name == PROJECT else claim.name
        message = f"{name} is now {sources[path][0]}, not {claim.number}"
        yield line.error("outdated", claim.written, message, f"{path} agreed until {cause}", cause)
    elif newer:
        message = f"{claim.name} {claim.number} is older than the checkout's"
        evidence = f"{newer} gives {sources[newer][0]}"
        yield line.note("outdated", claim.written, message, evidence)


def _states_current_version(claim: _VersionClaim, line: ScannedLine) -> bool:
    """Return False if the line may give an older version on purpose, as in "Node 20+" or "the Laravel 10 Structure"."""
    names_a_thing = re.search(rf"{re.escape(claim.written)}{_THEN_A_CAPITAL}", line.text)
    return not (claim.is_minimum or names_a_thing or line.parsed.is_sample or line.negates(claim.written))


def _upgrading_commit(claim: _VersionClaim, path: str, checkout: CheckoutTree) -> Commit | None:
    """Return the commit that took the manifest past the claimed version, if one did."""

    def is_past(commit: Commit) -> bool:
        """Return True if the manifest gave only newer versions than the claimed one at the commit."""
        versions = declared_versions(path, checkout.at(commit).text(path)).get(claim.name, [])
        return bool(versions) and all(map(claim.is_older_than, versions))

    changes = checkout.history.commits_changing(None, [path])
    at = bisect.bisect(changes, False, key=is_past)
    return changes[at] if 0 < at < len(changes) else None


def _newer_manifest(claim: _VersionClaim, sources: dict[str, list[str]]) -> str | None:
    """Return the first of the manifests, if it gives a later version of the tool or package than the line does."""
    path, [now, *_] = next(iter(sources.items()))
    return path if claim.is_older_than(now) and claim.name != PROJECT else None


def _version_parts(version: str) -> list[int]:
    """Return the numbers of a dotted version, such as [3, 12] for "3.12"."""
    return [int(part) for part in version.split(".")]
