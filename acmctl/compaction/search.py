"""Finds lines in segments. A query comes from a person or a model, so it may be any text."""

import contextlib
import heapq
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from acmctl.base import bm25
from acmctl.base.errors import AcmError
from acmctl.base.patterns import SECONDS, Pattern
from acmctl.base.words import query_terms, spaced_terms
from acmctl.trace.model import Segment

WIDTH = 300  # characters shown of a line
_SECONDS_PER_CHARACTER = 1e-6  # seconds for a character, beyond `SECONDS`
_CLOSEST = 15  # lines
_PIECE = re.compile(r"[\w+#]{1,100}")  # short enough for an excerpt to show all of it
_KIND_WEIGHTS = {"user": 2.0, "reply": 1.3}  # a question in plain words is mostly about the dialogue


class MatchingLine(NamedTuple):
    """A line that a search found, with the segment that holds it."""

    segment: Segment
    text: str
    """The line, or the part of an overlong one around its first match."""

    def __str__(self) -> str:
        return f"{self.segment.id} {self.segment.kind}: {self.text}"


def matching_lines(segments: Sequence[Segment], query: str) -> list[MatchingLine]:
    """Return, in order, the lines that match `query` literally or as a regular expression, ignoring case."""
    if not query:
        raise AcmError("the pattern is empty. Give a word or a regular expression.")
    literal, pattern = re.compile(re.escape(query), re.IGNORECASE), None
    if re.search(r"[\\.^$*+?{\[|(]", query):
        with contextlib.suppress(AcmError):  # a broken pattern is meant as it stands
            pattern = Pattern(query, ignore_case=True)
    found, deadline = [], time.process_time() + SECONDS
    for segment in segments:
        text = segment.text
        deadline += _SECONDS_PER_CHARACTER * len(text)
        for line in text.splitlines() if pattern or literal.search(text) else ():
            match = literal.search(line)
            if not match and pattern:
                match = pattern.search(line, deadline - time.process_time())
            if match:
                found.append(MatchingLine(segment, _excerpt(line, match.start())))
    if not found and r"\|" in query:  # grep's way to write "or"
        return matching_lines(segments, query.replace(r"\|", "|"))
    return found


def closest_lines(segments: Sequence[Segment], query: str) -> list[MatchingLine]:
    """Return the lines with the most and the rarest of the query's words. Of equal lines, only the newest is given."""
    lines = {line.strip(): segment for segment in segments for line in segment.text.splitlines()}
    wanted = query_terms(query)
    held = {line: found for line in lines if (found := _terms_in(line, wanted))}
    holders = Counter(term for found in held.values() for term in found)
    weights = {term: bm25.rarity(count, len(lines)) for term, count in holders.items()}

    def excerpt(line: str) -> str:
        """Return the part of the line around its rarest term."""
        if len(line) <= WIDTH:
            return line
        rarest = max(held[line], key=weights.__getitem__)
        return _excerpt(line, next((m.start() for m in _PIECE.finditer(line) if rarest in spaced_terms(m[0])), 0))

    def score(line: str) -> float:
        """Return the weight of the terms that the line's excerpt shows. By all its terms, a huge line would win."""
        shown = held[line] if len(line) <= WIDTH else _terms_in(excerpt(line), held[line])
        return sum(weights[term] for term in shown) * _KIND_WEIGHTS.get(lines[line].kind, 1)

    return [MatchingLine(lines[line], excerpt(line)) for line in heapq.nlargest(_CLOSEST, held, score)]


def _terms_in(line: str, wanted: list[str]) -> list[str]:
    """Return those of the wanted terms that the line holds."""
    terms = spaced_terms(line)
    return [term for term in wanted if term in terms]


def _excerpt(line: str, position: int) -> str:
    """Return at most `WIDTH` characters of the line around a position, with an ellipsis where it is cut."""
    start = max(0, min(position - WIDTH // 3, len(line) - WIDTH))
    return "…" * (start > 0) + line[start : start + WIDTH] + "…" * (start + WIDTH < len(line))
