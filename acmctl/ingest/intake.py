"""Ingests many files in one write. All are read before the ledger is locked, so a bad one changes nothing."""

import dataclasses
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes, unpack
from acmctl.base.times import TICK, now
from acmctl.base.units import plural
from acmctl.ingest.conclusions import conclusions
from acmctl.ingest.confinement import confine_to_scope
from acmctl.ingest.consolidation import Consolidation
from acmctl.ingest.corrections import corrections
from acmctl.ingest.exchanges import ShownExchange, shown_exchanges
from acmctl.ingest.given import Ingestible
from acmctl.ingest.json_files import JsonFile
from acmctl.ingest.note_keys import with_stored_note_keys
from acmctl.ingest.observations import PendingEvent, RemarkEvent, ScopeResolver
from acmctl.ingest.owners import Ownership, require_one_owner_per_scope, require_owners_within
from acmctl.ingest.proposals import Proposer
from acmctl.ingest.remark_cache import RemarkCache
from acmctl.ingest.repeats import purged_among, without_repeats
from acmctl.ingest.retold import without_retold
from acmctl.ingest.rule_changes import RulesFile, deleted_files, read_rules, rule_changes
from acmctl.ingest.snapshots import snapshot_changes
from acmctl.memory.events import Event, Scope
from acmctl.memory.scopes import CallerDefaults, RequestedScope, format_scope, owners_of, repository
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.logfile import is_ledger
from acmctl.memory.storage.protocol import EventStore, Index
from acmctl.memory.writes import Written, record_events
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.discovery import imports_of
from acmctl.scanning.rules_files import is_rules_file
from acmctl.scanning.stores import Page, pages_in
from acmctl.trace.source import parse


@dataclass(frozen=True)
class Ingested(Written):
    """The result of an ingest."""

    files: int
    known: int
    """Events that the ledger held already."""
    sessions: dict[str, str]
    """For each file that gave entries to a session of its own, the id that a reader must name."""
    warnings: list[str]
    prompts: int = 0
    """How many the judge answered."""
    tokens: int = 0
    """In those prompts and their answers, as acmctl counts them."""


@dataclass
class Reading:
    """Everything that was found in one file, before it is compared with the ledger."""

    name: str
    undated: datetime
    """The time given to evidence that has none."""
    pending: list[PendingEvent] = field(default_factory=list)
    rules: list[RulesFile] = field(default_factory=list)
    remarks: list[RemarkEvent] = field(default_factory=list)
    exchanges: list[ShownExchange] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    session: str | None = None
    """The file's own, if it gave entries to that."""
    repository: Path | None = None
    warnings: list[str] = field(default_factory=list)
    owners: dict[Ownership, None] = field(default_factory=dict)
    originals: list[Path] | None = None
    """The files that a compacted trace led to. None where more than files decided what was read."""


@dataclass(frozen=True)
class IntakeReader:
    """Reads one file at a time. It needs no ledger, so files can be read side by side."""

    defaults: CallerDefaults
    policy: MemoryPolicy
    scope: RequestedScope
    format: str | None = None
    skip_bad_lines: bool = False
    for_judge: bool = False
    bound: Scope = field(default_factory=dict)
    """No event may lie outside it."""

    def read(self, given: Ingestible) -> Reading:
        """Return what was found in a rules file, trace or export, or in the bytes of standard input."""
        scopes = ScopeResolver(self.defaults, self.scope, bound=self.bound)
        if isinstance(given, bytes):
            return self._read_json(unpack(given, "<stdin>"), None, scopes)
        file = Path(given)
        if not self.format and is_rules_file(file.name):
            data = read_bytes(file)
            imported, warnings = imports_of(file) if b"@" in data else ([], [])
            own = read_rules(file, data, scopes)
            rules = [own, *(read_rules(one.path, one.text.encode(), scopes, own) for one in imported)]
            return Reading(str(file), now(), rules=rules, warnings=warnings)
        return self._read_json(read_bytes(file), file, scopes)

    def _read_json(self, data: bytes, file: Path | None, scopes: ScopeResolver) -> Reading:
        """Return what was found in a JSON or JSON Lines file."""
        name = str(file or "<stdin>")
        if is_ledger(io.BytesIO(data)):  # its lines would pass for memory writes, without their history
            advice = "Copy it with `acmctl memory copy`, or ingest what `acmctl memory export` prints of it."
            raise AcmError.at(name, None, "is a ledger.", advice)
        json_file = JsonFile(scopes, self.policy, now(), self.skip_bad_lines)
        source = parse(data, name, self.skip_bad_lines)
        json_file.read(source, file, self.format)
        reading = Reading(
            name,
            json_file.undated,
            json_file.pending,
            remarks=json_file.remarks,
            pages=pages_in(source),
            warnings=json_file.warnings,
            owners=json_file.owners,
            originals=json_file.originals,
        )
        if self.for_judge and json_file.trace:
            reading.exchanges += shown_exchanges(json_file.trace, scopes, reading.undated, self.skip_bad_lines)
        used = [one.event.scope for one in reading.pending] + [one.scope for one in reading.exchanges]
        if any(scope.get("session") == scopes.session for scope in used):
            reading.session = scopes.session
        if scopes.folder and (used or reading.remarks):
            reading.repository = repository(scopes.folder) or scopes.folder
        return reading


@dataclass
class Intake:
    """Gathers the readings of many files, and writes them to the ledger at once."""

    store: EventStore
    reader: IntakeReader
    proposer: Proposer | None = None
    snapshot: bool | Literal["confirmed"] = False
    """The files are the whole of their store. If that is confirmed, they may revoke much of it."""
    pages: list[Page] = field(default_factory=list)
    files: int = 0
    pending: list[PendingEvent] = field(default_factory=list)
    exchanges: list[ShownExchange] = field(default_factory=list)
    remarks: list[RemarkEvent] = field(default_factory=list)
    rules_files: list[RulesFile] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    """Those that were ingested whole, so that a rules file which is not in them has been deleted."""
    sessions: dict[str, str] = field(default_factory=dict)
    owners: dict[Ownership, None] = field(default_factory=dict)
    repositories: set[Path] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    @property
    def policy(self) -> MemoryPolicy:
        """The memory policy in force."""
        return self.reader.policy

    def add(self, reading: Reading) -> None:
        """Add a file. Its undated evidence is newer than that of the files added before, whenever each was read."""
        at = now() + self.files * TICK
        self.files += 1

        def redated(event: Event) -> Event:
            """Return the event with the time `at` if its source gave it no date, or else unchanged."""
            return replace(event, at=at) if event.at == reading.undated else event

        self.pending += (one._replace(event=redated(one.event)) for one in reading.pending)
        self.exchanges += (
            dataclasses.replace(one, at=at) if one.at == reading.undated else one for one in reading.exchanges
        )
        self.remarks += (one._replace(event=redated(one.event)) for one in reading.remarks)
        self.warnings += reading.warnings
        self.pages += reading.pages
        self.rules_files += reading.rules
        self.owners |= reading.owners
        if reading.session:
            self.sessions[reading.name] = reading.session
        if reading.repository:
            self.repositories.add(reading.repository)

    def write(self, dry_run: bool, progress: Callable[[int, int], None] | None = None) -> Ingested:
        """Record what the files say, then what the judge proposes, and return the result.

        `progress` is called with the number of prompts answered and their total.
        """
        require_owners_within(self.owners, self.reader.bound)
        require_one_owner_per_scope(self.owners)
        if self.snapshot and self.reader.skip_bad_lines:
            raise AcmError("--snapshot would revoke the records that --skip-bad-lines leaves out. Keep one of them.")
        if len(self.repositories) > 1 and "@cwd" not in self.reader.scope.values():
            first, second, *more = sorted(self.repositories)
            self.warnings.append(
                f"these traces come from {len(self.repositories)} repositories ({first}, {second}"
                f"{', ...' if more else ''}), and share one scope. --scope project=@cwd keeps them apart."
            )
        self.warnings += self._owner_warnings()
        with self.store.writing(dry_run) as index:
            ids = {
                name
                for one in self.pending
                if not one.is_whole_record
                for name in (one.event.id, one.former_id)
                if name
            }
            present = lookup.stored_ids(index, ids | {one.repeats for one in self.pending if one.repeats})
            pending = list(without_retold(self.pending, index, self.policy, present))
            pending = [one for one in pending if present.isdisjoint((one.repeats, one.former_id))]
            fresh = list(without_repeats(pending, index, self.policy, bool(self.snapshot)))
            events = self._events_to_record(fresh, index, dry_run)
            self._check_revocations(events, index)
            if not (dry_run or self.reader.scope) and (
                self.exchanges or any(event.id not in present for event in events)
            ):
                self._require_one_repository()
            written = record_events(self.store, index, self.policy, events, dry_run)
        if not dry_run:
            self.keep_remarks()
        if self.files and not (events or self.pending or self.rules_files or self.exchanges):
            self.warnings.append(
                "found no facts, standing instructions or memory writes. `acmctl memory add` records an entry directly."
            )
        skipped = len(self.pending) - len(fresh)
        known = skipped + len({event.id for event in events}) - written.events
        cost = (0, 0)
        if self.proposer:
            unwritten = events if dry_run else []
            consolidation = Consolidation(self.store, self.policy, self.proposer, dry_run, unwritten)
            written = consolidation.run(self.exchanges, written, progress)
            cost = self.proposer.prompts, self.proposer.tokens
        return Ingested(written.effects, written.events, self.files, known, self.sessions, self.warnings, *cost)

    def keep_remarks(self) -> None:
        """Keep what the sessions asked for, so that later ones can be compared with them."""
        self.warnings += RemarkCache(self.store.location).keep(self.remarks)

    def has_deleted_files(self) -> bool:
        """Return True if the ledger has rules of a file that is no longer in `folders`."""
        if not self.store.exists():
            return False
        with self.store.reading() as index:
            return bool(self._deleted_files(index))

    def _deleted_files(self, index: Index) -> list[RulesFile]:
        """Return the rules files that the ledger knows and that have since been deleted."""
        scopes = ScopeResolver(self.reader.defaults, self.reader.scope, bound=self.reader.bound)
        return deleted_files(index, self.policy, scopes, self.folders, self.rules_files)

    def _require_one_repository(self) -> None:
        """Refuse to mix repositories. A folder that is not on this machine may be a worktree of any of them."""
        if len(present := sorted(folder for folder in self.repositories if repository(folder) == folder)) > 1:
            raise AcmError(
                f"these traces come from {len(present)} repositories, such as {present[0]} and {present[1]}, whose "
                "rules would be mixed. Pass --scope project=@cwd to keep them apart, or --scope project to join them."
            )

    def _owner_warnings(self) -> Iterator[str]:
        """Yield a warning wherever one owner's records would go to a scope that other owners can read."""
        asked = self.reader.scope
        stored = [one.event for one in self.pending if one.event.record and one.event.record.store]
        levels = {"agent", *asked, *(level for event in stored for level in event.scope)}
        lone = {one.level: one.field for one in self.owners if f"@{one.field}" not in asked.values()}
        for level, path in lone.items():
            if level not in levels:
                yield f"the records have a {path}, and their scope does not follow it. --scope {level}=@{path} does."
        if 0 < len(ownerless := [event for event in stored if not owners_of(event.scope)]) < len(stored):
            yield (
                f"found no owner in {plural(len(ownerless), 'record')}, such as {ownerless[0].names[0]}, though others "
                f"name one. Every reader of {format_scope(ownerless[0].scope)} gets those."
            )

    def _events_to_record(self, pending: list[PendingEvent], index: Index, dry_run: bool) -> list[Event]:
        """Return all the events that this ingest should record, without those that repeat purged content."""
        bound = self.reader.bound
        events = with_stored_note_keys(list(self._applicable_events(pending, index)), index)
        files = [dataclasses.replace(file, rules=with_stored_note_keys(file.rules, index)) for file in self.rules_files]
        events += rule_changes([*self._deleted_files(index), *files], index, self.policy)
        if corrected := list(corrections(pending, index)):
            self.warnings.append(
                f"replaced {plural(len(corrected), 'entry')} that an earlier reading of these records gave a wrong "
                "scope or text. If one holds a secret, `acmctl memory purge ID` erases it."
            )
        events += corrected
        if self.snapshot:
            scopes = ScopeResolver(self.reader.defaults, self.reader.scope, bound=bound)
            scope, is_confirmed = (
                scopes.defaults.resolve(scopes.unmapped().asked),
                dry_run or self.snapshot == "confirmed",
            )
            events += snapshot_changes(self.pending, self.pages, index, self.policy, scope, is_confirmed)
        cache = RemarkCache(self.store.location)
        events += list(conclusions(self.remarks, events, index, self.policy, cache, self.reader.defaults.home))
        events = list(confine_to_scope(events, index, bound)) if bound else events
        undated = {one.event.id for one in pending if not one.is_dated}
        if purged := purged_among(events, undated, index, self.policy):
            ids = ", ".join([name for event in purged for name in event.aliases[:1]][:5])
            self.warnings.append(
                f"left out {plural(len(purged), 'record')} of what was purged. Delete it where it came from"
                f"{ids and f': {ids}'}."
            )
        left_out = {event.id for event in purged}
        return [event for event in events if event.id not in left_out]

    def _applicable_events(self, pending: list[PendingEvent], index: Index) -> Iterator[Event]:
        """Yield the pending events. One that replaces only certain values is left out unless its key had one."""
        yield from (one.event for one in pending if not one.replaces)
        keys = {key for one in pending if one.replaces for key in self.policy.spellings(one.event.key)}
        held = lookup.events_of_slots(
            index, self.policy, [(one.event.scope, one.event.key) for one in pending if one.replaces]
        )
        history = [*map(PendingEvent, held), *(one for one in pending if one.event.key in keys)]
        values: dict[tuple[str, str], str] = {}
        for event, replaces, *_ in sorted(history, key=lambda one: one.event.order):
            slot = self.policy.canonical(event.key), format_scope(event.scope)
            if event.value is not None and (not replaces or values.get(slot, "").startswith(replaces)):
                values[slot] = event.value
                yield from [event] if replaces else []

    def _check_revocations(self, events: list[Event], index: Index) -> None:
        """Add a warning if a revocation names an id that no entry has."""
        targets = [event.entry for event in events if event.entry and not event.key]
        names = {name for event in events if event.key for name in event.names} if targets else set()
        lost = [
            target
            for target in targets
            if target not in names and not any(event.key for event in index.events([tags.of_name(target)]))
        ]
        if lost:
            self.warnings.append(f"revoked_memory_id matches no entry so far: {', '.join(lost[:5])}")
