"""The page for a replay: each row's figures, request by request. It holds none of the traces' text."""

from collections import defaultdict
from itertools import groupby
from statistics import fmean

from acmctl.analysis.html.page import masked, page
from acmctl.analysis.replay import ReplayRow


def replay_page(rows: list[ReplayRow], recorded: bool, caveat: str, notes: list[str]) -> bytes:
    """Return the HTML report of a replay. `recorded` says that its dollars rest on the usage that traces recorded."""
    requests = rows[0].requests
    data = {
        "notes": notes,
        "recorded": recorded,
        "caveat": caveat,
        "traces": list(dict.fromkeys(request.trace for request in requests)),
        "conversations": len({(request.trace, request.episode) for request in requests}),
        "rows": [
            {
                "name": row.label,
                "way": row.way,
                "dollars": row.dollars,
                "saved": row.saved,
                "method": row.method,
                "budget": row.shown_budget,
                "totals": vars(row.totals),
                **_chart_series(row),
            }
            for row in rows
        ],
    }
    return page("replay", masked(data))


def _chart_series(row: ReplayRow) -> dict[str, list[float]]:
    """Return a row's two chart lines: the mean tokens and total cost of the first requests, the second, and so on."""
    numbered = defaultdict(list)
    for _, requests in groupby(row.requests, lambda request: (request.trace, request.episode)):
        for number, request in enumerate(requests):
            numbered[number].append(request)
    groups = [numbered[number] for number in sorted(numbered)]
    return {
        "tokens": [round(fmean(request.tokens for request in group)) for group in groups],
        "cost": [round(sum(request.cost for request in group), 2) for group in groups],
    }
