"""Replays recorded sessions request by request: in stable mode, with a sliding window, and with no compaction."""

from collections.abc import Iterable, Mapping, Sequence

from acmctl.analysis.replay.calls import find_calls
from acmctl.analysis.replay.figures import Replayed, ReplayedRequest, Totals, measure
from acmctl.analysis.replay.prices import Prices
from acmctl.analysis.replay.senders import Sender, Stable, everything, sliding
from acmctl.base.tokens import tokenizer_for
from acmctl.compaction.planning.planner import Settings
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.reader import ParsedTrace

__all__ = ["Prices", "Replayed", "ReplayedRequest", "Totals", "replay"]


def replay(
    traces: Iterable[ParsedTrace],
    budgets: Sequence[int],
    policies: Mapping[str, CompactPolicy],
    prices: Prices | None = None,
    tokenizer: str = "auto",
) -> list[Replayed]:
    """No compaction, then for each budget the window and each policy. Every episode starts with an empty cache."""
    prices, rows = prices or Prices(), [Replayed("none")]
    for budget in budgets:
        rows += [Replayed("window", budget), *(Replayed("stable", budget, name) for name in policies)]
    for trace in traces:
        counter = tokenizer_for(tokenizer, trace.model)
        trace.count(counter)
        for number, episode in enumerate(trace.episodes, 1):
            calls, price = find_calls(episode.thread), prices.of(episode.model or trace.model)
            for row in rows:
                send: Sender
                if row.budget is None or episode.remote:
                    send = everything(episode)
                elif row.policy is None:
                    send = sliding(episode, row.budget)
                else:
                    send = Stable(episode, Settings(row.budget, policies[row.policy], counter, stable=True))
                row.requests += measure(trace.name, number, calls, send, price)
    return rows
