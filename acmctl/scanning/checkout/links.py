"""Finds Markdown links and `@` imports in memory whose target does not exist."""

import os
from collections.abc import Iterator, Sequence

from acmctl.base.findings import Finding
from acmctl.scanning.checkout.removed_paths import first_existing_when_written, trace_removal
from acmctl.scanning.checkout.scanned_line import ScannedLine, scanned_lines
from acmctl.scanning.checkout.tree import CheckoutTree
from acmctl.scanning.memories import Link, MemoryFile


def dead_links(files: Sequence[MemoryFile], checkout: CheckoutTree) -> Iterator[Finding]:
    """Yield an error for each Markdown link or `@` import in the files whose target does not exist."""
    for file in files:
        lines = {line.parsed.number: line for line in scanned_lines(file, checkout)} if file.links else {}
        for link in file.links:
            if _is_dead(link, file, checkout) and (error := _error_for(link, file, lines.get(link.line), checkout)):
                yield error


def _is_dead(link: Link, file: MemoryFile, checkout: CheckoutTree) -> bool:
    """Return True if the link's target is missing from a place where we can tell that it should be."""
    if os.path.lexists(link.target):
        return False
    path = checkout.relative(link.target)
    if path is None:
        # A target outside the checkout may be on another machine or a web page, unless it is beside the file.
        return link.target.parent == file.path.parent
    return not (checkout.may_exist(path) or checkout.ignores(path))


def _error_for(link: Link, file: MemoryFile, line: ScannedLine | None, checkout: CheckoutTree) -> Finding | None:
    """Return the error for a dead link, with the new target if it moved, or None if the link is only an example."""
    path, start = checkout.relative(link.target), file.path.resolve().parent
    starts_at_root = link.written in checkout.removed or f"(mdc:{link.written}" in file.text  # as Cursor's links do
    if path and path not in checkout.removed and starts_at_root:
        path, start = link.written, checkout.root
    removal = checkout.history.removal(path) if path else None
    if not (removal or link.imported) and line and line.gives_as_example(link.written):
        return None
    evidence, new = trace_removal(path, checkout) if path and removal else (f"there is no {path or link.target}", None)
    if not (path and new) or (line and not first_existing_when_written(line, link.written, [path], checkout)):
        replacement = None  # the target did not move, or the link never led to it
    elif link.written.startswith("/"):
        replacement = f"/{new}"
    else:
        replacement = os.path.relpath(checkout.root / new, start).replace(os.sep, "/")
    message = f"the {'import' if link.imported else 'link'} {link.written} leads nowhere"
    cause = (removal and removal.id) or None
    return Finding(
        "missing", file.name, link.line, message, "error", evidence, link.written, (), replacement, cause=cause
    )
