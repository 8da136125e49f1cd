"""From a trace, or a file of memory writes, to events: each observation gets its time, place, scope and origin."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.compaction.originals import find_original
from acmctl.ingest.facts import find_facts
from acmctl.ingest.injected import without_injected
from acmctl.ingest.instructions import find_instructions
from acmctl.ingest.memory_writes import is_write, read_write, time_of
from acmctl.ingest.observations import (
    PLACES_PER_RECORD,
    Observation,
    Occasion,
    PendingEvent,
    Position,
    Remark,
    RemarkEvent,
    ScopeResolver,
)
from acmctl.ingest.occasions import find_occasions
from acmctl.ingest.owners import Ownership, fields_by_record, fields_in, owners_in, ownerships
from acmctl.ingest.policy_rules import find_by_policy
from acmctl.ingest.remarks import find_remarks
from acmctl.ingest.store_records import read_stored
from acmctl.memory.events import Event, Quote, event_id, prepare_event
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.stores import memories_in, rows_in, written_at
from acmctl.signals.reading import from_source
from acmctl.trace.containers import Episode
from acmctl.trace.formats.metadata import session_id, time_in, working_folder
from acmctl.trace.jsontext import dumps, get
from acmctl.trace.model import INSTRUCTIONS, Record
from acmctl.trace.reader import ParsedTrace
from acmctl.trace.source import JsonSource

_UNIQUE_CALL = re.compile(r"[A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-")  # `call_1` is in many traces


@dataclass
class JsonFile:
    """The events of one JSON file. `read` fills `pending` and `warnings`."""

    scopes: ScopeResolver
    policy: MemoryPolicy
    undated: datetime
    skip_bad_lines: bool
    trace: ParsedTrace | None = None
    """The whole conversation, if the file holds one."""
    pending: list[PendingEvent] = field(default_factory=list)
    remarks: list[RemarkEvent] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    owners: dict[Ownership, None] = field(default_factory=dict)
    originals: list[Path] | None = field(default_factory=list)
    """The files that a compacted trace led to. None if they are not at hand."""
    _first_runs: dict[str, str] = field(default_factory=dict)
    """For each key, the id that 0.2.0 gives the event which its repeats repeat."""

    def read(self, source: JsonSource, file: Path | None, format: str | None) -> None:
        """Find the events, remarks and owners in the file's records, and collect them on this object."""
        rows = [Record(number, (), row, line) for number, (row, line) in enumerate(rows_in(source), 1)]
        trace = _as_trace(source, rows, format)
        self.warnings += (trace or source).warnings
        if trace:
            try:
                whole = find_original(trace, file)
                trace, self.originals = whole.trace, whole.files
            except AcmError:
                self.originals = None
        records = trace.records if trace else rows
        observations = self._find_observations(trace) if trace else {}
        self.trace = trace
        name = trace.name if trace else source.name
        wrappers = {episode.wrapper for episode in trace.episodes} if trace else set()
        self.scopes.session = session_id(records) or _start_hash([r for r in records if r not in wrappers])
        paths = set(self.scopes.mapping.values())
        inherited = fields_by_record(trace.episodes, paths) if trace else {}
        occasions = _occasions(trace, observations) if trace else {}
        running, at, faults = hashlib.sha256(), self.undated, []
        for record in records:
            if record not in wrappers:  # a wrapper changes as its trace grows
                running.update(dumps(record.value).encode())
            self.scopes.fields = inherited.get(record.number) or fields_in(record.value, paths)
            position = Position(name, f"line {record.line}", at, record.number * PLACES_PER_RECORD, running.hexdigest())
            occasion = occasions.get(record.number)
            try:
                at = (position := self._read_record(record, position, bool(trace), occasion)).at
                if record.number in observations:
                    self.scopes.narrowed({})  # a missing field is the caller's fault, and not a rule's
            except AcmError as error:
                if not self.skip_bad_lines:
                    advice = "Or pass --skip-bad-lines to leave it out."
                    raise AcmError.at(name, record.line, str(error), advice) from None
                faults.append(f"{name}:{record.line}: {error}")
                continue
            for number, observation in enumerate(observations.get(record.number, ())):
                try:
                    self._add(self._pending_event(observation, position, number, occasion), observation.remark)
                except AcmError as error:  # such as a rule whose group matched nothing: no fault of the trace's
                    faults.append(f"{name}:{record.line}: {error}")
        if faults:
            self.warnings.append(f"{faults[0]} ({plural(len(faults), 'such record')} left out)")

    def _find_observations(self, trace: ParsedTrace) -> dict[int, list[Observation]]:
        """Return the trace's facts, instructions, policy matches and remarks, by record number."""
        try:
            trace = without_injected(trace)
        except RecursionError:
            raise AcmError.at(trace.name, None, "holds JSON that is nested too deeply. Flatten it.") from None
        folder, observations = working_folder(trace.records), defaultdict(list)
        self.scopes.folder = Path(folder) if folder else None
        by_policy = find_by_policy(trace, self.policy.rules)
        for observation in (*find_facts(trace), *find_instructions(trace), *by_policy, *find_remarks(trace)):
            observations[observation.record].append(observation)
        return observations

    def _read_record(self, record: Record, position: Position, in_trace: bool, occasion: Occasion | None) -> Position:
        """Add what the record itself says to remember. Return its position, with its own time if it has one."""
        row = record.value
        stored = memories_in(row) if not in_trace or get(row, "entityType") or get(row, "relationType") else None
        own = written_at(row) if stored is not None else time_of(row) if is_write(row) else time_in(row)
        position = position._replace(at=own or (position.at if stored is None else self.undated))
        if stored is not None:
            stated = [read_stored(memory, row, position, self.scopes) for memory in stored]
        elif is_write(row):
            stated = read_write(row, position, self.scopes, self.policy)
            if occasion and not any(one.repeats for one in stated):
                stated = [_with_occasion_id(one, occasion) for one in stated]
        elif in_trace:
            stated = []
        else:
            raise AcmError('this is no memory write. Write it like {"key": "repo.default_branch", "value": "trunk"}.')
        self.pending += (
            one._replace(is_whole_record=bool(one.origin) and not in_trace, is_dated=in_trace or bool(own))
            for one in stated
        )
        if owners := owners_in(row, in_trace):
            scopes = [one.event.scope for one in stated if one.event.key] if stated else [self.scopes.narrowed({})]
            self.owners |= dict.fromkeys(claim for scope in scopes for claim in ownerships(owners, scope))
        return position

    def _add(self, one: PendingEvent, remark: Remark | None) -> None:
        """Collect the event, as a remark if it is one and otherwise as a pending event."""
        # The kind changes after the id is made, so that ledgers of 0.2.0 still know a customer's message.
        one = one._replace(event=replace(one.event, kind=self.scopes.kind_of(one.event)))
        if remark:
            origin = one.occasion.origin if one.occasion else one.origin
            may_be_retold = bool(one.occasion and one.occasion.follows and not one.occasion.is_newest)
            self.remarks.append(RemarkEvent(one.event, remark, origin, may_be_retold))
        else:
            self.pending.append(one)

    def _pending_event(
        self, observation: Observation, position: Position, number: int, occasion: Occasion | None
    ) -> PendingEvent:
        """Return the observation's event, identified by its tool call if that has a unique id, else by its occasion."""
        one = self._event_at_position(observation, position, number)
        if observation.is_repeat:  # 0.2.0 recorded only the first run, which in its ledgers stands for the rest
            one = one._replace(repeats=self._first_runs.get(observation.key, ""))
        elif observation.source == "tool":
            self._first_runs[observation.key] = one.event.id
        if occasion and one.origin == position.origin:
            return _with_occasion_id(one, occasion)
        if occasion and occasion.follows:
            return _with_occasion_id(one, occasion._replace(origin=f"undated {one.origin}", follows=()))
        return one

    def _event_at_position(self, observation: Observation, position: Position, number: int) -> PendingEvent:
        """Return the observation as a pending event, with its scope, time and id."""
        scope = self.scopes.scope(self.scopes.given or {observation.level: None})
        unmapped = self.scopes.scope(self.scopes.unmapped().asked or {observation.level: None})
        event = Event(
            type="observe",
            at=observation.at or position.at,
            place=position.place + number,
            key=observation.key,
            value=observation.value,
            scope=scope,
            kind=observation.kind,
            source=observation.source,
            confidence=observation.confidence,
            weak=observation.weak,
            evidence=Quote(observation.quote, position.file, observation.segment),
        )
        origin = (
            observation.call_id if observation.call_id and _UNIQUE_CALL.search(observation.call_id) else position.origin
        )
        return PendingEvent(prepare_event(event, origin), observation.replaces, origin=origin, unmapped=unmapped)


def _occasions(trace: ParsedTrace, observed: Container[int]) -> dict[int, Occasion]:
    """Return the occasion of each record that gives an observation or is a memory write, by its number."""
    occasions: dict[int, Occasion] = {}
    for episode in trace.episodes:
        times, time = {}, None
        for record in episode.all_records:
            # A wrapper or a system prompt may be stamped anew on each request.
            if record is not episode.wrapper and not any(segment.kind in INSTRUCTIONS for segment in record.segments):
                time = _own_time(record.value) or time
            if record.number in observed or is_write(record.value):
                times[record.number] = time
        if times:
            occasions.update(find_occasions(episode, _conversation_id(episode), times))
    return occasions


def _conversation_id(episode: Episode) -> str:
    """Return the session's id, with the dated header that opens its log. It is empty for a plain list of messages."""
    headers = [one.value for one in episode.records[:1] if not (one.segments or is_write(one.value))]
    return (session_id(episode.all_records) or "") + "".join(dumps(one) for one in headers if time_in(one))


def _own_time(row: Any) -> datetime | None:
    """Return the time that the row gives for itself, or None if it has no valid one."""
    try:
        return time_of(row) if is_write(row) else time_in(row)
    except AcmError:  # it is reported when the record is read
        return None


def _with_occasion_id(one: PendingEvent, occasion: Occasion) -> PendingEvent:
    """Return the event with the id that its occasion gives it."""
    follows = occasion.follows if one.event.value is not None else None
    unanswered = bool(follows) and occasion.is_unanswered
    event = replace(one.event, id=event_id(one.event, occasion.origin), follows=follows, unanswered=unanswered)
    return one._replace(event=event, occasion=occasion, former_id=one.event.id)


def _as_trace(source: JsonSource, rows: list[Record], format: str | None) -> ParsedTrace | None:
    """Return the file as a trace, or None if it holds memories and no conversation."""
    stated = sum(is_write(row.value) or memories_in(row.value) is not None for row in rows)
    if stated == len(rows):
        return None
    try:
        return from_source(source, format)
    except AcmError:
        if stated and not format:
            return None
        raise


def _start_hash(records: list[Record]) -> str:
    """Return a hash of the records up to and including the first that is not system text."""
    start = hashlib.sha256()
    for record in records:
        start.update(dumps(record.value).encode())
        if not any(segment.kind in INSTRUCTIONS for segment in record.segments):
            break
    return start.hexdigest()[:12]
