"""Identifiers that the code held when their line was written, and holds no more."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from acmctl.scan.checkout.history import UNCOMMITTED, Commit
from acmctl.scan.checkout.mentions import MemoryPassage
from acmctl.scan.checkout.tree import PROSE, CheckoutTree
from acmctl.scan.findings import ScanFinding

_IDENTIFIER = re.compile(r"(?<![\w/<{$*-])[A-Za-z_]\w{3,79}(?![\w/*>-]|\.[a-z]{1,4}\b(?!\()|\{)", re.ASCII)
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z]")  # a single word is as likely English
_CODE_LIKE = re.compile(r"^[a-z]+[A-Z][a-z]|_|[a-z][A-Z][a-z]+[A-Z]")  # unlike a product's name, such as GitHub
_COMMENT = re.compile(r"\s*(?://|/?\*|#\s)")
_DECLARES = r"(?:^\s*|\b(?<!new )(?<!extends )(?<!instanceof )\w+ +|[)\]>] )(?:{0})\b"
_LOCAL = re.compile(r"\b(?:const|let|var|function|def) +([a-z]\w*)|(\w+) *:=")
_TEST = re.compile(r"(?i)(?:^|[/._])(?:tests?|spec|mocks?)[/._]")
_MOST_FILES = 20

_Mention = tuple[MemoryPassage, str]


def stale_symbols(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[ScanFinding]:
    if not checkout.has_git:
        return
    mentions = list(_mentions(passages))
    lacking = checkout.lacking(name for _, name in mentions)
    due: defaultdict[Commit, list[_Mention]] = defaultdict(list)
    for passage, name in mentions:
        if name in lacking and not passage.disowns(name):
            writings = passage.writings(name, checkout)
            for commit in {*writings[:1], *writings[-1:]}:  # a line may come before its code
                due[commit].append((passage, name))
    proofs: dict[str, tuple[str, Commit]] = {}
    for commit in sorted(due, key=lambda commit: commit.time):
        if names := {name for _, name in due[commit]}.difference(proofs):
            proofs |= _proofs(names, commit, checkout)
        for passage, name in due[commit]:
            if name not in proofs or not passage.is_outdated_by(proofs[name][1]):
                continue
            # What a listing shares only with a test is more often a coincidence than a reference.
            if not (passage.line.block == "code" and _is_fixture(name, proofs[name][0])):
                evidence = "it was in {} until {}".format(*proofs[name])
                yield passage.missing(name, f"{name} is no longer in the code", evidence, "error")


def _proofs(names: set[str], commit: Commit, checkout: CheckoutTree) -> dict[str, tuple[str, Commit]]:
    """For each name that the code held at the commit, where it stood and until when."""
    holders: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for file, line in checkout.history.grep(commit, sorted(names), PROSE):
        for name in names.intersection(re.findall(r"\w+", line)):
            if _is_own(name, line):
                holders[name][file] = None
    proofs = {}
    for name, files in holders.items():
        removal = checkout.history.last_loss(name, *(f":(literal){file}" for file in list(files)[:_MOST_FILES]))
        removal = removal if removal and removal.time >= commit.time and removal != commit else UNCOMMITTED
        proofs[name] = min(files, key=lambda file: bool(_TEST.search(file))), removal
    return proofs


def _is_fixture(name: str, file: str) -> bool:
    return bool(_TEST.search(file)) and not name.lower().startswith("test")


def _is_own(name: str, line: str) -> bool:
    """False for a type that the line only uses or talks about. It may be a library's, and so still be there."""
    if not re.fullmatch(r"[A-Z]\w*[a-z]\w*", name):
        return True
    return not _COMMENT.match(line) and bool(re.search(_DECLARES.format(name), line))


def _mentions(passages: Sequence[MemoryPassage]) -> Iterator[_Mention]:
    """A file's listings count once for each name, and not for the variables and functions that they declare."""
    code = [passage for passage in passages if passage.line.block == "code"]
    listed = {(passage.file, one or other) for passage in code for one, other in _LOCAL.findall(passage.text)}
    for passage in passages:
        for name in _symbols(passage):
            if passage.line.block != "code":
                yield passage, name
            elif (passage.file, name) not in listed:
                listed.add((passage.file, name))
                yield passage, name


def _symbols(passage: MemoryPassage) -> list[str]:
    marked = " ".join(passage.code) if passage.line.block != "code" else ""
    names = dict.fromkeys(_IDENTIFIER.findall(passage.text))
    return [name for name in names if _COMPOUND.search(name) and (name in marked or _CODE_LIKE.search(name))]
