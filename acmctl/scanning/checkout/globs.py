"""Globs in a rule's front matter that matched files when they were written, and match none now."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.mentions import MemoryPassage
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.clients import globs_of
from acmctl.scanning.memories import MemoryFile, MemoryLine
from acmctl.scanning.statements import split_lines

_TOKEN = re.compile(r"\*\*+/?|\{[^{}]*\}|\[[^\[\]]+\]|.")


def dead_globs(files: Sequence[MemoryFile], checkout: CheckoutTree) -> Iterator[Finding]:
    for file in files:
        globs = [glob for glob in globs_of(file.text) if not glob.startswith("!")]
        path = checkout.relative(file.path) if globs else None
        for glob in globs if path else ():
            rows = (MemoryLine(number, row) for number, row in enumerate(split_lines(file.text), 1) if glob in row)
            if (line := next(rows, None)) and "acmctl: ignore" not in line.text:
                passage = MemoryPassage(line, file.name, file.path.stat().st_mtime, path)
                yield from _dead(glob, passage, checkout)


def _dead(glob: str, passage: MemoryPassage, checkout: CheckoutTree) -> Iterator[Finding]:
    matches = _matcher(glob, passage.folders)
    if any(map(matches, checkout.files)):
        return
    last = next(filter(matches, checkout.history.removals), None)
    if last is None or checkout.ignores(last):
        return
    if any(any(map(matches, checkout.at(commit).files)) for commit in passage.writings(glob, checkout)):
        cause, message = checkout.history.removals[last], f"{glob} matches no file, so it no longer loads the rule"
        yield passage.stale("missing", glob, message, f"its last match, {last}, was removed in {cause}", cause)


def _matcher(glob: str, folders: list[str]) -> Callable[[str], object]:
    """Return a test for paths. A glob starts in a folder above its rule, or anywhere if it is one name."""
    glob = posixpath.normpath(glob).lstrip("/")
    starts = "|".join(re.escape(posixpath.join(folder, "")) for folder in folders) if "/" in glob else ".*/|"
    return re.compile(rf"(?:{starts}){_translated(glob)}(?:/|$)").match


def _translated(glob: str) -> str:
    return "".join(map(_pattern, _TOKEN.findall(glob)))


def _pattern(token: str) -> str:
    if token.startswith("**"):
        return "(?:.*/)?" if token.endswith("/") else ".*"
    if token.startswith("{") and token.endswith("}"):
        return f"(?:{'|'.join(_translated(part.strip()) for part in token[1:-1].split(','))})"
    if token.startswith("[") and token.endswith("]"):  # a set of characters, or a folder such as [id]
        return f"(?:[^/]|{re.escape(token)})"
    return {"*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token))
