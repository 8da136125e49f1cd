"""From a plan to edits of the records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from acmctl.compaction.copies import LostLines, has_lines
from acmctl.compaction.plan import Plan
from acmctl.trace.containers import Episode
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import DELETE, Path, edited, get
from acmctl.trace.model import Copy, Record, Segment
from acmctl.trace.reader import BLANK_REASONING


@dataclass
class Applied:
    """One episode's plan, with the edits of the records that carry it out."""

    episode: Episode
    plan: Plan
    edits: dict[Path, Any]

    def keeps(self, record: Record) -> bool:
        """True if the record stays in the output."""
        return self.edits.get(record.path) is not DELETE

    def why_removed(self, record: Record) -> str:
        """Return the reason why a bookkeeping record was removed. Other records have their reasons in the plan."""
        if record.owner and not record.drop_reason and _should_drop_record(record, self.plan):
            return f"bookkeeping of s{record.owner.number}, which was cut or dropped"
        return record.drop_reason or "a copy of text that was cut or dropped"

    def mended(self, format: Format) -> "Applied":
        """Return this with the further edits that keep the format's links and cache marks valid."""
        kept = set(filter(self.keeps, self.episode.all_records))
        if not self.edits:
            return self
        mends = {
            **format.repair_edits(self.episode, kept, self.edits),
            **format.stale_citation_edits(self.episode, kept, self.edits),
        }
        return replace(self, edits={**self.edits, **mends}) if mends else self

    @property
    def warnings(self) -> list[str]:
        """Return the plan's warnings, then those from reading the conversation."""
        return [*(message for _, message in self.plan.warnings), *self.episode.thread.warnings]

    @property
    def tokens(self) -> int:
        """Return the size of the output, including the segments that were added after the plan was made."""
        return self.plan.tokens + sum(segment.tokens for segment in self.episode.thread.segments[self.plan.end :])

    def extend(self, added: list[Record], format: Format) -> None:
        """Add the edits of records that have joined the episode since the plan. Only what they repeat needs any."""
        if self.edits and (pruned := format.stale_citation_edits(self.episode, added, self.edits)):
            for edits in (self.edits, self._kept_records[2]):
                edits |= pruned
        for record in added:
            if self.plan.end and any(has_lines(get(record.value, *copy.path)) for copy in record.copies):
                own = _record_edits(record, format, self.plan, self._lost)
                own = {(*record.path, *path): value for path, value in own.items()}
                own |= format.repair_edits(self.episode, {record}, own) if own else {}
                for edits in (self.edits, self._kept_records[2]):
                    edits |= own

    def sent(self, request: dict[str, Any], key: str) -> dict[str, Any]:
        """Return the edited request, in which `key` maps each kept message's original index to that message.

        Dropped messages are never visited, so they cost no time.
        """
        places, known, edits = self._kept_records
        history = request[key]
        staying = {place: history[place] for place in (*places, *range(known, len(history)))}
        return dict(edited([{**request, key: staying}], edits)[0])

    @cached_property
    def _kept_records(self) -> tuple[list[int], int, dict[Path, Any]]:
        """Return the indexes of the kept records, the number of all records, and the edits that remove no record."""
        records = self.episode.records
        gone = {record.path for record in records if not self.keeps(record)}
        places = [place for place, record in enumerate(records) if record.path not in gone]
        return places, len(records), {path: value for path, value in self.edits.items() if path not in gone}

    @cached_property
    def _lost(self) -> LostLines:
        """Return the lines that the plan cuts or drops, to be sought in fields that repeat a segment's text."""
        return _lost_lines(self.episode, self.plan, None)


def apply(episode: Episode, format: Format, plan: Plan) -> Applied:
    """Return the plan with the edits that carry it out.

    A plan that covers no segment gives no edits, unless the harness's own summary has to be removed.
    """
    records = episode.all_records
    if not plan.end and not any(record.is_compaction_boundary and record.drop_reason for record in records):
        return Applied(episode, plan, {})
    edits: dict[Path, Any] = {record.path: DELETE for record in records if _should_drop_record(record, plan)}
    staying = [record for record in records if record.path not in edits]
    copies = (get(r.value, *copy.path) for r in staying for copy in r.copies if not _should_drop_copy(copy, r, plan))
    lost = _lost_lines(episode, plan, copies)
    for record in staying:
        own = _record_edits(record, format, plan, lost)
        edits |= {(*record.path, *path): value for path, value in own.items()}
    return Applied(episode, plan, edits)


def _lost_lines(episode: Episode, plan: Plan, copies: Iterable[Any] | None) -> LostLines:
    """Return the lines that the plan cuts or drops.

    Only the segments that the plan covers count, so that later records never change an earlier one.
    """
    decided = episode.thread.segments[: plan.end]
    return LostLines(
        copies,
        (segment.text for segment in decided if not plan.keeps_whole(segment)),
        (text for segment in decided if plan.keeps(segment) for text in _texts_after_cuts(segment, plan)),
    )


def _should_drop_record(record: Record, plan: Plan) -> bool:
    """True if the record has a drop reason, all its segments are dropped, or its owner is cut or dropped."""
    emptied = record.segments and not record.essential and not any(map(plan.keeps, record.segments))
    return bool(
        record.drop_reason or emptied or (record.owner and not all(map(plan.keeps_whole, record.owner.segments)))
    )


def _should_drop_copy(copy: Copy, record: Record, plan: Plan) -> bool:
    """True if the copy's text is cut, or is a prompt that gains a marker: a client may send the copy in its place."""
    marked = any(s.kind != "result" and s in plan.kept and plan.kept[s].texts for s in record.segments)
    return copy.of_own_text and (marked or not all(map(plan.keeps_whole, record.segments)))


def _texts_after_cuts(segment: Segment, plan: Plan) -> list[str]:
    """Return the segment's texts as they will stand in the output."""
    new = plan.kept[segment].texts if segment in plan.kept else {}
    return [new.get(index, text) for index, text in enumerate(segment.texts)]


def _record_edits(record: Record, format: Format, plan: Plan, lost: LostLines) -> dict[Path, Any]:
    """Return the edits that the plan makes inside one record, by their paths in that record."""
    edits: dict[Path, Any] = {}
    dropped = []
    for segment in record.segments:
        if segment in plan.placeholders:
            edits[segment.path] = format.text_block(plan.placeholders[segment].texts[0])
        elif not plan.keeps(segment):
            dropped += [] if segment.parent and not plan.keeps(segment.parent) else [segment.path, *segment.also]
        elif segment in plan.kept:
            for body, texts in segment.changes(plan.kept[segment].texts):
                if texts and body.encoded:
                    edits[body.path] = body.rewritten(texts)
                else:
                    edits |= {(*body.path, *path): text for path, text in texts.items()}
    edits |= _removal_edits(record, dropped)
    if any(segment.kind == "call" and plan.keeps(segment) for segment in record.segments):
        # DeepSeek and Moonshot refuse a call whose message has an empty reasoning field.
        unsigned = (s for s in record.segments if s.kind == "reasoning" and not s.signed)  # a blank is no signature
        edits |= {s.path: BLANK_REASONING for s in unsigned if edits.get(s.path) == ""}
    for copy in record.copies:
        if _should_drop_copy(copy, record, plan) or lost.found_in(get(record.value, *copy.path)):
            edits[copy.path] = DELETE
    return edits


def _removal_edits(record: Record, paths: list[Path]) -> dict[Path, Any]:
    """Return the edits that remove these paths from the record in a way that providers accept.

    Providers refuse an empty list but accept a missing one. They need `content` to be present, even as null.
    """
    whole = set(paths)
    paths = [path for path in paths if not any(path[:end] in whole for end in range(1, len(path)))]
    counts = Counter(path[:-1] for path in paths if path and isinstance(path[-1], int))
    emptied = [path for path, count in counts.items() if count == len(get(record.value, *path))]
    edits: dict[Path, Any] = {}
    for path in [path for path in paths if path and path[:-1] not in emptied] + emptied:
        blank = "" if isinstance(path[-1], str) and isinstance(get(record.value, *path), str) else DELETE
        edits[path] = None if path[-1] == "content" else blank
    return edits
