"""From a choice of chunks to a plan: the text that stays, with its markers, counted exactly."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from acmctl.base.tokens import Tokenizer
from acmctl.base.units import plural
from acmctl.compaction import markers
from acmctl.compaction.jsontree import count_values, json_trees, without_whitespace
from acmctl.compaction.plan import Decision, Plan, Stretch
from acmctl.compaction.planning.chunks import Outline
from acmctl.compaction.planning.contents import Gap
from acmctl.compaction.planning.gaps import marker_for
from acmctl.compaction.planning.history import History
from acmctl.compaction.planning.json_cuts import json_edits
from acmctl.compaction.planning.selection import Selection
from acmctl.trace.jsontext import DELETE, loads, splice
from acmctl.trace.model import FRAME, Segment, measure

Notes = dict[Segment, list[str]]


def draw_up(history: History, chosen: Selection, tokenizer: Tokenizer, notice: str) -> Plan:
    """Return the plan for the selected chunks, with markers and exact tokens. `notice` goes before the first marker."""
    plan = Plan(history.end)
    for segment, reason in sorted(chosen.reasons().items(), key=lambda kept: kept[0].index):
        plan.kept[segment] = Decision(reason, segment.tokens, _kept_ranges(chosen.outlines[segment], chosen))
    for record in {segment.record: None for segment in plan.kept}:
        for image in filter(_is_image_block, record.segments):
            if image not in plan.kept and (not image.parent or image.parent in plan.kept):
                plan.placeholders[image] = Decision("", 0)
    present = sorted([*plan.kept, *plan.placeholders], key=lambda segment: segment.index)
    before, after = _place_markers(history, chosen, plan, present)
    writer = _MarkerWriter(notice)
    for segment in present:
        if decision := plan.placeholders.get(segment):
            text = writer.mark(markers.image_marker(segment.id))
            decision.texts[0] = writer.finish(text, segment.parent.call_id if segment.parent else None)
            decision.tokens = FRAME + tokenizer.count(decision.texts[0])
            continue
        decision, strips_whitespace = plan.kept[segment], chosen.outlines[segment].loses_whitespace
        if decision.spans or strips_whitespace or segment in before or segment in after:
            _write_cut_texts(
                segment, decision, before.get(segment, []), after.get(segment, []), writer, strips_whitespace
            )
    plan.unmarked = not writer.has_written and (len(present) < plan.end or any(d.spans for d in plan.kept.values()))
    changed = {segment: decision for segment, decision in plan.kept.items() if decision.texts}
    counts = measure(tokenizer, list(changed), [decision.texts for decision in changed.values()])
    for decision, tokens in zip(changed.values(), counts, strict=True):
        decision.tokens = tokens
    return plan


def _is_image_block(segment: Segment) -> bool:
    """True for an image for which a text block can stand."""
    return segment.kind == "image" and not segment.by_agent and bool(segment.path) and isinstance(segment.path[-1], int)


def _kept_ranges(outline: Outline, chosen: Selection) -> dict[int, list[Stretch]]:
    """Return the ranges that are kept of each text that is cut, by the text's index."""
    spans: dict[int, list[Stretch]] = {}
    for index, group in groupby(outline.chunks, lambda chunk: chunk.text):
        runs = [(kept, list(run)) for kept, run in groupby(group, chosen.chunks.__contains__)]
        if not all(kept for kept, _ in runs):
            spans[index] = [(run[0].start, run[-1].start + len(run[-1].content)) for kept, run in runs if kept]
    return spans


def _place_markers(history: History, chosen: Selection, plan: Plan, present: list[Segment]) -> tuple[Notes, Notes]:
    """Return the markers for gaps and shortened replies, to put before and to put after each segment.

    One stands at the end of the text before its gap if the model did not write that, and else at the next such text. A
    step's own gaps wait for its last result, since a call and its result leave one gap each.
    """
    before: Notes = defaultdict(list)
    after: Notes = defaultdict(list)
    hosts = [segment for segment in present if segment in plan.kept and markers.has_room(segment)]
    ends = {host.step or host: host for host in hosts}.values()
    places = set(ends)
    waiting: dict[Segment, int] = {}  # the lines that each reply has lost
    start, staying = 0, set[Segment]()  # of the gap that no marker has told of yet

    def flush(notes: Notes, host: Segment, end: int) -> None:
        """Add to `notes` the markers for all that was left out up to `end`, and start the next gap there."""
        nonlocal start
        gap = marker_for(history, chosen, Gap(start, end, staying))
        replies = [markers.reply_marker(reply.id, lost, reply.index < host.index) for reply, lost in waiting.items()]
        if found := replies + ([gap] if gap else []):
            notes[host] += found
        waiting.clear()
        staying.clear()
        start = end

    for segment, following in pairwise([*present, None]):
        assert segment
        if segment.kind == "reply" and (spans := plan.kept[segment].spans):
            waiting[segment] = len(segment.text.splitlines()) - len(_join_ranges(segment.text, spans[0]).splitlines())
        if segment in places and not segment.step:
            flush(before, segment, segment.index)
        staying.add(segment)
        if segment in places:
            flush(after, segment, following.index if following else plan.end)
    if hosts:
        flush(after, hosts[-1], plan.end)
    if hosts and not (before or after) and len(present) < plan.end:  # only reasoning went, which has no marker
        after[hosts[0]] = []
    return before, after


class _MarkerWriter:
    """Puts the notice before the first marker, and seals it."""

    def __init__(self, notice: str) -> None:
        self._notice, self._unsealed, self.has_written = notice, False, False

    def mark(self, *written: str) -> str:
        """Return the markers joined, with the notice in front if they are the first of the output."""
        if self.has_written:
            return "".join(written)
        self.has_written = self._unsealed = True
        return "".join([self._notice, *written])

    def finish(self, text: str, call_id: str | None) -> str:
        """Return the text, with the notice's hash filled in if the notice was just written."""
        unsealed, self._unsealed = self._unsealed, False
        return markers.seal(text, call_id) if unsealed else text


def _write_cut_texts(
    segment: Segment,
    decision: Decision,
    before: list[str],
    after: list[str],
    writer: _MarkerWriter,
    strips_whitespace: bool,
) -> None:
    """Store in `decision` the segment's new texts, with their cuts and markers."""
    if segment.kind == "reply":
        decision.texts[0] = _join_ranges(segment.text, decision.spans[0])
        return
    noted = before or after or not decision.spans
    host = markers.host_text(segment) if noted else None
    escaped = [body.encoded for body in segment.bodies for _ in body.texts]  # a line end would be new text there
    for index, old in enumerate(segment.texts):
        text, line_end = old, "" if escaped[index] else "\n"
        opening = writer.mark(*before) + line_end if before and index == host else ""
        notes = after if index == host else []
        if is_json := index in json_trees(segment) and (strips_whitespace or index in decision.spans):
            text, cut = _cut_json(segment, index, decision)
            text, notes = without_whitespace(text) if strips_whitespace else text, cut + notes
        elif index in decision.spans:
            text = "".join(_pieces_with_markers(segment.id, text, decision.spans[index], writer))
        if notes or ((is_json or index == host) and not writer.has_written):
            text += ("" if markers.starts_line(text, len(text)) else line_end) + writer.mark(*notes)
        if opening + text != old:
            decision.texts[index] = writer.finish(opening + text, segment.call_id)


def _cut_json(segment: Segment, index: int, decision: Decision) -> tuple[str, list[str]]:
    """Return what is left of a JSON text, and its marker if it needs one. Record the removed paths in `decision`."""
    old, kept = segment.texts[index], decision.spans.get(index)
    edits = {} if kept is None else dict(json_edits(segment, old, json_trees(segment)[index], kept))
    decision.left_out[index] = [path for path, edit in edits.items() if edit is DELETE]
    new = "" if () in edits else splice(old, edits)
    lost = edits and count_values(loads(old)) - (count_values(loads(new)) if new else 0)
    return new, [f"[acm {segment.id}: {plural(lost, 'value')} cut]"] if lost else []


def _join_ranges(text: str, spans: list[Stretch]) -> str:
    """Return these ranges of the text, joined without markers."""
    return "".join(text[start:end] for start, end in spans)


def _pieces_with_markers(segment_id: str, text: str, spans: list[Stretch], writer: _MarkerWriter) -> Iterator[str]:
    """Yield the kept ranges of the text, with a marker in place of each cut."""
    position = 0
    for start, end in [*spans, (len(text), len(text))]:
        if start > position:
            yield writer.mark(markers.cut_marker(segment_id, text, position, start))
            yield "\n" if start < len(text) and markers.starts_line(text, start) else ""
        yield text[start:end]
        position = end
