"""Replays recorded sessions request by request: in stable mode, with a sliding window, and with no compaction."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import takewhile

from acmctl.analysis.replay.calls import find_calls
from acmctl.analysis.replay.client import client_of
from acmctl.analysis.replay.figures import Conversation, ReplayedRequest, ReplayRow, Totals, measure
from acmctl.analysis.replay.prices import Prices
from acmctl.analysis.replay.senders import Sender, Stable, as_recorded, everything, sliding, whole
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import parse_budget
from acmctl.compaction.planning.settings import Settings
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats.usage import recorded_usage, time_of
from acmctl.trace.model import INSTRUCTIONS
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
    budgets: Sequence[int | str],
    policies: Mapping[str, CompactPolicy],
    prices: Prices | None = None,
    tokenizer: str = "auto",
    text_only: bool = False,
) -> list[ReplayRow]:
    """No compaction, then for each budget the window and each policy.

    `text_only` leaves out what recorded usage and times tell: the client's prefix and compactions, and expired caches.
    """
    prices, rows = prices or Prices(), [ReplayRow("none")]
    for budget in budgets:
        fixed, room = parse_budget(str(budget))
        new_row = partial(ReplayRow, budget=fixed or room, on_top=bool(room))
        rows += [new_row("window"), *(new_row("stable", policy=name) for name in policies)]
    for trace in traces:
        counter = tokenizer_for(tokenizer, trace.model)
        trace.count(counter)
        for number, episode in enumerate(trace.episodes, 1):
            calls, segments = find_calls(episode.thread), episode.thread.segments
            usages = [] if text_only else recorded_usage(episode, trace.format)
            client = client_of(episode, [usage for usage in usages if not usage.subagent])
            times = [None if text_only else time_of(segments[call.end - 1].record) for call in calls]
            price = partial(prices.of, episode.model or trace.model)
            conversation = Conversation(trace.name, number, whole(episode), calls, times, client, price)
            opening = takewhile(lambda segment: not segment.by_agent, segments)
            preamble = client.prefix + sum(s.tokens for s in opening if s.kind == "schemas" or s.kind in INSTRUCTIONS)
            for row in rows:
                limit = row.budget and row.budget + preamble * row.on_top
                send: Sender
                if limit is None:
                    send = as_recorded(episode, client.restarts)
                elif episode.remote or (room := limit - client.prefix) <= 0:
                    send = everything
                elif row.policy is None:
                    send = sliding(episode, room)
                else:
                    send = Stable(episode, Settings(room, policies[row.policy], counter, stable=True))
                row.requests.extend(measure(conversation, send, limit))
    return rows
