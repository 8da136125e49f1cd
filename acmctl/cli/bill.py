"""How `acmctl inspect --since` shows a bill."""

from collections.abc import Sequence

from acmctl import Bill, Spending
from acmctl.base.units import money, plural
from acmctl.cli.tables import Cell, Money, Percentage, print_table
from acmctl.cli.terminal import one_line, print_row, say, styled


def print_bill(bill: Bill, json: bool) -> None:
    """Print a bill's total and its tables by day, project and model, or the same as JSON Lines."""
    groups = {"day": bill.days, "project": bill.projects, "model": bill.models}
    if json:
        for kind, rows in {"bill": (bill.total,), "subagents": (bill.subagents,), **groups}.items():
            for row in rows:
                print_row({"type": kind, **vars(row)})
    else:
        _print_total(bill)
        for noun, rows in groups.items():
            _print_group(noun, rows)
    note_unpriced([row.name for row in bill.models if row.dollars is None])


def note_unpriced(models: Sequence[str | None]) -> None:
    """Tell the user which models have no price, if any, and so are missing from the dollars."""
    if names := ", ".join(sorted({model or "an unnamed model" for model in models})):
        say(one_line(f"note: dollars leave out what has no price: {names}; --prices sets one"))


def _print_total(bill: Bill) -> None:
    """Print the bill's total, and how much of it went on context read again and on subagents."""
    total, requests = bill.total, plural(bill.total.requests, "request")
    if not total.dollars:
        share = total.reread_tokens / (total.input_tokens or 1)
        print(f"{plural(total.input_tokens, 'input token')} in {requests}; {share:.0%} was context read again.")
        return
    again, subagents = total.reread_dollars or 0, bill.subagents.dollars
    print(f"{styled(money(total.dollars), 'bold')} for {requests}, at list prices.")
    print(f"{money(again)} of that ({again / total.dollars:.0%}) was the same context read again.")
    if subagents:
        print(f"{money(subagents)} ({subagents / total.dollars:.0%}) was spent by subagents.")


def _print_group(noun: str, rows: Sequence[Spending]) -> None:
    """Print one table of spending, by the day, project or model that `noun` names."""
    whole = sum(row.dollars or 0 for row in rows)
    lines: list[list[Cell]] = [
        [
            *(row.name or "(unknown)", row.requests, row.input_tokens, row.output_tokens),
            *(None if dollars is None else Money(dollars) for dollars in (row.dollars, row.reread_dollars)),
            None if row.dollars is None else Percentage(row.dollars, whole),
        ]
        for row in rows
    ]
    print_table([noun, "requests", "input", "output", "cost", "read again", "share"], lines, f"By {noun}")
