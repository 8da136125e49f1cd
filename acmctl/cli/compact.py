"""acmctl compact"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from acmctl.api.batches import is_batch, names_folder
from acmctl.api.compacting import Recipe, refuse_clashes
from acmctl.api.outputs import Outputs
from acmctl.api.policies import load_policy
from acmctl.api.results import Compacted
from acmctl.api.tracefile import check_choices
from acmctl.base.errors import AcmError
from acmctl.base.units import parse_size, plural
from acmctl.cli import batches, inputs
from acmctl.cli.options import PolicyOption
from acmctl.cli.terminal import say, warn, write


def command(
    traces: batches.Traces = None,
    budget: Annotated[str, Option("--budget", "-b", metavar="SIZE", help="The most tokens, such as 32k.")] = "32k",
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="Write here, not to stdout. A folder for many.")
    ] = None,
    policy: PolicyOption = None,
    format: inputs.FormatOption = None,
    tokenizer: inputs.TokenizerOption = "auto",
    focus: Annotated[str | None, Option(metavar="TEXT", help="Keep first what matches these words.")] = None,
    stable: Annotated[bool, Option("--stable", help="Leave room to grow, so that the prompt cache holds.")] = False,
    bare: Annotated[bool, Option("--bare", help="Leave out the _acm lineage, ready for a provider.")] = False,
    lineage: Annotated[Path | None, Option("--lineage", metavar="PATH", help="Write every segment's fate.")] = None,
    html: Annotated[Path | None, Option(metavar="PATH", help="Write a page that shows what was cut, and why.")] = None,
    original: inputs.Originals = None,
    ledger: Annotated[
        str | None,
        Option("--ledger", metavar="FILE|URL", help="Drop what this ledger revoked, and keep what it holds."),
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
    refuse_clashes(bool(output), new_session, stable, bare, bool(ledger), bool(original), as_original)
    to = Outputs(None if output is None or output == "-" else Path(output), lineage, html)
    into_folder = bool(output and names_folder(output))
    if is_batch(names, last, scheduler) or (into_folder and names and names != ["-"] and not last):
        from acmctl.api.batches.compacting import compact_many

        if original or new_session:
            raise AcmError(f"{'--original' if original else '--new-session'} serves one trace and one output file.")
        recipe = Recipe.of(tokens, rules, tokenizer, stable, bare, as_original, ledger, focus)
        also_read = [Path(file) for file in (ledger, policy) if file and Path(file).is_file()]
        check_choices(format, tokenizer)
        with batches.TerminalBatch("Compacting", jobs, scheduler) as batch:
            sizes = compact_many(batch, names, recipe, to, also_read, format, skip_bad_lines)
            _print_batch_summary(sizes, recipe.budget, to, batch.shortfall())
        return
    example = "acmctl compact trace.jsonl -o small.jsonl"
    trace = inputs.open_trace(names[0] if names else None, last, example, format, skip_bad_lines)
    result = trace.compact(
        tokens,
        policy,
        output=to.trace,
        lineage=lineage,
        html=html,
        new_session=new_session,
        stable=stable,
        bare=bare,
        ledger=ledger,
        original=original,
        as_original=as_original,
        tokenizer=tokenizer,
        focus=focus,
    )
    if result.originals:
        first, *later = result.originals
        more = f" and {plural(len(later), 'later part')}" if later else ""
        say(f"{trace.name} goes on from another file; starting again from {first}{more}")
    if not result.output and not sys.stdout.isatty():
        write(result.data)
    _print_summary(result, trace.not_counted)
    if result.output and result.resume:
        _offer_resume(result.output, result.resume)
    else:
        _say_where_saved(to)


def _print_summary(result: Compacted, not_counted: str | None) -> None:
    """Print the tokens before and after, in all and by kind, and then any notes and warnings."""
    each = f" for each of {plural(result.episodes, 'episode')}" if result.episodes > 1 else ""
    say(
        f"{result.tokens_before:,} -> {result.tokens:,} tokens "
        f"(budget {result.budget:,}{each}; {result.format}; {result.tokenizer})"
    )
    width = len(f"{result.tokens_before:,}")
    for kind, (before, after) in result.by_kind.items():
        say(f"  {kind:<10} {before:>{width},} -> {after:>{width},}")
    if not_counted:
        say(f"note: {not_counted}")
    warn(result.warnings)


def _print_batch_summary(sizes: list[tuple[int, int]], budget: int, to: Outputs, shortfall: str) -> None:
    """Print how many traces were written, and their total tokens before and after."""
    before, after = sum(tokens for tokens, _ in sizes), sum(tokens for _, tokens in sizes)
    say(
        f"Wrote {plural(len(sizes), 'trace')} to {to.trace}: {before:,} -> {after:,} tokens "
        f"(budget {budget:,} for each).{shortfall}"
    )
    if to.html and sizes:
        say(f"The pages in {to.html} hold the whole original text.")


def _say_where_saved(to: Outputs) -> None:
    """Tell the user which files were written, or that the trace was not saved."""
    if to.html:
        say(f"Wrote {to.html}, which holds the whole original text.")
    if to.trace:
        say(f"Wrote {to.trace}.")
    elif sys.stdout.isatty():
        unsaved = "The trace was not saved" if to.html or to.lineage else "Nothing was saved"
        say(f"{unsaved}. Add -o FILE, or pipe the output somewhere.")


def _offer_resume(file: Path, command: str) -> None:
    """Print the command that resumes the new session, with a warning if the client will not find its file."""
    from acmctl.api.sessions import is_in_client_folder

    if not is_in_client_folder(file):
        warn(["the client does not look in this folder; move the original to where it does, and compact it there"])
    say(f"Wrote {file}. Resume it with:")
    print(command)
