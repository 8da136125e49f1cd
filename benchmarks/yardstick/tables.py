"""Turn the sums over the sessions into Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import score

Sums = dict[str, Counter[str]]
"""The sums of each contender."""
Column = Callable[[Counter[str]], str]


def percent(part: str, whole: str) -> Column:
    return lambda total: "–" if not total[whole] else f"{100 * total[part] / total[whole]:.1f}" if total[part] else "0"


def cost(total: Counter[str]) -> str:
    return f"{score.cost(total) / total['all_requests']:,.0f}" if total["all_requests"] else "–"


KEPT = percent("needs_kept", "needs")
HAZARDS = {
    "Typed lost": percent("said_lost", "said"),
    "Unanswered": percent("unanswered", "asked"),
    "Stale code": percent("stale_code", "requests"),
    "Cut calls": percent("cut_calls", "requests"),
}
LOSSES = {
    "Starved": percent("step_lost", "step"),
    "Blind edits": percent("edit_lost", "edit"),
    "Checks kept": percent("check_sent", "check"),
    "Failures kept": percent("failure_sent", "failure"),
    "Plan kept": percent("plan_sent", "plan"),
}
PROMISES: dict[str, Column] = {
    "Over budget": percent("over", "requests"),
    "Invalid": percent("invalid", "requests"),
    "Marked replies": percent("marked_replies", "requests"),
    **{f"{pin.title()} lost": percent(f"{pin}_lost", pin) for pin in ("system", "request", "reply", "newest")},
    "Invented": lambda total: str(total["invented"]),
    "Touched": lambda total: str(total["touched"]),
}


def report(kept: dict[str, Sums], modes: dict[str, Sums]) -> str:
    """`kept` has the sums of each takeover run, the live one last, and `modes` those of `live` and `once`."""
    live, takeover = modes["live"], list(kept.values())[-1]
    every = {f"{name}, {mode}": total for mode, sums in modes.items() for name, total in sums.items()}
    ours = {label: total for label, total in every.items() if label.startswith("acmctl")}
    headline = {name: live[name] + takeover[name] for name in live}
    tables = {
        "README": _table(headline, {"Takeover": KEPT, **HAZARDS, "Starved": LOSSES["Starved"], "Cost": cost}),
        "Takeover": _markdown(list(kept), {name: [KEPT(sums[name]) for sums in kept.values()] for name in live}),
        "Hazards": _table(every, HAZARDS),
        "Losses": _table(every, LOSSES),
        "Promises": _table(ours, PROMISES),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in tables.items())


def _table(sums: Sums, columns: dict[str, Column]) -> str:
    return _markdown(list(columns), {name: [cell(total) for cell in columns.values()] for name, total in sums.items()})


def _markdown(head: list[str], rows: dict[str, list[str]]) -> str:
    lines = [f"| {' | '.join([label, *cells])} |" for label, cells in (("Compactor", head), *rows.items())]
    return "\n".join([lines[0], "|---|" + "--:|" * len(head), *lines[1:]])
