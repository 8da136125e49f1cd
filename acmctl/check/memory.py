"""A scratch ledger that is the same on every machine, for every user and on every day."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes
from acmctl.base.times import stamp
from acmctl.check.compaction import as_text
from acmctl.check.prompts import Sighting, revoked_in
from acmctl.check.spec import Audited, Query, Remembered
from acmctl.ingest.intake import Intake, IntakeReader
from acmctl.ingest.json_files import JsonFile
from acmctl.ingest.observations import ScopeResolver
from acmctl.ingest.owners import fields_by_record
from acmctl.ingest.rule_changes import read_rules
from acmctl.memory.entries import Entry
from acmctl.memory.prompt import inline, is_unkeyed
from acmctl.memory.retrieval import Question, Retrieved, retrieve
from acmctl.memory.scopes import CallerDefaults, format_scope, parse_scope, scope_contains
from acmctl.memory.state import View, compute_state
from acmctl.memory.storage.copying import copy_events
from acmctl.memory.storage.filestore import FileStore
from acmctl.policy.memory import Level, MemoryPolicy
from acmctl.scanning.rules_files import is_rules_file
from acmctl.trace.reader import ParsedTrace
from acmctl.trace.source import parse

Wanted = str | Remembered


class _FixedDefaults(CallerDefaults):
    """Scope defaults that are the same on every machine, in place of the real user and project."""

    def project_of(self, folder: Path) -> str:
        """Return `.` as the project of every folder."""
        return "."

    def _look_up(self, level: Level) -> str:
        """Return the fixed name for a level of scope."""
        return "." if level in ("project", "checkout") else "default"


class ScratchLedger:
    """A ledger for one check file: `ingest` each file, then `finish_ingest`, then ask.

    It is not a `Ledger`, which reads the clock and asks the machine for its scopes: a verdict may rest on neither.
    """

    def __init__(self, ledger: Path, folder: Path, policy: MemoryPolicy, at: datetime, scope: str | None) -> None:
        """Make an empty ledger in the file `ledger`, to be judged at the time `at`. `scope` owns what is ingested."""
        self._store, self._policy, self._at = FileStore(ledger), policy, at
        self._where = _FixedDefaults(folder / ledger.name, folder)
        self._intake = Intake(self._store, IntakeReader(self._where, policy, parse_scope(scope)))

    def copy_from(self, ledger: Path) -> None:
        """Copy in all the events of another ledger file."""
        copy_events(FileStore(ledger), self._store, dry_run=False)

    def ingest(self, file: Path, undated: datetime) -> None:
        """Read a trace, a file of memory writes or a rules file. What has no date of its own is dated `undated`."""
        scopes, data = ScopeResolver(self._where, self._intake.reader.scope), read_bytes(file)
        if is_rules_file(file.name):
            self._intake.rules_files.append(replace(read_rules(file, data, scopes), changed=undated))
        else:
            reader = JsonFile(scopes, self._policy, undated, skip_bad_lines=False)
            reader.read(parse(data, str(file)), file, None)
            self._intake.pending += reader.pending
            self._intake.owners |= reader.owners

    def finish_ingest(self) -> None:
        """Write all that was ingested, and compute the entries that the checks then look at."""
        self._intake.write(dry_run=False)
        with self._store.reading() as index:
            events = index.all_events()
        self.entries = compute_state(events, self._policy, self._at, View(self._at)).entries
        self._ever = compute_state(events, self._policy, max([self._at, *(event.at for event in events)])).entries

    def retrieve(self, query: Query) -> Retrieved:
        """Return what the ledger retrieves for a query of the check file."""
        question = Question(query.query, budget=query.budget.tokens if query.budget else None)
        with self._store.reading() as index:
            scopes = self._where.visible(parse_scope(query.scope), {})
            return retrieve(index, self._policy, View(self._at), scopes, question, True)

    def revoked_in_prompts(self, trace: ParsedTrace) -> Iterator[Sighting]:
        """Yield each revoked entry that a prompt in the trace still holds."""
        scopes = ScopeResolver(self._where, self._intake.reader.scope)
        fields = fields_by_record(trace.episodes, scopes.mapping.values())
        for episode in trace.episodes:
            scopes.fields = fields.get(episode.all_records[-1].number, {}) if episode.all_records else {}
            sees = partial(scope_contains, wider=self._where.caller(scopes.given)) if scopes.asked else None
            yield from revoked_in(episode, self.entries, sees)

    def why_missing(self, wanted: Wanted, answer: Retrieved) -> str | None:
        """Return a message that says why a wanted entry is not in the answer, or None if it is."""
        self._require_ever_held(wanted)
        if any(self._matches(wanted, entry) for entry in answer):
            return None
        return (
            f"{_describe_wanted(wanted)} is not retrieved. {self._explain_retrieval(wanted, answer, retrieved=False)}"
        )

    def why_retrieved(self, wanted: Wanted, answer: Retrieved) -> str | None:
        """Return a message that says why an unwanted entry is in the answer, or None if it is not."""
        self._require_ever_held(wanted)
        if not any(self._matches(wanted, entry) for entry in answer):
            return None
        return f"{_describe_wanted(wanted)} is retrieved. {self._explain_retrieval(wanted, answer, retrieved=True)}"

    def why_not_shown(self, wanted: str | Audited) -> str | None:
        """Return a message that says why the audit view lacks an entry with the wanted status, or else None."""
        self._require_ever_held(wanted)
        status = None if isinstance(wanted, str) else wanted.status
        entries = [entry for entry in self.entries if self._matches(wanted, entry)]
        if any(status in (None, entry.status) for entry in entries):
            return None
        cause = f"{describe(entries[0])} is {entries[0].status}: {entries[0].why}." if entries else self._too_late()
        return f"the audit view does not show {_describe_wanted(wanted)}{f' as {status}' if status else ''}. {cause}"

    def _explain_retrieval(self, wanted: Wanted, answer: Retrieved, retrieved: bool) -> str:
        """Return a sentence that says why the matching entry was retrieved, or was not."""
        for told in answer.explanations:
            if told.retrieved == retrieved and self._matches(wanted, told.entry):
                return f"{describe(told.entry)} is {'in' if retrieved else 'out'}: {told.reason}."
        hidden = next((entry for entry in self.entries if self._matches(wanted, entry)), None)
        return f"{describe(hidden)} is outside the query's scope." if hidden else self._too_late()

    def _too_late(self) -> str:
        """Return the sentence for an entry whose evidence is dated after the time of the check."""
        return f"Its evidence is dated after {stamp(self._at)}."

    def _require_ever_held(self, wanted: Wanted) -> None:
        """Raise `AcmError` if no entry ever matched, since the expectation then tests nothing."""
        if not any(self._matches(wanted, entry) for entry in self._ever):
            held = "; ".join(map(describe, self._ever[:5])) + ("; ..." if len(self._ever) > 5 else "")
            raise AcmError(
                f"the ingested memory never held {_describe_wanted(wanted)}. Correct or remove it. "
                f"It holds {held or 'nothing'}."
            )

    def _matches(self, wanted: Wanted, entry: Entry) -> bool:
        """Return True if an entry is the wanted one.

        Plain text matches whole words, so `npm` is not found in `pnpm`.
        """
        line = f"{entry.key}: {entry.value}"
        if isinstance(wanted, str):
            return bool(wanted.strip() and re.search(rf"(?<![\w-]){re.escape(wanted)}(?![\w-])", line, re.ASCII))
        return (
            (not wanted.key or self._policy.canonical(wanted.key) == entry.key)
            and (wanted.value is None or as_text(wanted.value) == entry.value)
            and (not wanted.pattern or bool(wanted.pattern.matches(line)))
        )


def describe(entry: Entry) -> str:
    """Return an entry as one line: its key, its value and its scope."""
    key = "" if is_unkeyed(entry.key) else f"{inline(entry.key)}: "
    return f"{key}{inline(entry.value)} [{format_scope(entry.scope)}]"


def _describe_wanted(wanted: Wanted) -> str:
    """Return the words by which a message names an expected entry."""
    if isinstance(wanted, str):
        return repr(wanted)
    parts = {"key": wanted.key, "value": wanted.value, "pattern": wanted.pattern and wanted.pattern.source}
    return "an entry with " + " and ".join(
        f"the {n} {as_text(part)!r}" for n, part in parts.items() if part is not None
    )
