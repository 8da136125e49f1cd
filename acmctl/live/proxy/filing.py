"""Which file holds the recording of a conversation, among those that opened alike."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from acmctl.live.proxy.identity import prefix_digests
from acmctl.trace.jsontext import list_at, loads, text_at

Clue = tuple[str, bytes]
"""The digest of a recorded history up to its "end", its "last reply" or its "first reply"."""


class Files:
    """The recordings of one opening. They are read once, so that a claim takes no longer when there are many."""

    def __init__(self, folder: Path, opening: str, key: str) -> None:
        self._names = (folder / f"{opening[:16]}-{number}.json" for number in count(1))
        self._by_clue: dict[Clue, Path] = {}
        self._clues: dict[Path, list[Clue]] = {}
        while (history := recorded_history(file := next(self._names), key)) is not None:
            self._note(file, prefix_digests(opening, history), history)
        self._free = file

    def claim(self, digests: list[bytes], history: list[Any], named: bool, offered: bool) -> Path:
        """The file of the conversation that this history continues, or else a new one.

        `named` says that all these conversations are one person's. `offered` says that a marker names the file.
        """
        clues = _wanted(digests, history, named, offered)
        file = next((self._by_clue[clue] for clue in clues if clue in self._by_clue), None) or self._new_file()
        self._note(file, digests, history)
        return file

    def _new_file(self) -> Path:
        while os.path.lexists(self._free):
            self._free = next(self._names)
        file, self._free = self._free, next(self._names)
        return file

    def _note(self, file: Path, digests: list[bytes], history: list[Any]) -> None:
        for clue in self._clues.pop(file, ()):
            if self._by_clue.get(clue) == file:
                del self._by_clue[clue]
        clues, replies = [("end", digests[-1])] if history else [], _reply_ends(history)
        if replies:
            clues.append(("first reply", digests[replies[0]]))
        if len(replies) > 1:  # a first reply is often a greeting that everyone gets
            clues.append(("last reply", digests[replies[-1]]))
        self._clues[file] = clues
        self._by_clue |= dict.fromkeys(clues, file)


def _wanted(digests: list[bytes], history: list[Any], named: bool, offered: bool) -> Iterator[Clue]:
    """The clues of the recordings that this history may replace, the surest first."""
    replies = _reply_ends(history)
    if named and replies:
        yield "first reply", digests[replies[0]]
    yield from (("end", digest) for digest in reversed(digests))
    if not offered:  # some clients add a note to each request, and take it out of the next
        yield from (("last reply", digests[end]) for end in reversed(replies[:-1]))


def _reply_ends(history: list[Any]) -> list[int]:
    """The length of the history up to each reply."""
    return [end for end, item in enumerate(history, 1) if is_reply(item)]


def is_reply(item: Any) -> bool:
    return text_at(item, "role") == "assistant" or text_at(item, "type").endswith("_call")


def recorded_history(file: Path, key: str) -> list[Any] | None:
    """The history in a file. It is None if there is no such file, and empty if that is not a recording."""
    try:
        return list_at(loads(file.read_bytes()), key)
    except (ValueError, OSError):
        return [] if os.path.lexists(file) else None
