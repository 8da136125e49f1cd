"""acmctl memory diff"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from acmctl.api.ledger import Ledger, format_scope
from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import one_line, say, styled, warn

if TYPE_CHECKING:
    from acmctl.api.ledger import Difference


def diff(
    before: Annotated[str, Option(metavar="SIDE", help="A policy, as-of:TIME, known-at:TIME or file:PATH.")],
    after: Annotated[str | None, Option(metavar="SIDE", help="Else the policy in force, now.")] = None,
    query: Annotated[list[str] | None, Option(metavar="Q", help="Compare what this retrieves. Repeatable.")] = None,
    kind: shared.KindFilter = None,
    budget: shared.Budget = None,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit 1 if anything but the order changed.")] = False,
    all_scopes: Annotated[bool, Option("--all-scopes", help="Compare for a caller of each scope.")] = False,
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
        before,
        after,
        queries=query or (),
        kind=kind,
        budget=budget,
        all_scopes=all_scopes,
        as_of=as_of,
        known_at=known_at,
    )
    if found.other_scopes:
        warn([f"{plural(found.other_scopes, 'other scope')} of the ledger not compared. --all-scopes compares each."])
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
        _print_difference(difference, all_scopes)
    for name, counts in found.by_scope.items():
        if counts:
            say(f"{one_line(name)}: {_format_counts(counts)}")
    where = f" in {plural(len(found.by_scope), 'scope')}" if all_scopes else ""
    counts = Counter(difference.change for difference in found.differences)
    say(f"{plural(found.before, 'entry')} before, {found.after} after{where}: {_format_counts(counts)}.")
    if exit_code and found.changed:
        raise Exit(1)


def _format_counts(counts: Counter[Any]) -> str:
    """Return the counts as text, such as `2 entered, 1 left`."""
    return ", ".join(f"{count} {change}" for change, count in counts.items()) or "no change"


def _print_difference(difference: "Difference", with_scope: bool) -> None:
    """Print one difference as the lines of a diff, with its cause."""
    scope = f"  [{one_line(format_scope(difference.scope))}]" if with_scope else ""
    cause = styled(f"{scope}  ({one_line(difference.cause)})", "dim")
    old, new = (
        shared.format_statement(difference.key, value or "", None) for value in (difference.before, difference.after)
    )
    if difference.change == "moved":
        print(styled(f"~ {new}", "yellow") + cause)
    if difference.change in ("left", "changed"):
        print(styled(f"- {old}", "red") + cause)
    if difference.change in ("entered", "changed"):
        print(styled(f"+ {new}", "green") + (cause if difference.change == "entered" else ""))
