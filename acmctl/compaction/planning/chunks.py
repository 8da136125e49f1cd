"""A segment's texts in chunks of lines, the units that are kept or cut."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from acmctl.base.tokens import Tokenizer
from acmctl.compaction.plan import Stretch
from acmctl.compaction.planning.hints import Hint
from acmctl.signals.actions import action
from acmctl.signals.dialogue import TERSE, closing_start
from acmctl.signals.harness import header_length, heading_length
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.text import lines_in, names_in
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import OVERLONG, Segment

CHUNK = 300  # characters, about eight lines of code
SHORT = 60  # characters; a marker in its place would save nothing
BRIEF = 160  # characters of a result that only says how the call went
MARKER_TOKENS = 10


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
    tokens: float = 0
    neighbours: tuple["Chunk", ...] = ()
    """Those just before and after it in the same text."""
    _lines: frozenset[str] | None = None

    @property
    def lines(self) -> frozenset[str]:
        """Its lines of some substance, without line numbers and indentation. Most chunks are never asked."""
        if self._lines is None:
            self._lines = lines_in(self.content)
        return self._lines

    def overlaps(self, text: int, start: int, end: int) -> bool:
        return text == self.text and self.start < end and start < self.start + len(self.content)


@dataclass(eq=False)
class Outline:
    """A segment's chunks, and what it costs at its smallest."""

    chunks: list[Chunk]
    stub: float
    """Tokens with all cut that may be. A segment that would hardly shrink stays whole."""
    marker: float = 0
    """Tokens for each cut."""

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(chunk.names for chunk in self.chunks))

    @cached_property
    def lines(self) -> frozenset[str]:
        return frozenset().union(*(chunk.lines for chunk in self.chunks))


class Outlines(dict[Segment, Outline]):
    """The outline of each segment, made when it is first asked for. Hinted lines get chunks of their own."""

    def __init__(self, tokenizer: Tokenizer, hints: Iterable[Hint] = ()) -> None:
        self._tokenizer = tokenizer
        self._apart: dict[tuple[Segment, int], list[Stretch]] = {}
        for hint in hints:
            self._apart.setdefault((hint.segment, hint.text), []).append((hint.start, hint.end))

    def __missing__(self, segment: Segment) -> Outline:
        if segment.kind == "reply" and _is_prose(segment):
            outline = self._priced(segment, _prose_chunks(segment, self._apart.get((segment, 0), [])), marked=False)
        elif segment.by_agent or segment.signed:  # what the model wrote can hold no marker
            text = segment.text
            outline = Outline([Chunk(segment, 0, 0, 0, text, names_in(text), None, True)], segment.tokens)
        else:
            outline = self.with_markers(segment, segment.call_bodies)
        self[segment] = outline
        return outline

    def with_markers(self, segment: Segment, whole_bodies: int = 0) -> Outline:
        """The outline of a segment whose cuts are marked in place. Evidence of a failure gets chunks of its own."""
        signs: dict[int, dict[int, Sign]] = {}
        for line in outcome(segment).evidence if segment.kind == "result" else ():
            signs.setdefault(line.text, {}).setdefault(line.start, line.sign)
        uncut = [  # JSON on one line that is not overlong may not be cut inside
            number < whole_bodies or (body.encoded and len(body.value) <= OVERLONG)
            for number, body in enumerate(segment.bodies)
            for _ in body.texts
        ]
        short = {"user": TERSE, "result": BRIEF}.get(segment.kind, SHORT)
        leading = segment.tagged or segment.failed  # its first line says what it is
        chunks: list[Chunk] = []
        for index, text in enumerate(segment.texts):
            whole = uncut[index] or len(text) <= short or bool(segment.arguments and text in action(segment).paths)
            marked, leads = signs.get(index, {}), leading and not index
            tags = _tags(segment, text)
            apart = [*self._apart.get((segment, index), []), *tags]
            for start, end in [(0, len(text))] if whole else pairwise(_boundaries(text, marked, leads, apart)):
                content, sign = text[start:end], marked.get(start)
                essential = whole or (leads and not start) or sign is Sign.EXIT
                essential |= any(start < tag[1] and tag[0] < end for tag in tags)
                chunks.append(Chunk(segment, len(chunks), index, start, content, names_in(content), sign, essential))
        return self._priced(segment, chunks, marked=True)

    def _priced(self, segment: Segment, chunks: list[Chunk], marked: bool) -> Outline:
        for before, after in pairwise(chunks):
            if before.text == after.text:
                before.neighbours, after.neighbours = (*before.neighbours, after), (before,)
        optional = [chunk for chunk in chunks if not chunk.essential]
        if not optional:
            return Outline(chunks, segment.tokens)
        escaped = segment.kind == "call" or not all(body.plain for body in segment.bodies)
        texts = [dumps(chunk.content)[1:-1] if escaped else chunk.content for chunk in optional]
        for chunk, tokens in zip(optional, self._tokenizer.counts(texts), strict=True):
            chunk.tokens = tokens
        marker = MARKER_TOKENS * self._tokenizer.ratio
        cuts = sum(not chunk.start or chunks[chunk.index - 1].essential for chunk in optional) if marked else 1.5
        saving = min(sum(chunk.tokens for chunk in optional), segment.tokens - segment.overhead) - cuts * marker
        return Outline(chunks, segment.tokens - (saving if saving > marker else 0), marker * marked)


def _tags(segment: Segment, text: str) -> list[Stretch]:
    """Where a call that is written in XML opens and closes. Without that it would be a reply."""
    written = segment.kind == "call" and not segment.call_id
    return [tag.span() for tag in re.finditer(f"</?{re.escape(segment.tool)}>", text)] if written else []


def _is_prose(reply: Segment) -> bool:
    """False for a reply that is itself a call, as in agents that write their commands as text."""
    plain = not reply.signed and len(reply.bodies) == 1 and reply.bodies[0].plain
    return plain and not (reply.step and any(s.kind == "result" and s.call_id is None for s in reply.step.segments))


def _prose_chunks(reply: Segment, apart: list[Stretch]) -> list[Chunk]:
    """Whole lines. A short one, a heading or a lead-in stays with the next. Code stays together, as do options."""
    text, starts, position, fenced = reply.text, [0], 0, False
    question = closing_start(text)
    for line in text.splitlines(keepends=True):
        words, held = line.strip(), text[starts[-1] : position].strip()
        breaks = position == question or any(starts[-1] < end and start < position + len(line) for start, end in apart)
        if fenced or starts[-1] == question:
            breaks |= len(held) > 10 * CHUNK
        elif not (held.rpartition("\n")[2].startswith("#") or held.rstrip("*").endswith(":")):
            breaks |= len(held) >= SHORT or words.startswith(("#", "```"))
        if breaks and words and held:
            starts.append(position)
        fenced ^= words.startswith("```")
        position += len(line)
    return [
        Chunk(reply, index, 0, start, text[start:end], names_in(text[start:end]), None, start in (0, question))
        for index, (start, end) in enumerate(pairwise([*starts, len(text)]))
    ]


def _boundaries(text: str, signs: dict[int, Sign], first_line_apart: bool, apart: list[Stretch]) -> list[int]:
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
    heading = heading_length(text) if first_line_apart else 0  # without all of it, a result would pass for the user's
    boundaries = [0, starts[bisect_left(starts, heading)]] if heading else [0]
    for stop in sorted(place for place in forced if place > boundaries[-1]):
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
