"""acmctl memory purge, repair and copy"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

from acmctl.api.ledger import Ledger, format_scope
from acmctl.base.errors import AcmError
from acmctl.base.json_output import dumps
from acmctl.base.times import stamp
from acmctl.base.units import plural
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import one_line, say, warn

if TYPE_CHECKING:
    from acmctl.api.ledger import Purged


def purge(
    targets: Annotated[list[str] | None, Argument(metavar="[KEY|ID]...", help="Keys, or the ids of entries.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    reason: shared.Reason = None,
    actor: shared.Actor = None,
    scope: shared.Selector = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    json: Json = False,
) -> None:
    """Erase entries for good, or a whole scope. To take one out of use and keep its history, revoke it.

    \b
    Example:
      acmctl memory purge --scope user=ann --reason "request 4411" --yes
    """
    memory = Ledger(ledger, policy, scope)
    if not (yes or dry_run):
        to_erase = memory.purge(targets or (), dry_run=True).entries
        if not sys.stdin.isatty():
            raise AcmError(
                f"this would erase {plural(len(to_erase), 'entry')} for good. Pass --yes, or --dry-run to see."
            )
        for entry in to_erase[:20]:
            say(f"  {shared.format_entry(entry)}")
        if not confirm(f"Erase {plural(len(to_erase), 'entry')} for good?", err=True):
            raise AcmError("nothing was erased.")
    purged = memory.purge(targets or (), reason=reason, actor=actor, dry_run=dry_run)
    if json:
        shared.print_json(_purge_rows(purged))
    else:
        _print_purged(purged)
    if purged.still_quoted:
        warn([f"other entries hold the same text: {one_line(', '.join(purged.still_quoted), 200)}"])
    if purged.recordings:
        warn([f"the text is also in {plural(len(purged.recordings), 'recorded file')}. Delete those that are listed."])
    copies = "git history" if isinstance(memory.path, Path) else "the server's dead rows, log and backups,"
    held = f"warning: {copies} and the traces still hold the text. Search leaves out the sessions' quoted passages."
    say("Dry run: nothing was erased." if dry_run else held)


def _purge_rows(purged: "Purged") -> Iterator[dict[str, object]]:
    """Yield the `--json` row of each purged entry."""
    proof = {"receipt": purged.receipt and purged.receipt.to_json(), "still_named": [e.id for e in purged.still_named]}
    proof["recordings"] = [str(path) for path in purged.recordings]
    for entry in purged.entries:
        yield {"id": entry.id, "key": entry.key, "scope": entry.scope, "records": purged.records[entry.id], **proof}


def _print_purged(purged: "Purged") -> None:
    """Print what was erased, where its text may remain, and the receipt."""
    for entry in purged.entries:
        print(f"- purged     {entry.id if purged.receipt else shared.format_entry(entry)}")
        for record in purged.records[entry.id]:
            print(f"    delete it in its store too: {one_line(dumps(record))}")
    for entry in purged.still_named:
        print(f"  names it   {entry.id}  [{one_line(format_scope(entry.scope))}]")
    for path in purged.recordings:
        print(f"  recorded   {one_line(str(path))}")
    if receipt := purged.receipt:
        why = f": {receipt.reason}" if receipt.reason else ""
        print(one_line(f"Receipt {receipt.id}, {stamp(receipt.at.replace(microsecond=0))}, by {receipt.actor}{why}"))
        erased = f"{plural(len(purged.entries), 'entry')} and {plural(purged.events, 'event')}"
        print(one_line(f"Erased {erased}. Checked {', '.join(receipt.checked)}."))


def copy(
    source: Annotated[str, Argument(metavar="FROM", help="A ledger's file, or a postgresql:// URL.")],
    target: Annotated[str, Argument(metavar="TO", help="A new file or an empty database, or an earlier copy.")],
    dry_run: shared.DryRun = False,
) -> None:
    """Copy a ledger, with all of its history, between a file and PostgreSQL.

    \b
    Example:
      acmctl memory copy .acmctl/ledger.jsonl postgresql://localhost/memory
    """
    if not source:
        raise AcmError("name the file or the URL to copy from.")
    copied = plural(Ledger(source).copy(target, dry_run=dry_run), "event")
    say(f"Would copy {copied}. {shared.DRY_RUN}" if dry_run else f"Copied {copied}.")


def repair(
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only check. Exit 1 if the file is damaged.")] = False,
    json: Json = False,
) -> None:
    """Check the ledger file. If it is damaged, keep a copy and save what can be saved.

    \b
    Example:
      acmctl memory repair --dry-run
    """
    memory = Ledger(ledger, policy)
    repaired = memory.repair(dry_run=dry_run)
    if json:
        shared.print_json(repaired.losses)
    else:
        for loss in repaired.losses:
            print(one_line(f"{memory.path}:{loss.line}: {loss.cause}"))
    kept, lost = plural(repaired.lines_kept, "line"), plural(len(repaired.losses), "line")
    if not repaired.losses:
        say(f"The ledger is sound: {kept}.")
    elif dry_run:
        say(f"A repair would keep {kept} and set aside {lost}.")
        raise Exit(1)
    else:
        say(f"Kept {kept} and set aside {lost}. The file as it was is {repaired.copy}.")
