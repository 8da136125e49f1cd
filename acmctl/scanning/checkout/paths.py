"""Finds paths in memory that name no file or folder of the checkout."""

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence

from acmctl.base.findings import Finding
from acmctl.scanning.checkout import manifests
from acmctl.scanning.checkout.history import Commit
from acmctl.scanning.checkout.modules import stale_modules
from acmctl.scanning.checkout.removed_paths import first_existing_when_written, trace_removal
from acmctl.scanning.checkout.scanned_line import ScannedLine, scanned_lines, why_unproved
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.memories import MemoryFile

_WORD = re.compile(r"[\w.@/*<>{}$~+\[\]-]+")
_PATH = re.compile(r"(?:\.\.?/)*/?(?:(?:[\w.@+-]+|\[[\w.]+\])/)*[\w.+-]*")
_HAS_EXTENSION = re.compile(r"(?:^|/)[\w.+-]*\.[A-Za-z]\w{0,11}$")
_DATA_FILE = re.compile(r"(?:^|/)\.[^/]*$|\.(?:jsonl?|ya?ml|toml|ini|txt|csv|log|db|lock|html|xml)$")
_NUMBERED_FILE = re.compile(r"\d{3}\.\w+$")
_QUOTED_PATH_WITH_SPACES = re.compile(r"[`\"]([\w.][\w./()&+-]*(?: [\w./()&+-]+){1,8})[`\"]")
_VENDORED = re.compile(r"(?:^|/)(?:vendor|third[_-]party|node_modules)/")


def stale_paths(lines: Sequence[ScannedLine], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield a finding for each path or dotted module name in the lines that the checkout lacks."""
    gone: set[tuple[str, str]] = set()
    for line in lines:
        for written, path in _paths_in(line, checkout):
            if finding := _check_path(line, written, path, checkout):
                folder, name = posixpath.split(path)
                # A drawn folder that moved is one problem, however many of its entries moved with it.
                if not (line.parsed.tree_path and (line.file, folder) in gone and checkout.paths.ending_with(name)):
                    yield finding
                gone.add((line.file, path))
        yield from stale_modules(line, checkout)


def names_a_project_file(file: MemoryFile, checkout: CheckoutTree) -> bool:
    """Return True if the file gives a path with a folder in it that the checkout has or had, outside any skill."""
    paths = (path for one in scanned_lines(file, checkout) for _, path in _paths_in(one, checkout) if "/" in path)
    places = (
        place for path in paths for known in (checkout.paths, checkout.removed) for place in known.ending_with(path)
    )
    return any("/skills/" not in f"/{place}" for place in places)


def _paths_in(line: ScannedLine, checkout: CheckoutTree) -> Iterator[tuple[str, str]]:
    """Yield a pair for each path in the line: its text as written, and its normal form for looking it up.

    The normal form of an entry in a drawn folder tree includes the folders drawn above it.
    """
    drawn = (line.parsed.tree_path or "").rstrip("/")
    text = line.text
    for written in _QUOTED_PATH_WITH_SPACES.findall(text):
        path = written.removeprefix("./").strip("/")
        if ("/" in written or _HAS_EXTENSION.search(path.rpartition(" ")[2])) and (
            checkout.paths.ending_with(path) or checkout.removed.ending_with(path)
        ):
            text = text.replace(written, " ")
            yield written, path
    for word in dict.fromkeys(_WORD.findall(re.sub(r"\]\([^)]*\)|\*\*(?![/.*])", " ", text))):
        written = re.sub(r"/\*[*/]*(?:\.\w+)?$", "/", word.rstrip(".")).strip("[]")
        path = written.removeprefix("./").strip("/")
        if not re.search(r"\w", path) or not _PATH.fullmatch(written) or "..." in written:
            continue
        if drawn and f"/{drawn}".endswith(f"/{path}") and _PATH.fullmatch(drawn):
            top, _, rest = drawn.partition("/")
            if checkout.paths.ending_with(top) or checkout.removed.ending_with(top):
                yield written, drawn
            elif rest:  # the top is the project's own name
                yield written, rest
        elif _HAS_EXTENSION.search(path) or written.endswith("/") or path.count("/") > 1:
            yield written, path
        elif "/" in written and (any(written in code for code in line.code_spans) or written.startswith("./")):
            yield written, path  # elsewhere it may be two words, as in "client/server"


def _check_path(line: ScannedLine, written: str, path: str, checkout: CheckoutTree) -> Finding | None:
    """Return the finding for one path of the line, or None if it exists or the line does not claim that it does.

    `written` is the path as it stands in the line, and `path` is its normal form. The finding is an error only if git
    shows that the path existed when the line was written.
    """
    places = [posixpath.normpath(posixpath.join(folder, path)) for folder in line.folders]
    places = [place for place in places if not place.startswith("..")]
    if not places or any(map(checkout.may_exist, places)) or _belongs_to_a_sample(line, written, path):
        return None
    exists_elsewhere = bool(checkout.paths.ending_with(path))
    # A bare name may mean a file in any folder, unless it is that of a folder which was removed right here.
    if exists_elsewhere and "/" not in path and not (written.endswith("/") and places[0] in checkout.removed):
        return None
    candidates = [place for place in places if place in checkout.removed]
    if not candidates and not exists_elsewhere and not written.startswith("/"):
        candidates = _removed_paths_ending_with(path, line.folders[0], checkout)
    if candidates and (
        line.calls_past_or_banned(written) or (line.negates(written) and line.gives_as_example(written))
    ):
        return None
    old = first_existing_when_written(line, written, candidates, checkout) if candidates else None
    if old is None:
        return None if exists_elsewhere else _unproved_note(line, written, places, checkout)
    removal = checkout.history.removal(old)
    if removal is None or not line.is_outdated_by(removal):
        return None
    if _may_mean_something_else(line, written, path, old, places, checkout):
        return None
    return _finding_for_removal(line, written, old, removal, checkout)


def _belongs_to_a_sample(line: ScannedLine, written: str, path: str) -> bool:
    """Return True for a name such as `./app.js` or `data.json` in sample code, which is about an imagined project."""
    has_no_folder = written.removeprefix("./") == posixpath.basename(path)
    return line.parsed.is_sample and has_no_folder and bool(written != path or _DATA_FILE.search(path))


def _removed_paths_ending_with(path: str, own_folder: str, checkout: CheckoutTree) -> list[str]:
    """Return the removed paths that a partial path may mean, those in `own_folder` first and no vendored ones."""
    found = [old for old in checkout.removed.ending_with(path) if not _VENDORED.search(old.removesuffix(path))]
    if not _HAS_EXTENSION.search(path):
        # Keep only folders. A file without an extension matches by chance, as a fixture's `origin/main` does.
        found = [old for old in found if old not in checkout.history.removals]
    return sorted(found, key=lambda old: not old.startswith(own_folder))


def _may_mean_something_else(
    line: ScannedLine, written: str, path: str, old: str, places: list[str], checkout: CheckoutTree
) -> bool:
    """Return True if the line's path may still be right, although it matches the removed path `old`.

    `places` are the paths from the root that it could mean.
    """
    if any(map(checkout.ignores, {old, *places})) or _is_generated(old, checkout):
        return True  # a build makes it
    if checkout.paths.ending_with(path):
        tree_when_written = checkout.at(line.written_at(written, checkout)[-1])
        if not _must_have_meant(old, path, tree_when_written):
            return True  # it may mean the one in another folder
    if (_DATA_FILE.search(path) or path.isalnum()) and checkout.has_string_ending(path):
        return True  # the program makes it, or looks for it in its users' folders
    if "/" not in path and old not in places and (line.suggests_as_name(written) or _NUMBERED_FILE.search(path)):
        return True  # it shows how to name a file
    package_name: object = manifests.read_package_json(checkout, "package.json").get("name")
    return written == package_name


def _finding_for_removal(
    line: ScannedLine, written: str, old: str, removal: Commit, checkout: CheckoutTree
) -> Finding | None:
    """Return the finding that the line's path, once `old`, is gone, or None if the line gives the new path too."""
    message, (evidence, new) = f"{written} is gone", trace_removal(old, checkout)
    if removal in line.authoring_commits(written, checkout):  # a line that the removal rewrote may report it
        return line.note("missing", written, message, evidence)
    replacement = new and _replacement_for(written, old, new, drawn=bool(line.parsed.tree_path))
    if replacement in (word.rstrip(".") for word in _WORD.findall(line.text)):
        return None
    if line.negates(written):
        replacement = None  # the new name might turn a ban against the very place that is now right
    return line.error("missing", written, message, evidence, removal, replacement)


def _must_have_meant(old: str, path: str, tree: CheckoutTree) -> bool:
    """Return True if, among the files of `tree`, the partial `path` must have meant the full path `old`."""
    return old in tree.paths and ("/" in path or tree.paths.ending_with(path) == [old])


def _is_generated(folder: str, checkout: CheckoutTree) -> bool:
    """Return True if git now ignores the last files removed from the folder, which shows that a build makes them."""
    removal = checkout.history.removal(folder)
    lost = (
        file
        for file, commit in checkout.history.removals.items()
        if file.startswith(f"{folder}/") and commit == removal
    )
    files = list(itertools.islice(lost, 5))
    return bool(files) and all(map(checkout.ignores, files))


def _unproved_note(line: ScannedLine, written: str, places: list[str], checkout: CheckoutTree) -> Finding | None:
    """Return a note for a missing file that git cannot prove stale, or None if the line may not mean a real file.

    `places` are the paths from the root that `written` could mean. The file's folder must exist.
    """
    top, _, rest = written.removeprefix("./").partition("/")
    if not (top and _HAS_EXTENSION.search(rest)) or line.in_code_block:
        return None
    above = posixpath.dirname(written.removeprefix("./"))
    if not any(posixpath.join(folder, above) in checkout.paths for folder in line.folders):
        return None
    if not line.claims_exists(written) or any(map(checkout.ignores, places)):
        return None
    if removal := next(filter(None, map(checkout.history.removal, places)), None):
        evidence = f"it was removed in {removal}, and git does not show that the line is older"
    elif written.endswith((".h", ".hpp")) and checkout.has_string_ending(written):
        return None  # the code includes it, so a dependency has it
    else:
        evidence = why_unproved(checkout)
    return line.note("missing", written, f"{written} does not exist", evidence)


def _replacement_for(written: str, old: str, new: str, drawn: bool) -> str | None:
    """Return the text that should replace `written`, now that the path `old` has moved to `new`.

    The result starts in the same folder as `written`. It is None if `written` is not the end of `old`, or if an entry
    of a drawn folder tree (`drawn`) would have to leave its folder.
    """
    core = written.removeprefix("./").strip("/")
    if not old.endswith(core):
        return None
    start = old.removesuffix(core)
    if drawn and not new.startswith(start):
        return None
    return written.replace(core, new.removeprefix(start))
