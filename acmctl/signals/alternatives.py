"""Tells when two stated preferences make different choices of one thing."""

import re

from acmctl.base.words import telling_words, words
from acmctl.signals.rules import is_ban

_ASIDE = re.compile(
    r"(?i)\b(?:from now on|going forward|in (?:the )?future|always|please|instead|remember(?: that)?|actually)\b"
)
_ADDS = re.compile(r"(?i)\b(?:also|too|as well)\b")
_BEFORE_CHOICE = ("use", "prefer", "me", "in", "by", "via", "to", "with")


def are_alternatives(older: str, newer: str) -> bool:
    """True for "an aisle seat" and "a window seat", or for "indent with tabs" and "indent with spaces"."""
    if is_ban(older) or is_ban(newer) or _ADDS.search(newer):
        return False
    first, second = (words(_ASIDE.sub("", text)) for text in (older, newer))
    if min(len(first), len(second)) < 2:
        return False
    old, new = telling_words(" ".join(first)), telling_words(" ".join(second))
    if first[-1] == second[-1] and first[-2] in set(old) - set(new) and second[-2] in set(new) - set(old):
        is_indefinite = {*first[-3:-2], *second[-3:-2]} <= {"a", "an"}
        return is_indefinite or (first[:-2] == second[:-2] and first[-3] in _BEFORE_CHOICE)
    return first[:-1] == second[:-1] and first[-1] != second[-1] and first[-2] in _BEFORE_CHOICE and len(first) > 2
