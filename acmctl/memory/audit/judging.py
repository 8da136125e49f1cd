"""Asking a judge about pairs of entries, and recording its verdicts."""

import warnings
from collections.abc import Iterable
from datetime import datetime

from acmctl.base.errors import LedgerWarning
from acmctl.base.times import TICK, now
from acmctl.memory.audit.contradictions import as_memories, entries_of
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import EventStore
from acmctl.memory.writes import command_event
from acmctl.scanning.contradictions import questions_for
from acmctl.scanning.judges.protocol import NamedJudge, TextPair, Verdict
from acmctl.scanning.judges.verdicts import OnProgress, verdicts

EntryPair = tuple[Entry, Entry]
"""The older, then the newer."""


def unasked_pairs(entries: list[Entry], events: Iterable[Event], judge: NamedJudge) -> list[tuple[EntryPair, TextPair]]:
    """Return the pairs worth asking about, without those that this judge has answered or that any has found to clash.

    `entries` come oldest first. What `rules` finds in rules files is left out too, since every audit reports that.
    """
    known = {
        frozenset([event.entry, event.newer])
        for event in events
        if event.type == "verdict" and (event.contradicts or event.actor == judge.name)
    }
    by_id = {entry.id: entry for entry in entries}
    pairs = []
    for question in questions_for([as_memories(entries)], judge, lambda text: warnings.warn(text, LedgerWarning, 2)):
        older, newer = entries_of(question, by_id)
        is_reported = judge.name == "rules" and older.rules_files and newer.rules_files
        is_known = {older.id, newer.id} in known or newer.id in older.conflicts_with
        if older is not newer and not is_reported and not is_known:
            pairs.append(((older, newer), question.texts))
    return pairs


def record_verdicts(
    store: EventStore,
    pairs: list[tuple[EntryPair, TextPair]],
    judge: NamedJudge,
    progress: OnProgress | None,
    dry_run: bool,
) -> list[Event]:
    """Ask the judge about each pair, record its verdicts and return them.

    The ledger is not locked meanwhile. Verdicts that came before a failure or an interruption are recorded too.
    """
    events: list[Event] = []
    try:
        answers = verdicts(judge, [texts for _, texts in pairs], progress)
        for (pair, _), verdict in zip(pairs, answers, strict=True):
            if verdict.contradicts or judge.name != "rules":  # its silence is no opinion, and costs nothing again
                events.append(_verdict_event(pair, verdict, judge.name))
    finally:
        if events and not dry_run:
            _append(store, events)
    return events


def _append(store: EventStore, events: list[Event]) -> None:
    """Append the verdicts, except those about an entry that was purged while the judge was working."""
    with store.writing() as index:
        named = {tags.of_name(name) for event in events for name in (event.entry, event.newer) if name}
        held = {event.names[0] for event in index.events(named) if event.value is not None}
        store.append(index, [event for event in events if {event.entry, event.newer} <= held])


def _verdict_event(pair: EntryPair, verdict: Verdict, judge: str) -> Event:
    """Return the ledger event for the judge's verdict on a pair."""
    older, newer = pair
    return command_event(
        _time_after(pair),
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


def _time_after(pair: EntryPair) -> datetime:
    """Return the current time, or a later one if another machine's clock has dated either entry ahead."""
    return max(now(), *(entry.confirmed_at + TICK for entry in pair))
