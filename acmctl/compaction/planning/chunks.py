"""A segment's texts in chunks of lines, the units that are kept or cut."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from acmctl.signals.actions import action
from acmctl.signals.harness import header_length
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.text import lines_in, names_in
from acmctl.trace.model import OVERLONG, Segment, once

CHUNK = 300  # characters, about eight lines of code
SHORT = 60  # characters; a marker in its place would save nothing


@dataclass(slots=True, eq=False, repr=False)
class Chunk:
    segment: Segment
    index: int
    """Its place among the segment's chunks."""
    text: int
    """Which of the segment's texts it is part of."""
    start: int
    content: str
    names: tuple[str, ...]
    sign: Sign | None = None
    essential: bool = False
    """It stays whenever its segment does."""
    neighbours: tuple["Chunk", ...] = ()
    """Those just before and after it in the same text."""
    _lines: frozenset[str] | None = None

    @property
    def lines(self) -> frozenset[str]:
        """Its lines of some substance, without line numbers and indentation. Most chunks are never asked."""
        if self._lines is None:
            self._lines = lines_in(self.content)
        return self._lines


@once
def chunks_of(segment: Segment) -> list[Chunk]:
    """Chunks cover each text without gaps. Evidence of a failure gets chunks of its own."""
    evidence = outcome(segment).evidence if segment.kind == "result" else ()
    signs: dict[int, dict[int, Sign]] = {}
    for found in evidence:
        signs.setdefault(found.text, {}).setdefault(found.start, found.sign)
    wrapped = segment.kind == "result"  # JSON on one line that is not overlong may not be cut inside
    uncut = [
        segment.signed or (wrapped and body.encoded and len(body.value) <= OVERLONG)
        for body in segment.bodies
        for _ in body.texts
    ]
    command = action(segment).command[:SHORT] if segment.arguments and segment.kind in ("call", "result") else ""
    paths = [path for path in action(segment).paths if len(path) <= OVERLONG] if segment.arguments else []
    chunks: list[Chunk] = []
    for index, text in enumerate(segment.texts):
        whole, marked = uncut[index] or len(text) <= SHORT or text in paths, signs.get(index, {})
        apart = [(start, end) for place, start, end in segment.quoted if place == index]
        leads = (segment.tagged and not index) or bool(command and text.startswith(command))
        for start, end in [(0, len(text))] if whole else pairwise(_boundaries(text, marked, leads, apart)):
            content, sign = text[start:end], marked.get(start)
            essential = whole or (leads and not start) or sign is Sign.EXIT
            chunks.append(Chunk(segment, len(chunks), index, start, content, names_in(content), sign, essential))
    for before, after in pairwise(chunks):
        if before.text == after.text:
            before.neighbours, after.neighbours = (*before.neighbours, after), (before,)
    return chunks


def _boundaries(text: str, signs: dict[int, Sign], first_line_apart: bool, apart: list[tuple[int, int]]) -> list[int]:
    lines = text.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, lines))]
    forced = {0, len(text), *signs}
    for start, sign in signs.items():
        number = bisect_right(starts, start)
        with_source = sign is Sign.FRAME and lines[number - 1].lstrip().startswith("File ")
        forced.add(starts[min(number + with_source, len(lines))])
    for start, end in apart:
        forced |= {starts[bisect_right(starts, start) - 1], starts[bisect_left(starts, end)]}
    if first_line_apart:
        forced.add(starts[1])
    forced.add(header_length(text))
    for number in [number for number, line in enumerate(lines) if len(line) > CHUNK]:
        if len(lines[number].strip()) > OVERLONG or len(lines[number]) > 10 * CHUNK:
            forced.update(_inside(text, starts[number], starts[number + 1]))
    boundaries = [0]
    for stop in sorted(forced)[1:]:
        while stop - boundaries[-1] > 1.5 * CHUNK:
            following = starts[min(bisect_right(starts, boundaries[-1] + CHUNK - SHORT), len(lines))]
            if following >= stop:
                break
            boundaries.append(following)
        boundaries.append(stop)
    return boundaries


def _inside(text: str, start: int, end: int) -> Iterator[int]:
    """Places to cut an overlong line, after a sentence, a field or a word where there is one."""
    yield start
    while end - start > 1.5 * OVERLONG:
        breaks = (text.rfind(mark, start + OVERLONG // 2, start + OVERLONG) for mark in (". ", ", ", ",", " "))
        start = next((place + 1 for place in breaks if place >= 0), start + OVERLONG)
        yield start
    yield end
