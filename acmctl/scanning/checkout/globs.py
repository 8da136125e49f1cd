"""Finds globs in a rule's front matter that matched files when they were written, and match none now."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.clients import globs_of
from acmctl.scanning.memories import MemoryFile, MemoryLine
from acmctl.scanning.statements import split_lines

_TOKEN = re.compile(r"\*\*+/?|\{[^{}]*\}|\[[^\[\]]+\]|.")


def dead_globs(files: Sequence[MemoryFile], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error for each glob that limits a rules file to some paths, if all of those have been removed."""
    for file in files:
        globs = [glob for glob in globs_of(file.text) if not glob.startswith("!")]
        path = checkout.relative(file.path) if globs else None
        for glob in globs if path else ():
            rows = (MemoryLine(number, row) for number, row in enumerate(split_lines(file.text), 1) if glob in row)
            if (parsed := next(rows, None)) and "acmctl: ignore" not in parsed.text:
                line = ScannedLine(parsed, file.name, file.path.stat().st_mtime, path)
                yield from _error_if_dead(glob, line, checkout)


def _error_if_dead(glob: str, line: ScannedLine, checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error if the glob matched a file when its line was written, and matches none now."""
    matches = _glob_matcher(glob, line.folders)
    if any(map(matches, checkout.files)):
        return
    last = next(filter(matches, checkout.history.removals), None)
    if last is None or checkout.ignores(last):
        return
    if any(any(map(matches, checkout.at(commit).files)) for commit in line.written_at(glob, checkout)):
        cause, message = checkout.history.removals[last], f"{glob} matches no file, so it no longer loads the rule"
        yield line.error("missing", glob, message, f"its last match, {last}, was removed in {cause}", cause)


def _glob_matcher(glob: str, folders: list[str]) -> Callable[[str], object]:
    """Return a function that tests a path against the glob.

    A glob with a slash starts in one of `folders`. One without may match in any folder.
    """
    glob = posixpath.normpath(glob).lstrip("/")
    starts = "|".join(re.escape(posixpath.join(folder, "")) for folder in folders) if "/" in glob else ".*/|"
    return re.compile(rf"(?:{starts}){_glob_to_regex(glob)}(?:/|$)").match


def _glob_to_regex(glob: str) -> str:
    """Return the regular expression that matches what the glob does."""
    return "".join(map(_token_to_regex, _TOKEN.findall(glob)))


def _token_to_regex(token: str) -> str:
    """Return the regular expression for one piece of a glob: a wildcard, a group in brackets, or a character."""
    if token.startswith("**"):
        return "(?:.*/)?" if token.endswith("/") else ".*"
    if token.startswith("{") and token.endswith("}"):
        return f"(?:{'|'.join(_glob_to_regex(part.strip()) for part in token[1:-1].split(','))})"
    if token.startswith("[") and token.endswith("]"):  # a set of characters, or a folder such as [id]
        return f"(?:[^/]|{re.escape(token)})"
    return {"*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token))
