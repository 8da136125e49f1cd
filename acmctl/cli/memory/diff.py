"""acmctl memory diff"""

from collections import Counter
from typing import Annotated

from typer import Exit, Option

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import one_line, say, styled
from acmctl.memory.diffs import Difference


def diff(
    before: Annotated[str, Option(metavar="SIDE", help="A policy, as-of:TIME, known-at:TIME or file:PATH.")],
    after: Annotated[str | None, Option(metavar="SIDE", help="Else the policy in force, now.")] = None,
    query: Annotated[list[str] | None, Option(metavar="Q", help="Compare what this retrieves. Repeatable.")] = None,
    kind: shared.KindFilter = None,
    budget: shared.Budget = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit 1 if anything but the order changed.")] = False,
    scope: shared.Caller = None,
    as_of: shared.AsOf = None,
    known_at: shared.KnownAt = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    json: Json = False,
) -> None:
    """Show how two retrievals differ. A side is a policy, a time or a saved retrieval.

    \b
    Examples:
      acmctl memory diff --before append-only
      acmctl memory diff --before as-of:7d --query database
    """
    found = Ledger(ledger, policy, scope).diff(
        before, after, queries=query or (), kind=kind, budget=budget, as_of=as_of, known_at=known_at
    )
    if exit_code and not (found.before or found.after):
        raise AcmError("both sides retrieve nothing, so there is nothing to compare. Check --scope and --query.")
    asked = None
    for difference in found.differences:
        if json:
            shared.print_json([difference])
            continue
        if difference.query != asked:
            asked = difference.query
            print(styled(f"@@ {one_line(asked or '')}", "cyan"))
        _print(difference)
    counts = Counter(difference.change for difference in found.differences)
    tally = ", ".join(f"{count} {change}" for change, count in counts.items()) or "no change"
    say(f"{found.before} entries before, {found.after} after: {tally}.")
    if exit_code and found.changed:
        raise Exit(1)


def _print(difference: Difference) -> None:
    cause = styled(f"  ({one_line(difference.cause)})", "dim")
    old, new = (shared.statement(difference.key, value or "", None) for value in (difference.before, difference.after))
    if difference.change == "moved":
        print(styled(f"~ {new}", "yellow") + cause)
    if difference.change in ("left", "changed"):
        print(styled(f"- {old}", "red") + cause)
    if difference.change in ("entered", "changed"):
        print(styled(f"+ {new}", "green") + (cause if difference.change == "entered" else ""))
