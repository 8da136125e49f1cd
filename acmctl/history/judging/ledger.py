"""Which passages a ledger has revoked or purged."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from acmctl.base.times import now
from acmctl.history.judging.judgement import Judgement
from acmctl.history.passages import Passage, Session
from acmctl.memory.events import Event, Quote
from acmctl.memory.quotes import (
    DISTINCT_WORDS,
    PASSAGE_KEY,
    PurgedQuotes,
    message_name,
    messages_quoted,
    pieces_of,
    words_of,
)
from acmctl.memory.scopes import repository
from acmctl.memory.storage import lookup
from acmctl.memory.storage.locations import find_ledger, open_store, policy_beside

if TYPE_CHECKING:
    from acmctl.memory.entries import Entry
    from acmctl.memory.state import State


def project_folder(folder: str | None) -> Path:
    """Return where a session ran, or the repository that held that folder. Without either, it is the caller's."""
    if folder and os.path.isdir(folder):  # noqa: PTH112
        return Path(folder)
    return (repository(Path(folder)) if folder else None) or Path.cwd()


def ledger_of(folder: str | None) -> str:
    """Return the location of the ledger that judges the sessions which ran in a folder."""
    return os.fspath(find_ledger(project_folder(folder)))


class LedgerJudge:
    """Says which passages one ledger has revoked or purged."""

    def __init__(self, location: str) -> None:
        self._store, events = open_store(location), list[Event]()
        if self._store.exists():
            with self._store.reading() as index:
                events = index.all_events()
        self.is_empty = not events
        self._purged = PurgedQuotes(events)
        self._quoting: defaultdict[str | None, list[Event]] = defaultdict(list)
        """The observations by the message that they quote. Those that do not say where it stands are under None."""
        for event in events:
            if event.value is not None and event.source != "tool" and event.evidence and event.evidence.quote:
                for message in messages_quoted(event) if event.evidence.file else [None]:
                    self._quoting[message].append(event)

    def judge(self, passage: Passage, session: Session) -> Judgement | None:
        """Return the strictest judgement of the ledger against a passage, or None if the passage still holds."""
        message = message_name(passage.at, session.file)
        if self._purged.are_in(passage.text, passage.at, session.file):
            return Judgement("revoked", "it was purged", "never")
        judgements = []
        for event in self._events_quoting(passage, message):
            state = self._state_around(event)
            entry = state.names.get(event.names[0])
            if entry and entry.status == "revoked" and (judgement := self._judge_revoked(state, entry, event, passage)):
                judgements.append(judgement)
        return max(judgements, key=lambda one: one.strictness, default=None)

    def _state_around(self, event: Event) -> "State":
        """Return the state of the event's entry and the related ones alone, which is quick even in a large ledger."""
        from acmctl.memory.state import compute_state
        from acmctl.policy import load_policy

        policy = load_policy(policy_beside(self._store.location)).memory
        with self._store.reading() as index:
            return compute_state(lookup.events_around(index, policy, [event]), policy, now())

    def _events_quoting(self, passage: Passage, message: str) -> Iterator[Event]:
        """Yield the ledger's observations that quote this passage. `message` names the message that holds it."""
        words = _spaced(words_of(passage.text))
        for event in self._quoting[message]:
            if PASSAGE_KEY.fullmatch(event.key) and passage.role != "question":
                yield from [event] * (event.key == passage.ref)
            elif any(_spaced(piece) in words for piece in pieces_of(_quote(event))):
                yield event
        for event in self._quoting[None]:
            quoted = words_of(_quote(event))
            if len(quoted) >= DISTINCT_WORDS and _spaced(quoted) in words and (passage.at or event.at) <= event.at:
                yield event

    def _judge_revoked(self, state: "State", entry: "Entry", evidence: Event, passage: Passage) -> Judgement | None:
        """Return the judgement on a passage that a revoked entry quotes, or None if its replacement quotes it too."""
        subject = "it" if PASSAGE_KEY.fullmatch(entry.key) else _statement(entry)
        day = f" on {entry.revocation.revoked_at:%Y-%m-%d}" if entry.revocation else ""
        if not (successor := self._successor(state, entry)):
            says_more = len(passage.text) > 2 * len(_quote(evidence))
            why = f"{subject} was withdrawn{day} ({_shortened(entry.why)})"
            return Judgement("revoked", why, "always" if says_more else "on request")
        if any((one.at, one.quote) == (evidence.at, _quote(evidence)) for one in successor.evidence):
            return None
        return Judgement("revoked", f"{subject} was replaced{day}. Now: {_statement(successor)}")

    def _successor(self, state: "State", entry: "Entry") -> "Entry | None":
        """Return the entry that now stands in a revoked one's place, through any number of replacements."""
        seen = set()
        while entry.status == "revoked":
            seen.add(entry.id)
            following = state.names.get(state.replaced_by(entry) or "")
            if not following or following.id in seen:
                return None
            entry = following
        if PASSAGE_KEY.fullmatch(entry.key):  # its value is a passage, which a purge of another entry may cover
            return None if self._purged.are_in(entry.value, entry.created_at, None) else entry
        return entry


def _quote(event: Event) -> str:
    """Return the text that an event quotes as its evidence, which may be empty."""
    return (event.evidence or Quote()).quote or ""


def _spaced(words: list[str]) -> str:
    """Return the words joined and surrounded by spaces, so that a substring test matches only whole words."""
    return f" {' '.join(words)} "


def _statement(entry: "Entry") -> str:
    """Return an entry as `key = "value"`, shortened, and without the key if it has none."""
    from acmctl.memory.prompt import is_unkeyed

    return ("" if is_unkeyed(entry.key) else f"{entry.key} = ") + f'"{_shortened(entry.value)}"'


def _shortened(text: str) -> str:
    """Return the text on one line, cut to 160 characters."""
    text = " ".join(text.split())
    return text if len(text) <= 160 else f"{text[:157]}..."
