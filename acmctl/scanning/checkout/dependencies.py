"""Finds packages that a manifest declared when a line of memory named them, and that the project has since dropped."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.declarations import canonical_name
from acmctl.scanning.checkout.file_kinds import is_program, is_test
from acmctl.scanning.checkout.manifests import Manifests, declares
from acmctl.scanning.checkout.past_code import PastCode
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree

_NAME = re.compile(r"(?<![\w./@-])@?[A-Za-z][\w-]{2,}(?:[./][\w-]+)*+(?!'s)")
_MIGRATION = re.compile(r"(?i)migrat\w+ (?:\w+ ){0,4}from")


def dropped_dependencies(lines: Sequence[ScannedLine], manifests: Manifests) -> Iterator[Finding]:
    """Yield an error for each package in the lines that is no longer a dependency.

    A line is checked against the manifests of the nearest folder, at or above its file, that has any.
    """
    by_folder: defaultdict[str, list[str]] = defaultdict(list)
    for path in manifests.paths:
        by_folder[posixpath.dirname(path)].append(path)
    mentions: defaultdict[str, list[tuple[ScannedLine, str]]] = defaultdict(list)
    for line in lines:
        if (folder := next((one for one in line.folders if one in by_folder), None)) is not None:
            mentions[folder] += [(line, name) for name in _package_names(line)]
    for folder, named in mentions.items():
        yield from _dropped_in_folder(named, folder, by_folder[folder], manifests)


def _dropped_in_folder(
    named: list[tuple[ScannedLine, str]], folder: str, paths: list[str], manifests: Manifests
) -> Iterator[Finding]:
    """Yield an error for each of the `named` packages that the folder's manifests, at `paths`, have dropped."""
    checkout = manifests.checkout
    former = _former_manifest_text(paths, checkout) if named else ""
    dropped = {name for name in {name for _, name in named} if _name_in_code(name) in former}
    dropped = {name for name in dropped if not declares(canonical_name(name), paths, checkout)}
    absent = checkout.missing_substrings(set(map(_name_in_code, dropped)), folder)
    for line, name in named:
        if name not in dropped:
            continue
        is_gone_from_code = _name_in_code(name) in absent
        if not (is_gone_from_code or _is_surely_a_dropped_package(name, line, former, manifests)):
            continue
        if line.calls_past_or_banned(name) or line.gives_as_example(name) or line.negates(name):
            continue
        if _MIGRATION.search(line.parsed.paragraph):
            continue
        cause = line.commit_that_outdated(name, checkout, partial(declares, canonical_name(name), paths), paths)
        if cause and (is_gone_from_code or _is_no_longer_imported(name, line, checkout)):
            message = f"{name} is no longer a dependency" + f" of {folder}" * bool(folder)
            yield line.error("missing", name, message, f"it was dropped in {cause}", cause)


def _is_surely_a_dropped_package(name: str, line: ScannedLine, former: str, manifests: Manifests) -> bool:
    """Return True if the name must mean a dropped package, although the word still occurs in the code.

    The line must mark it as a name, the manifests' `former` text must list it, no manifest may declare it now, and the
    project may have no module of that name.
    """
    if manifests.declaring(canonical_name(name)) or not re.search(rf"(?:`|[a-z,] ){re.escape(name)}", line.text):
        return False
    plain = _name_in_code(name)
    word = re.escape(plain)
    is_entry = re.compile(rf"""-?\s*(?:gem |\w+\.add_\w+[ (])?["']?{word}["' =<>~\[]""").match
    if not any(map(is_entry, _lines_with(plain, former))):
        return False
    is_module = re.compile(rf"(?i)(?:^|/){word}[./]").search
    return not any(is_module(path) and is_program(path) for path in manifests.checkout.files if plain in path.lower())


def _is_no_longer_imported(name: str, line: ScannedLine, checkout: CheckoutTree) -> bool:
    """Return True if the program imported the package when the line was written, and does not now.

    A library's name may linger in comments, tests and scripts. A tool may still be run without being declared.
    """
    module = _name_in_code(name).replace("-", "_")
    quoted = rf"""(?:\bfrom|^\s*import|\brequire) *\(?["']{re.escape(_name_in_code(name))}["'/]"""
    imports = re.compile(rf"^\s*(?:from|import|use) {re.escape(module)}\b|{quoted}", re.MULTILINE).search
    words = {module, _name_in_code(name)}
    then = PastCode(checkout.history, words).occurrences(line.written_at(name, checkout)[0], words)
    if not any(imports(row) and not is_test(file) for rows in then.values() for file, row in rows):
        return False
    texts = map(checkout.text, filter(is_program, checkout.files))
    return not any(imports(row) for text in texts for word in words for row in _lines_with(word, text))


def _lines_with(word: str, text: str) -> Iterator[str]:
    """Yield the lines of the text that hold the word. This is far quicker than a regular expression on all of it."""
    end = 0
    while (at := text.find(word, end)) >= 0:
        end = found if (found := text.find("\n", at)) >= 0 else len(text)
        yield text[text.rfind("\n", 0, at) + 1 : end]


def _package_names(line: ScannedLine) -> list[str]:
    """Return the words of the line that may name a package: those with a capital, a slash or backticks."""
    names = dict.fromkeys(_NAME.findall(line.text)) if not line.in_code_block else ()
    return [name for name in names if not name.islower() or "/" in name or f"`{name}`" in line.text]


def _name_in_code(name: str) -> str:
    """Return a package's name as code spells it: in lower case and without `.js`."""
    return name.lower().removesuffix(".js")


def _former_manifest_text(paths: list[str], checkout: CheckoutTree) -> str:
    """Return every line that the manifests have ever held, as one text in lower case.

    A word that is not in this text was never a dependency, which rules out nearly every word cheaply.
    """
    head = checkout.history.head
    committed = [checkout.at(head).text(path) for path in paths] if head else []
    removed = (row for _, patch in checkout.history.patches(paths) for row in patch.split("\n") if row.startswith("-"))
    return "\n".join((*removed, *committed)).lower()
