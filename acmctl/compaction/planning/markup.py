"""From a choice of chunks to a plan: the text that stays, with its markers, counted exactly."""

from collections.abc import Iterator
from itertools import compress, count, groupby

from acmctl.base.tokens import Tokenizer
from acmctl.base.units import plural
from acmctl.compaction.markers import describe_cut, has_room, marker, seal, starts_line
from acmctl.compaction.plan import Decision, Plan, Stretch
from acmctl.compaction.planning.chunks import chunks_of
from acmctl.compaction.planning.selection import Kept
from acmctl.trace.model import FRAME, Segment, measure


def draw_up(
    segments: list[Segment], chosen: dict[Segment, Kept], newest: list[Segment], tokenizer: Tokenizer, read_back: str
) -> Plan:
    """Turn a choice of chunks into text with markers, and count it exactly."""
    plan = Plan(len(segments))
    staying = {segment.record for segment in chosen}
    for segment in segments:
        if kept := chosen.get(segment):
            plan.kept[segment] = Decision(kept.reason, segment.tokens, _spans(segment, kept.chunks))
        elif _is_image_block(segment) and (segment.parent in chosen if segment.parent else segment.record in staying):
            plan.placeholders[segment] = Decision("", 0)
    notes = _gap_notes(segments, plan, set(newest))
    pen = _Pen(read_back)
    for segment in segments:
        if decision := plan.placeholders.get(segment):
            text = pen.mark(segment.id, "image left out")
            decision.texts[0] = pen.finish(text, segment.parent.call_id if segment.parent else None)
            decision.tokens = FRAME + tokenizer.count(decision.texts[0])
        elif (decision := plan.kept.get(segment)) and (decision.spans or segment in notes):
            _write(segment, decision, notes.get(segment), pen)
    changed = {segment: decision for segment, decision in plan.kept.items() if decision.texts}
    counts = measure(tokenizer, list(changed), [decision.texts for decision in changed.values()])
    for decision, tokens in zip(changed.values(), counts, strict=True):
        decision.tokens = tokens
    return plan


def _is_image_block(segment: Segment) -> bool:
    """An image for which a text block can stand."""
    listed = bool(segment.path) and isinstance(segment.path[-1], int)
    return segment.kind == "image" and listed and not segment.by_agent


class _Pen:
    """Writes markers, and seals the first."""

    def __init__(self, read_back: str) -> None:
        self._read_back: str | None = read_back
        self._unsealed = False

    def mark(self, ids: str, missing: str) -> str:
        read_back, self._read_back = self._read_back, None
        self._unsealed |= read_back is not None
        return marker(ids, missing, read_back)

    def finish(self, text: str, call_id: str | None) -> str:
        unsealed, self._unsealed = self._unsealed, False
        return seal(text, call_id) if unsealed else text


def _spans(segment: Segment, taken: set[int] | None) -> dict[int, list[Stretch]]:
    spans: dict[int, list[Stretch]] = {}
    for index, group in groupby(chunks_of(segment), lambda chunk: chunk.text) if taken is not None else ():
        runs = [(kept, list(run)) for kept, run in groupby(group, lambda chunk: chunk.index in (taken or ()))]
        if not all(kept for kept, _ in runs):
            spans[index] = [(run[0].start, run[-1].start + len(run[-1].content)) for kept, run in runs if kept]
    return spans


def _write(segment: Segment, decision: Decision, note: list[Segment] | None, pen: _Pen) -> None:
    plain = [body.plain for body in segment.bodies for _ in body.texts]
    last_plain = max(compress(count(), plain), default=None)
    for index, text in enumerate(segment.texts):
        noted = note is not None and index == last_plain
        if index in decision.spans:
            text = "".join(_pieces(segment.id, text, decision.spans[index], pen))
        if note and noted:
            ids = note[0].id + (f"-{note[-1].id}" if len(note) > 1 else "")
            unbroken = note[-1].index - note[0].index < len(note)
            missing = plural(len(note), "segment") if unbroken else f"{len(note):,} of these"
            text += ("" if starts_line(text, len(text)) else "\n") + pen.mark(ids, f"{missing} left out")
        if noted or index in decision.spans:
            decision.texts[index] = pen.finish(text, segment.call_id)


def _pieces(segment_id: str, text: str, spans: list[Stretch], pen: _Pen) -> Iterator[str]:
    position = 0
    for start, end in [*spans, (len(text), len(text))]:
        if start > position:
            yield pen.mark(segment_id, describe_cut(text, position, start))
            yield "\n" if start < len(text) and starts_line(text, start) else ""
        yield text[start:end]
        position = end


def _gap_notes(segments: list[Segment], plan: Plan, newest: set[Segment]) -> dict[Segment, list[Segment]]:
    """Dropped segments, by the kept one whose text ends with the marker for them.

    One marker serves all the gaps in a turn. It stands just before the first of them, and stays out of the user's
    words and the newest step unless there is no other place.
    """
    able = [s for s in plan.kept if has_room(s)]
    hosts = [s for s in able if s.bodies[-1].plain and not (s.record.essential and s.kind == "user")] or able
    fitting = [
        s
        for s in hosts
        if s.kind in ("reply", "result", "harness") and s not in newest and not s.texts[-1].startswith(("{", "["))
    ]
    cut = [s for s in hosts if plan.kept[s].spans]
    places = set(fitting or cut or [s for s in hosts if s.kind not in ("system", "developer")][:1] or hosts[:1])
    notes: dict[Segment, list[Segment]] = {}
    nearest, host = min(places, key=lambda segment: segment.index, default=None), None
    for segment in segments if places else ():
        if segment in places:
            nearest = segment
        if segment in plan.kept:
            host = None if segment.kind == "user" else host
        elif segment not in plan.placeholders and (host := host or nearest):
            notes.setdefault(host, []).append(segment)
    return notes
