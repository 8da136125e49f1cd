"""Turn the sums over the sessions into Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import score

Runs = dict[str, Counter[str]]
"""The sums of each of a contender's runs."""
Column = Callable[[Counter[str]], str]


def percent(part: str, whole: str) -> Column:
    return lambda total: "–" if not total[whole] else f"{100 * total[part] / total[whole]:.1f}" if total[part] else "0"


def cost(total: Counter[str]) -> str:
    return f"{score.cost(total):,.0f}" if total["all_requests"] else "–"


KEPT = percent("needs_kept", "needs")
EQUAL_COST: dict[str, Column] = {
    "Budget": lambda total: f"{total['budget'] / 1000:g}k",
    "Cost": cost,
    "Takeover": KEPT,
    "Checks kept": percent("check_sent", "check"),
    "Failures kept": percent("failure_sent", "failure"),
    "Plan kept": percent("plan_sent", "plan"),
}
LOSSES = {
    "Over budget": percent("over", "requests"),
    "Typed lost": percent("said_lost", "said"),
    "Unanswered": percent("unanswered", "asked"),
    "Stale code": percent("stale_code", "requests"),
    "Starved": percent("step_lost", "step"),
    "Blind edits": percent("edit_lost", "edit"),
}
SERVICES = {
    "Cost": cost,
    "Value lost": percent("value_lost", "calls"),
    "Record lost": percent("record_lost", "calls"),
    "Action lost": percent("action_lost", "acted"),
    "Action unsaid": percent("action_unsaid", "acted"),
    "Broken JSON": percent("broken", "requests"),
    "Typed lost": percent("typed_lost", "typed"),
    "Over budget": percent("over", "requests"),
}
PROMISES: dict[str, Column] = {
    "Over budget": percent("over", "requests"),
    "Invalid": percent("invalid", "requests"),
    "Cut calls": percent("cut_calls", "requests"),
    "Marked replies": percent("marked_replies", "requests"),
    **{f"{pin.title()} lost": percent(f"{pin}_lost", pin) for pin in ("system", "request", "reply", "newest")},
    "Invented": lambda total: str(total["invented"]),
    "Touched": lambda total: str(total["touched"]),
}


def report(results: dict[str, Runs]) -> str:
    """Return every table, under its heading. `results` has the runs of each contender."""

    def by_mode(kind: str) -> Runs:
        found = (
            (f"{name}, {mode}", runs.get(f"{kind} {mode}"))
            for mode in ("live", "once")
            for name, runs in results.items()
        )
        return {label: total for label, total in found if total is not None}

    def once(label: str) -> str:
        titles = list(dict.fromkeys(run for runs in results.values() for run in runs if run.startswith(label)))
        rows = {name: [KEPT(runs.get(title, Counter())) for title in titles] for name, runs in results.items()}
        return markdown("Compactor", [title.removeprefix(label) for title in titles], rows)

    equal = {name: runs["equal cost"] for name, runs in results.items()}
    headline = {
        title: (EQUAL_COST | LOSSES)[title] for title in ("Budget", "Cost", "Takeover", "Typed lost", "Starved")
    }
    tables = {
        "README": _table(equal, headline),
        "Tuning set": once("Tuning set, "),
        "Summaries set": once("Summaries set, "),
        "Kept at equal cost": _table(equal, EQUAL_COST),
        "Lost at equal cost": _table(equal, LOSSES),
        "Service runs": _table(by_mode("services"), SERVICES),
        "Promises": _table(by_mode("promises"), PROMISES),
    }
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in tables.items())


def _table(sums: Runs, columns: dict[str, Column]) -> str:
    rows = {label: [cell(total) for cell in columns.values()] for label, total in sums.items()}
    return markdown("Compactor", list(columns), rows)


def markdown(corner: str, head: list[str], rows: dict[str, list[str]]) -> str:
    lines = [f"| {' | '.join([label, *cells])} |" for label, cells in ((corner, head), *rows.items())]
    return "\n".join([lines[0], "|---|" + "--:|" * len(head), *lines[1:]])
