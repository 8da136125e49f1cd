"""What identifies a piece of evidence in a conversation, which may come again with a new system prompt or trimmed.

docs/ledger-format.md gives the rules, under "What identifies evidence".
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from acmctl.ingest.observations import Occasion
from acmctl.memory.events import digest, normalised
from acmctl.signals.harness import unwrapped
from acmctl.signals.memory_block import without_memory
from acmctl.trace.containers import Episode
from acmctl.trace.formats.metadata import record_id
from acmctl.trace.jsontext import dumps
from acmctl.trace.model import Record

_FIRST_TURNS, _LAST_TURNS = 4, 12  # an event remembers the opening too, since many ways of trimming keep that


class _Turn(NamedTuple):
    """A message of the user's, or the reply to it."""

    digest: str
    by_user: bool


def find_occasions(
    episode: Episode, conversation_id: str, times: dict[int, datetime | None]
) -> Iterator[tuple[int, Occasion]]:
    """Yield the number and the occasion of each record in `times`, which has None for an undated one."""
    conversation, seen = _digest(conversation_id), Counter[str]()
    records, history = episode.all_records, object()
    turns: list[_Turn] = []
    last_exchange: tuple[str, ...] = ()
    last_spoken = max((n for n, record in enumerate(records) if record.segments), default=-1)
    last_typed = max((n for n, record in enumerate(records) if _is_typed(record)), default=-1)
    replies = [n for n, record in enumerate(records) if any(segment.kind == "reply" for segment in record.segments)]
    last_closed = max((n for n in replies if n < last_typed), default=-1)
    for place, record in enumerate(records):
        if record.number in times:
            time, before = times[record.number], tuple(turn.digest for turn in turns[-2:])
            own_id = record_id(record)
            setting = [time.timestamp()] if time else [_digest(own_id), *before]
            name = digest([conversation, _digest(_words(record)), *setting])
            seen[name] += 1
            kept = [*turns[:_FIRST_TURNS], *turns[_FIRST_TURNS:][-_LAST_TURNS:]]
            is_typed = _is_typed(record)
            yield (
                record.number,
                Occasion(
                    origin=f"{name} {seen[name]}",
                    follows=() if time else (conversation, *(turn.digest for turn in kept)),
                    answered_message=last_exchange if is_typed else _last_typed(turns),
                    is_newest=is_typed and place == last_typed,
                    is_unanswered=is_typed and place == last_spoken,
                    is_past=place < last_closed,
                    has_id=bool(own_id),
                    history=history,
                ),
            )
        if _is_typed(record):
            turns.append(_Turn(_digest(_words(record)), True))
            last_exchange = ()
        elif reply := " ".join(segment.text for segment in record.segments if segment.kind == "reply").strip():
            if turns and not turns[-1].by_user:
                turns.pop()  # the replies between tool calls are often dropped with those calls
            last_exchange = _last_typed(turns)
            turns.append(_Turn(_digest(reply), False))


def _is_typed(record: Record) -> bool:
    """Return True if the record holds text that the user typed."""
    return any(segment.kind == "user" for segment in record.segments)


def _last_typed(turns: Sequence[_Turn]) -> tuple[str, ...]:
    """Return a tuple with the digest of the user's last turn, or an empty tuple if there is none."""
    return next(((turn.digest,) for turn in reversed(turns) if turn.by_user), ())


def _words(record: Record) -> str:
    """Return what a record says, without what a harness or acmctl has added to a typed message."""
    if typed := [segment.text for segment in record.segments if segment.kind == "user"]:
        return " ".join(without_memory(unwrapped(text)) for text in typed)
    return " ".join(segment.text for segment in record.segments) or dumps(record.value)


def _digest(text: str) -> str:
    """Return a short digest of the text that ignores case and spacing."""
    return digest(normalised(text).encode(errors="replace").decode())[:12]
