"""Looking for many texts at once, in a time that does not depend on how many there are."""

from collections.abc import Iterable


class TextSearch:
    """Finds which of many texts occur in some bytes."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        from ahocorasick_rs import BytesAhoCorasick

        self._texts = list(set(texts))
        self._automaton = BytesAhoCorasick(self._texts)

    def found_in(self, data: bytes) -> set[bytes]:
        """Return those of the texts that `data` holds."""
        matches = self._automaton.find_matches_as_indexes(data, overlapping=True)
        return {self._texts[number] for number, _, _ in matches}

    def any_in(self, data: bytes) -> bool:
        """Return True if `data` holds any of the texts."""
        return bool(self._automaton.find_matches_as_indexes(data))
