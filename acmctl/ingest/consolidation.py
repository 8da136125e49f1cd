"""Consolidation: a judge reads the exchanges in order, and each of its answers is recorded before the next prompt."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from acmctl.base import bm25
from acmctl.base.times import now
from acmctl.base.tokens import tokenizer_for
from acmctl.base.units import plural
from acmctl.base.words import query_terms, spaced_terms
from acmctl.ingest.exchanges import ShownExchange
from acmctl.ingest.observations import PLACES_PER_RECORD
from acmctl.ingest.proposals import Proposer, Quoted, entry_fields
from acmctl.ingest.repeats import purged_among
from acmctl.memory.entries import Entry
from acmctl.memory.events import Event, Quote, Scope, clean_key, prepare_event
from acmctl.memory.marks import owner_mark
from acmctl.memory.quotes import PurgedQuotes
from acmctl.memory.scopes import format_scope
from acmctl.memory.state import compute_state
from acmctl.memory.storage import lookup, tags
from acmctl.memory.storage.protocol import EventStore, Index
from acmctl.memory.writes import Effect, Written, record_events
from acmctl.policy.memory import MemoryPolicy
from acmctl.scanning.judges.protocol import JudgeError

EXCHANGE_TOKENS, ENTRY_TOKENS = 16_000, 6_000  # in one prompt
_FRAME_TOKENS = 25  # of the JSON around an exchange or an entry


@dataclass
class Consolidation:
    """One run of a judge over exchanges. The ledger is unlocked while the judge works."""

    store: EventStore
    policy: MemoryPolicy
    proposer: Proposer
    dry_run: bool
    unwritten: list[Event] = field(default_factory=list)
    """In a dry run, the events that the ledger would hold by now."""

    def run(
        self, exchanges: Sequence[ShownExchange], earlier: Written, progress: Callable[[int, int], None] | None
    ) -> Written:
        """Judge the exchanges that no judge has read. Return the effects together with the `earlier` ones."""
        batches = list(_batches(self._unread(exchanges)))
        effects, count = {effect.entry.id: effect for effect in earlier.effects}, earlier.events
        for done, batch in enumerate(batches):
            if progress:
                progress(done, len(batches))
            try:
                events = self._judge(batch)
            except JudgeError as error:
                kept = f" It had answered {done} of {plural(len(batches), 'prompt')}, and the next run carries on."
                raise type(error)(f"{error}{kept if done and not self.dry_run else ''}") from error
            for effect in self._record(events, batch).effects:
                effects[effect.entry.id] = Effect(effect.entry, effects.get(effect.entry.id, effect).before)
            count += len(events)
        if progress and batches:
            progress(len(batches), len(batches))
        return Written(list(effects.values()), count)

    def _unread(self, exchanges: Sequence[ShownExchange]) -> list[ShownExchange]:
        """Return the oldest copy of each exchange that the ledger does not know, oldest first."""
        with self.store.writing(dry_run=True) as index:
            read = lookup.stored_ids(index, (exchange.id for exchange in exchanges))
            exchanges = _not_purged([exchange for exchange in exchanges if exchange.id not in read], index)
        unread: dict[str, ShownExchange] = {}
        for exchange in sorted(exchanges, key=lambda exchange: exchange.at):
            unread.setdefault(exchange.id, exchange)
        return list(unread.values())

    def _judge(self, batch: list[ShownExchange]) -> list[Event]:
        """Return the events of the judge's statements on exchanges of one scope."""
        scope = batch[0].scope
        with self.store.writing(dry_run=True) as index:
            held = lookup.related_events(index, self.policy, [tags.of_exact_scope(scope)])
        held = list({event.id: event for event in [*self.unwritten, *held]}.values())
        proposals = self.proposer.propose(batch, _nearest_entries(self._live_entries(held, scope), batch))
        events: list[Event] = []
        for number, quoted in enumerate(sorted(proposals, key=lambda quoted: quoted.proposal.exchange)):
            keys = {self.policy.canonical(_tidy_key(key)) for key in (quoted.proposal.key, *quoted.proposal.replaces)}
            history = [event for event in [*held, *events] if self.policy.canonical(event.key) in keys]
            events += self._statement_events(quoted, number, self._live_entries(history, scope))
        return events

    def _live_entries(self, events: list[Event], scope: Scope) -> list[Entry]:
        """Return the entries of exactly this scope that are active or candidates."""
        entries = compute_state(events, self.policy, now()).entries
        return [entry for entry in entries if entry.scope == scope and entry.status in ("active", "candidate")]

    def _statement_events(self, quoted: Quoted, number: int, rivals: list[Entry]) -> Iterator[Event]:
        """Return the events of one statement. `rivals` are the entries of its key and of those that it replaces."""
        proposal, exchange, key = quoted.proposal, quoted.exchange, _tidy_key(quoted.proposal.key)
        value = " ".join(proposal.statement.split())
        rivals = [entry for entry in rivals if (entry.key, entry.value) != (key, value)]
        # It follows what the built-in rules found in the exchange, and the judge's earlier statements.
        place = exchange.messages[-1].place + min(PLACES_PER_RECORD // 2 + number, PLACES_PER_RECORD - 1)
        common: dict[str, Any] = {
            "at": exchange.at,
            "place": place,
            "scope": exchange.scope,
            "source": "user" if quoted.by_user else "agent_inference",
            "evidence": Quote(quoted.quote, exchange.file, quoted.message.segment),
            "actor": self.proposer.name,
        }
        statement = Event(
            type="observe",
            key=key,
            value=value,
            kind="preference" if exchange.by_customer and proposal.kind == "constraint" else proposal.kind,
            weak=exchange.by_customer and any(entry.kind == "constraint" for entry in rivals),
            supersedes=tuple(entry.id for entry in rivals if entry.key != key),
            **common,
        )
        yield prepare_event(statement, exchange.id)
        if not quoted.by_user:
            for entry in (entry for entry in rivals if _is_ended_by_report(entry, quoted)):
                reason = "the agent reported a change"
                yield prepare_event(
                    Event(type="gone", key=entry.key, entry=entry.id, reason=reason, **common), exchange.id
                )

    def _record(self, events: list[Event], batch: list[ShownExchange]) -> Written:
        """Write the events, and a `judged` event for each exchange, in one batch. Return the effects."""
        actor = self.proposer.name
        marks = [Event(type="judged", id=one.id, at=one.at, scope=one.scope, actor=actor) for one in batch]
        with self.store.writing(self.dry_run) as index:
            if lookup.stored_ids(index, (mark.id for mark in marks)):
                raise JudgeError("another ingest is judging the same sessions. Let it finish, and run this one again.")
            if len(_not_purged(batch, index)) < len(batch):
                raise JudgeError("something was purged while the judge was reading it. Run this ingest again.")
            purged = {event.id for event in purged_among(events, set(), index, self.policy)}
            events = [event for event in events if event.id not in purged]
            written = record_events(self.store, index, self.policy, [*self.unwritten, *events, *marks], self.dry_run)
        if self.dry_run:
            self.unwritten += events
        return written


def _not_purged(exchanges: Sequence[ShownExchange], index: Index) -> list[ShownExchange]:
    """Return the exchanges that hold no purged quote, which a judge could record again in other words.

    A customer's exchanges are judged by that customer's purges alone, since others may well have said the same.
    """
    purged = cache(lambda tag: PurgedQuotes(index.events({tag})))

    def is_purged(one: ShownExchange) -> bool:
        """Return True if a purge covers text in the exchange."""
        tag = tags.of_mark(owner_mark(one.scope)) if one.by_customer else tags.ANY_MARK
        return purged(tag).are_in(one.text, one.at if one.is_dated else None, one.file)

    return [exchange for exchange in exchanges if not is_purged(exchange)]


def _is_ended_by_report(entry: Entry, report: Quoted) -> bool:
    """Return True if an inference takes an entry out of use.

    An agent that has just worked on something knows that a fact about it is out of date, though what it says instead
    waits for review. It has no such say over the user's rules and preferences, or over what a file or a store states.
    """
    if entry.rules_files or entry.aliases or entry.source == "system":
        return False
    if entry.source == "agent_inference":
        return True
    return entry.kind in ("fact", "lesson") and report.exchange.used_tools and report.message.voice == "assistant"


def _tidy_key(key: str) -> str:
    """Return a key that the judge proposed, on one line and as the ledger stores it."""
    return clean_key(" ".join(key.split()))


def _batches(exchanges: list[ShownExchange]) -> Iterator[list[ShownExchange]]:
    """Return the exchanges of each prompt. No prompt holds those of two scopes."""
    by_scope = defaultdict(list)
    for exchange in exchanges:
        by_scope[format_scope(exchange.scope)].append(exchange)
    for some in by_scope.values():
        batch: list[ShownExchange] = []
        used = 0
        for exchange, tokens in zip(some, tokenizer_for().counts([one.text for one in some]), strict=True):
            if batch and used + tokens > EXCHANGE_TOKENS:
                yield batch
                batch, used = [], 0
            batch.append(exchange)
            used += tokens + _FRAME_TOKENS
        yield batch


def _nearest_entries(entries: list[Entry], batch: list[ShownExchange]) -> list[Entry]:
    """Return the entries that fit in a prompt, by key. Those that best match any one exchange are taken first."""
    shown = [f"{fields['key']} {fields['statement']}" for fields in map(entry_fields, entries)]
    texts = [spaced_terms(text) for text in shown]
    everything = "\n".join(texts)
    nearness = [0.0] * len(entries)
    for exchange in batch:
        holders = {term: min(everything.count(term), len(texts)) for term in query_terms(exchange.text)}
        scores = bm25.scores(texts, {term: bm25.rarity(count, len(texts)) for term, count in holders.items() if count})
        best = max(scores, default=0) or 1
        nearness = [max(so_far, score / best) for so_far, score in zip(nearness, scores, strict=True)]
    chosen, room = [], ENTRY_TOKENS
    for number in sorted(range(len(entries)), key=lambda number: -nearness[number]):
        if (room := room - tokenizer_for().count(shown[number]) - _FRAME_TOKENS // 2) < 0:
            break
        chosen.append(entries[number])
    return sorted(chosen, key=lambda entry: (entry.key, entry.value))
