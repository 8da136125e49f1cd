"""Which file holds the recording of a conversation, among those that opened alike."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from acmctl.live.proxy.identity import prefix_digests
from acmctl.trace.formats.requests import is_reply
from acmctl.trace.jsontext import list_at, loads

Prefix = tuple[str, bytes]
"""The digest of a recorded history up to its "end", its "last reply" or its "first reply"."""


class RecordingFiles:
    """The recordings of the conversations that open alike. They are read once, so a claim stays quick."""

    def __init__(self, folder: Path, opening: str, key: str) -> None:
        self._names = (folder / f"{opening[:16]}-{number}.json" for number in count(1))
        self._by_prefix: dict[Prefix, Path] = {}
        self._prefixes: dict[Path, list[Prefix]] = {}
        while (history := recorded_history(file := next(self._names), key)) is not None:
            self._index_history(file, prefix_digests(opening, history), history)
        self._free = file

    def claim(self, digests: list[bytes], history: list[Any], named: bool, offered: bool) -> Path:
        """Return the file of the conversation that this history continues, or else the path for a new one.

        `named` says that all these conversations are one person's. `offered` says that a marker names the file.
        """
        found = filter(None, map(self._by_prefix.get, _prefixes_to_try(digests, history, named, offered)))
        file = next(found, None) or self._new_file()
        self._index_history(file, digests, history)
        return file

    def was_claimed_since(self, file: Path, digests: list[bytes]) -> bool:
        """True if the newest claim of this file was for another history."""
        return ("end", digests[-1]) not in self._prefixes.get(file, ())

    def _new_file(self) -> Path:
        """Return the next numbered path that no file has yet, and reserve it."""
        while os.path.lexists(self._free):
            self._free = next(self._names)
        file, self._free = self._free, next(self._names)
        return file

    def _index_history(self, file: Path, digests: list[bytes], history: list[Any]) -> None:
        """Remember that a file now holds this history, so that later requests find it by the history's prefixes."""
        for prefix in self._prefixes.pop(file, ()):
            if self._by_prefix.get(prefix) == file:
                del self._by_prefix[prefix]
        prefixes, replies = [("end", digests[-1])] if history else [], _reply_ends(history)
        if replies:
            prefixes.append(("first reply", digests[replies[0]]))
        if len(replies) > 1:  # a first reply is often a greeting that everyone gets
            prefixes.append(("last reply", digests[replies[-1]]))
        self._prefixes[file] = prefixes
        self._by_prefix |= dict.fromkeys(prefixes, file)


def _prefixes_to_try(digests: list[bytes], history: list[Any], named: bool, offered: bool) -> Iterator[Prefix]:
    """Yield the prefixes under which to look for a recording that this history continues, the surest first."""
    replies = _reply_ends(history)
    if named and replies:
        yield "first reply", digests[replies[0]]
    yield from (("end", digest) for digest in reversed(digests))
    if not offered:  # some clients add a note to each request, and take it out of the next
        yield from (("last reply", digests[end]) for end in reversed(replies[:-1]))


def _reply_ends(history: list[Any]) -> list[int]:
    """Return, for each reply in the history, the number of items up to and including it."""
    return [end for end, item in enumerate(history, 1) if is_reply(item)]


def recorded_history(file: Path, key: str) -> list[Any] | None:
    """Return the history in a recording. It is None if the file is missing, and empty if that is no recording."""
    try:
        return list_at(loads(file.read_bytes()), key)
    except (ValueError, OSError):
        return [] if os.path.lexists(file) else None
