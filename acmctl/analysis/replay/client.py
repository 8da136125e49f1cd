"""What a session's recorded usage reveals about the client that sent it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from acmctl.trace.containers import Episode
from acmctl.trace.formats.tree import SUPERSEDED
from acmctl.trace.formats.usage import Usage


class Restart(NamedTuple):
    """The client compacted, and from then on sent `tokens` in place of the first `start` segments."""

    start: int
    tokens: int


@dataclass(frozen=True)
class RecordedClient:
    prefix: int = 0
    """Tokens that it sends before the history and that the trace does not hold: its system prompt and tools."""
    warm: int = 0
    """How many of those were in the cache when the session began."""
    hourly: bool = False
    """It mostly asks for the one-hour cache."""
    restarts: Sequence[Restart] = ()


def client_of(episode: Episode, usages: Sequence[Usage], resumed: Sequence[int] = ()) -> RecordedClient:
    """`usages` are the main agent's, and the episode has been counted.

    `resumed` has the numbers of records after which the client went on from a session that acmctl had compacted.
    """
    if not usages:
        return RecordedClient()
    summaries = [
        record.number
        for record in episode.records
        if record.is_compaction_boundary and record.drop_reason == SUPERSEDED
    ]
    summaries = sorted([*summaries, *resumed])
    opening = _unseen(episode, usages, -1, summaries[0] if summaries else None)
    prefix = opening.tokens if opening else 0
    parts = (_unseen(episode, usages, *part) for part in zip(summaries, [*summaries[1:], None], strict=False))
    return RecordedClient(
        prefix,
        min(prefix, usages[0].cache_read),
        2 * sum(usage.cache_write_1h for usage in usages) > sum(usage.cache_write for usage in usages),
        [Restart(part.start, max(part.tokens - prefix, 0)) for part in parts if part],
    )


def _unseen(episode: Episode, usages: Sequence[Usage], after: int, before: int | None) -> Restart | None:
    """How much larger the first request between two records was than what the trace holds from there on."""

    def within(number: int) -> bool:
        return after < number and (before is None or number < before)

    usage = next((usage for usage in usages if within(usage.record.number)), None)
    replies = [s.segments[0] for s in episode.thread.steps if within(s.segments[0].record.number)]
    if not (usage and replies):
        return None
    # Some clients log the usage before the reply, and some after.
    reply = next((reply for reply in reversed(replies) if reply.record.number <= usage.record.number), replies[0])
    seen = [segment for segment in episode.thread.segments[: reply.index] if segment.record.number > after]
    return Restart(reply.index - len(seen), max(usage.prompt - sum(segment.tokens for segment in seen), 0))
