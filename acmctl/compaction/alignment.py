"""Which record of the original each record of an output came from, judged from the two alone."""

from collections.abc import Collection
from typing import Any, NamedTuple, cast

from acmctl.base.errors import AlreadyCompactedError
from acmctl.compaction import lineage
from acmctl.compaction.json_alignment import remains_of
from acmctl.compaction.jsontree import Node, json_trees
from acmctl.compaction.markers import MARKER, first_sealed, starts_line
from acmctl.trace.formats.citations import CITATIONS
from acmctl.trace.formats.marks import is_cache_point
from acmctl.trace.formats.parts import CACHE_MARKS, IDENTIFYING_FIELDS
from acmctl.trace.jsontext import Path, loads, text_at
from acmctl.trace.model import OVERLONG, Record, Segment
from acmctl.trace.reader import BLANK_REASONING, ParsedTrace


def is_verbatim(new: str, old: str) -> bool:
    """True if `new` is `old` with parts replaced by markers, each cut at a line end or in an overlong line."""
    if new == old:
        return True
    first, *pieces = MARKER.split(new)
    if not pieces:
        return False
    first = first.removesuffix("\n") if first == old + "\n" else first  # a marker for a gap, after the text
    if not old.startswith(first) or not _may_cut(old, len(first)):
        return False
    position = len(first)
    for number, piece in enumerate(pieces, 1):
        places = (_end_of_piece(old, form, position, number == len(pieces)) for form in _line_break_variants(piece))
        found = [place for place in places if place is not None]
        if not found:
            return False
        position = min(found)
    return True


def is_shortened(new: str, old: str) -> bool:
    """True if `new` is `old` without some of its lines. Replies are cut this way, as they may hold no marker."""
    lines = iter(old.splitlines(keepends=True))
    return bool(new) and all(line in lines for line in new.splitlines(keepends=True))


def _line_break_variants(piece: str) -> list[str]:
    """Return the piece with and without the line breaks that separate it from the markers around it."""
    return list(
        dict.fromkeys(
            [piece, piece.removeprefix("\n"), piece.removeprefix("\n").removesuffix("\n"), piece.removesuffix("\n")]
        )
    )


def _end_of_piece(old: str, piece: str, position: int, last: bool) -> int | None:
    """Return where the first match of `piece` between allowed cuts ends, or None. The `last` piece must end `old`."""
    if not piece:
        return position
    start = len(old) - len(piece) if last else old.find(piece, position)
    while start >= position and old.startswith(piece, start):
        if _may_cut(old, start) and _may_cut(old, start + len(piece)):
            return start + len(piece)
        start = old.find(piece, start + 1)
    return None


def _may_cut(text: str, position: int) -> bool:
    """True if a cut may fall here: at a line boundary, in an overlong line, or beside a quoted marker."""
    if position == len(text) or starts_line(text, position):
        return True
    before, after = text[max(position - OVERLONG - 1, 0) : position], text[position : position + OVERLONG + 1]
    quoted = after.startswith("[acm ") or before.endswith("]")  # the original itself holds a marker here
    return quoted or len(before.rpartition("\n")[2]) + len(after.partition("\n")[0]) > OVERLONG


class AllowedChanges(NamedTuple):
    """How a record of an output may differ from its source, apart from cuts that are marked in place."""

    free_paths: tuple[Path, ...]
    """The paths that may change in any way."""
    shortens_replies: bool = True
    keeps_json: bool = False
    """Whether a result that is JSON must be cut as JSON. Before version 3 it was cut as text."""
    strict: bool = True
    """If false, anything that the model does not read may change too."""


class RecordMatcher:
    """Decides whether a value could be what compaction made of one record."""

    def __init__(self, record: Record, allowed: AllowedChanges) -> None:
        self.record, self.strict = record, allowed.strict
        self.free_paths = {*allowed.free_paths, (lineage.KEY,)}
        self.copies = {copy.path for copy in record.copies}
        self.segments = {path: segment for segment in record.segments for path in (segment.path, *segment.also)}
        self.bodies = {body.path: body for s in record.segments if not s.signed for body in s.bodies}
        replies = [segment for segment in record.segments if segment.kind == "reply" and allowed.shortens_replies]
        self.replies = {body.path for s in replies for body in s.bodies if body.plain}
        self.trees = {path: tree for s in record.segments for path, tree in trees_by_path(s).items()}
        self.lists = {path[:-1] for path in self.segments if path and isinstance(path[-1], int)}
        self.read_paths = {path[:end] for path in [*self.segments, *self.bodies] for end in range(len(path) + 1)}

    def allows(self, new: Any) -> bool:
        """True if compaction could have turned the record's value into `new`."""
        return self._allows(new, self.record.value, ())

    def counterparts(self, new: Any, may_go: Collection[Segment], gone: Collection[Segment]) -> dict[Path, Any]:
        """Return the value in `new` for each path to a segment or a body of the record. `allows(new)` must be true.

        Where blocks are alike, a reading in which `gone` is missing, and nothing but what `may_go`, comes first.
        """
        found, pending = {}, [(new, self.record.value, cast(Path, ()))]
        while pending:
            new, old, path = pending.pop()
            found[path] = new
            if isinstance(new, dict) and isinstance(old, dict):
                pending += [(new[key], old[key], (*path, key)) for key in new if (*path, key) in self.read_paths]
            elif isinstance(new, list) and isinstance(old, list) and path not in self.bodies:
                new = _without_moved_mark(new, old)
                whole = range(len(old)) if len(new) == len(old) else None
                places = (
                    whole
                    or self._indexes_by_markers(new, old, path, may_go, gone)
                    or self._earliest_indexes(new, old, path)
                )
                pending += [(item, old[place], (*path, place)) for item, place in zip(new, places, strict=True)]
        return found

    def _indexes_by_markers(
        self, new: list[Any], old: list[Any], path: Path, may_go: Collection[Segment], gone: Collection[Segment]
    ) -> tuple[int, ...]:
        """Return the index in `old` of each item of `new` such that the markers are true, or () if there is no way."""
        ways: dict[int, tuple[int, ...]] = {0: ()}  # by their length
        for place, item in enumerate(old):
            segment = self.segments.get((*path, place))
            open_ = (way for way in ways.values() if len(way) < len(new) and segment not in gone)
            taken = {len(way) + 1: (*way, place) for way in open_ if self._allows(new[len(way)], item, (*path, place))}
            ways = taken if segment and segment.kind != "reasoning" and segment not in may_go else ways | taken
        return ways.get(len(new), ())

    def _earliest_indexes(self, new: list[Any], old: list[Any], path: Path) -> list[int]:
        """Return, for each item of `new` in turn, the earliest index in `old` that it could have come from."""
        places: list[int] = []
        for place, item in enumerate(old):
            if len(places) < len(new) and self._allows(new[len(places)], item, (*path, place)):
                places.append(place)
        return places

    def _allows(self, new: Any, old: Any, path: Path) -> bool:
        """True if compaction could have turned `old`, the value at `path`, into `new`."""
        if _is_equal(new, old) or path in self.free_paths or (path and path[-1] in CACHE_MARKS):
            return True
        if new in (None, "") and path and (path in self.segments or path in self.lists or path in self.copies):
            return True
        if new == BLANK_REASONING and path in self.segments and self.segments[path].kind == "reasoning":
            return isinstance(old, str)
        if path in self.bodies:
            if path in self.trees and isinstance(new, str) and remains_of(new, old, self.trees[path]):
                return True
            shortened = path in self.replies and isinstance(new, str) and is_shortened(new, old)
            return shortened or _is_cut_from(new, old, self.bodies[path].encoded)
        if path in self.segments and self.segments[path].kind == "image":
            return bool(text := text_at(new, "text")) and not MARKER.sub("", text)
        signed = any(path[:end] in self.segments and self.segments[path[:end]].signed for end in range(len(path) + 1))
        if not self.strict and not signed and path not in self.read_paths:
            return True
        if isinstance(new, dict) and isinstance(old, dict):
            return all(
                self._allows(new[key], old.get(key, _ABSENT), (*path, key))
                if key in new
                else self._may_be_removed((*path, key))
                for key in {**old, **new}
            )
        if isinstance(new, list) and isinstance(old, list):
            new, taken = _without_moved_mark(new, old), 0
            for index, item in enumerate(old):
                if taken < len(new) and self._allows(new[taken], item, (*path, index)):
                    taken += 1
                elif not self._may_be_removed((*path, index)):
                    return False
            return taken == len(new)
        return False

    def _may_be_removed(self, path: Path) -> bool:
        """True if compaction may remove the value at `path`."""
        unread = not self.strict and path not in self.read_paths
        return (
            unread
            or path[-1] in (*CACHE_MARKS, CITATIONS)
            or any(path in paths for paths in (self.free_paths, self.copies, self.segments, self.lists))
        )


_ABSENT = object()


def trees_by_path(segment: Segment) -> dict[Path, Node]:
    """Return the tree of each JSON body of a result, by the body's path in its record."""
    paths = [body.path for body in segment.bodies for _ in body.texts]
    return {paths[index]: tree for index, tree in json_trees(segment).items()}


def _without_moved_mark(new: list[Any], old: list[Any]) -> list[Any]:
    """Return a message's blocks without a cache point that was moved to its end from a dropped message."""
    return new[:-1] if new and old and is_cache_point(new[-1]) and not is_cache_point(old[-1]) else new


def _is_cut_from(new: Any, old: Any, encoded: bool = False) -> bool:
    """True if `new` has the shape and keys of `old`, and differs only by marked cuts in its strings."""
    if encoded:
        try:
            return isinstance(new, str) and _is_cut_from(loads(new), loads(old))
        except ValueError:
            return False
    if isinstance(old, str):
        return isinstance(new, str) and is_verbatim(new, old)
    if isinstance(old, dict):
        return isinstance(new, dict) and list(new) == list(old) and all(_is_cut_from(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(_is_cut_from, new, old))
    return _is_equal(new, old)


def _is_equal(new: Any, old: Any) -> bool:
    """True if the values are equal, or both are NaN."""
    return bool(new == old or (new != new and old != old))


def is_alike(new: Record, old: Record) -> bool:
    """True if `new` might come from `old`, judging by ids, role and type. It is a quick test before the full one."""
    same = all(text_at(old.value, k) == (text := text_at(new.value, k)) or "[acm " in text for k in IDENTIFYING_FIELDS)
    return same and bool(old.segments or not new.segments)


def next_source(new: Record, candidates: list[Record], start: int, allowed: AllowedChanges) -> int | None:
    """Return the index of the first candidate from `start` on that `new` could have come from, or None."""
    for index in range(start, len(candidates)):
        if is_alike(new, candidates[index]) and RecordMatcher(candidates[index], allowed).allows(new.value):
            return index
    return None


def align(outputs: list[Record], originals: list[Record], allowed: AllowedChanges) -> dict[Record, Record]:
    """Return the source in `originals` of each record in `outputs`, stopping at the first record that has none."""
    sources, position = {}, 0
    for record in outputs:
        index = next_source(record, originals, position, allowed)
        if index is None:
            break
        sources[record], position = originals[index], index + 1
    return sources


def written_records(output: ParsedTrace, original: ParsedTrace) -> int:
    """Return how many records of an output without lineage acmctl wrote. Any after them were appended later."""
    originals = [record for episode in original.episodes for record in episode.records]
    outputs = [record for episode in output.episodes for record in episode.records]
    written = len(align(outputs, originals, AllowedChanges(output.format.link_fields)))
    marked = any(MARKER.search(segment.text) for record in outputs[:written] for segment in record.segments)
    later = (segment for record in outputs[written:] for segment in record.segments)
    if not marked or (written < len(outputs) and first_sealed(later)):
        raise AlreadyCompactedError.at(
            output.name, None, f"was not made from {original.name}. Name the file that it came from."
        )
    return written
