"""acmctl compact"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from acmctl.base.errors import AcmError
from acmctl.base.files import write_files
from acmctl.base.units import parse_size, plural
from acmctl.batch.discover import is_folder
from acmctl.cli import batches, inputs
from acmctl.cli.compact.job import Outputs, Recipe, tokens_by_kind
from acmctl.cli.compact.session import READ_BACK_LAST, offer_resume, save_session, session_file
from acmctl.cli.options import PolicyOption
from acmctl.cli.outputs import refuse_overwriting
from acmctl.cli.terminal import say, warn, write
from acmctl.compaction.engine import Compaction
from acmctl.compaction.originals import Original
from acmctl.compaction.output import new_session as as_session
from acmctl.policy import load_policy

if TYPE_CHECKING:
    from acmctl.memory.entries import Entry


def command(
    traces: batches.Traces = None,
    budget: Annotated[str, Option("--budget", "-b", metavar="SIZE", help="The most tokens, such as 32k.")] = "32k",
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="Write here, not to stdout. A folder for many.")
    ] = None,
    policy: PolicyOption = None,
    format: inputs.FormatOption = None,
    tokenizer: inputs.TokenizerOption = "auto",
    stable: Annotated[bool, Option("--stable", help="Leave room to grow, so that the prompt cache holds.")] = False,
    bare: Annotated[bool, Option("--bare", help="Leave out the _acm lineage, ready for a provider.")] = False,
    lineage: Annotated[Path | None, Option("--lineage", metavar="PATH", help="Write every segment's fate.")] = None,
    html: Annotated[Path | None, Option(metavar="PATH", help="Write a page that shows what was cut, and why.")] = None,
    original: inputs.Originals = None,
    ledger: Annotated[
        Path | None, Option("--ledger", metavar="FILE", help="Drop what this ledger revoked, and keep what it holds.")
    ] = None,
    as_original: Annotated[bool, Option("--as-original", help="Take a compacted trace as it stands.")] = False,
    last: inputs.Last = False,
    new_session: Annotated[
        bool, Option("--new-session", help="Write a session that Claude Code or Codex resumes, beside the original.")
    ] = False,
    skip_bad_lines: inputs.SkipBadLines = False,
    jobs: batches.Jobs = None,
    scheduler: batches.Scheduler = None,
) -> None:
    """Cut a trace down to a token budget. Text is left out, never rewritten.

    \b
    Examples:
      acmctl compact trace.jsonl --budget 32k -o small.jsonl
      acmctl compact traces/ --budget 32k -o small/
      acmctl compact --last --budget 64k --new-session
    """
    tokens, rules, names = parse_size(budget), load_policy(policy), traces or []
    if as_original and original:
        raise AcmError("--as-original takes the trace as it stands, and --original starts from another. Keep one.")
    if stable and ledger:
        raise AcmError("--stable takes no --ledger: a change to the ledger would change what is already cached.")
    if new_session and (output or bare):
        clash = "chooses the file itself. Leave out -o" if output else "needs the lineage. Leave out --bare"
        raise AcmError(f"--new-session {clash}.")
    recipe = Recipe(tokens, rules.compact, tokenizer, stable, bare, as_original, _entries(ledger, policy))
    to = Outputs(None if output in (None, "-") else Path(output), lineage, html)
    also_read = [Path(file) for file in (ledger, policy, *(original or ())) if file and Path(file).is_file()]
    into_folder = bool(output and (output.endswith(("/", os.sep)) or is_folder(output)))
    if batches.is_batch(names, last, scheduler) or (into_folder and names and names != ["-"] and not last):
        from acmctl.cli.compact.many import compact_many

        if original or new_session:
            raise AcmError(f"{'--original' if original else '--new-session'} serves one trace and one output file.")
        inputs.check_choices(format, tokenizer)
        with batches.Batch("Compacting", jobs, scheduler) as batch:
            compact_many(batch, names, recipe, to, also_read, format, skip_bad_lines)
        return
    example = "acmctl compact trace.jsonl -o small.jsonl"
    given = inputs.open_trace(names[0] if names else None, last, example, format, skip_bad_lines)
    beside = session_file(given) if new_session else None
    whole = recipe.original_of(given, original or ())
    if whole.trace is not given.trace:
        more = f" and {plural(len(whole.pieces) - 1, 'later part')}" if len(whole.pieces) > 1 else ""
        say(f"{given.trace.name} is acmctl's output; starting again from {whole.pieces[0].trace.name}{more}")
    refuse_overwriting(to.by_option, [*whole.files, given.file or Path("/dev/stdin"), *also_read])
    if beside:
        _as_session(recipe, whole, to, beside)
    else:
        _as_file(recipe, whole, to, given)


def _entries(ledger: Path | None, policy: str | None) -> "Sequence[Entry]":
    if not ledger:
        return ()
    from acmctl.api.ledger import Ledger

    return Ledger(ledger, policy).list("all")


def _as_file(recipe: Recipe, whole: Original, to: Outputs, given: inputs.Input) -> None:
    compaction = recipe.compact(whole)
    data = recipe.trace(compaction, whole, given, to.trace)
    write_files(({to.trace: data} if to.trace else {}) | recipe.reports(compaction, whole, to), given.mode)
    if not to.trace and not sys.stdout.isatty():
        write(data)
    _summarise(compaction)
    if to.html:
        say(f"Wrote {to.html}, which holds the whole original text.")
    if to.trace:
        say(f"Wrote {to.trace}.")
    elif sys.stdout.isatty():
        unsaved = "The trace was not saved" if to.html or to.lineage else "Nothing was saved"
        say(f"{unsaved}. Add -o FILE, or pipe the output somewhere.")


def _as_session(recipe: Recipe, whole: Original, to: Outputs, beside: Path) -> None:
    compaction = recipe.compact(whole, READ_BACK_LAST)
    session = as_session(compaction, recipe.header(compaction, whole, beside))
    refuse_overwriting(to.by_option, [beside.with_name(session.file_name)])
    file = save_session(session, beside, recipe.reports(compaction, whole, to, session.id))
    _summarise(compaction)
    offer_resume(file, f"{whole.trace.format.resume} {session.id}")


def _summarise(compaction: Compaction) -> None:
    trace, settings = compaction.trace, compaction.settings
    before, after = tokens_by_kind(compaction)
    each = f" for each of {plural(len(trace.episodes), 'episode')}" if len(trace.episodes) > 1 else ""
    say(
        f"{before.total():,} -> {after.total():,} tokens "
        f"(budget {settings.budget:,}{each}; {trace.format.name}; {settings.tokenizer.label})"
    )
    width = len(f"{before.total():,}")
    for kind, tokens in before.most_common():
        say(f"  {kind:<10} {tokens:>{width},} -> {after[kind]:>{width},}")
    if trace.format.client_adds:
        say(f"note: {trace.format.client_adds}")
    warn(compaction.warnings)
