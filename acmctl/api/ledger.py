"""The ledger, for programs."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from acmctl.base.errors import AcmError
from acmctl.base.times import Time, parse_time, stamp
from acmctl.memory.book import Book
from acmctl.memory.diffs import Diff, Side, compare, saved_side, side_of
from acmctl.memory.events import choice
from acmctl.memory.export import FORMS
from acmctl.memory.retrieval import Question, question_of, retrieve
from acmctl.memory.scopes import ScopeChoice, within
from acmctl.memory.state import View, view_of
from acmctl.policy import PolicyChoice, load_policy

if TYPE_CHECKING:
    from acmctl.ingest.intake import Ingested, Ingestible, Intake
    from acmctl.memory.audit import Audit


class Ledger(Book):
    """What an agent remembers, with the verbs of `acmctl memory` and `acmctl ingest`. Errors are `AcmError`."""

    def audit(
        self,
        workspace: str | Path | None = None,
        *,
        fix: bool = False,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
        dry_run: bool = False,
    ) -> "Audit":
        """Stale entries, open conflicts and notes. `fix` records what the checkout at `workspace` shows."""
        from acmctl.memory.audit import run_audit

        view, folder = view_of(as_of, known_at), None if workspace is None else Path(workspace)
        return run_audit(self._store, self._rules, self._where, self._selected(scope), view, folder, fix, dry_run)

    def ingest(
        self,
        paths: "Ingestible | Iterable[Ingestible]",
        *,
        scope: ScopeChoice = None,
        dry_run: bool = False,
        skip_bad_lines: bool = False,
        format: str | None = None,
        progress: Callable[[], object] | None = None,
    ) -> "Ingested":
        """Record what traces, memory writes and rules files say, all or nothing. Bytes are a JSON file's content.

        `progress` is called after each file.
        """
        intake = intake_for(self, scope, format, skip_bad_lines)
        for given in [paths] if isinstance(paths, str | bytes | PathLike) else paths:
            intake.add(intake.reader.read(given))
            if progress:
                progress()
        return intake.write(dry_run)

    def diff(
        self,
        before: PolicyChoice,
        after: PolicyChoice = None,
        *,
        queries: Sequence[str] = (),
        kind: str | None = None,
        budget: int | str | None = None,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> Diff:
        """A side is a policy, `as-of:TIME`, `known-at:TIME` or `file:PATH`. None is the policy in force."""
        queries = [queries] if isinstance(queries, str) else queries
        if len(queries) > 1 and any(str(side).startswith("file:") for side in (before, after)):
            raise AcmError("a saved retrieval answers one query, and several were given. Compare them one at a time.")
        diff, view = Diff(), view_of(as_of, known_at)
        for query in queries or [""]:
            question = question_of(query, None, kind, budget, None)
            old, new = (self._side(side, view, scope, question) for side in (before, after))
            diff.differences += compare(old, new, query or None)
            diff.before, diff.after = diff.before + len(old.items), diff.after + len(new.items)
        return diff

    def export(
        self,
        to: str = "json",
        *,
        scope: ScopeChoice = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
    ) -> str:
        """`json` is a line for every entry, which `ingest` reads back. `markdown` is the active ones, for people."""
        write = FORMS[choice(to, Literal["json", "markdown"], "form")]
        entries, selected = self._state(as_of, known_at).entries, self._selected(scope)
        return write([entry for entry in reversed(entries) if within(selected, entry.scope)])

    def _side(self, side: PolicyChoice, view: View, scope: ScopeChoice, question: Question) -> Side:
        sort, _, rest = side.partition(":") if isinstance(side, str) else ("", "", "")
        rules, unknown = self._rules, "not in the ledger, or not visible to this caller"
        if sort == "file":
            return saved_side(Path(rest), question.kind)
        if sort in ("as-of", "known-at"):
            moment = parse_time(rest, sort)
            view = View(moment, view.known_at) if sort == "as-of" else View(view.as_of, moment)
            unknown = (
                f"first {'observed' if sort == 'as-of' else 'recorded'} after {stamp(moment.replace(microsecond=0))}"
            )
        elif side is not None:
            rules = load_policy(side).memory
        with self._store.reading() as index:
            return side_of(retrieve(index, rules, view, self._where, self._named(scope), question, True), unknown)


def intake_for(ledger: Ledger, scope: ScopeChoice, format: str | None, skip_bad_lines: bool) -> "Intake":
    """`ingest` in parts, for the command line, which reads files on several processes."""
    from acmctl.ingest.intake import Intake, Reader

    return Intake(ledger._store, Reader(ledger._where, ledger._rules, ledger._named(scope), format, skip_bad_lines))
