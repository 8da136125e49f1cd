"""Entries that probably repeat or contradict each other. Each is put in a bucket, so no pair is ever compared."""

import posixpath
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from acmctl.base.words import words
from acmctl.memory.entries import Entry
from acmctl.memory.events import normalised
from acmctl.memory.prompt import is_unkeyed

NEGATION = re.compile(r"\b(?:(?:do|does|ca|wo|must|should|is|are)n['\u2019]t|not|never|no|avoid)\b|지 (?:마|말|않)\w*")
_FILLER = re.compile(r"\b(?:a|an|the|always|please|do|does|must|should|is|are|항상|절대)\b|(?<=\w)(?:하세요|한다|하)\b")
_AMOUNT = re.compile(r"\b(is|are|to|under|most|least|port|version) (\d+(?:\.\d+)*)")
_RIVALS = ("npm pnpm yarn bun", "tabs spaces", "enabled disabled", "true false", "allowed forbidden", "main master")
_CHOICE = {word: group for group in _RIVALS for word in group.split()}
_SENTENCE = 4  # words; shorter values, such as `true` or a version, are shared by chance


class _Assertion(NamedTuple):
    subject: tuple[str, ...]
    """Its words, with a placeholder wherever it picks an amount or one of some rivals."""
    picks: tuple[str, ...]
    denied: bool


def duplicates(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Groups of one scope that say the same under different keys."""
    for group in _buckets((entry, _sameness(entry)) for entry in entries):
        if len({entry.key for entry in group}) > 1:
            yield group


def contradictions(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Groups of keyless entries of one scope, where one denies another or picks differently."""
    claims = {entry.id: _claim(entry.value) for entry in entries if is_unkeyed(entry.key)}
    for group in _buckets((entry, claims[entry.id].subject) for entry in entries if entry.id in claims):
        said = {claims[entry.id].picks for entry in group if not claims[entry.id].denied}
        opposed = [entry for entry in group if claims[entry.id].picks in said]
        if len({claims[entry.id] for entry in opposed}) > 1:
            yield opposed


def disagreeing_files(group: list[Entry]) -> list[str]:
    """The rules files behind two opposed entries, if they are different ones in one folder."""
    if len(group) != 2 or not all(entry.rules_files for entry in group):
        return []
    files = [name for entry in group for name in entry.rules_files]
    folders = set(map(posixpath.dirname, files))
    return sorted(files) if len(set(files)) == len(files) and len(folders) == 1 else []


def _buckets(signed: Iterable[tuple[Entry, Hashable]]) -> list[list[Entry]]:
    buckets: dict[Hashable, list[Entry]] = {}
    for entry, signature in signed:
        if signature:
            buckets.setdefault((signature, entry.applies_to, *sorted(entry.scope.items())), []).append(entry)
    return [bucket for bucket in buckets.values() if len(bucket) > 1]


def _sameness(entry: Entry) -> Hashable:
    """A sentence stands for itself. A short value needs a key of the same words too, `repo.` or the like aside."""
    if is_unkeyed(entry.key) or len(entry.value.split()) >= _SENTENCE:
        claim = _claim(entry.value)
        return claim if claim.subject else None
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", entry.key)
    return tuple(word for word in words(spaced) if word not in ("repo", "project", "git")), normalised(entry.value)


def _claim(value: str) -> _Assertion:
    text, denials = NEGATION.subn(" ", unicodedata.normalize("NFKC", value).casefold())
    amounts = [amount for _, amount in _AMOUNT.findall(text)]
    found = words(_FILLER.sub(" ", _AMOUNT.sub(r"\1 0", text)))
    picks = (*amounts, *(word for word in found if word in _CHOICE))
    return _Assertion(tuple(_CHOICE.get(word, word) for word in found), picks, bool(denials))
