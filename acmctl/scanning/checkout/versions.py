"""Versions that the manifests once gave, and give no more."""

import bisect
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import PROJECT, canonical, declared, is_manifest
from acmctl.scanning.checkout.history import Commit
from acmctl.scanning.checkout.manifests import Manifests
from acmctl.scanning.checkout.mentions import MemoryPassage
from acmctl.scanning.checkout.tree import CheckoutTree

_PLATFORMS = {"go", "python", "rust", "node", "ruby", "php", "java", "dotnet", "cmake", "npm", "pnpm", "yarn", "bun"}
"""A manifest gives the lowest version of these, and a team may well run a higher one."""
_NUMBER = r"(?P<number>\d{1,9}(?:\.\d{1,9}){0,2})(?:\.x)*"
_NAMED = re.compile(
    r"(?<![\w/.@-])(?=(?P<whole>(?P<name>[@.]?[A-Za-z][\w./-]{1,60}?(?: [A-Z][A-Za-z]+)??)"
    r"(?i:[*`:|( ]+(?:version|toolchain|sdk|runtime|requires|minimum|at least))*"
    rf"(?P<joint>[*`:|(@ ]+|(?=[>=]=))(?P<sign>>= ?|≥ ?|==|[v^~])?{_NUMBER}(?P<more>\+| or (?:later|newer|higher))?))"
)
_ENDS_CLAIM = re.compile(
    r"[*`]*(?:\s*$|\s*[,;(|):]|\.\s|\.$| [-–—+/&#] |[-–]\d+\.\d|-[a-z]| [A-Z]|"
    r" (?:or|and|with|via|is|for|required|installed|minimum|app|application|project|monorepo|frontend|backend)\b)"
)
_OWN = re.compile(
    r"(?i)^\W*(?:(?:current|project|package) (?:version|release)[*`:| ]+(?:is )?|[\w*`-]+ is an? [^.()]{1,80}\((?=v))"
    rf"(?P<whole>v?{_NUMBER})(?![\w+-])"
)
_OF_AN_EVENT = re.compile(
    r"(?i)\b(?:since|from|in|before|after|until|than|as of|to|if|when|unlike|against|"
    r"(?:verified|tested|checked|measured|confirmed|observed|reproduced|seen) (?:with|on|under))[ *`]*$"
)
"""A version that dates a feature, or a trial, stays true after an upgrade."""
_FILE_NAME = re.compile(r"[\w./-]*\.[a-z][\w.-]*\w")


@dataclass(frozen=True)
class _Claim:
    written: str
    name: str
    number: str
    is_image: bool = False
    is_minimum: bool = False

    def is_given(self, versions: list[str]) -> bool:
        """True if one of the versions is the claimed one, as far as the claim spells it out."""
        stated = _numbers(self.number)
        return any([*_numbers(version), 0, 0][: len(stated)] == stated for version in versions)

    def is_below(self, version: str) -> bool:
        """True if the version is a later one, as far as the claim spells it out."""
        stated = _numbers(self.number)
        return stated < _numbers(version)[: len(stated)]

    def is_allowed(self, versions: list[str]) -> bool:
        """True if one of the versions is the claimed one, or a lowest version that leaves room for it."""
        if self.is_image or self.name not in _PLATFORMS:
            return self.is_given(versions)
        stated = _numbers(self.number)[:2]
        return any(_numbers(version)[: len(stated)] <= stated for version in versions)


def stale_versions(passages: Sequence[MemoryPassage], manifests: Manifests) -> Iterator[Finding]:
    for passage in passages:
        for claim in _claims(passage):
            sources = _contradicting(claim, passage, manifests)
            if sources and not (passage.disowns(claim.written) or _is_cited(claim, passage, manifests.checkout)):
                yield from _outdated(claim, passage, sources, manifests.checkout)


def _claims(passage: MemoryPassage) -> Iterator[_Claim]:
    """Yield the versions that the line says are in use, leaving out those that date an event."""
    text, taken = passage.text, set()
    if not re.search(r"\d", text) or passage.shows_example:
        return
    if own := _OWN.match(text):
        yield _Claim(own["whole"], PROJECT, own["number"])
    for match in _NAMED.finditer(text):
        name, before, end = canonical(match["name"]), text[: match.start()], match.end("whole")
        is_minimum = bool(match["more"] or (match["sign"] or " ")[0] in ">≥")
        if _OF_AN_EVENT.search(before) or not _ENDS_CLAIM.match(text, end) or (name, end) in taken:
            continue
        # A later package still is "2.1+", and a minimum in brackets says what some feature needs.
        if is_minimum and (name not in _PLATFORMS or before.count("(") > before.count(")")):
            continue
        taken.add((name, end))
        if name not in _PLATFORMS or not _dates_a_feature(match):
            yield _Claim(match["whole"], name, match["number"], match["joint"] == ":", is_minimum)


def _dates_a_feature(match: re.Match[str]) -> bool:
    """Return True for a release that is a topic, or that brought what the line speaks of.

    "Go 1.24 Features" and "Use os.Root (Go 1.24)" stay true after an upgrade. "Backend (Go 1.24)" does not.
    """
    before, after = match.string[: match.start()], match.string[match.end("whole") :]
    if re.match(r"[*`]* [A-Z][a-z]", after):
        return True
    if not after.startswith(")") or ":" in match["joint"] or match["name"].lower() == "msrv":
        return False
    if before.startswith("#"):
        return before.endswith("(") or "(" in match["joint"]
    return before.endswith("(") and len(re.findall(r"\w+", before)) > 2


def _contradicting(claim: _Claim, passage: MemoryPassage, manifests: Manifests) -> dict[str, list[str]]:
    """Return the manifests that the line may mean, with their versions, unless one of them bears the claim out."""
    sources = {path: versions for path, versions in manifests.declaring(claim.name).items() if versions}
    if claim.is_image:
        sources = {path: one for path, one in sources.items() if re.search("(?i)docker|container|compose\\b", path)}
    sources = {path: one for path, one in sources.items() if posixpath.basename(path) in passage.text} or sources
    folder = next((one for one in passage.folders if one in map(posixpath.dirname, sources)), None)
    near = {path: versions for path, versions in sources.items() if posixpath.dirname(path) == folder}
    if claim.name == PROJECT:
        sources = near
    elif folder is not None:
        sources = near | {path: one for path, one in sources.items() if path.startswith(passage.folders[0])}
    if any(map(claim.is_given, sources.values())) or any(map(claim.is_allowed, (near or sources).values())):
        return {}
    locked = manifests.locking(claim.name, sources)
    return {} if any(map(claim.is_given, locked.values())) else (near or sources) | locked


def _is_cited(claim: _Claim, passage: MemoryPassage, checkout: CheckoutTree) -> bool:
    """Return True if the code imports the version by name, as in `zod/v3`, or a file that the line names gives it."""
    if claim.number.isdigit() and claim.name not in _PLATFORMS and checkout.spells(f"{claim.name}/v{claim.number}"):
        return True
    paths = (posixpath.join(folder, name) for name in _FILE_NAME.findall(passage.text) for folder in passage.folders)
    gives = re.compile(rf"(?i){re.escape(claim.name)}.*(?<![\d.]){re.escape(claim.number)}(?!\d)").search
    return any(gives(checkout.text(path)) for path in paths if path in checkout.files and not is_manifest(path))


def _outdated(
    claim: _Claim, passage: MemoryPassage, sources: dict[str, list[str]], checkout: CheckoutTree
) -> Iterator[Finding]:
    def giving(tree: CheckoutTree) -> str | None:
        versions = ((path, declared(path, tree.text(path)).get(claim.name, [])) for path in sources)
        return next((path for path, found in versions if claim.is_allowed(found)), None)

    files, writings = [f":(literal){path}" for path in sources], passage.writings(claim.written, checkout)
    cause = passage.ended(claim.written, checkout, lambda tree: bool(giving(tree)), *files)
    path = next(filter(None, (giving(checkout.at(commit)) for commit in writings)), None) if cause else None
    newer = _newer_source(claim, sources) if passage.asserts(claim.written) else None
    if not cause and writings:
        cause = _upgrade(claim, next(iter(sources)), checkout)
        # A line may come before the manifest that makes it true, or be written from what held before an upgrade.
        is_behind = newer and _states_current_version(claim, passage)
        if cause and (is_behind or checkout.history.precedes(writings[0], cause)):
            path = giving(checkout.at(replace(cause, id=f"{cause.id}^")))
    if cause and path:
        name = "the project's version" if claim.name == PROJECT else claim.name
        message = f"{name} is now {sources[path][0]}, not {claim.number}"
        yield passage.stale("outdated", claim.written, message, f"{path} agreed until {cause}", cause)
    elif newer:
        message, evidence = (
            f"{claim.name} {claim.number} is older than the checkout's",
            f"{newer} gives {sources[newer][0]}",
        )
        yield Finding("outdated", passage.file, passage.line.number, message, "note", evidence, claim.written)


def _states_current_version(claim: _Claim, passage: MemoryPassage) -> bool:
    """Return False if the line may give an older version on purpose, as in "Node 20+" or "the Laravel 10 Structure"."""
    names_a_thing = re.search(rf"{re.escape(claim.written)}[*`]* [A-Z]", passage.text)
    return not (claim.is_minimum or names_a_thing or passage.line.is_sample or passage.negates(claim.written))


def _upgrade(claim: _Claim, path: str, checkout: CheckoutTree) -> Commit | None:
    """Return the commit that took the manifest past the claimed version, if one did."""

    def is_past(commit: Commit) -> bool:
        versions = declared(path, checkout.at(commit).text(path)).get(claim.name, [])
        return bool(versions) and all(map(claim.is_below, versions))

    changes = checkout.history.changes(None, [f":(literal){path}"])
    at = bisect.bisect(changes, False, key=is_past)
    return changes[at] if 0 < at < len(changes) else None


def _newer_source(claim: _Claim, sources: dict[str, list[str]]) -> str | None:
    """Return the first of the manifests, if it gives a later version of the tool or package than the line does."""
    path, [now, *_] = next(iter(sources.items()))
    return path if claim.is_below(now) and claim.name != PROJECT else None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
