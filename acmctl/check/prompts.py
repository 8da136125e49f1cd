"""Revoked memories in a logged prompt: a sign that an agent reads a copy which the ledger has overruled."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from acmctl.base.secrets import mask
from acmctl.base.times import stamp
from acmctl.memory.entries import Entry
from acmctl.memory.events import Scope, normalised
from acmctl.memory.prompt import is_unkeyed
from acmctl.trace.containers import Episode
from acmctl.trace.formats.metadata import time_in
from acmctl.trace.model import INSTRUCTIONS, Segment

_INJECTED_KINDS = {*INSTRUCTIONS, "memory", "harness"}
_BULLET = re.compile(r"(?:[-*•]|\d+[.)]) ")


class Sighting(NamedTuple):
    """A revoked entry that was found in a prompt, with the trace's line and the words for the finding."""

    line: int
    entry: Entry
    level: Literal["error", "note"]
    cause: str


def revoked_in(episode: Episode, entries: Sequence[Entry], sees: Callable[[Scope], bool] | None) -> Iterator[Sighting]:
    """Yield each entry that a prompt of the episode holds although it had been revoked by then.

    `sees` says whether the agent may see a scope. Without it, text that is still active in any scope is only a note.
    """
    entries = [entry for entry in entries if not sees or sees(entry.scope)]
    ended = max(filter(None, (time_in(record.value) for record in episode.all_records)), default=None)
    shown = [
        (line, record.line)
        for record in episode.all_records
        for one in record.segments
        for line in _injected_lines(one)
    ]
    whole = "\n".join(line for line, _ in shown)
    said = [entry for entry in entries if normalised(entry.value) in whole]
    active = [entry for entry in said if entry.status == "active"]
    for entry in said:
        if not (revocation := entry.revocation) or (ended and ended < revocation.revoked_at):
            continue
        for line, number in (place for place in shown if _states_entry(place[0], entry)):
            also = [
                one for one in active if _states_entry(line, one) and normalised(entry.value) in normalised(one.value)
            ]
            if not any(sees or one.scope == entry.scope for one in also):
                cause = f"revoked on {stamp(revocation.revoked_at)[:10]} ({entry.why})"
                doubt = ", but active in another scope. Say whose the trace is, with memory.scope"
                yield Sighting(number, entry, "note" if also else "error", cause + (doubt if also else ""))
                break


def _injected_lines(segment: Segment) -> list[str]:
    """Return the normalised lines that could be injected memory: all system text, and list items in other input."""
    if segment.kind in _INJECTED_KINDS:
        return [normalised(line) for line in mask(segment.text).splitlines()]
    lines = map(normalised, mask(segment.text).splitlines()) if segment.kind in ("user", "result") else ()
    return [line for line in lines if _BULLET.match(line)]


def _states_entry(line: str, entry: Entry) -> bool:
    """Return True if a line has the entry's value, and its key too if it has one, since a value is often one word."""
    parts = [entry.value] if is_unkeyed(entry.key) else [entry.value, entry.key]
    return all(re.search(rf"(?<![\w-]){re.escape(normalised(part))}(?![\w-])", line) for part in parts)
