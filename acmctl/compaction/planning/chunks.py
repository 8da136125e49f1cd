"""A segment as chunks, the units that are kept or cut."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from acmctl.compaction.jsontree import Node, json_trees, without_whitespace
from acmctl.compaction.plan import Stretch
from acmctl.compaction.planning.json_cuts import json_pieces, shows_file
from acmctl.compaction.planning.settings import Hint
from acmctl.compaction.planning.splitting import CHUNK, SHORT, boundaries_in, fences_in, prose_boundaries
from acmctl.signals.actions import action
from acmctl.signals.dialogue import TERSE, closing_start
from acmctl.signals.outcomes import Sign, outcome
from acmctl.signals.text import count_fields, is_id, lines_in, names_in
from acmctl.trace.model import OVERLONG, Segment

MARKER_TOKENS = 11
_NEVER_CUT = {"user": TERSE, "result": 160}  # characters; such a result only says how its call went


@dataclass(eq=False, repr=False)
class Chunk:
    """A piece of a segment's text that is kept or cut as a whole."""

    segment: Segment
    content: str
    text: int = 0
    """Which of the segment's texts it is part of."""
    start: int = 0
    sign: Sign | None = None
    """How it shows a failure, if it does."""
    tokens: float = 0
    """An estimate, in proportion to its length."""
    needs: list["Chunk"] = field(default_factory=list)
    """The other chunks of its segment that must stay if it does."""
    neighbours: tuple["Chunk", ...] = ()
    """Those just before and after it in the same text."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Return the identifiers, file names and ids in the chunk."""
        return names_in(self.content)

    @cached_property
    def ids(self) -> frozenset[str]:
        """Return those of the chunk's names that look like the id of a record."""
        return frozenset(filter(is_id, self.names))

    @cached_property
    def lines(self) -> frozenset[str]:
        """Return the chunk's longer lines, without line numbers and indentation."""
        return lines_in(self.content)

    @cached_property
    def fields(self) -> int:
        """Return the number of ids, statuses and amounts in the chunk, up to three."""
        return count_fields(self.content, most=3)

    def overlaps(self, text: int, start: int, end: int) -> bool:
        """True if the chunk shares a character with the range from `start` to `end` in the text of that index."""
        return text == self.text and self.start < end and start < self.start + len(self.content)


@dataclass(eq=False)
class Outline:
    """The chunks into which one segment is divided."""

    head: Chunk
    """Stands for the segment at its smallest. It holds all the text of one that cannot be cut."""
    chunks: list[Chunk]
    marks_each_cut: bool = True
    """If not, one marker outside the text stands for all its cuts."""
    loses_whitespace: bool = False
    """Whether its JSON is written without whitespace, even when all of it is kept."""

    @cached_property
    def whole(self) -> list[Chunk]:
        """Return all the chunks that it takes to keep the segment whole, the head first."""
        return [self.head, *self.chunks]

    @cached_property
    def names(self) -> frozenset[str]:
        """Return the names that any of the chunks mentions."""
        return frozenset().union(*(chunk.names for chunk in self.whole))

    @cached_property
    def lines(self) -> frozenset[str]:
        """Return the `lines` of all the chunks as one set."""
        return frozenset().union(*(chunk.lines for chunk in self.whole))

    def at(self, text: int, start: int, end: int) -> list[Chunk]:
        """Return the chunks that overlap a range in one of the segment's texts, or else the head."""
        return [chunk for chunk in self.chunks if chunk.overlaps(text, start, end)] or [self.head]


class Outlines(dict[Segment, Outline]):
    """The outline of each segment, made when it is first asked for. Hinted lines get chunks of their own."""

    def __init__(self, hints: Iterable[Hint] = ()) -> None:
        self._apart: dict[tuple[Segment, int], list[Stretch]] = {}
        for hint in hints:
            self._apart.setdefault((hint.segment, hint.text), []).append((hint.start, hint.end))

    def __missing__(self, segment: Segment) -> Outline:
        if segment.kind == "reply" and _is_prose(segment):
            text = segment.text
            places = pairwise(prose_boundaries(text, self._apart.get((segment, 0), [])))
            chunks = [Chunk(segment, text[start:end], 0, start) for start, end in places]
            essential = [chunk for chunk in chunks if chunk.start in (0, closing_start(text))]
            outline = _link_chunks(segment, chunks, essential, marks_each_cut=False)
        elif segment.by_agent or segment.signed:  # what the model wrote can hold no marker
            outline = _link_chunks(segment, [], [])
        else:
            outline = self.with_markers(segment, segment.call_bodies)
        return self.setdefault(segment, outline)

    def with_markers(self, segment: Segment, whole_bodies: int = 0, keeps_whitespace: bool = False) -> Outline:
        """Return an outline for a segment whose cuts are marked in place. Lines of a failure get their own chunks."""
        signs: dict[int, dict[int, Sign]] = {}
        for line in outcome(segment).evidence if segment.kind == "result" else ():
            signs.setdefault(line.text, {}).setdefault(line.start, line.sign)
        uncut = [  # JSON on one line that is not overlong may not be cut inside
            number < whole_bodies or (body.encoded and len(body.value) <= OVERLONG)
            for number, body in enumerate(segment.bodies)
            for _ in body.texts
        ]
        chunks, essential, trees = [], [], json_trees(segment)
        for index, text in enumerate(segment.texts):
            is_path = bool(segment.arguments) and text in action(segment).paths
            is_whole = uncut[index] or is_path or len(text) <= _NEVER_CUT.get(segment.kind, SHORT)
            leads = (segment.tagged or segment.failed) and not index  # its first line says what it is
            marked, tags = signs.get(index, {}), _xml_call_tags(segment, text)
            fences = [] if is_whole else fences_in(text, segment.kind in ("result", "document"))
            if index in trees and not is_whole:
                own = _json_chunks(segment, text, index, trees[index], marked)
            else:
                ends = [end for fence in fences if fence[1][0] - fence[0][1] > CHUNK for end in fence]
                apart = [*self._apart.get((segment, index), []), *tags, *ends]
                places = [0, len(text)] if is_whole else boundaries_in(text, marked, leads, apart)
                own = [
                    Chunk(segment, text[start:end], index, start, marked.get(start)) for start, end in pairwise(places)
                ]
            _keep_fences_closed(own, fences)
            for chunk in own:
                holds_tag = any(chunk.overlaps(index, *tag) for tag in tags)
                if is_whole or holds_tag or (leads and chunk is own[0]) or chunk.sign is Sign.EXIT:
                    essential.append(chunk)
            chunks += own
        outline = _link_chunks(segment, chunks, essential, marks_each_cut=not trees)
        if trees and not (keeps_whitespace or shows_file(segment)) and len(segment.text) > _NEVER_CUT["result"]:
            _discount_whitespace(outline, [segment.texts[index] for index in trees])
        return outline


def _json_chunks(segment: Segment, text: str, index: int, tree: Node, signs: dict[int, Sign]) -> list[Chunk]:
    """Return the chunks of a JSON text. Each depends on the chunks with the ids of the records that contain it."""
    pieces = dict(json_pieces(text, tree))
    chunks = {(start, end): Chunk(segment, text[start:end], index, start) for start, end in pieces}
    for stretch, labels in pieces.items():
        chunks[stretch].needs += map(chunks.__getitem__, labels)
    ordered = list(chunks.values())
    for start, sign in signs.items():
        ordered[min(bisect_left(ordered, start, key=lambda chunk: chunk.start), len(ordered) - 1)].sign = sign
    return ordered


def _keep_fences_closed(chunks: list[Chunk], fences: list[tuple[Stretch, Stretch]]) -> None:
    """Make each chunk from a fence's opening to its close need both."""

    def between(start: int, end: int) -> list[Chunk]:
        """Return the chunks that overlap this range of the text."""
        return chunks[max(bisect_right(starts, start) - 1, 0) : bisect_left(starts, end)]

    starts = [chunk.start for chunk in chunks]
    for opening, close in fences:
        ends = between(*opening) + between(*close)
        for chunk in between(opening[0], close[1]):
            chunk.needs += ends


def _discount_whitespace(outline: Outline, texts: list[str]) -> None:
    """Lower the chunks' tokens by what the whitespace of these JSON texts costs, about a token for each run of it."""
    bare = "".join(map(without_whitespace, texts))
    saved = sum(len(text.split()) - 1 + text.count("\n") for text in texts) - (len(bare.split()) - 1)
    chunks = outline.chunks or outline.whole
    share = max(1 - 0.8 * saved / sum(chunk.tokens for chunk in chunks), 0.3)
    for chunk in chunks:
        chunk.tokens *= share
    outline.loses_whitespace = saved > 0


def _link_chunks(segment: Segment, chunks: list[Chunk], essential: list[Chunk], marks_each_cut: bool = True) -> Outline:
    """Return an outline of the linked chunks with their tokens. A segment that would barely shrink is not cut."""
    if len(essential) == len(chunks):
        return Outline(Chunk(segment, segment.text, tokens=segment.tokens), [])
    rate = (segment.tokens - segment.overhead) / max(len(segment.seen()), 1)
    if json_trees(segment):  # the keys and brackets between its chunks go with them
        rate = (segment.tokens - segment.overhead) / sum(len(chunk.content) for chunk in chunks)
    head = Chunk(segment, "", needs=essential)
    for chunk in chunks:
        chunk.tokens, chunk.needs = rate * len(chunk.content), [head, *chunk.needs]
    for before, after in pairwise(chunks):
        if before.text == after.text:
            before.neighbours, after.neighbours = (*before.neighbours, after), (before,)
    head.tokens = segment.tokens - sum(chunk.tokens for chunk in chunks)
    if segment.tokens - sum(chunk.tokens for chunk in [head, *essential]) < 2 * MARKER_TOKENS:
        head.needs = chunks
    return Outline(head, chunks, marks_each_cut)


def _xml_call_tags(segment: Segment, text: str) -> list[Stretch]:
    """Return where the tags of a call written in XML stand. Without them it would be read as a reply."""
    written = segment.kind == "call" and not segment.call_id
    return [tag.span() for tag in re.finditer(f"</?{re.escape(segment.tool)}>", text)] if written else []


def _is_prose(reply: Segment) -> bool:
    """True for a reply of plain text that is not itself a command, as it is in agents without tool calls."""
    plain = not reply.signed and len(reply.bodies) == 1 and reply.bodies[0].plain
    return plain and not (reply.step and any(s.kind == "result" and s.call_id is None for s in reply.step.segments))
