"""The options and the output that the ledger's commands share."""

from collections.abc import Iterable
from typing import Annotated

from typer import Argument, Option

from acmctl.api.ledger import Effect, Entry, Value, Written, format_scope, is_unkeyed
from acmctl.base.errors import AcmError
from acmctl.cli.terminal import one_line, print_row, say, styled


def named_ledger(name: str | None) -> str | None:
    """Return the value of `--ledger`. An empty one is refused, since a script's variable may be unset by mistake."""
    if name == "":
        raise AcmError("--ledger is empty. Name a file or a URL.")
    return name


LedgerOption = Annotated[
    str | None,
    Option("--ledger", metavar="FILE|URL", callback=named_ledger, help="Else ACMCTL_LEDGER, else the nearest one."),
]
Selector = Annotated[
    str | None, Option("--scope", metavar="S", help="Only entries with these pairs, such as user=ann.")
]
Caller = Annotated[str | None, Option("--scope", metavar="S", help="Who is asking, such as user=ann,session=42.")]
Home = Annotated[str | None, Option("--scope", metavar="S", help="Where entries go, such as user. Else project.")]
AsOf = Annotated[str | None, Option("--as-of", metavar="TIME", help="As of a time, by the evidence's dates.")]
KnownAt = Annotated[str | None, Option("--known-at", metavar="TIME", help="With only what was recorded by then.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print what would change, and write nothing.")]
EvidenceOption = Annotated[str | None, Option("--evidence", metavar="TEXT", help="What shows it, in a few words.")]
Reason = Annotated[str | None, Option("--reason", metavar="TEXT", help="Why, for the history.")]
Actor = Annotated[str | None, Option("--actor", metavar="NAME", help="Who decided. Else you.")]
Budget = Annotated[str | None, Option("--budget", metavar="SIZE", help="The most tokens. Else the policy's.")]
KindFilter = Annotated[str | None, Option("--kind", metavar="K", help="Only entries of this kind.")]
Target = Annotated[str, Argument(metavar="KEY|ID", help="A key, or an entry's id.")]

DRY_RUN = "Dry run: nothing was written."


def print_json(rows: Iterable[Value | dict[str, object]]) -> None:
    """Print each row as a line of JSON."""
    for row in rows:
        print_row(row if isinstance(row, dict) else row.to_json())


def format_statement(key: str, value: str, width: int | None = 100) -> str:
    """Return `KEY = VALUE` on one line, or only the value if the key is a hash."""
    return ("" if is_unkeyed(key) else f"{one_line(key)} = ") + one_line(value, width)


def format_entry(entry: Entry) -> str:
    """Return the entry's id, key and value on one line, with the paths that it is limited to."""
    paths = f"  (only for {one_line(', '.join(entry.applies_to))})" if entry.applies_to else ""
    return f"{entry.id}  {format_statement(entry.key, entry.value)}{paths}"


def print_effect(effect: Effect, with_scope: bool = False) -> None:
    """Print one line for the effect, marked `+` if the entry enters retrieval and `-` if it leaves."""
    entry = effect.entry
    active, was_active = entry.status == "active", effect.before == "active"
    word = effect.change if active or effect.change == "unchanged" else entry.status
    line = f"{word:<9}  {format_entry(entry)}"
    if with_scope:
        line += f"  [{one_line(format_scope(entry.scope))}]"
    if not (active and effect.change in ("added", "supported")):
        line += f"  ({one_line(entry.why)})"
    if active == was_active:
        print(f"  {line}")
    else:
        print(styled(f"+ {line}", "green") if active else styled(f"- {line}", "red"))


def print_written(written: Written, json: bool, dry_run: bool) -> None:
    """Print the effects of a write, as text or as JSON."""
    if json:
        print_json(written.effects)
    else:
        for effect in written.effects:
            print_effect(effect)
    if dry_run:
        say(DRY_RUN)
