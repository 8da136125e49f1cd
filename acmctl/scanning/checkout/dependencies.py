"""Packages that a manifest declared when their line was written, and that the code now spells nowhere."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import canonical
from acmctl.scanning.checkout.literals import unspelled
from acmctl.scanning.checkout.manifests import Manifests, declares
from acmctl.scanning.checkout.mentions import MemoryPassage
from acmctl.scanning.checkout.tree import CheckoutTree

_NAME = re.compile(r"(?<![\w./@-])@?[A-Za-z][\w-]{2,}(?:[./][\w-]+)*+(?!'s)")
_MIGRATION = re.compile(r"(?i)migrat\w+ (?:\w+ ){0,4}from")


def dropped_dependencies(passages: Sequence[MemoryPassage], manifests: Manifests) -> Iterator[Finding]:
    """A line speaks for the nearest folder above it that has a manifest."""
    by_folder: defaultdict[str, list[str]] = defaultdict(list)
    for path in manifests.paths:
        by_folder[posixpath.dirname(path)].append(path)
    mentions: defaultdict[str, list[tuple[MemoryPassage, str]]] = defaultdict(list)
    for passage in passages:
        if (folder := next((one for one in passage.folders if one in by_folder), None)) is not None:
            mentions[folder] += [(passage, name) for name in _names(passage)]
    for folder, named in mentions.items():
        yield from _dropped(named, folder, by_folder[folder], manifests)


def _dropped(
    named: list[tuple[MemoryPassage, str]], folder: str, paths: list[str], manifests: Manifests
) -> Iterator[Finding]:
    checkout = manifests.checkout
    former = _former_text(paths, checkout) if named else ""
    absent = unspelled({word for word in {_word(name) for _, name in named} if word in former}, checkout, folder)
    for passage, name in named:
        if _word(name) not in absent or declares(canonical(name), paths, checkout):
            continue
        if not passage.asserts(name) or passage.negates(name) or _MIGRATION.search(passage.line.paragraph):
            continue
        files = (f":(literal){path}" for path in paths)
        if cause := passage.ended(name, checkout, partial(declares, canonical(name), paths), *files):
            message = f"{name} is no longer a dependency" + f" of {folder}" * bool(folder)
            yield passage.stale("missing", name, message, f"it was dropped in {cause}", cause)


def _names(passage: MemoryPassage) -> list[str]:
    """Return the words that are set apart as a package's name is: by a capital, a slash or code marks."""
    names = dict.fromkeys(_NAME.findall(passage.text)) if passage.line.block != "code" else ()
    return [name for name in names if not name.islower() or "/" in name or f"`{name}`" in passage.text]


def _word(name: str) -> str:
    return name.lower().removesuffix(".js")


def _former_text(paths: list[str], checkout: CheckoutTree) -> str:
    """Return all that the manifests ever held, so that one question to git rules out nearly every word."""
    head = checkout.history.head
    committed = [checkout.at(head).text(path) for path in paths] if head else []
    removed = (row for _, patch in checkout.history.patches(paths) for row in patch.split("\n") if row.startswith("-"))
    return "\n".join((*removed, *committed)).lower()
