"""Finds lines in segments. A query comes from a person or a model, so it may be any text."""

import contextlib
import heapq
import math
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from acmctl.base.errors import AcmError
from acmctl.base.patterns import SECONDS, Pattern
from acmctl.trace.model import Segment

WIDTH = 300  # characters shown of a line
_PACE = 1e-6  # seconds for a character, beyond `SECONDS`
_CLOSEST = 15  # lines
_STEM = 6  # letters of a word that must match, so that "committing" finds "commits"
_SPOKEN = {"user": 2.0, "reply": 1.3}  # a question in plain words is mostly about the dialogue


class MatchingLine(NamedTuple):
    segment: Segment
    text: str
    """The line, or the part of an overlong one around its first match."""

    def __str__(self) -> str:
        return f"{self.segment.id} {self.segment.kind}: {self.text}"


def matching_lines(segments: Sequence[Segment], query: str) -> list[MatchingLine]:
    """The lines that hold `query` as it stands or as a regular expression, in any case and in order."""
    if not query:
        raise AcmError("the pattern is empty. Give a word or a regular expression.")
    literal, pattern = re.compile(re.escape(query), re.IGNORECASE), None
    if re.search(r"[\\.^$*+?{\[|(]", query):
        with contextlib.suppress(AcmError):  # a broken pattern is meant as it stands
            pattern = Pattern(query, ignore_case=True)
    found, deadline = [], time.process_time() + SECONDS
    for segment in segments:
        text = segment.text
        deadline += _PACE * len(text)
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
    """The lines with the most and the rarest of the query's words. Of equal lines, only the newest."""
    words = dict.fromkeys(word[:_STEM] if word.isalpha() else word for word in re.findall(r"\w{2,}", query))
    lines = {line.strip(): segment for segment in segments for line in segment.text.splitlines()}
    held: dict[str, list[tuple[float, int]]] = {}
    for word in words:
        search = re.compile(rf"(?<![^\W_]){word}" + r"\b" * (len(word) < 4), re.IGNORECASE).search
        starts = {line: match.start() for line in lines if (match := search(line))}
        for line, start in starts.items():
            held.setdefault(line, []).append((math.log(1 + len(lines) / len(starts)), start))

    def score(line: str) -> float:
        """Only the words that its excerpt shows count, or a huge line would always win."""
        rarest = max(held[line])[1]
        shown = (weight for weight, start in held[line] if len(line) <= WIDTH or abs(start - rarest) < WIDTH / 2)
        return sum(shown) * _SPOKEN.get(lines[line].kind, 1)

    best = heapq.nlargest(_CLOSEST, held, score)
    return [MatchingLine(lines[line], _excerpt(line, max(held[line])[1])) for line in best]


def _excerpt(line: str, position: int) -> str:
    start = max(0, min(position - WIDTH // 3, len(line) - WIDTH))
    return "…" * (start > 0) + line[start : start + WIDTH] + "…" * (start + WIDTH < len(line))
