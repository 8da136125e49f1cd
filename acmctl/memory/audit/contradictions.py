"""Hands the ledger's entries to the scan's detector of contradictions, as the statements that they came from."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from acmctl.memory.entries import Entry, Evidence
from acmctl.memory.events import Event
from acmctl.memory.prompt import is_unkeyed
from acmctl.scanning.contradictions import Question, find_contradictions
from acmctl.scanning.judges import resolve_judge
from acmctl.scanning.memories import Author, Memory
from acmctl.scanning.statements import statements

_BULLET_OR_BOLD = re.compile(r"^(?:[-*+]|\d+[.)]) |\*\*")


class Disagreement(NamedTuple):
    """Two entries that cannot both hold."""

    older: Entry
    newer: Entry
    reason: str
    files: tuple[str, ...]
    """The two rules files that disagree. Empty unless each entry comes from a different file."""


def disagreements(entries: Sequence[Entry], events: Iterable[Event]) -> Iterator[Disagreement]:
    """Yield what the judge `rules` finds among sentences, given oldest first, unless the ledger records the clash."""
    by_id = {entry.id: entry for entry in entries if is_unkeyed(entry.key) or entry.rules_files}
    recorded = {frozenset([event.entry, event.newer]) for event in events if event.contradicts}
    for question, verdict in find_contradictions([as_memories(by_id.values())], resolve_judge("rules")):
        older, newer = entries_of(question, by_id)
        if older is not newer and {older.id, newer.id} not in recorded and newer.id not in older.conflicts_with:
            files = sorted([question.older.file, question.newer.file]) if question.is_between_files else []
            yield Disagreement(older, newer, verdict.reason, tuple(files))


def entries_of(question: Question, by_id: dict[str, Entry]) -> tuple[Entry, Entry]:
    """Return the older and the newer entry that a question is about."""
    return by_id[question.older.id or ""], by_id[question.newer.id or ""]


def as_memories(entries: Iterable[Entry]) -> list[Memory]:
    """Return a memory for each file that states an entry, and one without a file for any other entry."""
    found = [(entry, memory) for entry in entries for memory in _memories_of(entry)]
    headings = sorted((memory.file, memory.line, memory.context) for entry, memory in found if is_unkeyed(entry.key))
    keyed = {(memory.file, memory.line) for entry, memory in found if not is_unkeyed(entry.key)}
    return [
        replace(memory, context=next(_headings_of(memory, headings, keyed), entry.key))
        if memory.file and not is_unkeyed(entry.key)
        else memory
        for entry, memory in found
    ]


def _headings_of(rule: Memory, headings: list[tuple[str, int, str]], keyed: set[tuple[str, int]]) -> Iterator[str]:
    """Yield the heading of a keyed rule, which is stored without one, where the rules around it leave no doubt.

    That is so if no other line parts it from a rule whose heading is known, or if it stands between two of one heading.
    """
    at = bisect_left(headings, (rule.file, rule.line))
    around = [(line, heading) for file, line, heading in headings[max(0, at - 1) : at + 1] if file == rule.file]
    for line, heading in reversed(around):
        if all((rule.file, between) in keyed for between in range(min(line, rule.line) + 1, max(line, rule.line))):
            yield heading
    if len(around) == 2 and around[0][1] == around[1][1]:
        yield around[0][1]


def _memories_of(entry: Entry) -> list[Memory]:
    """Return a memory for each rules file that states the entry, or else a single one without a file."""
    text = entry.value if is_unkeyed(entry.key) else f"{entry.key}: {entry.value}"
    author: Author = "agent" if entry.source == "agent_inference" else "user"
    scope = tuple(sorted(entry.scope.items()))
    memory = Memory(text, "", 1, scope, entry.applies_to, entry.id, entry.confirmed_at, author)
    newest = {evidence.file: evidence for evidence in entry.evidence}
    return [_in_file_wording(replace(memory, file=file), entry, newest.get(file)) for file in entry.rules_files] or [
        memory
    ]


def _in_file_wording(memory: Memory, entry: Entry, evidence: Evidence | None) -> Memory:
    """Return the memory in its file's own words. An entry's value has its heading in front, or is only a choice."""
    if not (evidence and evidence.quote and evidence.line):
        return memory
    text = " ".join(_BULLET_OR_BOLD.sub("", evidence.quote).split())
    if not f": {entry.value}".endswith(f": {text}"):  # the quote has more Markdown, which is slow to read
        text = next((statement.text for statement in statements(evidence.quote)), memory.text)
    if not is_unkeyed(entry.key):
        return replace(memory, line=evidence.line, text=text)
    if entry.value.endswith(f": {text}"):
        return replace(memory, line=evidence.line, text=text, context=entry.value.removesuffix(f": {text}"))
    return replace(memory, line=evidence.line)
