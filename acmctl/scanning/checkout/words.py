"""Searching much code for many words at once."""

import re
from collections.abc import Iterable, Iterator

LARGEST_FILE = 5_000_000  # bytes
BINARY_CHECK_BYTES = 8000  # bytes. As for git, a file with a zero among these is binary.
_BATCH = 500_000  # bytes


class WordSearch:
    """A search for some words. Of words that overlap in a text, it may find only one."""

    def __init__(self, words: Iterable[bytes]) -> None:
        from ahocorasick_rs import BytesAhoCorasick, MatchKind

        # Only this kind of match uses vector instructions, which make a search for a few words many times as quick.
        self._search = BytesAhoCorasick(list(words), MatchKind.LeftmostLongest)

    def spans(self, text: bytes) -> list[tuple[int, int]]:
        """Return the start and the end of each word that is found, in the order of the text."""
        return [(start, end) for _, start, end in self._search.find_matches_as_indexes(text)]


def absent_words(words: Iterable[bytes], texts: Iterable[bytes]) -> set[bytes]:
    """Return the words that are part of none of the texts. No word may hold a line break."""
    left = set(words)
    search, batches = WordSearch(left), _batches(texts)
    while left and (text := next(batches, b"")):
        while spans := search.spans(text):  # again, for the words that those found were hiding
            left.difference_update(text[start:end] for start, end in spans)
            search = WordSearch(left)
    return left


def _batches(texts: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the texts joined by line breaks into large blocks, which are quicker to search than many small ones."""
    batch = bytearray()
    for text in texts:
        batch += text
        batch += b"\n"
        if len(batch) >= _BATCH:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def whole_word(word: str) -> re.Pattern[str]:
    """Return a pattern that finds the word, except inside a longer one."""
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")
