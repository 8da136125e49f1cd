"""Entries that probably repeat each other. They are grouped by what they say, so no pair is ever compared."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable

from acmctl.base.words import words
from acmctl.memory.entries import Entry
from acmctl.memory.events import normalised
from acmctl.memory.prompt import is_unkeyed
from acmctl.memory.scopes import format_scope

_NEGATION = re.compile(r"\b(?:(?:do|does|ca|wo|must|should|is|are)n['\u2019]t|not|never|no|avoid)\b|지 (?:마|말|않)\w*")
_FILLER = re.compile(r"\b(?:a|an|the|always|please|do|does|must|should|is|are|항상|절대)\b|(?<=\w)(?:하세요|한다|하)\b")
_SENTENCE_WORDS = 4  # words; shorter values, such as `true` or a version, are shared by chance


def duplicate_groups(entries: list[Entry]) -> list[list[Entry]]:
    """Return the groups of entries of one scope that say the same under different keys."""
    groups: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        if signature := _signature(entry):
            groups[signature, entry.applies_to, format_scope(entry.scope)].append(entry)
    return [group for group in groups.values() if len({entry.key for entry in group}) > 1]


def _signature(entry: Entry) -> Hashable:
    """Return what duplicates share: a sentence's words, or a short value and the words of its key."""
    if is_unkeyed(entry.key) or len(entry.value.split()) >= _SENTENCE_WORDS:
        text, negations = _NEGATION.subn(" ", unicodedata.normalize("NFKC", entry.value).casefold())
        found = tuple(words(_FILLER.sub(" ", text)))
        return (found, bool(negations)) if found else None
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", entry.key)
    return tuple(word for word in words(spaced) if word not in ("repo", "project", "git")), normalised(entry.value)
