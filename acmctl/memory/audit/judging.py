"""Asking a judge about pairs of entries, and recording its verdicts."""

import warnings
from collections.abc import Iterable
from datetime import datetime

from acmctl.base.errors import LedgerWarning
from acmctl.base.times import TICK, now
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import EventStore
from acmctl.memory.writes import command_event
from acmctl.scan.judges.protocol import NamedJudge, TextPair, Verdict
from acmctl.scan.judges.verdicts import OnProgress, verdicts
from acmctl.scan.pairs import pick_pairs

EntryPair = tuple[Entry, Entry]
"""The older, then the newer."""
_LONGEST_ASKED = 4000  # characters of one entry


def unasked_pairs(entries: list[Entry], events: Iterable[Event], judge: NamedJudge) -> list[EntryPair]:
    """The pairs worth asking about, without those that this judge has answered or that any has found to clash.

    `entries` come oldest first.
    """
    known = {
        frozenset([event.entry, event.newer])
        for event in events
        if event.type == "verdict" and (event.contradicts or event.actor == judge.name)
    }
    scopes = [(format_scope(entry.scope), entry.applies_to) for entry in entries]
    picked = pick_pairs([*map(_text, entries)], scopes, judge, lambda text: warnings.warn(text, LedgerWarning, 2))
    pairs = ((entries[one], entries[other]) for one, other in picked)
    return [(old, new) for old, new in pairs if {old.id, new.id} not in known and new.id not in old.conflicts_with]


def record_verdicts(
    store: EventStore, pairs: list[EntryPair], judge: NamedJudge, progress: OnProgress | None, dry_run: bool
) -> list[Event]:
    """Ask, with the ledger unlocked. The verdicts that came before a failure or an interruption are recorded too."""
    events: list[Event] = []
    try:
        answers = verdicts(judge, [TextPair(_text(older), _text(newer)) for older, newer in pairs], progress)
        for pair, verdict in zip(pairs, answers, strict=True):
            if verdict.contradicts or judge.name != "rules":  # its silence is no opinion, and costs nothing again
                events.append(_event(pair, verdict, judge.name))
    finally:
        if events and not dry_run:
            _append(store, events)
    return events


def _append(store: EventStore, events: list[Event]) -> None:
    """An entry may have been purged while the judge was at work, and then its verdicts must not be written."""
    with store.writing() as index:
        named = {tags.of_name(name) for event in events for name in (event.entry, event.newer) if name}
        held = {event.names[0] for event in index.events(named) if event.value is not None}
        store.append(index, [event for event in events if {event.entry, event.newer} <= held])


def _event(pair: EntryPair, verdict: Verdict, judge: str) -> Event:
    older, newer = pair
    return command_event(
        _after(pair),
        type="verdict",
        key=older.key,
        scope=older.scope,
        source="agent_inference",
        entry=older.id,
        newer=newer.id,
        contradicts=verdict.contradicts,
        reason=(verdict.contradicts and verdict.reason) or None,
        actor=judge,
    )


def _after(pair: EntryPair) -> datetime:
    """Now, or later if another machine's clock has dated an entry ahead."""
    return max(now(), *(entry.confirmed_at + TICK for entry in pair))


def _text(entry: Entry) -> str:
    return (entry.value if is_unkeyed(entry.key) else f"{entry.key}: {entry.value}")[:_LONGEST_ASKED]
