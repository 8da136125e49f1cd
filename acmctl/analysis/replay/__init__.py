"""Replays recorded sessions request by request: as recorded, with a sliding window, the proxy and the plugin."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import takewhile

from acmctl.analysis.replay.calls import find_calls, request_keys
from acmctl.analysis.replay.client import client_of
from acmctl.analysis.replay.figures import Conversation, ReplayedRequest, ReplayRow, Totals, measure_requests
from acmctl.analysis.replay.prices import Prices
from acmctl.analysis.replay.senders import (
    Sender,
    StableSender,
    as_recorded,
    compacting_at,
    send_everything,
    sliding_window,
    whole_history,
)
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import PROXY_BUDGET, PROXY_ROOM, parse_budget
from acmctl.compaction.planning.settings import Settings
from acmctl.policy.compact import CompactPolicy
from acmctl.trace.formats.usage import recorded_usage, time_of
from acmctl.trace.model import INSTRUCTIONS
from acmctl.trace.reader import ParsedTrace

__all__ = ["CAVEAT", "LEGEND", "Prices", "ReplayRow", "ReplayedRequest", "Totals", "replay"]

LEGEND = "cost and saved are of input alone. lost: steps that quoted dropped text. refail: dropped failures repeated."
CAVEAT = "Reading dropped text again is not priced. No model was run, so lost and refail are stand-ins for success."


def replay(
    traces: Iterable[ParsedTrace],
    budgets: Sequence[int | str] | None,
    policies: Mapping[str, CompactPolicy],
    prices: Prices | None = None,
    tokenizer: str = "auto",
    text_only: bool = False,
    plugins: Sequence[tuple[int, int]] = (),
    resumed: Sequence[int] = (),
) -> list[ReplayRow]:
    """Return the row as recorded, then for each budget the window and each policy, and then the plugin's rows.

    `budgets` is None for the proxy's default. Each of `plugins` is a budget, and the size at which to compact to it.
    `text_only` leaves out what recorded usage and times tell: the client's prefix and compactions, and expired caches.
    `resumed` is as for `client_of`.
    """
    prices, rows = prices or Prices(), [ReplayRow("none")]
    for budget in [f"+{PROXY_ROOM}"] if budgets is None else budgets:
        fixed, room = parse_budget(str(budget))
        at_least = PROXY_BUDGET if budgets is None else None
        new_row = partial(ReplayRow, budget=fixed or room, on_top=bool(room), at_least=at_least)
        rows += [new_row("window"), *(new_row("stable", policy=name) for name in policies)]
    rows += [ReplayRow("plugin", kept, name, at=at) for kept, at in plugins for name in policies]
    for trace in traces:
        counter = tokenizer_for(tokenizer, trace.model)
        trace.count(counter)
        for number, episode in enumerate(trace.episodes, 1):
            calls, segments = find_calls(episode.thread), episode.thread.segments
            usages = [] if text_only else recorded_usage(episode, trace.format)
            client = client_of(episode, [usage for usage in usages if not usage.subagent], resumed)
            times = [None if text_only else time_of(segments[call.end - 1].record) for call in calls]
            price = partial(prices.of, episode.model or trace.model)
            keys = list(request_keys(episode.thread, calls)) if trace.format.resume_command else [""] * len(calls)
            conversation = Conversation(trace.name, number, whole_history(episode), calls, times, keys, client, price)
            opening = takewhile(lambda segment: not segment.by_agent, segments)
            preamble = client.prefix + sum(s.tokens for s in opening if s.kind == "schemas" or s.kind in INSTRUCTIONS)
            for row in rows:
                limit = row.at or (row.budget and max(row.budget + preamble * row.on_top, row.at_least or 0))
                send: Sender
                if limit is None:
                    send = as_recorded(episode, client.restarts)
                elif episode.remote or (room := limit - client.prefix) <= 0:
                    send = send_everything
                elif row.policy is None:
                    send = sliding_window(episode, room)
                elif row.at and row.budget:
                    send = compacting_at(episode, Settings(row.budget, policies[row.policy], counter), room)
                else:
                    send = StableSender(episode, Settings(room, policies[row.policy], counter, stable=True))
                row.requests.extend(measure_requests(conversation, send, limit))
    return rows
