"""Whether the markers of an episode, from version 2, give a true and full account of what is missing from it."""

import re
from collections.abc import Iterator

from acmctl.compaction.alignment import AllowedChanges, RecordMatcher, is_alike
from acmctl.compaction.markers import has_room, sealed_marker
from acmctl.compaction.verify import forms, gaps
from acmctl.compaction.verify.changes import Changes, changes_to
from acmctl.trace.containers import Episode
from acmctl.trace.model import PROMPTS, Record, Segment

Trail = tuple[int, "Trail | None"]
"""The places of sources in the original, as a linked list."""


class Account:
    """What the markers of the episode `new` say of its original, `old`."""

    def __init__(self, new: Episode, old: Episode, allowed: AllowedChanges) -> None:
        self._new, self._old, self._allowed = new, old, allowed
        self._segments = segments = old.thread.segments
        self._by_id = {segment.id: segment for segment in segments}
        self._newest = next((segment.step for segment in reversed(segments) if segment.step), None)
        quoted = {marker[0] for marker in _markers_of(segments)}
        said = [marker for marker in _markers_of(new.thread.segments) if marker[0] not in quoted]
        ranges = [self._segments_in_gap(marker) for marker in said if marker.re is forms.GAP]
        self._named = {marker["id"] for marker in said if marker.re in (forms.CUT, forms.REPLY)}
        self._in_gaps = {segment for one in ranges for segment in one if segment.id not in self._named}
        self._ends = {segment for one in ranges for segment in one[:1] + one[-1:]}

    def sources(self) -> dict[Record, Record] | None:
        """Return a source for each output record such that the markers explain all that is missing, or None.

        Records may be alike, and a gap's range may hold some that stay. Those stand just before the marker, so of
        several sources the latest is taken.
        """
        news, olds = self._new.records, self._old.records
        needed = [
            any(s.kind != "reasoning" and s not in self._in_gaps for s in old.segments if not old.drop_reason)
            for old in olds
        ]
        trails: list[Trail] = [(len(olds), None)]
        for new in reversed(news):
            longer: list[Trail] = []
            tried = len(olds)
            for trail in trails:
                for place in range(trail[0] - 1, -1, -1) if trail[0] <= tried else ():
                    tried = place
                    if self._could_come_from(new, olds[place]):
                        longer.append((place, trail))
                    if needed[place]:
                        break
            trails = longer
        rest = next((trail for trail in trails if not any(needed[: trail[0]])), None)
        found = {}
        for new in news:
            if not rest:
                return None
            found[new], rest = olds[rest[0]], rest[1]
        return found

    def faults(self, sources: dict[Record, Record]) -> Iterator[tuple[Record | None, str]]:
        """Yield each way in which the markers are false or incomplete, with the output's record where there is one."""
        changes = {new: self._changes(new, sources[new]) for new in self._new.all_records if new.segments}
        if found := [(new, fault) for new, one in changes.items() for fault in one.faults]:
            yield from found
            return
        present = {segment: new for new, one in changes.items() for segment in one.present}
        missing = {s: None for s in self._segments if s not in present and s.kind != "reasoning"}
        shortened = {segment.id: lines for one in changes.values() for segment, lines in one.shortened.items()}
        markers = [(new, marker) for new, one in changes.items() for marker in one.markers]
        last_prompt = max((s.index for s in self._segments if s.kind in PROMPTS), default=0)
        yield from _faults_of_notice(markers)
        for new, marker in markers:
            if marker.re is forms.REPLY and (lines := shortened.pop(marker["id"], 0)) != forms.number(marker["count"]):
                yield new, f"{marker[0]} is not true: the number of lines cut is {lines}"
            if marker.re is forms.GAP:
                dropped = [segment for segment in self._segments_in_gap(marker) if missing.pop(segment, True) is None]
                yield from (
                    (new, f"{marker[0]} is not true: {how}") for how in gaps.untruths(marker, dropped, last_prompt)
                )
        if any(map(has_room, present)):
            yield from ((present[self._by_id[name]], f"{name} lost lines, and no marker says so") for name in shortened)
            if first := next(iter(missing), None):
                following = next((present[s] for s in self._segments[first.index :] if s in present), None)
                more = f" with {len(missing) - 1} more" * (len(missing) > 1)
                yield following, f"{first.id} ({first.kind}) is missing{more}, and no marker says so"

    def _segments_in_gap(self, marker: re.Match[str]) -> list[Segment]:
        """Return the segments of the original in the range that a gap marker names."""
        first, last = self._by_id.get(marker["first"]), self._by_id.get(marker["last"] or marker["first"])
        return self._segments[first.index : last.index + 1] if first and last else []

    def _changes(self, new: Record, old: Record) -> Changes:
        """Return how the output's record `new` differs from its source `old`."""
        values = RecordMatcher(old, self._allowed).counterparts(new.value, self._in_gaps, self._ends)
        return changes_to(old, values, self._newest, self._allowed.keeps_json)

    def _could_come_from(self, new: Record, old: Record) -> bool:
        """True if `new` could be a compaction of `old` without any marker being false."""
        if not (is_alike(new, old) and RecordMatcher(old, self._allowed).allows(new.value)):
            return False
        changes = self._changes(new, old)
        told = all(reply.id in self._named for reply in changes.shortened)
        return told and not changes.faults and self._ends.isdisjoint(changes.present) and self._pairs_fit(new, old)

    def _pairs_fit(self, new: Record, old: Record) -> bool:
        """True if the other halves of their calls and results fit too. Without ids, nothing else tells them apart."""
        halves = [
            [segment.partner.record for segment in record.segments if segment.partner and not segment.call_id]
            for record in (new, old)
        ]
        return all(
            any(RecordMatcher(other, self._allowed).allows(one.value) for other in halves[1]) for one in halves[0]
        )


def _markers_of(segments: list[Segment]) -> Iterator[re.Match[str]]:
    """Yield every marker in the texts of these segments."""
    return (marker for segment in segments for text in segment.texts for marker in forms.markers_in(text))


def _faults_of_notice(markers: list[tuple[Record, re.Match[str]]]) -> Iterator[tuple[Record, str]]:
    """Yield a fault if the notice that explains the markers is missing, has a wrong hash, or is repeated."""
    notices = [new for new, marker in markers if marker.re is forms.NOTICE]
    if markers and not (notices and any(map(sealed_marker, notices[0].segments))):
        yield markers[0][0], "no first marker with a true hash says what the markers are"
    yield from ((new, "the notice of what markers are stands a second time") for new in notices[1:])
