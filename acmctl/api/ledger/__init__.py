"""`Ledger`: the commands of `acmctl memory` and `acmctl ingest` as Python calls."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from acmctl.api.ledger.base import parse_view
from acmctl.api.ledger.deciding import LedgerDecisions
from acmctl.api.ledger.reading import LedgerReads
from acmctl.base.errors import AcmError
from acmctl.base.times import Time, parse_time
from acmctl.memory import commands
from acmctl.memory.entries import ENTRY_ID
from acmctl.memory.entries import Entry as Entry
from acmctl.memory.entries import Evidence as Evidence
from acmctl.memory.entries import Value as Value
from acmctl.memory.events import LONGEST_VALUE, Quote, note_key, parse_choice
from acmctl.memory.prompt import is_unkeyed as is_unkeyed
from acmctl.memory.quotes import PASSAGE_KEY
from acmctl.memory.scopes import ScopeChoice
from acmctl.memory.scopes import format_scope as format_scope
from acmctl.memory.storage.locations import Location, open_store
from acmctl.memory.targets import Targets, as_target_list
from acmctl.memory.writes import Effect as Effect
from acmctl.memory.writes import Written as Written
from acmctl.policy.memory import Confidence, EntryKind, Source

if TYPE_CHECKING:  # each of these modules is imported by the verb that needs it, so that the others start sooner
    from acmctl.ingest.intake import Ingested, Intake
    from acmctl.ingest.proposals import ProposingFunction
    from acmctl.memory.audit import Audit
    from acmctl.memory.audit import AuditFinding as AuditFinding
    from acmctl.memory.diffs import Difference as Difference
    from acmctl.memory.storage.purge import Purged as Purged
    from acmctl.memory.storage.repair import Repaired
    from acmctl.scanning.judges.protocol import Judge

JUDGE_VARIABLE = "ACMCTL_JUDGE"


class Ledger(LedgerReads, LedgerDecisions):
    """What an agent remembers, with the verbs of `acmctl memory` and `acmctl ingest`. Errors are `AcmError`.

    Every verb takes `scope`, which replaces the one given here. Writers take `dry_run`, and then write nothing.

    Readers take `as_of`, by the time of the evidence, and `known_at`, by when it was recorded.

    Threads may share one.
    """

    def add(
        self,
        key: str | None = None,
        value: str | None = None,
        *,
        kind: str = "fact",
        source: str = "user",
        confidence: str = "medium",
        scope: ScopeChoice = None,
        at: Time | None = None,
        expires: Time | None = None,
        depends_on: Targets = (),
        evidence: str | None = None,
        dry_run: bool = False,
    ) -> Written:
        """Record that a key has a value. One text alone is a note, which conflicts with nothing.

        `expires="7d"` counts from `at`.
        """
        if (key is None) != (value is None) and isinstance(text := value if key is None else key, str):
            if value is None and re.fullmatch(r"[\w./:-]*", text):
                raise AcmError(f"the key {text!r:.80} has no value. Give one, or write the note as a sentence.")
            key, value = note_key(text[:LONGEST_VALUE]), text
        if not isinstance(key, str) or not isinstance(value, str):
            raise AcmError(f"a key and its value are text, not {type(key).__name__} and {type(value).__name__}.")
        moment = None if at is None else parse_time(at, "--at")
        fields = {
            "key": key,
            "value": value,
            "kind": parse_choice(kind, EntryKind, "kind"),
            "source": parse_choice(source, Source, "source"),
            "confidence": parse_choice(confidence, Confidence, "confidence"),
            "scope": self._defaults.resolve(self._requested_scope(scope) or {"project": None}),
            "expires_at": None if expires is None else parse_time(expires, "--expires", ahead=True, since=moment),
            "evidence": Quote(evidence),
        }
        written = commands.add(
            self._store, self._policy, moment, as_target_list(depends_on), self._bound, dry_run, fields
        )
        return self._without_outside_effects(written)

    def purge(
        self,
        targets: Targets = (),
        *,
        reason: str | None = None,
        actor: str | None = None,
        scope: ScopeChoice = None,
        dry_run: bool = False,
    ) -> "Purged":
        """Erase entries for good, or without targets all that is in `scope`. Git history and traces keep their text."""
        from acmctl.memory.storage.purge import purge_entries

        fields = {"reason": reason, "actor": actor or self._defaults.default("user")}
        selected = self._resolved_scope(scope)
        return purge_entries(self._store, self._policy, as_target_list(targets), selected, self._bound, dry_run, fields)

    def repair(self, *, dry_run: bool = False) -> "Repaired":
        """Check the file. If it is damaged, keep a copy and save what can be saved."""
        from acmctl.memory.storage.repair import repair_ledger

        self._require_whole_ledger("repair")
        return repair_ledger(self._store, dry_run)

    def copy(self, to: Location, *, dry_run: bool = False) -> int:
        """Copy every event to a new ledger, or to an earlier copy, and return how many were added."""
        from acmctl.memory.storage.copying import copy_events

        self._require_whole_ledger("copy")
        if not to:
            raise AcmError("name the file or the URL to copy to.")
        return copy_events(self._store, open_store(to), dry_run)

    def audit(
        self,
        workspace: str | Path | None = None,
        *,
        fix: bool = False,
        judge: "str | Judge | None" = None,
        progress: Callable[[int, int], None] | None = None,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
        dry_run: bool = False,
    ) -> "Audit":
        """Return the stale entries, open conflicts and notes. `fix` records what the checkout at `workspace` shows.

        A `judge` is asked about pairs of entries, and its verdicts are recorded. `progress` gets pairs done and in all.
        """
        from acmctl.memory.audit import run_audit
        from acmctl.scanning.judges import resolve_judge

        view, folder = parse_view(as_of, known_at), None if workspace is None else Path(workspace)
        selected, named = self._resolved_scope(scope), None if judge is None else resolve_judge(judge)
        return run_audit(
            self._store, self._policy, self._defaults, selected, view, folder, fix, dry_run, named, progress
        )

    def ingest(
        self,
        paths: Any,
        *,
        snapshot: bool | Literal["confirmed"] = False,
        scope: ScopeChoice = None,
        dry_run: bool = False,
        skip_bad_lines: bool = False,
        format: str | None = None,
        judge: "str | ProposingFunction | None" = None,
        progress: Callable[[], object] | None = None,
    ) -> "Ingested":
        """Record what traces, memory writes, other stores' exports and rules files say, all or nothing.

        `paths` is a path, a file's bytes, a record or a message, or a list of those. `snapshot` says that they are the
        whole of their store for the owners in them, and "confirmed" that they may revoke much of it. A `judge` then
        consolidates the conversations, and each of its answers is recorded as it comes. `progress` follows each file.
        """
        from acmctl.ingest.given import as_files

        intake = intake_for(self, scope, format, skip_bad_lines, judge, snapshot)
        for given in as_files(paths):
            intake.add(intake.reader.read(given))
            if progress:
                progress()
        return self._without_outside_effects(intake.write(dry_run))


def require_ledger(ledger: Ledger) -> None:
    """Raise `AcmError` unless the ledger exists."""
    ledger._store.require()


def intake_for(
    ledger: Ledger,
    scope: ScopeChoice,
    format: str | None,
    skip_bad_lines: bool,
    judge: "str | ProposingFunction | None",
    snapshot: bool | Literal["confirmed"],
) -> "Intake":
    """Return an `Intake`, which does `ingest` in steps so that the command line can read files in parallel."""
    from acmctl.ingest.intake import Intake, IntakeReader
    from acmctl.ingest.proposals import Proposer

    proposer = None if judge is None else Proposer(judge)
    reader = IntakeReader(
        ledger._defaults,
        ledger._policy,
        ledger._requested_scope(scope),
        format,
        skip_bad_lines,
        bool(proposer),
        ledger._bound,
    )
    return Intake(ledger._store, reader, proposer, snapshot)


def usual_judge() -> str:
    """Return the judge that the environment names, or an empty string."""
    return os.environ.get(JUDGE_VARIABLE, "").strip()


def is_id_or_ref(word: str) -> bool:
    """Return whether the word is an entry's id or a passage's ref."""
    return bool(ENTRY_ID.fullmatch(word) or PASSAGE_KEY.fullmatch(word))
