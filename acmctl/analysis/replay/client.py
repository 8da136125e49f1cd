"""What a session's recorded usage reveals about the client that sent it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from acmctl.trace.containers import Episode
from acmctl.trace.formats.usage import Usage


class Restart(NamedTuple):
    """The client compacted, and from then on sent `tokens` in place of the first `start` segments."""

    start: int
    tokens: int


@dataclass(frozen=True)
class RecordedClient:
    """What a client added to each request and when it compacted, as worked out from the recorded usage."""

    prefix: int = 0
    """Tokens that it sends before the history and that the trace does not hold: its system prompt and tools."""
    warm: int = 0
    """How many of those were in the cache when the session began."""
    hourly: bool = False
    """It mostly asks for the one-hour cache."""
    restarts: Sequence[Restart] = ()


def client_of(episode: Episode, usages: Sequence[Usage], resumed: Sequence[int] = ()) -> RecordedClient:
    """Return what the main agent's `usages` reveal about the client. The episode's tokens must be counted already.

    `resumed` has the numbers of records after which the client went on from a session that acmctl had compacted.
    """
    if not usages:
        return RecordedClient()
    summaries = [record.number for record in episode.records if record.is_compaction_boundary and record.is_superseded]
    summaries = sorted([*summaries, *resumed])
    opening = _unlogged_tokens(episode, usages, -1, summaries[0] if summaries else None)
    prefix = opening.tokens if opening else 0
    parts = (_unlogged_tokens(episode, usages, *part) for part in zip(summaries, [*summaries[1:], None], strict=False))
    return RecordedClient(
        prefix,
        min(prefix, usages[0].cache_read),
        2 * sum(usage.cache_write_1h for usage in usages) > sum(usage.cache_write for usage in usages),
        [Restart(part.start, max(part.tokens - prefix, 0)) for part in parts if part],
    )


def _unlogged_tokens(episode: Episode, usages: Sequence[Usage], after: int, before: int | None) -> Restart | None:
    """Return where the history starts after record `after`, and how many tokens its first request had beyond it.

    Those are the tokens that the client sent but did not log. The result is None if no request was recorded between the
    records numbered `after` and `before`.
    """

    def within(number: int) -> bool:
        """Return True if the number lies strictly between `after` and `before`, which may be open."""
        return after < number and (before is None or number < before)

    usage = next((usage for usage in usages if within(usage.record.number)), None)
    replies = [s.segments[0] for s in episode.thread.steps if within(s.segments[0].record.number)]
    if not (usage and replies):
        return None
    # Some clients log the usage before the reply, and some after.
    reply = next((reply for reply in reversed(replies) if reply.record.number <= usage.record.number), replies[0])
    seen = [segment for segment in episode.thread.segments[: reply.index] if segment.record.number > after]
    return Restart(reply.index - len(seen), max(usage.prompt - sum(segment.tokens for segment in seen), 0))
