"""acmctl ingest"""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from acmctl.api.batches.ingesting import read_many
from acmctl.api.ledger import Effect, Ledger, format_scope, intake_for, usual_judge
from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.cli import batches
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.progress import progress_bar
from acmctl.cli.terminal import one_line, say, warn

if TYPE_CHECKING:
    from acmctl import Ingested

_MOST_LINES = 50


def command(
    files: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="Traces, exports, rules files, folders. Else stdin.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="This directory's Claude Code and Codex sessions since then, as in 7d.")
    ] = None,
    last: Annotated[bool, Option("--last", help="Take the newest of those sessions.")] = False,
    scope: Annotated[
        str | None, Option(metavar="S", help="Where entries go. user=@FIELD takes it from each record.")
    ] = None,
    snapshot: Annotated[
        bool, Option("--snapshot", help="The files hold all of their owners' records: revoke those that have left.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Confirm a snapshot that revokes much.")] = False,
    format: Annotated[str | None, Option(metavar="F", help="The traces' format, if not as detected.")] = None,
    skip_bad_lines: Annotated[
        bool, Option("--skip-bad-lines", help="Leave out bad lines and bad memory writes, with a warning.")
    ] = False,
    judge: Annotated[
        str | None, Option(metavar="cmd:COMMAND", help="Your model, to record what was decided. Else ACMCTL_JUDGE.")
    ] = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    json: Json = False,
    jobs: batches.Jobs = None,
    scheduler: batches.Scheduler = None,
) -> None:
    """Fill the ledger from traces, memory writes, other stores' exports and rules files.

    \b
    Examples:
      acmctl ingest --since 7d
      acmctl ingest session.jsonl CLAUDE.md --dry-run
      acmctl ingest mem0.json --snapshot --scope tenant=@metadata.tenant
      acmctl ingest --last --judge cmd:llm
    """
    book, names = Ledger(ledger, policy, scope), _input_names(files or [], since, last)
    if judge is None and (usual := usual_judge()).startswith("cmd:"):
        judge = usual
    intake = intake_for(book, None, format, skip_bad_lines, judge, "confirmed" if snapshot and yes else snapshot)
    with batches.TerminalBatch("Ingesting", jobs, scheduler) as batch:
        read_many(batch, names, intake)
        with progress_bar("Consolidating") as progress:
            done = intake.write(dry_run, progress)
    changes = [effect for effect in done.effects if effect.change not in ("supported", "unchanged")]
    if json:
        shared.print_json(done.effects)
    else:
        _print_changes(changes, None if dry_run else _MOST_LINES)
    warn(done.warnings)
    for name, session in done.sessions.items():
        say(one_line(f"{name}: retrieve its session's entries with --scope session={session}"))
    stored = (one.event.scope for one in intake.pending if one.event.record and "project" not in one.event.scope)
    if done.events and (owner := next(stored, None)):
        say(one_line(f"Each record is under its owner. Retrieve as one, as in --scope {format_scope(owner)}"))
    if done.prompts:
        say(f"The judge answered {plural(done.prompts, 'prompt')}, at a cost of about {plural(done.tokens, 'token')}.")
    say(_summary(done) + (" Dry run: nothing was written." if dry_run else ""))


def _input_names(files: list[str], since: str | None, last: bool) -> list[str]:
    """Return the sessions and files to read, with `-` for standard input."""
    if last and since is not None:
        raise AcmError("both --since and --last choose sessions. Keep one of them.")
    if "" in files:
        raise AcmError("a file's name is empty. Name a file, or - for stdin.")
    sessions = _session_files(since) if last or since is not None else []
    names = list(dict.fromkeys(files)) or ([] if sessions else ["-"])
    if "-" in names and (sys.stdin is None or sys.stdin.isatty()):
        raise AcmError("name a file, pipe one in, or pass --since or --last. For example: acmctl ingest --since 7d")
    return [*sessions, *names]


def _session_files(since: str | None) -> list[str]:
    """Return the paths of this folder's sessions since that time, or else of the newest one."""
    from acmctl.api.sessions import sessions_here
    from acmctl.cli.inputs import last_session

    return [last_session()] if since is None else list(map(str, sessions_here(since)))


def _print_changes(changes: list[Effect], most: int | None) -> None:
    """Print at most `most` changes, starting with the entries that enter or leave retrieval."""
    changes = sorted(changes, key=lambda effect: "active" not in (effect.before, effect.entry.status))
    scopes = [effect.entry.scope for effect in changes]
    several_owners = any(len({scope[at] for scope in scopes if at in scope}) > 1 for at in ("user", "agent", "tenant"))
    for effect in changes[:most]:
        shared.print_effect(effect, several_owners)
    if most and len(changes) > most:
        say(f"... and {len(changes) - most:,} more. `acmctl memory list --status all` shows them.")


def _summary(done: "Ingested") -> str:
    """Return the closing line, which counts the files and what became of their entries."""
    read = f"Read {plural(done.files, 'file')}"
    if not done.events:
        return f"{read}: nothing new."
    counts = Counter(map(_summary_word, done.effects))
    words = ["added", "supported", "revoked", "left as candidates", *(["archived"] if counts["archived"] else [])]
    return f"{read}: {', '.join(f'{counts[word]:,} {word}' for word in words)}."


def _summary_word(effect: Effect) -> str:
    """Return the words under which the closing line counts this effect."""
    if effect.entry.status == "active":
        return "supported" if effect.before == "active" else "added"
    if effect.entry.status == "candidate":
        return "left as candidates"
    return effect.entry.status if effect.before != effect.entry.status else "unchanged"
