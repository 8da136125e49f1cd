"""What each request cost and lacked, and the sums over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, takewhile
from operator import eq
from time import perf_counter
from typing import Literal

from acmctl.analysis.replay.calls import ModelCall
from acmctl.analysis.replay.client import RecordedClient
from acmctl.analysis.replay.prices import Price
from acmctl.analysis.replay.senders import Sender, SentText


@dataclass(frozen=True)
class ReplayedRequest:
    """The size and cost of one request in a replay, and what it lacked that the agent went on to use."""

    trace: str
    episode: int
    number: int
    """This and `episode` count from 1."""
    tokens: int
    cached: int
    cost: float
    """In tokens at the plain input price."""
    dollars: float | None
    compacted: bool
    """It does not begin with the whole of the request before it, or is a first request that was cut."""
    seconds: float
    quotes: bool
    """The next action quoted something from the history."""
    quoted_dropped: tuple[str, ...]
    repeated_failures: int
    over_budget: bool
    time: datetime | None = None
    key: str = ""
    """It is the same in every fork of a client's session, and empty for other traces."""


@dataclass(frozen=True)
class Totals:
    """The sums and averages over all the requests of one `ReplayRow`."""

    requests: int
    tokens_per_step: int
    cost_per_step: int
    dollars_per_step: float | None
    """None unless every model has a price."""
    cache_hit: float
    compactions: int
    ms_per_step: float
    over_budget: int
    quoting_steps: int
    quoted_dropped: int | None
    repeated_failures: int | None
    """These two are None where the client compacted, since what its summaries lost is not measured."""


@dataclass(frozen=True)
class ReplayRow:
    """One way of handling the history, over all the traces."""

    method: Literal["none", "window", "stable", "plugin"]
    budget: int | None = None
    policy: str | None = None
    requests: list[ReplayedRequest] = field(default_factory=list, repr=False)
    on_top: bool = False
    """The budget is room on top of the system text and tool schemas."""
    at_least: int | None = None
    """The limit is never lower than this, as under the proxy's default."""
    at: int | None = None
    """The size of the context at which the plugin compacts."""
    dollars: float | None = None
    """What all the sessions would have cost this way. It is None if no model has a price."""
    saved: float | None = None
    """The share of the first row's `dollars` that this way saves."""

    @property
    def shown_budget(self) -> str:
        """Return the budget as a table shows it, such as `default`, `+48,000` or `32,000 at 150,000`."""
        if self.at_least:
            return "default"
        size = f"{'+' * self.on_top}{self.budget:,}" if self.budget else ""
        return f"{size} at {self.at:,}" if self.at else size

    @property
    def label(self) -> str:
        """Return the method's name as a table shows it, such as `sliding window`."""
        if self.policy:
            return f"{'plugin' if self.at else 'acmctl'}, {self.policy}"
        if self.method == "window":
            return "sliding window"
        return "client's compaction" if any(request.compacted for request in self.requests) else "no compaction"

    @property
    def way(self) -> str:
        """Return the row's name in terms of what a user would run, such as `with the proxy`."""
        if not self.policy:
            return "as recorded" if self.method == "none" else self.label
        policy = "" if self.policy == "default" else f", policy {self.policy}"
        if self.at:
            return f"with the plugin, to {self.budget:,} at {self.at:,}{policy}"
        return f"with the proxy{'' if self.at_least else f' at {self.shown_budget}'}{policy}"

    @property
    def totals(self) -> Totals:
        """Return the sums and averages over this row's requests."""
        requests, steps = self.requests, len(self.requests) or 1
        tokens = sum(request.tokens for request in requests)
        dollars = [request.dollars for request in requests if request.dollars is not None]
        measured = self.method != "none" or not any(request.compacted for request in requests)
        return Totals(
            requests=len(requests),
            tokens_per_step=round(tokens / steps),
            cost_per_step=round(sum(request.cost for request in requests) / steps),
            dollars_per_step=round(sum(dollars) / steps, 6) if len(dollars) == steps else None,
            cache_hit=round(sum(request.cached for request in requests) / (tokens or 1), 4),
            compactions=sum(request.compacted for request in requests),
            ms_per_step=round(1000 * sum(request.seconds for request in requests) / steps, 1),
            over_budget=sum(request.over_budget for request in requests),
            quoting_steps=sum(request.quotes for request in requests),
            quoted_dropped=sum(bool(request.quoted_dropped) for request in requests) if measured else None,
            repeated_failures=sum(request.repeated_failures for request in requests) if measured else None,
        )


@dataclass(frozen=True)
class Conversation:
    """What all the ways of handling one episode's history share."""

    trace: str
    episode: int
    pieces: list[SentText]
    """The whole history."""
    calls: Sequence[ModelCall]
    times: Sequence[datetime | None]
    """When each call was made."""
    keys: Sequence[str]
    client: RecordedClient
    price: Callable[[int, datetime | None], Price]
    """A function that returns the price of a prompt with that many tokens, at that time."""


def measure_requests(conversation: Conversation, send: Sender, budget: int | None) -> Iterator[ReplayedRequest]:
    """Yield the size, cost and losses of each request, when `send` chooses which history it carries.

    With no budget the requests are the recorded ones, so they are taken to lack nothing.
    """
    pieces, client = conversation.pieces, conversation.client
    sums = [0, *accumulate(piece.tokens for piece in pieces)]
    before: list[SentText] | None = None
    end = 0
    used: datetime | None = None
    for number, (call, time) in enumerate(zip(conversation.calls, conversation.times, strict=True), 1):
        started = perf_counter()
        sent = send(call.end)
        seconds = perf_counter() - started
        if sent is None and before is None:
            tokens, cached, whole, compacted = sums[call.end], sums[end], True, False
        else:
            new, old = pieces[: call.end] if sent is None else sent, pieces[:end] if before is None else before
            shared = sum(takewhile(bool, map(eq, new, old)))
            tokens, cached = sum(piece.tokens for piece in new), sum(piece.tokens for piece in new[:shared])
            whole = len(new) == call.end and all(piece.tokens == piece.segment.tokens for piece in new)
            compacted = shared < len(old) if old else not whole
        tokens, cached = tokens + client.prefix, cached + client.prefix if number > 1 else client.warm
        price = conversation.price(tokens, time)
        price = price.for_an_hour() if client.hourly else price
        cached = 0 if cached < price.smallest or price.expires_between(used, time) else cached
        whole = whole or budget is None
        cost = price.read * cached + price.write * (tokens - cached) if tokens >= price.smallest else tokens
        seen = "" if whole or not call.quotes else "\n".join(piece.text for piece in sent or ())
        lacking = [] if whole else [r for r in call.failures if all(piece.segment is not r for piece in sent or ())]
        yield ReplayedRequest(
            trace=conversation.trace,
            episode=conversation.episode,
            number=number,
            tokens=tokens,
            cached=cached,
            cost=cost,
            dollars=None if price.input is None else cost * price.input / 1e6,
            compacted=compacted,
            seconds=seconds,
            quotes=bool(call.quotes),
            quoted_dropped=() if whole else tuple(sorted(quote for quote in call.quotes if quote not in seen)),
            repeated_failures=len(lacking),
            over_budget=budget is not None and tokens > budget,
            time=time,
            key=conversation.keys[number - 1],
        )
        before, end, used = sent, call.end, time or used
