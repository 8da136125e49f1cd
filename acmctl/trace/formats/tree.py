"""Handles session files in which each record names its parent."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

from acmctl.trace.jsontext import Path, text_at
from acmctl.trace.model import Record


class RecordTree:
    """The records of a session, linked by the fields `id_key` and `parent_key`."""

    def __init__(self, records: Sequence[Record], id_key: str, parent_key: str) -> None:
        self.records, self.id_key, self.parent_key = records, id_key, parent_key
        self.by_id = {name: record for record in records if (name := text_at(record.value, id_key))}
        self.parents = {record: self.by_id.get(text_at(record.value, parent_key)) for record in self.by_id.values()}

    def ancestor(self, record: Record | None, kept: Collection[Record]) -> Record | None:
        """Return `record` if it is in `kept`, or else its nearest ancestor that is, or None."""
        passed: dict[Record, None] = {}
        while record and record not in kept:
            if record in passed:  # a loop in damaged input
                return None
            passed[record] = None
            record = self.parents.get(record)
        self.parents |= dict.fromkeys(passed, record)  # the next walk skips what this one passed
        return record

    def relink(self, kept: Collection[Record]) -> dict[Path, Any]:
        """Return edits that point the children of dropped records at kept ones, without splitting the tree."""
        edits: dict[Path, Any] = {}
        rooted: list[Record] = []  # a record whose ancestors all go continues the last of these
        seen: set[Record | None] = {None}
        for record in [record for record in self.by_id.values() if record in kept]:
            parent, named = self.parents[record], self.by_id.get(text_at(record.value, self.parent_key))
            if any(one and one not in kept for one in (parent, named)):  # a format may have given it another parent
                parent = self.ancestor(parent, kept) or (rooted[-1] if rooted else None)
                edits[(*record.path, self.parent_key)] = parent.value[self.id_key] if parent else None
            if parent in seen:
                rooted.append(record)
                seen.add(record)
        for twin in (record for record in self.records if record in kept and record not in self.parents):
            parent = self.by_id.get(text_at(twin.value, self.parent_key))  # a later record has taken its id
            if parent and parent not in kept:
                heir = self.ancestor(parent, kept)
                edits[(*twin.path, self.parent_key)] = heir.value[self.id_key] if heir else None
        return edits

    def chain(self, kept: Collection[Record]) -> dict[Path, Any]:
        """Return edits that link the kept records in one line, for clients that load only the last one's ancestors."""
        named = {
            record: name for record in self.records if record in kept and (name := text_at(record.value, self.id_key))
        }
        parents = {name: parent for parent, name in pairwise(dict.fromkeys(named.values()))}
        edits: dict[Path, Any] = {}
        for record, name in named.items():
            old = text_at(record.value, self.parent_key)
            if old != parents.get(name) and (name in parents or old in self.by_id):
                edits[(*record.path, self.parent_key)] = parents.get(name)
        return edits

    def abandoned(self, restarts: Collection[Record] = ()) -> list[Record]:
        """Return what a rewind left behind: a typed message and all below it, once a later one starts above it.

        The two need not be siblings: the rewind may have been made in a compaction, which lacked what lay between. The
        conversation also goes on from each of `restarts`, as from a typed message.
        """
        children: dict[Record | None, list[Record]] = {}
        for record, parent in self.parents.items():
            children.setdefault(parent, []).append(record)
        typed = {
            record: parent
            for record, parent in self.parents.items()
            if record in restarts or any(segment.kind == "user" for segment in record.segments)
        }

        def below(start: Record, stop: Collection[Record] = ()) -> list[Record]:
            """Return `start` and its descendants, without going on below the records in `stop`."""
            branch = [start]
            for record in branch:
                if record is start or record not in stop:
                    branch += [child for child in children.get(record, ()) if child is not start]
            return branch

        newest = next(
            (record for record in reversed(self.by_id.values()) if record.segments or record in restarts), None
        )
        found: list[Record] = []
        for parent in dict.fromkeys(filter(None, typed.values())):
            last = [child for child in children[parent] if child in typed][-1]
            for fork in below(parent, typed)[1:]:
                if fork in typed and fork.number < last.number and newest not in (branch := below(fork)):
                    found += branch
        return found

    def off_path(self) -> list[Record]:
        """Return the records on branches that do not lead to the last record."""
        way: set[Record] = set()
        record = next(reversed(self.by_id.values()), None)
        while record and record not in way:
            way.add(record)
            record = self.parents[record]
        beside = {record for record in self.by_id.values() if record not in way and self.ancestor(record, way)}
        return [record for record in self.records if self.by_id.get(text_at(record.value, self.id_key)) in beside]

    def faults(self) -> Iterator[tuple[Record, str]]:
        """Yield each record whose parent is missing, with a description."""
        for record in (record for record in self.records if text_at(record.value, self.id_key)):
            if (name := text_at(record.value, self.parent_key)) and name not in self.by_id:
                yield record, f"a link to the missing record {name}"


def drop_superseded_summaries(records: Sequence[Record]) -> None:
    """Mark each harness summary as dropped if the replies that it summarises are still in the file."""
    past = False
    for record in records:
        if past and record.is_compaction_boundary:
            mark_superseded(record)
        past |= any(segment.by_agent for segment in record.segments)


def mark_dropped(record: Record, reason: str) -> None:
    """Mark a record as one that the model does not read and that any compaction removes."""
    record.segments, record.drop_reason = [], reason
    record.is_superseded = record.is_rewound = False


def mark_superseded(record: Record) -> None:
    """Mark a record as dropped because it summarises or repeats records that are still in the file."""
    mark_dropped(record, "the harness's summary of records that are still in the file")
    record.is_superseded = True


def mark_rewound(record: Record) -> None:
    """Mark a record as dropped because the user went back to an earlier point."""
    mark_dropped(record, "abandoned by a rewind")
    record.is_rewound = True
