"""From one trace to the files that `compact` writes."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from acmctl.api.hints import find_hints, ledger_entries
from acmctl.api.outputs import Outputs, refuse_overwriting
from acmctl.api.paths import PathName, PathNames
from acmctl.api.results import Compacted
from acmctl.api.tracefile import TraceFile
from acmctl.base.errors import AcmError
from acmctl.base.files import read_bytes, write_files
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import parse_size
from acmctl.compaction.engine import Compaction, compact_trace
from acmctl.compaction.lineage import Header, all_rows
from acmctl.compaction.originals import Original, is_output
from acmctl.compaction.output import header_for, lineage_edits, lineage_file, new_session, trace_file
from acmctl.compaction.planning.settings import Settings, checked_focus
from acmctl.compaction.recall import command_offer
from acmctl.policy import PolicyChoice, load_policy
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats import FORMATS
from acmctl.trace.sessions import copy_session_data, stored_path

if TYPE_CHECKING:
    from acmctl.api.ledger import Ledger
    from acmctl.memory.entries import Entry


def refuse_clashes(
    output: bool, new_session: bool, stable: bool, bare: bool, ledger: bool, original: bool, as_original: bool
) -> None:
    """Raise for options of `compact` that cannot go together."""
    if as_original and original:
        raise AcmError("--as-original takes the trace as it stands, and --original starts from another. Keep one.")
    if stable and ledger:
        raise AcmError("--stable takes no --ledger: a change to the ledger would change what is already cached.")
    if new_session and (output or bare):
        clash = "chooses the file itself. Leave out -o" if output else "needs the lineage. Leave out --bare"
        raise AcmError(f"--new-session {clash}.")


@dataclass(frozen=True)
class Recipe:
    """The validated options of `compact`, with the methods that apply them to a trace."""

    budget: int
    policy: CompactPolicy
    tokenizer: str = "auto"
    stable: bool = False
    bare: bool = False
    as_original: bool = False
    entries: "Sequence[Entry]" = ()
    """Those of `--ledger`."""
    focus: str = ""

    @classmethod
    def of(
        cls,
        budget: int | str,
        policy: PolicyChoice,
        tokenizer: str,
        stable: bool,
        bare: bool,
        as_original: bool,
        ledger: "PathName | Ledger | None",
        focus: str | None,
    ) -> Self:
        """Return the options with the budget parsed, and the policy and the ledger's entries loaded."""
        tokens, rules = parse_size(budget), load_policy(policy)
        entries = ledger_entries(ledger, policy)
        return cls(tokens, rules.compact, tokenizer, stable, bare, as_original, entries, checked_focus(focus))

    def run(
        self, given: TraceFile, original: PathNames, to: Outputs, as_session: bool, also_read: Sequence[Path]
    ) -> Compacted:
        """Compact one trace, and write all the files that are asked for or none."""
        beside = _original_session_file(given) if as_session else None
        whole = given.original(original, self.as_original)
        refuse_overwriting(to.by_option, [*whole.files, given.file or Path("/dev/stdin"), *also_read])
        compaction = self.compact(whole, bool(original))
        if beside:
            session = new_session(compaction, self.header(compaction, whole, beside))
            file = stored_path(beside.with_name(session.file_name))
            refuse_overwriting(to.by_option, [file])
            _save_session(file, beside, session.data, self.reports(compaction, whole, to, session.id), given.mode)
            resume = _resume_command(whole, bool(original), session.id)
            return _compared_with_current_context(
                _build_result(compaction, given, whole, session.data, file, resume), compaction, given
            )
        data = self.trace(compaction, whole, given, to.trace)
        write_files(({to.trace: data} if to.trace else {}) | self.reports(compaction, whole, to), given.mode)
        return _build_result(compaction, given, whole, data, to.trace, None)

    def compact(self, whole: Original, named: bool = False) -> Compaction:
        """Return the compaction of the original. `named` says that the user gave it with `--original`."""
        counter = tokenizer_for(self.tokenizer, whole.trace.model)
        settings = Settings(self.budget, self.policy, counter, self.stable, command_offer(_show_command(whole, named)))
        settings = replace(settings, focus=self.focus)
        if self.entries:
            settings = replace(settings, hints=find_hints(self.entries, whole.trace.segments))
        return compact_trace(whole.trace, settings)

    def header(self, compaction: Compaction, whole: Original, file: Path | None) -> Header:
        """Return the lineage header for an output at `file`, or in the working directory."""
        return header_for(compaction, whole, file.parent if file else Path(), self.as_original)

    def trace(self, compaction: Compaction, whole: Original, given: TraceFile, file: Path | None) -> bytes:
        """Return the bytes of the output that goes to `file`. A bare output with nothing cut is the input's bytes."""
        if not self.bare:
            return trace_file(compaction, self.header(compaction, whole, file))
        changed = given.trace.warnings or compaction.edits or lineage_edits(compaction, None)
        untouched = whole.trace is given.trace and not changed
        return bytes(given.trace.source or b"") if untouched else trace_file(compaction, None)

    def reports(self, compaction: Compaction, whole: Original, to: Outputs, session: str = "") -> dict[Path, bytes]:
        """Return the contents of the lineage file and the HTML page by path, for those that are asked for."""
        files = {}
        if to.lineage:
            header = self.header(compaction, whole, to.lineage)
            files[to.lineage] = lineage_file(compaction, {**header, "session": session} if session else header)
        if to.html:
            from acmctl.analysis.html.compact import compact_page

            files[to.html] = compact_page(compaction)
        return files


def tokens_by_kind(compaction: Compaction) -> tuple[Counter[str], Counter[str]]:
    """Return the tokens of each kind of segment, before and after the compaction."""
    before, after = Counter[str](), Counter[str]()
    for applied in compaction.episodes:
        for segment in applied.episode.thread.segments:
            before[segment.kind] += segment.tokens
            after[segment.kind] += applied.plan.tokens_of(segment)
    return before, after


def _build_result(
    compaction: Compaction, given: TraceFile, whole: Original, data: bytes, output: Path | None, resume: str | None
) -> Compacted:
    """Return what `Trace.compact` returns: the output's bytes and the figures of the compaction."""
    before, after = tokens_by_kind(compaction)
    return Compacted(
        data=data,
        tokens=after.total(),
        tokens_before=before.total(),
        by_kind={kind: (tokens, after[kind]) for kind, tokens in before.most_common()},
        budget=compaction.settings.budget,
        episodes=len(compaction.episodes),
        format=compaction.trace.format.name,
        tokenizer=compaction.settings.tokenizer.label,
        originals=() if whole.trace is given.trace else tuple(part.trace.name for part in whole.pieces),
        output=output,
        resume=resume,
        warnings=tuple(compaction.warnings),
        _rows=lambda: [row for applied in compaction.episodes for row in all_rows(applied)],
    )


def _compared_with_current_context(result: Compacted, compaction: Compaction, given: TraceFile) -> Compacted:
    """Return the result with its sizes before changed to what the client now sends, which may be compacted."""
    from acmctl.analysis.inventory import current_context

    tokenizer, session = compaction.settings.tokenizer, compaction.trace
    if is_output(given.trace.records):
        session = given.trace
        session.count(tokenizer)
    sent = current_context(session, tokenizer)
    after = {kind: tokens for kind, (_, tokens) in result.by_kind.items()}
    kinds = dict.fromkeys([*(kind for kind, _ in sent.most_common()), *after])
    grown = (
        "the new session is larger than what the client now sends, since it starts again from the whole history of "
        f"{result.tokens_before:,} tokens. Resume it for what the last compaction left out, or pass a smaller --budget"
    )
    return replace(
        result,
        tokens_before=sent.total(),
        by_kind={kind: (sent[kind], after.get(kind, 0)) for kind in kinds},
        warnings=(*result.warnings, grown) if result.tokens > sent.total() else result.warnings,
    )


def _show_command(whole: Original, named: bool) -> str:
    """Return the `acmctl show` command that reads this original from any folder, or "" if the agent has no shell."""
    *earlier, last = whole.pieces  # a later part is in an output, whose lineage leads to those before it
    files = [piece.file.resolve().as_posix() for piece in whole.pieces if piece.file and piece.file.is_file()]
    if not whole.trace.format.resume_command or len(files) < len(whole.pieces):
        return ""
    if not earlier and is_output(last.trace.records):  # taken as it stands, so `show` would count other records
        return ""
    words = ["acmctl", "show", files[-1], *(f"--original={file}" for file in files[:-1] if named)]
    return shlex.join(words + ["--skip-bad-lines"] * bool(last.trace.source and last.trace.source.needs_skip_bad_lines))


def _resume_command(whole: Original, named: bool, session: str) -> str:
    """Return the client's command that resumes the new session, allowing only the `acmctl show` that it offers."""
    format, show = whole.trace.format, _show_command(whole, named)
    program, *words = format.resume_command.split()
    if format.allow_option and command_offer(show) and "*" not in show:  # in a rule, that would match other files
        words = [format.allow_option.format(show), *words]
    return shlex.join([program, *words, session])


def _original_session_file(given: TraceFile) -> Path:
    """Return the file beside which a new session goes, or raise `AcmError` if the trace cannot have one."""
    if not given.trace.format.resume_command:
        known = " and ".join(sorted(name for name, format in FORMATS.items() if format.resume_command))
        raise AcmError(
            f"{given.trace.name}: is in the format {given.trace.format.name}, and --new-session serves only {known}. "
            "Pass -o FILE instead."
        )
    if not given.file or not given.file.is_file():
        raise AcmError("--new-session writes beside the original, so it cannot read a pipe. Name a file or use --last.")
    return given.file


def _save_session(file: Path, old: Path, data: bytes, others: dict[Path, bytes], mode: int) -> None:
    """Write the session that follows `old`, and `others`. A session that is already there is only made the newest."""
    if file.exists() and read_bytes(file) != data:
        raise AcmError(
            f"{file}: was made by this same command and has since been worked in, so it is not overwritten. "
            "Compact that file to go on from there, or pass another --budget to start from this one again."
        )
    if not file.exists():
        copy_session_data(old, file)
    write_files(others if file.exists() else {**others, file: data}, mode)
    file.touch()
