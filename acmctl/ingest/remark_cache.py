"""The remarks of the sessions that a ledger has ingested, so that one session can be compared with those before it.

They are kept in a private cache, and not in the ledger, since most never come back. It has a file for each session,
and forgets a session that was deleted.
"""

import contextlib
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import DecodeError, msgpack

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.folders import Cache
from acmctl.ingest.observations import RemarkEvent


class RemarkCache:
    """Stores and loads the remarks of one ledger's sessions."""

    def __init__(self, ledger: Path | str) -> None:
        self._folder = Cache.REMARKS.folder / _cache_name(ledger.resolve() if isinstance(ledger, Path) else ledger)

    def others(self, remarks: Sequence[RemarkEvent]) -> Iterator[RemarkEvent]:
        """Yield the remarks of the sessions other than those that `remarks` come from."""
        replaced, decode = (
            set(map(_cache_name, _by_file(remarks))),
            msgpack.Decoder(tuple[bytes, list[RemarkEvent]]).decode,
        )
        for path in sorted(self._folder.glob("[!.]*")):
            with contextlib.suppress(OSError, DecodeError):  # a damaged file is written anew with its session
                session, held = decode(path.read_bytes())
                if not os.path.exists(session):  # noqa: PTH110
                    path.unlink()
                elif path.name not in replaced:
                    yield from held

    def keep(self, remarks: Sequence[RemarkEvent]) -> list[str]:
        """Store the remarks that come from files. Return a warning if they could not be stored."""
        files = _by_file(remarks)
        try:
            for session, held in files.items():
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                write_files({self._folder / _cache_name(session): msgpack.encode((os.fsencode(session), held))}, 0o600)
        except (OSError, AcmError):
            return [
                f"{self._folder}: cannot be written, so later sessions will not be compared with these for repeated "
                "rules. Set XDG_CACHE_HOME to a folder that you can write to."
            ]
        return []


def _by_file(remarks: Sequence[RemarkEvent]) -> dict[Path, list[RemarkEvent]]:
    """Return the remarks by the file of their session, without those whose file does not exist."""
    by_name = defaultdict(list)
    for one in remarks:
        by_name[(one.event.evidence and one.event.evidence.file) or ""].append(one)
    return {Path(name).resolve(): held for name, held in by_name.items() if os.path.isfile(name)}  # noqa: PTH113


def _cache_name(place: Path | str) -> str:
    """Return the name that a ledger's folder or a session's file has in the cache."""
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:20]
