"""Identifiers that the code held when their line was written, and holds no more."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from acmctl.scan.checkout.history import UNCOMMITTED, Commit
from acmctl.scan.checkout.mentions import Passage
from acmctl.scan.checkout.tree import PROSE, Checkout
from acmctl.scan.findings import ScanFinding

_IDENTIFIER = re.compile(r"(?<![\w/<{$*-])[A-Za-z_]\w{3,79}(?![\w/*>-]|\.[a-z]{1,4}\b(?!\()|\{)", re.ASCII)
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z]")  # a single word is as likely English
_CODE_LIKE = re.compile(r"^[a-z]+[A-Z][a-z]|_|[a-z][A-Z][a-z]+[A-Z]")  # unlike a product's name, such as GitHub
_MOST_FILES = 20


def stale_symbols(passages: Sequence[Passage], checkout: Checkout) -> Iterator[ScanFinding]:
    if not checkout.has_git:
        return
    mentions = [(passage, name) for passage in passages for name in _symbols(passage)]
    lacking = checkout.lacking(name for _, name in mentions)
    written: defaultdict[Commit, list[tuple[Passage, str]]] = defaultdict(list)
    for passage, name in mentions:
        if name in lacking and not passage.disowns(name) and (commits := passage.writings(name, checkout)):
            written[commits[0]].append((passage, name))
    for commit, group in written.items():
        holders = checkout.history.holders(commit, sorted({name for _, name in group}), PROSE)
        for passage, name in group:
            if files := holders.get(name):
                pathspecs = (f":(literal){file}" for file in files[:_MOST_FILES])
                removal = checkout.history.last_loss(name, *pathspecs)
                removal = removal if removal and removal.time >= commit.time and removal != commit else UNCOMMITTED
                evidence = f"it was in {files[0]} until {removal}"
                yield passage.missing(name, f"{name} is no longer in the code", evidence, "error")


def _symbols(passage: Passage) -> list[str]:
    marked = " ".join(passage.code) if passage.line.block != "code" else ""
    names = dict.fromkeys(_IDENTIFIER.findall(passage.text))
    return [name for name in names if _COMPOUND.search(name) and (name in marked or _CODE_LIKE.search(name))]
