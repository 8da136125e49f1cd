"""acmctl memory review"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from acmctl.api.ledger import Entry, Ledger, format_scope
from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.cli.memory import shared
from acmctl.cli.memory.keys import key_presses
from acmctl.cli.memory.read import cite
from acmctl.cli.options import PolicyOption
from acmctl.cli.terminal import one_line, say, styled

if TYPE_CHECKING:
    from acmctl import ReviewItem

SKIP, QUIT = "s", "q"
_MOST_SIDES = 9  # one key each


def review(
    scope: shared.Selector = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    dry_run: shared.DryRun = False,
) -> None:
    """Walk through open conflicts and candidates, with one key for each decision.

    \b
    Example:
      acmctl memory review --scope user=ann
    """
    items = Ledger(ledger, policy, scope).review(dry_run=dry_run)
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise AcmError(
            "review needs a terminal. In a script, use `acmctl memory audit --json` and "
            "`acmctl memory list --status candidate --json`, then `confirm` or `revoke`."
        )
    decided = left = 0
    with key_presses() as keys:
        for item in items:
            _print_item(item)
            key = _ask_for_choice(item, keys)
            if key == QUIT:
                left += 1 + item.left
                break
            if key == SKIP:
                left += 1
            else:
                shared.print_written(item.decide(key), json=False, dry_run=False)
                decided += 1
            print()
    say(f"{decided:,} decided, {left:,} left." if decided or left else "Nothing to review: no conflict or candidate.")
    if dry_run:
        say(shared.DRY_RUN)


def _print_item(item: "ReviewItem") -> None:
    """Print a conflict or a candidate, with its entries and their evidence."""
    scope = item.entries[0].scope
    where = "" if scope == {"project": "."} else f"[{format_scope(scope)}] "
    more = styled(f"  ({item.left:,} more)", "dim") if item.left else ""
    print(f"{styled(item.type, 'bold')}  {one_line(where + item.message, 400)}{more}")
    for number, entry in enumerate(item.entries[:_MOST_SIDES], 1):
        print(f"  {number if len(item.entries) > 1 else ' '}  {shared.format_statement(entry.key, entry.value, 1000)}")
        print(styled(f"     {entry.id}, {entry.status}, {entry.source}, {entry.confirmed_at:%Y-%m-%d}", "dim"))
        if len(entry.evidence) > 1 and item.type == "candidate":
            _print_quotes(entry)
        elif quoted := next(filter(None, map(cite, reversed(entry.evidence))), ""):
            print(styled(f"     {one_line(quoted, 1200)}", "dim"))


def _print_quotes(entry: Entry) -> None:
    """Print the number of supports, and each different quote with the day on which it was last said."""
    days = {one.quote: one.at for one in entry.evidence if one.quote}
    print(f"     {plural(entry.supports, 'support')}:")
    for quote, at in sorted(days.items(), key=lambda item: item[1], reverse=True):
        print(f"     {styled(f'{at:%Y-%m-%d}', 'dim')}  {one_line(quote, 300)}")


def _ask_for_choice(item: "ReviewItem", keys: Iterator[str]) -> str:
    """Print the choices, and return the first key pressed that is one. The end of input quits."""
    labels = {key: item.choices[key].label for key in sorted(item.choices) if len(key) == 1}
    labels |= {SKIP: "skip", QUIT: "quit"}
    print("  ".join(f"{styled(f'[{key}]', 'cyan')} {label}" for key, label in labels.items()), end=" > ", flush=True)
    key = next((key for key in map(str.lower, keys) if key in labels), QUIT)
    print(key)
    return key
