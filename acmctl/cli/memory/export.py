"""acmctl memory export"""

import sys
from typing import Annotated

from typer import Option

from acmctl.api.ledger import Ledger
from acmctl.base.errors import AcmError
from acmctl.base.escaping import json_text, safe
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption


def export(
    to: Annotated[
        str,
        Option(
            metavar="FORM",
            help="json: every entry. markdown: the active ones. changes: what to delete in other stores.",
        ),
    ] = "json",
    scope: shared.Selector = None,
    as_of: shared.AsOf = None,
    known_at: shared.KnownAt = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    json: Json = False,
) -> None:
    """Print the entries as JSON Lines or Markdown. `acmctl ingest` reads the JSON Lines back.

    \b
    Examples:
      acmctl memory export --to markdown > memory.md
      acmctl memory export --to changes
    """
    if json and to.lower() == "markdown":
        raise AcmError(f"--json and --to {to} ask for different things. Keep one of them.")
    text = Ledger(ledger, policy, scope).export(to, as_of=as_of, known_at=known_at)
    print(text if not sys.stdout.isatty() else safe(text) if to.lower() == "markdown" else json_text(text), end="")
