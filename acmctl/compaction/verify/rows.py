"""Checks lineage rows against an output and its original. Any JSON may stand where a row should."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from acmctl.base.findings import Finding
from acmctl.compaction import lineage
from acmctl.compaction.json_alignment import remains_of
from acmctl.compaction.jsontree import Node, json_trees
from acmctl.compaction.lineage import Row
from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import Path, dumps, get, list_at, text_at
from acmctl.trace.model import OVERLONG, Record, Segment
from acmctl.trace.reader import BLANK_REASONING, ParsedTrace


class ClaimedRow(NamedTuple):
    """A lineage row that has not been checked yet, with the file and line where it stands."""

    file: str
    line: int
    fields: Any

    @property
    def segment_id(self) -> str:
        """Return the id of the segment that the row describes, or an empty string."""
        return text_at(self.fields, "segment_id")

    @property
    def number(self) -> int | None:
        """Return the number of the record that the row describes, or None if its id is malformed."""
        match = re.match(r"s(\d{1,12})", self.segment_id)
        return int(match[1]) if match else None


def carried_claims(file: str, records: Iterable[Record]) -> list[ClaimedRow]:
    """Return the lineage rows that are stored in these records."""
    return [
        ClaimedRow(file, record.line, row)
        for record in records
        for row in list_at(record.value, lineage.KEY, "segments")
    ]


def kept_numbers(claims: Iterable[ClaimedRow]) -> set[int | None]:
    """Return the numbers of the records that the rows say were kept."""
    return {claim.number for claim in claims if get(claim.fields, "kept") is True}


def tokens_of(claims: Iterable[ClaimedRow], episode: Episode) -> int:
    """Return the number of tokens that the rows say are left of an episode of the original."""
    said = {claim.segment_id: get(claim.fields, "tokens_after") for claim in claims}
    return sum(tokens for segment in episode.thread.segments if isinstance(tokens := said.get(segment.id), int))


def untrue_rows(
    claims: Iterable[ClaimedRow], original: ParsedTrace, sources: dict[Record, Record], version: int
) -> Iterator[Finding]:
    """Yield a finding for each row that is malformed or false. `sources` maps output records to original ones.

    Kinds and tokens are checked only from version 2: an earlier release read and counted some segments otherwise.
    """
    olds = {record.number: record for record in original.records}
    news = {old: new for new, old in sources.items()}
    for claim in claims:
        try:
            row = msgspec.convert(claim.fields, Row)
        except (msgspec.ValidationError, UnicodeError) as error:
            yield Finding("lineage", claim.file, claim.line, f"a row is malformed ({error})")
            continue
        old = None if claim.number is None else olds.get(claim.number)
        if not old or claim.segment_id not in _row_ids(old):
            yield Finding("lineage", claim.file, claim.line, f"the original has no segment {claim.segment_id}")
        elif fault := _fault_of_row(row, old, news.get(old), version):
            yield Finding("lineage", claim.file, claim.line, f"{claim.segment_id} {fault}")


def rows_not_carried(output: ParsedTrace, sources: dict[Record, Record]) -> Iterator[Finding]:
    """Yield a finding for each record of the output that lacks a row for one of its source's segments."""
    for record in (record for episode in output.episodes for record in episode.records):
        own = {claim.segment_id for claim in carried_claims(output.name, [record])}
        if isinstance(record.value, dict) and not own.issuperset(_row_ids(sources[record])):
            yield Finding(
                "lineage", output.name, record.line, f"it does not carry the rows of s{sources[record].number}"
            )


def rows_not_listed(claims: list[ClaimedRow], original: ParsedTrace) -> Iterator[Finding]:
    """Yield one finding if the lineage file has no row for some segments of the original."""
    listed = {claim.segment_id for claim in claims}
    records = (record for record in original.records if record.segments or not record.essential)
    if missing := [name for record in records for name in _row_ids(record) if name not in listed]:
        yield Finding("lineage", claims[0].file, 1, f"no row for {len(missing)} of the segments, first {missing[0]}")


def _row_ids(record: Record) -> list[str]:
    """Return the ids that need a row: those of the record's segments, or its own if it has none."""
    return [segment.id for segment in record.segments] or [f"s{record.number}"]


def _fault_of_row(row: Row, old: Record, new: Record | None, version: int) -> str | None:
    """Return what is false in the row, or None. `new` is what became of the record `old`, if it was kept."""
    segment = next((segment for segment in old.segments if segment.id == row["segment_id"]), None)
    actual = (segment.kind, segment.source, segment.tokens) if segment else ("bookkeeping", "original", 0)
    if (said := (row["kind"], row["source"], row["tokens_before"])) != actual and version > 1:
        return f"has the kind, source and tokens {actual}, not {said}"
    if not row["reason"]:
        return "is given no reason"
    if row["kept"] == (row["action"] == "drop"):
        return "is said to be both kept and dropped"
    if not row["kept"]:
        return _fault_of_dropped(row, segment, old, new)
    if not new:
        return "is said to be kept, but is missing"
    if segment and version > 2 and not _lists_removed_json_paths(row, segment, new):
        return "has not lost the members and elements that its row names"
    return _fault_of_kept(row, segment, new, version > 1) if segment else None


def _lists_removed_json_paths(row: Row, segment: Segment, new: Record) -> bool:
    """True if each JSON text stands in the output less exactly the paths that the row gives for it."""
    trees = json_trees(segment)
    known = {(index, *path) for index, tree in trees.items() for path in _all_paths(tree)}
    paths = list(islice(_expand_ranges(row.get("left_out", [])), len(known) + 1))
    if len(paths) > len(known) or not known.issuperset(paths):
        return False
    values = [body.value for other in new.segments for body in other.bodies if isinstance(body.value, str)]
    for index, tree in trees.items():
        left_out = {path[1:] for path in paths if path[0] == index}
        if not any(remains_of(value, segment.texts[index], tree, left_out) for value in values):
            return False
    return True


def _expand_ranges(paths: list[list[Any]]) -> Iterator[Path]:
    """Yield each path that a row names, with index ranges expanded. A malformed one is yielded as the empty path."""
    for path in paths:
        match path:
            case [*array, [int(first), int(last)]] if first < last and list not in map(type, array):
                yield from ((*array, index) for index in range(first, last + 1))
            case _:
                yield () if list in map(type, path) else tuple(path)


def _all_paths(node: Node) -> Iterator[Path]:
    """Yield the path of the node and of everything under it."""
    yield node.path
    for child in node.children:
        yield from _all_paths(child)


def _fault_of_dropped(row: Row, segment: Segment | None, old: Record, new: Record | None) -> str | None:
    """Return what is false in a row that says its segment was dropped, or None."""
    if segment and segment.kind == "image":  # a marker may stand in its place
        return None
    if new and sum(s.kind != "reasoning" or s.text != BLANK_REASONING for s in new.segments) == len(old.segments):
        return "is said to be dropped, but is there"
    return "is said to be dropped, but to have tokens or lines" if row["tokens_after"] or row["lines_kept"] else None


def _fault_of_kept(row: Row, segment: Segment, new: Record, counted_alike: bool) -> str | None:
    """Return what is false in a row that says its segment was kept, or None."""
    lines = segment.text.split("\n")
    if not all(len(pair) == 2 and 1 <= pair[0] <= pair[1] <= len(lines) for pair in row["lines_kept"]):
        return "does not have the lines that its row names"
    said = [line for first, last in row["lines_kept"] for line in lines[first - 1 : last]]
    shown = "\n".join(other.text for other in new.segments)
    in_json = {line for i in json_trees(segment) if "left_out" in row for line in segment.texts[i].split("\n")}
    if not all(line in in_json or _line_is_kept(line, shown) for line in said):
        return "lacks lines that its row says were kept"
    if row["action"] == "keep" and segment.texts and len(said) < len(segment.text.rstrip("\n").split("\n")):
        return "is said to be whole, but its row lists only some of its lines"
    if (
        row["action"] == "cut"
        and "[acm " not in shown
        and _count_same_text(segment, new) >= _count_same_text(segment, segment.record)
    ):
        return "is said to be cut, but is whole"
    holds_image = any(other.kind == "image" for other in segment.record.segments)  # its marker joins the text
    if counted_alike and not holds_image and all(other.tokens != row["tokens_after"] for other in new.segments):
        return f"does not have {row['tokens_after']} tokens in the output"
    return None


def _count_same_text(segment: Segment, record: Record) -> int:
    """Return how many segments of the record have the same texts as `segment`."""
    return sum(other.texts == segment.texts for other in record.segments)


def _line_is_kept(line: str, text: str) -> bool:
    """True if the line is in the text, or is one that may be cut inside and so cannot be checked here."""
    divisible = len(line) > OVERLONG or len(line.splitlines()) > 1
    return divisible or line.strip() in text or dumps(line)[1:-1] in text
