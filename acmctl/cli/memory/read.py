"""acmctl memory list, history and retrieve"""

from typing import Annotated

from typer import Argument, Option

from acmctl.api.ledger import Entry, Evidence, Ledger, format_scope, is_unkeyed, require_ledger
from acmctl.cli.memory import shared
from acmctl.cli.options import Json, PolicyOption
from acmctl.cli.terminal import say


def list_entries(
    text: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="Words that the key or value must hold.")] = None,
    status: Annotated[str, Option(metavar="S", help="active, candidate, revoked, archived or all.")] = "active",
    scope: shared.Selector = None,
    as_of: shared.AsOf = None,
    known_at: shared.KnownAt = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    json: Json = False,
) -> None:
    """List entries, the active ones by default.

    \b
    Examples:
      acmctl memory list staging
      acmctl memory list --status revoked
    """
    words = " ".join(text or ())
    entries = Ledger(ledger, policy, scope).list(status, text=words, as_of=as_of, known_at=known_at)
    if json:
        return shared.print_json(entries)
    if not entries:
        return say(f"No {'' if status == 'all' else status + ' '}entries{f' hold {words!r}' if words else ''}.")
    columns: dict[str, list[str]] = {
        "id": [entry.id for entry in entries],
        "key": [_shown_key(entry) for entry in entries],
        "value": [entry.value for entry in entries],
        "kind": [entry.kind for entry in entries],
        "source": [entry.source for entry in entries],
        "scope": [format_scope(entry.scope) for entry in entries],
        "confirmed": [f"{entry.confirmed_at:%Y-%m-%d}" for entry in entries],
    }
    if status.lower() != "active":
        columns["status"] = [e.status if e.status == "active" else f"{e.status} ({e.why})" for e in entries]
    return _print_columns(columns)


def history(
    target: shared.Target,
    scope: shared.Selector = None,
    as_of: shared.AsOf = None,
    known_at: shared.KnownAt = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    json: Json = False,
) -> None:
    """Every value that a key has had, and why it changed.

    \b
    Example:
      acmctl memory history repo.default_branch
    """
    changes = Ledger(ledger, policy, scope).history(target, as_of=as_of, known_at=known_at)
    if json:
        return shared.print_json(changes)
    return _print_columns(
        {
            "when": [f"{change.at:%Y-%m-%d %H:%M}" for change in changes],
            "id": [change.id for change in changes],
            "value": [change.value for change in changes],
            "status": [change.status for change in changes],
            "why": [change.why for change in changes],
            "evidence": ["" if change.cause.type == "replacement" else cite(change.evidence) for change in changes],
        }
    )


def retrieve(
    query: Annotated[str | None, Argument(metavar="[QUERY]", help="Words to search for, in any language.")] = None,
    key: Annotated[str | None, Option(metavar="GLOB", help="Only these keys, such as 'repo.*'.")] = None,
    kind: shared.KindFilter = None,
    budget: shared.Budget = None,
    limit: Annotated[int | None, Option(metavar="N", help="The most entries.")] = None,
    hops: Annotated[int, Option(metavar="N", help="Follow values to the entries that they name, up to N times.")] = 0,
    explain: Annotated[bool, Option("--explain", help="Say why each entry is in or out.")] = False,
    scope: shared.Caller = None,
    as_of: shared.AsOf = None,
    known_at: shared.KnownAt = None,
    ledger: shared.LedgerOption = None,
    policy: PolicyOption = None,
    json: Json = False,
) -> None:
    """Print the active entries that you may see, ready for a prompt.

    \b
    Examples:
      acmctl memory retrieve "staging database" --budget 500
      acmctl memory retrieve --key 'repo.*' --json
      acmctl memory retrieve --key db.primary --hops 2 --explain
    """
    memory = Ledger(ledger, policy, scope)
    require_ledger(memory)  # on the command line, a missing one is more often a wrong path
    found = memory.retrieve(
        query,
        key=key,
        kind=kind,
        budget=budget,
        limit=limit,
        hops=hops,
        explain=explain,
        as_of=as_of,
        known_at=known_at,
    )
    told = found.explanations
    if json and explain:
        shared.print_json({**one.entry.to_json(), "retrieved": one.retrieved, "reason": one.reason} for one in told)
    elif json:
        shared.print_json(found)
    elif explain:
        _print_columns(
            {
                "": ["in" if one.retrieved else "out" for one in told],
                "id": [one.entry.id for one in told],
                "entry": [shared.format_statement(one.entry.key, one.entry.value) for one in told],
                "reason": [one.reason for one in told],
            }
        )
    elif found.text:
        print(found.text)
    if found.left_out and (json or not found.text):
        say(f"{found.left_out:,} {'more' if found.counted_all else 'or more'} left out for lack of room.")


def cite(evidence: Evidence | None) -> str:
    """Return the evidence as `FILE SEGMENT: QUOTE`, with the parts that it has."""
    if not evidence:
        return ""
    place = " ".join(filter(None, [evidence.file, evidence.segment]))
    return ": ".join(filter(None, [place, evidence.quote]))


def _shown_key(entry: Entry) -> str:
    """Return the entry's key, or an empty string if it is only a hash."""
    return "" if is_unkeyed(entry.key) else entry.key


def _print_columns(columns: dict[str, list[str]]) -> None:
    """Print a table from its columns, which are given by heading."""
    from acmctl.cli.tables import print_table

    print_table(list(columns), zip(*columns.values(), strict=True))
