"""How a quote in the ledger is found again in a session, also after a purge has left only its digests."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import PureWindowsPath

from acmctl.memory.events import Event, Quote, digest, normalised

PASSAGE_KEY = re.compile("p_[0-9a-f]{10}")
"""The key of an entry that stands for a passage of a session is that passage's ref."""
DISTINCT_WORDS = 5  # words; a shorter piece is known only in the message that it was quoted from
_PIECE_WORDS = 8  # words in a piece
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"  # slow to compile, so that waits for its first use
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")


def words_of(text: str) -> list[str]:
    """Return the words without case or punctuation. In a script without spaces, each character is a word."""
    return re.findall(_WORD, normalised(text))


def pieces_of(quote: str) -> list[list[str]]:
    """Return runs of the quote's words that each lie within a sentence, and so within one passage of a search."""
    sentences = [words for words in map(words_of, _SENTENCE_END.split(quote)) if len(words) > 1]
    return [
        words[: start + _PIECE_WORDS][-_PIECE_WORDS:]
        for words in sentences or [words_of(quote)]
        for start in range(0, len(words), _PIECE_WORDS)
    ]


def message_name(at: datetime | None, file: str | None) -> str:
    """Return what tells a message from others with its words: its second, or if it is undated its file's name."""
    return str(int(at.timestamp())) if at else PureWindowsPath(file or "").name


def messages_quoted(event: Event) -> set[str]:
    """Return the names that the quoted message may have. An event does not say whether its record was dated."""
    return {message_name(event.at, None), message_name(None, (event.evidence or Quote()).file)}


def quote_marks(event: Event) -> set[str]:
    """Return the digests that a purge keeps of the event's quote."""
    pieces = pieces_of(event.evidence.quote or "") if event.evidence else []
    return {_mark(piece, message) for piece in pieces for message in messages_quoted(event)}


class PurgedQuotes:
    """The quotes that some purges erased."""

    def __init__(self, events: Iterable[Event]) -> None:
        purges = sorted((event for event in events if event.marks), key=lambda purge: purge.at)
        self._purged_at = {mark: purge.at for purge in purges for mark in purge.marks}

    def are_in(self, text: str, at: datetime | None, file: str | None) -> bool:
        """Return True if the text holds words that a purged entry quoted, and was not said after that purge."""
        marks = self._purged_at.keys() & _marks_in(text, message_name(at, file)) if self._purged_at else ()
        return any(not at or at <= self._purged_at[mark] for mark in marks)


def _marks_in(text: str, message: str) -> Iterator[str]:
    """Return each digest that a purge would have kept of a quote from this text."""
    words = words_of(text)
    for size in range(1, _PIECE_WORDS + 1):
        yield from (_mark(words[start : start + size], message) for start in range(len(words) - size + 1))


def _mark(piece: list[str], message: str) -> str:
    """Return the digest of a run of words. A short run is tied to its message, since many messages may have it."""
    return digest(["quote", " ".join(piece), "" if len(piece) >= DISTINCT_WORDS else message])[:16]
