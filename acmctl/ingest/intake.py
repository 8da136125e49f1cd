"""Many files, one write. All are read before the ledger is locked, so that a bad one leaves it untouched."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from acmctl.base.files import read_bytes, unpack
from acmctl.base.times import TICK, now
from acmctl.ingest.json_files import JsonFile
from acmctl.ingest.note_keys import as_held
from acmctl.ingest.observations import PendingEvent, ScopeResolver
from acmctl.ingest.proposals import NamedProposer, TypedMessage, find_proposals
from acmctl.ingest.rule_changes import RulesFile, read_rules, rule_changes
from acmctl.memory.events import Event
from acmctl.memory.scopes import CallerDefaults, RequestedScope, format_scope, repository
from acmctl.memory.storage.index import Index
from acmctl.memory.storage.store import Store
from acmctl.memory.writes import Written, record
from acmctl.policy.memory import MemoryPolicy
from acmctl.scan.discovery import imports_of
from acmctl.scan.rules_files import is_rules_file
from acmctl.trace.source import parse

Ingestible = str | os.PathLike[str] | bytes
"""A path, or the content of a JSON file."""


@dataclass(frozen=True)
class Ingested(Written):
    files: int
    known: int
    """Events that the ledger held already."""
    sessions: dict[str, str]
    """For each file that gave entries to a session of its own, the id that a reader must name."""
    warnings: list[str]


@dataclass
class Reading:
    """What one file says."""

    name: str
    undated: datetime
    """The time given to evidence that has none."""
    pending: list[PendingEvent] = field(default_factory=list)
    rules: list[RulesFile] = field(default_factory=list)
    typed: list[TypedMessage] = field(default_factory=list)
    session: str | None = None
    """The file's own, if it gave entries to that."""
    repository: Path | None = None
    warnings: list[str] = field(default_factory=list)
    originals: list[Path] | None = None
    """The files that a compacted trace led to. None where more than files decided what was read."""


@dataclass(frozen=True)
class IntakeReader:
    """Reads one file at a time. It needs no ledger, so files can be read side by side."""

    where: CallerDefaults
    policy: MemoryPolicy
    scope: RequestedScope
    format: str | None = None
    skip_bad_lines: bool = False
    for_judge: bool = False

    def read(self, given: Ingestible) -> Reading:
        scopes = ScopeResolver(self.where, self.scope)
        if isinstance(given, bytes):
            return self._read_json(unpack(given, "<stdin>"), None, scopes)
        file = Path(given)
        if not self.format and is_rules_file(file.name):
            data = read_bytes(file)
            imported, warnings = imports_of(file) if b"@" in data else ([], [])
            rules = [read_rules(file, data, scopes), *(read_rules(i.path, i.text.encode(), scopes) for i in imported)]
            return Reading(str(file), now(), rules=rules, warnings=warnings)
        return self._read_json(read_bytes(file), file, scopes)

    def _read_json(self, data: bytes, file: Path | None, scopes: ScopeResolver) -> Reading:
        name = str(file or "<stdin>")
        json_file = JsonFile(scopes, self.policy, now(), self.skip_bad_lines, self.for_judge)
        json_file.read(parse(data, name, self.skip_bad_lines), file, self.format)
        reading = Reading(
            name,
            json_file.undated,
            json_file.pending,
            typed=json_file.typed,
            warnings=json_file.warnings,
            originals=json_file.originals,
        )
        events = [one.event for one in reading.pending] + [one.event for one in reading.typed]
        if any(event.scope.get("session") == scopes.session for event in events):
            reading.session = scopes.session
        if scopes.folder and json_file.pending:
            reading.repository = repository(scopes.folder) or scopes.folder
        return reading


@dataclass
class Intake:
    """Gathers the readings of many files, and writes them to the ledger at once."""

    store: Store
    reader: IntakeReader
    proposer: NamedProposer | None = None
    files: int = 0
    pending: list[PendingEvent] = field(default_factory=list)
    typed: list[list[TypedMessage]] = field(default_factory=list)
    """For each file."""
    rules_files: list[RulesFile] = field(default_factory=list)
    sessions: dict[str, str] = field(default_factory=dict)
    repositories: set[Path] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    @property
    def policy(self) -> MemoryPolicy:
        return self.reader.policy

    def add(self, reading: Reading) -> None:
        """Add a file. Its undated evidence is newer than that of the files added before, whenever each was read."""
        at = now() + self.files * TICK
        self.files += 1

        def dated(event: Event) -> Event:
            return replace(event, at=at) if event.at == reading.undated else event

        self.pending += (one._replace(event=dated(one.event)) for one in reading.pending)
        self.typed.append([one._replace(event=dated(one.event)) for one in reading.typed])
        self.warnings += reading.warnings
        self.rules_files += reading.rules
        if reading.session:
            self.sessions[reading.name] = reading.session
        if reading.repository:
            self.repositories.add(reading.repository)

    def write(self, dry_run: bool, progress: Callable[[int, int], None] | None = None) -> Ingested:
        """The judge is asked first, with the ledger unlocked. `progress` gets its prompts done and in all."""
        if self.proposer:
            self.pending += [*find_proposals(self.proposer, self._unasked(), self.warnings.append, progress)]
        if len(self.repositories) > 1 and "@cwd" not in self.reader.scope.values():
            first, second, *more = sorted(self.repositories)
            self.warnings.append(
                f"these traces come from {len(self.repositories)} repositories ({first}, {second}"
                f"{', ...' if more else ''}), and share one scope. --scope project=@cwd keeps them apart."
            )
        if not (self.pending or self.rules_files or any(self.typed)):
            self.warnings.append(
                "found no facts, standing instructions or memory writes. `acmctl memory add` records an entry directly."
            )
        with self.store.writing(dry_run) as index:
            present = index.known([one.repeats for one in self.pending if one.repeats])
            repeated = {one.event.id for one in self.pending if one.repeats in present}
            wanted = list(self._wanted([one for one in self.pending if one.repeats not in present], index))
            events = as_held(wanted, index)
            files = [RulesFile(file.name, file.changed, as_held(file.rules, index)) for file in self.rules_files]
            events += rule_changes(files, index.all_events(), self.policy) if files else ()
            self._check_revocations(events, index)
            written = record(self.store, index, self.policy, events, dry_run)
        known = len(repeated | {event.id for event in events}) - written.events
        return Ingested(written.effects, written.events, self.files, known, self.sessions, self.warnings)

    def _unasked(self) -> Iterator[list[TypedMessage]]:
        """Each file's messages, without those that have given proposals before or that an earlier file has too."""
        with self.store.writing(dry_run=True) as index:
            seen = index.known([one.event.id for messages in self.typed for one in messages])
        for messages in self.typed:
            yield [one for one in messages if one.event.id not in seen]
            seen.update(one.event.id for one in messages)

    def _wanted(self, pending: list[PendingEvent], index: Index) -> Iterator[Event]:
        """The events to record. One that only replaces certain values needs the key to have had one just before."""
        yield from (one.event for one in pending if not one.replaces)
        keys = {key for one in pending if one.replaces for key in self.policy.spellings(one.event.key)}
        story = [*map(PendingEvent, index.events_of(keys)), *(one for one in pending if one.event.key in keys)]
        values: dict[tuple[str, str], str] = {}
        for event, replaces, _ in sorted(story, key=lambda one: one.event.order):
            slot = self.policy.canonical(event.key), format_scope(event.scope)
            if event.value is not None and (not replaces or values.get(slot, "").startswith(replaces)):
                values[slot] = event.value
                yield from [event] if replaces else []

    def _check_revocations(self, events: list[Event], index: Index) -> None:
        targets = [event.entry for event in events if event.entry and not event.key]
        names = {name for event in events if event.key for name in event.names} if targets else set()
        keyless = "\x01"  # how the index files an event without a key
        lost = [
            target
            for target in targets
            if target not in names and all(key.startswith(keyless) for key in index.keys_naming([target]))
        ]
        if lost:
            self.warnings.append(f"revoked_memory_id matches no entry so far: {', '.join(lost[:5])}")
