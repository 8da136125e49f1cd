"""Finds a passage by its ref."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from acmctl.base.errors import AcmError
from acmctl.history.index import Index, Sessions, with_index
from acmctl.history.passages import REF, Passage, StoredExchange
from acmctl.history.sources import files_to_search
from acmctl.history.updating import update

T = TypeVar("T")
Occurrences = list[tuple[StoredExchange, Passage]]


def with_passage(ref: str, paths: Sequence[Path], work: Callable[[Sessions, Occurrences], T]) -> T:
    """Return the result of `work` on each time that the passage was said, the oldest first.

    It is looked for in `paths`, then in this project's sessions, and then in whatever else has been searched.
    """
    if not isinstance(ref, str) or not REF.fullmatch(ref):
        raise AcmError(f"{ref!r:.80} is not a passage's ref. `acmctl search` prints them, like p_3f9a1c27b0.")

    def run(index: Index) -> T:
        """Return the result of `work` on the first sessions found to hold the passage, or raise `AcmError`."""
        for files in _file_lists_to_try(index, paths):
            update(index, files, 1, None)
            with index.reading(files) as sessions:
                exchanges = sorted(map(sessions.exchange, sessions.with_ref(ref)), key=lambda one: one.order)
                if found := [(one, passage) for one in exchanges for passage in one.passages if passage.ref == ref]:
                    return work(sessions, found)
        raise AcmError(
            f"{ref} is in none of this project's sessions, nor in any that were searched. Check the ref. If it came "
            "from a search with --all or a path, run that search again first."
        )

    return with_index(run)


def _file_lists_to_try(index: Index, paths: Sequence[Path]) -> Iterator[list[str]]:
    """Yield the lists of files in which to look for a ref: `paths`, this project's sessions, and all indexed files."""
    if paths:
        yield list(files_to_search(paths, False, []))
    with suppress(AcmError):  # this project has no sessions
        yield list(files_to_search([], False, []))
    yield [file for file in index.files() if Path(file).exists()]
