"""Works out from git whether a removed path existed when a line named it, and where it went."""

from collections import Counter
from collections.abc import Sequence

from acmctl.scanning.checkout.history import first_and_last
from acmctl.scanning.checkout.scanned_line import ScannedLine
from acmctl.scanning.checkout.tree import CheckoutTree

_MOST_CANDIDATES = 20  # paths to ask git about, for one name
_OFTEN_EMPTY = ("__init__.py", ".gitkeep")  # git pairs any two empty files as a move


def first_existing_when_written(
    line: ScannedLine, written: str, paths: Sequence[str], checkout: CheckoutTree
) -> str | None:
    """Return the first of `paths` that existed when the line with the name `written` was written, or None."""
    written_at = line.written_at(written, checkout)
    if written_at and not line.authoring_commits(written, checkout):
        # A note outside git may name a file that was committed only afterwards, so the later removal is the proof.
        removals = ((path, checkout.history.removal(path)) for path in paths[:_MOST_CANDIDATES])
        return next((path for path, end in removals if end and checkout.history.precedes(written_at[0], end)), None)
    commits = first_and_last(written_at)
    return next(
        (path for path in paths[:_MOST_CANDIDATES] for commit in commits if checkout.history.has_path(commit, path)),
        None,
    )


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
