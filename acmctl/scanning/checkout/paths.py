"""Finds paths in memory that name no file or folder of the checkout."""

import itertools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from acmctl.base.findings import Finding
from acmctl.scanning.checkout import manifests
from acmctl.scanning.checkout.mentions import MemoryPassage, scanned_lines, why_unproved
from acmctl.scanning.checkout.tree import CheckoutTree, PathSet
from acmctl.scanning.memories import MemoryFile

_WORD = re.compile(r"[\w.@/*<>{}$~+\[\]-]+")
_PATH = re.compile(r"(?:\.\.?/)*/?(?:(?:[\w.@+-]+|\[[\w.]+\])/)*[\w.+-]*")
_HAS_EXTENSION = re.compile(r"(?:^|/)[\w.+-]*\.[A-Za-z]\w{0,11}$")
_DATA_FILE = re.compile(r"(?:^|/)\.[^/]*$|\.(?:jsonl?|ya?ml|toml|ini|txt|csv|log|db|lock|html|xml)$")
_NUMBERED_FILE = re.compile(r"\d{3}\.\w+$")
_QUOTED_PATH_WITH_SPACES = re.compile(r"[`\"]([\w.][\w./()&+-]*(?: [\w./()&+-]+){1,8})[`\"]")
_MODULE = re.compile(r"(?<![\w./-])[a-z_]\w+(?:\.[A-Za-z_]\w*)+(?![\w/-])")
_MODULE_SUFFIXES = ("", ".py", ".pyi", ".pyx", ".java", ".kt", ".scala")
_VENDORED = re.compile(r"(?:^|/)(?:vendor|third[_-]party|node_modules)/")
_OFTEN_EMPTY = ("__init__.py", ".gitkeep")  # git pairs any two empty files as a move


def stale_paths(passages: Sequence[MemoryPassage], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield a finding for each path or dotted module name in the lines that the checkout lacks."""
    gone: set[tuple[str, str]] = set()
    for passage in passages:
        for written, path in _paths_in(passage, checkout):
            if finding := _check(passage, written, path, checkout):
                folder, name = posixpath.split(path)
                # A drawn folder that moved is one problem, however many of its entries moved with it.
                if not (passage.line.tree_path and (passage.file, folder) in gone and checkout.paths.ending_with(name)):
                    yield finding
                gone.add((passage.file, path))
        yield from _stale_modules(passage, checkout)


def dead_links(files: Sequence[MemoryFile], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error for each Markdown link or `@` import in the files whose target does not exist."""
    for file in files:
        passages = {passage.line.number: passage for passage in scanned_lines(file, checkout)} if file.links else {}
        for link in file.links:
            path = checkout.relative(link.target)
            if os.path.lexists(link.target):
                continue
            # Beyond the checkout lie other machines' files and a forge's pages, but for a memory folder's own.
            if path is None and link.target.parent != file.path.parent:
                continue
            if path and (checkout.may_exist(path) or checkout.ignores(path)):
                continue
            start = file.path.resolve().parent
            from_root = link.written in checkout.removed or f"(mdc:{link.written}" in file.text
            if path and path not in checkout.removed and from_root:
                path, start = link.written, checkout.root  # it is written from the root, as Cursor's links are
            evidence, new = trace_removal(path, checkout) if path else ("", None)
            passage = passages.get(link.line)
            if not (evidence or link.imported) and passage and passage.gives_as_example(link.written):
                continue
            if new and link.written.startswith("/"):
                new = f"/{new}"
            elif new:
                new = os.path.relpath(checkout.root / new, start).replace(os.sep, "/")
            message = f"the {'import' if link.imported else 'link'} {link.written} leads nowhere"
            evidence = evidence or f"there is no {path or link.target}"
            removal = checkout.history.removal(path) if path else None
            if new and passage and not (path and first_existing_when_written(passage, link.written, [path], checkout)):
                new = None  # the link never led there
            place, cause = (file.name, link.line), (removal and removal.id) or None
            yield Finding("missing", *place, message, "error", evidence, link.written, (), new, cause=cause)


def names_a_project_file(file: MemoryFile, checkout: CheckoutTree) -> bool:
    """Return True if the file gives a path with a folder in it that the checkout has or had, outside any skill."""
    paths = (path for one in scanned_lines(file, checkout) for _, path in _paths_in(one, checkout) if "/" in path)
    places = (
        place for path in paths for known in (checkout.paths, checkout.removed) for place in known.ending_with(path)
    )
    return any("/skills/" not in f"/{place}" for place in places)


def _paths_in(passage: MemoryPassage, checkout: CheckoutTree) -> Iterator[tuple[str, str]]:
    """Yield each path in the line twice over: as it is written, and in a normal form to look up.

    The normal form of an entry in a drawn folder tree includes the folders drawn above it.
    """
    drawn = (passage.line.tree_path or "").rstrip("/")
    text = passage.text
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
        elif "/" in written and (any(written in code for code in passage.code_spans) or written.startswith("./")):
            yield written, path  # elsewhere it may be two words, as in "client/server"


def _check(passage: MemoryPassage, written: str, path: str, checkout: CheckoutTree) -> Finding | None:
    places = [posixpath.normpath(posixpath.join(folder, path)) for folder in passage.folders]
    places = [place for place in places if not place.startswith("..")]
    if not places or any(map(checkout.may_exist, places)):
        return None
    if (
        passage.line.is_sample
        and written.removeprefix("./") == posixpath.basename(path)
        and (written != path or _DATA_FILE.search(path))
    ):
        return None  # it belongs to the project that the listing imagines
    namesakes = checkout.paths.ending_with(path)
    if namesakes and "/" not in path and not (written.endswith("/") and places[0] in checkout.removed):
        return None
    was = [place for place in places if place in checkout.removed]
    if not was and not namesakes and not written.startswith("/"):
        was = [old for old in checkout.removed.ending_with(path) if not _VENDORED.search(old.removesuffix(path))]
        if not _HAS_EXTENSION.search(
            path
        ):  # a file without an extension matches by chance, as a fixture's `origin/main` does
            was = [old for old in was if old not in checkout.history.removals]
        was.sort(key=lambda old: not old.startswith(passage.folders[0]))
    if not was:
        return None if namesakes else _unproved_note(passage, written, places, checkout)
    if passage.calls_past_or_banned(written) or (passage.negates(written) and passage.gives_as_example(written)):
        return None
    old = first_existing_when_written(passage, written, was, checkout)
    if old is None:
        return None if namesakes else _unproved_note(passage, written, places, checkout)
    removal = checkout.history.removal(old)
    if removal is None or not passage.is_outdated_by(removal):
        return None
    if any(map(checkout.ignores, {old, *places})) or _is_generated(old, checkout):
        return None
    if namesakes and not _must_have_meant(old, path, checkout.at(passage.written_at(written, checkout)[-1])):
        return None
    if (_DATA_FILE.search(path) or path.isalnum()) and checkout.has_string_ending(path):
        return None  # the program makes it, or looks for it in its users' folders
    if "/" not in path and old not in places and (passage.suggests_as_name(written) or _NUMBERED_FILE.search(path)):
        return None  # it shows how to name a file
    if written == manifests.read_package_json(checkout, "package.json").get("name"):
        return None
    evidence, new = trace_removal(old, checkout)
    if removal in passage.authoring_commits(written, checkout):  # a line that the removal rewrote may tell of it
        return passage.missing(written, f"{written} is gone", evidence, "note")
    replacement = new and _replacement_for(written, old, new, drawn=bool(passage.line.tree_path))
    if replacement in (word.rstrip(".") for word in _WORD.findall(passage.text)):
        return None  # a line with both names tells of the move
    if passage.negates(written):
        replacement = None  # the new name might turn a ban against the very place that is now right
    return passage.error("missing", written, f"{written} is gone", evidence, removal, replacement)


def _must_have_meant(old: str, path: str, tree: CheckoutTree) -> bool:
    """Return True if, among the files of `tree`, the partial `path` must have meant the full path `old`."""
    return old in tree.paths and ("/" in path or tree.paths.ending_with(path) == [old])


def first_existing_when_written(
    passage: MemoryPassage, written: str, paths: Sequence[str], checkout: CheckoutTree
) -> str | None:
    """Return the first of `paths` that existed when the line with the name `written` was written, or None."""
    writings = passage.written_at(written, checkout)
    if writings and not passage.authoring_commits(written, checkout):
        # A note outside git may name a file that was committed only afterwards, so the later removal is the proof.
        removals = ((path, checkout.history.removal(path)) for path in paths[:20])
        return next((path for path, end in removals if end and checkout.history.precedes(writings[0], end)), None)
    commits = dict.fromkeys((*writings[:1], *writings[-1:]))
    return next((path for path in paths[:20] for commit in commits if checkout.history.has_path(commit, path)), None)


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


def _stale_modules(passage: MemoryPassage, checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield the dotted modules, such as `shop.tax.rates`, whose file or folder is gone."""
    for written in dict.fromkeys(name for code in passage.code_spans for name in _MODULE.findall(code)):
        parts = written.split(".")
        if not checkout.paths.ending_with(parts[0]):
            continue
        # The first part that is no file or folder is either gone or a member of the module before it.
        stems = ("/".join(parts[:depth]) for depth in range(2, len(parts) + 1))
        stem = next((stem for stem in stems if not _module_paths(stem, checkout.paths)), "")
        was = _module_paths(stem, checkout.removed) if stem else []
        if (
            not was
            or passage.calls_past_or_banned(written)
            or not (old := first_existing_when_written(passage, written, was, checkout))
        ):
            continue
        package, name = posixpath.split(posixpath.splitext(old)[0])
        parent = checkout.text(f"{package}/__init__.py") + checkout.text(f"{package}.py")
        if re.search(rf"\b{re.escape(name)}\b", parent) or checkout.ignores(old):
            continue
        # `options.cache` is more often a member of a variable than a folder.
        if not (stem.count("/") > 1 or old.endswith(".py") or f"{old}/__init__.py" in checkout.removed):
            continue
        if (removal := checkout.history.removal(old)) and passage.is_outdated_by(removal):
            module = stem.replace("/", ".")
            yield passage.error(
                "missing", module, f"the module {module} is gone", trace_removal(old, checkout)[0], removal
            )


def _module_paths(stem: str, paths: PathSet) -> list[str]:
    """Return the paths that could hold a module, given its name with slashes for dots, such as `shop/tax`."""
    return [path for end in _MODULE_SUFFIXES for path in paths.ending_with(stem + end)]


def _unproved_note(passage: MemoryPassage, written: str, places: list[str], checkout: CheckoutTree) -> Finding | None:
    """Return a note for a missing file that git cannot prove stale, or None if the line may not mean a real file.

    `places` are the paths from the root that `written` could mean. The file's folder must exist.
    """
    top, _, rest = written.removeprefix("./").partition("/")
    if not (top and _HAS_EXTENSION.search(rest)) or passage.line.block == "code":
        return None
    above = posixpath.dirname(written.removeprefix("./"))
    if not any(posixpath.join(folder, above) in checkout.paths for folder in passage.folders):
        return None
    if not passage.claims_exists(written) or any(map(checkout.ignores, places)):
        return None
    if removal := next(filter(None, map(checkout.history.removal, places)), None):
        evidence = f"it was removed in {removal}, and git does not show that the line is older"
    elif written.endswith((".h", ".hpp")) and checkout.has_string_ending(written):
        return None  # the code includes it, so a dependency has it
    else:
        evidence = why_unproved(checkout)
    return passage.missing(written, f"{written} does not exist", evidence, "note")


def trace_removal(path: str, checkout: CheckoutTree) -> tuple[str, str | None]:
    """Return a sentence on how the path was removed or moved, and its present path if it still has one.

    The sentence is empty if git never had the path.
    """
    removal = checkout.history.removal(path)
    if removal is None:
        return "", None
    trail = [path]
    while trail[-1] not in checkout.paths and (new := _moved_to(trail[-1], checkout)) and new not in trail:
        trail.append(new)
    last = trail[-1]
    if last == path:
        return f"{path} was removed in {removal}", None
    if last in checkout.paths:
        return f"{path} moved in {removal}, and is now {last}", last
    return f"{path} became {last}, which was removed in {checkout.history.removal(last) or removal}", None


def _moved_to(path: str, checkout: CheckoutTree) -> str | None:
    """Return the path to which a removed file or folder was moved, or None if it was deleted or split up."""
    history = checkout.history
    if (removal := history.removal(path)) is None:
        return None
    moves = history.moves(removal)
    if path in history.removals:
        return None if path.endswith(_OFTEN_EMPTY) else moves.get(path)
    files = [file for file, commit in history.removals.items() if commit == removal and file.startswith(f"{path}/")]
    tails = ((moves.get(file, ""), file.removeprefix(path)) for file in files)
    folders = Counter(new.removesuffix(tail) for new, tail in tails if new.endswith(tail))
    moved = sum(file in moves for file in files)
    # A folder whose files went to several places was split, and none of those is its new name.
    return next((one for one, count in folders.items() if count * 2 > len(files) and count >= moved * 0.9), None)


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
