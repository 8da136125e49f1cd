"""Packages that a manifest declared when their line was written, and that the code has stopped using."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import canonical
from acmctl.scanning.checkout.history import PROSE, is_test
from acmctl.scanning.checkout.literals import unspelled
from acmctl.scanning.checkout.manifests import Manifests, declares
from acmctl.scanning.checkout.mentions import MemoryPassage
from acmctl.scanning.checkout.past_code import PastCode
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
    dropped = {name for name in {name for _, name in named} if _word(name) in former}
    dropped = {name for name in dropped if not declares(canonical(name), paths, checkout)}
    absent = unspelled(set(map(_word, dropped)), checkout, folder)
    for passage, name in named:
        if name not in dropped or not (_word(name) in absent or _may_linger(name, passage, former, manifests)):
            continue
        if passage.disowns(name) or passage.illustrates(name) or passage.negates(name):
            continue
        if _MIGRATION.search(passage.line.paragraph):
            continue
        files = (f":(literal){path}" for path in paths)
        cause = passage.ended(name, checkout, partial(declares, canonical(name), paths), *files)
        if cause and (_word(name) in absent or _is_no_longer_imported(name, passage, checkout)):
            message = f"{name} is no longer a dependency" + f" of {folder}" * bool(folder)
            yield passage.stale("missing", name, message, f"it was dropped in {cause}", cause)


def _may_linger(name: str, passage: MemoryPassage, former: str, manifests: Manifests) -> bool:
    """Return True if a word that the code still spells can only be the name of a package that no manifest has now.

    A capital at the start of a sentence shows nothing, and the project may have a module of that name.
    """
    if manifests.declaring(canonical(name)) or not re.search(rf"(?:`|[a-z,] ){re.escape(name)}", passage.text):
        return False
    plain = _word(name)
    word = re.escape(plain)
    is_entry = re.compile(rf"""-?\s*(?:gem |\w+\.add_\w+[ (])?["']?{word}["' =<>~\[]""").match
    if not any(map(is_entry, _lines_with(plain, former))):
        return False
    is_module = re.compile(rf"(?i)(?:^|/){word}[./]").search
    return not any(is_module(path) and _is_program(path) for path in manifests.checkout.files if plain in path.lower())


def _is_no_longer_imported(name: str, passage: MemoryPassage, checkout: CheckoutTree) -> bool:
    """Return True if the program imported the package when the line was written, and does not now.

    A library's name may linger in comments, tests and scripts. A tool may still be run without being declared.
    """
    module = _word(name).replace("-", "_")
    quoted = rf"""(?:\bfrom|^\s*import|\brequire) *\(?["']{re.escape(_word(name))}["'/]"""
    imports = re.compile(rf"^\s*(?:from|import|use) {re.escape(module)}\b|{quoted}", re.MULTILINE).search
    words = {module, _word(name)}
    then = PastCode(checkout.history, words).places(passage.writings(name, checkout)[0], words)
    if not any(imports(line) and not is_test(file) for lines in then.values() for file, line in lines):
        return False
    texts = map(checkout.text, filter(_is_program, checkout.files))
    return not any(imports(line) for text in texts for word in words for line in _lines_with(word, text))


def _lines_with(word: str, text: str) -> Iterator[str]:
    """Yield the lines that hold the word. A pattern for a line's start takes far longer on the whole text."""
    end = 0
    while (at := text.find(word, end)) >= 0:
        end = found if (found := text.find("\n", at)) >= 0 else len(text)
        yield text[text.rfind("\n", 0, at) + 1 : end]


def _is_program(path: str) -> bool:
    return not is_test(path) and not path.lower().endswith(PROSE)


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
