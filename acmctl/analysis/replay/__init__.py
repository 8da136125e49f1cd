"""Replays recorded sessions request by request: in stable mode, with a sliding window, and with no compaction."""

from collections.abc import Iterable, Mapping, Sequence

from acmctl.analysis.replay.calls import find_calls
from acmctl.analysis.replay.figures import ReplayedRequest, ReplayRow, Totals, measure
from acmctl.analysis.replay.prices import Prices
from acmctl.analysis.replay.senders import Sender, Stable, everything, sliding, whole
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.planning.settings import Settings
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.reader import ParsedTrace

__all__ = ["LEGEND", "Prices", "ReplayRow", "ReplayedRequest", "Totals", "replay"]

LEGEND = (
    "tokens, cost and ms are means for a step. cost is input under cache prices, in tokens at the plain input price.",
    "lost: steps whose next action quoted something dropped. "
    "refail: commands that failed again, their failure dropped.",
    "These are stand-ins for task success, not a measure of it: no model was run, and the actions are as recorded.",
)


def replay(
    traces: Iterable[ParsedTrace],
    budgets: Sequence[int],
    policies: Mapping[str, CompactPolicy],
    prices: Prices | None = None,
    tokenizer: str = "auto",
) -> list[ReplayRow]:
    """No compaction, then for each budget the window and each policy. Every episode starts with an empty cache."""
    prices, rows = prices or Prices(), [ReplayRow("none")]
    for budget in budgets:
        rows += [ReplayRow("window", budget), *(ReplayRow("stable", budget, name) for name in policies)]
    for trace in traces:
        counter = tokenizer_for(tokenizer, trace.model)
        trace.count(counter)
        for number, episode in enumerate(trace.episodes, 1):
            calls, price = find_calls(episode.thread), prices.of(episode.model or trace.model)
            pieces = whole(episode)
            for row in rows:
                send: Sender
                if row.budget is None or episode.remote:
                    send = everything
                elif row.policy is None:
                    send = sliding(episode, row.budget)
                else:
                    send = Stable(episode, Settings(row.budget, policies[row.policy], counter, stable=True))
                row.requests.extend(measure(trace.name, number, pieces, calls, send, price))
    return rows
