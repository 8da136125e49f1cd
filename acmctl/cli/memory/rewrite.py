"""acmctl memory purge and repair"""

import sys
from typing import Annotated

from typer import Argument, Exit, Option, confirm

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import one_line, say, warn


def purge(
    targets: Annotated[list[str] | None, Argument(metavar="[KEY|ID]...", help="Keys, or the ids of entries.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    scope: shared.Selector = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
    json: Json = False,
) -> None:
    """Erase entries for good, or a whole scope. To take one out of use and keep its history, revoke it.

    \b
    Example:
      acmctl memory purge --scope user=ann --yes
    """
    memory = Ledger(ledger, policy, scope)
    if not (yes or dry_run):
        doomed = memory.purge(targets or (), dry_run=True).entries
        if not sys.stdin.isatty():
            raise AcmError(
                f"this would erase {plural(len(doomed), 'entry')} for good. Pass --yes, or --dry-run to see."
            )
        for entry in doomed[:20]:
            say(f"  {shared.describe(entry)}")
        if not confirm(f"Erase {plural(len(doomed), 'entry')} for good?", err=True):
            raise AcmError("nothing was erased.")
    purged = memory.purge(targets or (), dry_run=dry_run)
    if json:
        shared.print_json({"id": entry.id, "key": entry.key, "scope": entry.scope} for entry in purged.entries)
    else:
        for entry in purged.entries:
            print(f"- purged     {shared.describe(entry) if dry_run else entry.id}")
    if purged.still_quoted:
        warn([f"other entries hold the same text: {one_line(', '.join(purged.still_quoted), 200)}"])
    say("Dry run: nothing was erased." if dry_run else "warning: git history and the traces still hold the text")


def repair(
    scope: shared.Selector = None,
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
    memory = Ledger(ledger, policy, scope)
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
