"""What a purge does about the text that acmctl keeps away from the ledger: caches and the proxy's recordings."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.folders import Cache, recordings_folder
from acmctl.memory.storage.text_search import TextSearch

_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())


def empty_caches() -> None:
    """Delete every cached file. No search would do, since a judge's reason may repeat a memory in other words."""
    for cache in Cache:
        for path in _files_under(cache.folder):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise AcmError(
                    f"{path}: may hold the text, and cannot be deleted ({error.strerror}). Delete it and purge again."
                ) from None


def recordings_holding(texts: Iterable[str]) -> list[Path]:
    """Return the recorded files that hold one of the texts, or that cannot be read.

    They are left in place, because a running agent reads them and they hold much else.
    """
    if not (paths := sorted(_files_under(recordings_folder()))):
        return []
    spellings = (json.dumps(text, ensure_ascii=escaped) for text in texts for escaped in (False, True))
    search = TextSearch(filter(None, (_letters_and_digits(spelling.encode()) for spelling in spellings)))

    def may_hold(path: Path) -> bool:
        """Return True if the file has any of the text sought, or exists but cannot be read."""
        try:
            return search.any_in(_letters_and_digits(path.read_bytes()))
        except OSError as error:
            return not isinstance(error, FileNotFoundError)

    return list(filter(may_hold, paths))


def _letters_and_digits(data: bytes) -> bytes:
    """Return text without its spacing, punctuation and case, so that it is the same inside any depth of JSON."""
    for escape in (rb"\n", rb"\r", rb"\t"):
        data = data.replace(escape, b"")
    return data.translate(None, _SEPARATORS).lower()


def _files_under(folder: Path) -> Iterator[Path]:
    """Yield every file in the folder and its subfolders."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
