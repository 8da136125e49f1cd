"""Which later message of the user's lifts or changes a rule.

The pairing is generous, since showing a message too many costs only room. lifting.py has the strict one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acmctl.signals.harness import TextRange
from acmctl.signals.lifting import lifts_in, subject_terms
from acmctl.signals.rules import is_firm, sets_limit
from acmctl.signals.sentences import own_sentences
from acmctl.trace.model import Segment

_CHANGE = re.compile(
    r"(?i)\b(?:instead|from now on|going forward|no longer|any ?more|after all|actually|change of plans?"
    r"|changed my mind|on second thoughts?|switch to|(?:you|we) (?:can|may)(?! now continue)|"
    r"(?:is|are|it's) (?:now )?(?:fine|ok|okay|allowed))\b"
)


class Revision(NamedTuple):
    """A sentence that may lift or change an earlier rule."""

    text_range: TextRange
    terms: frozenset[str]
    """Those of its subject. Empty for a sentence such as "forget that rule"."""

    def revises(self, rule: frozenset[str]) -> bool:
        """True if it shares half of the rule's terms, or the rule half of its own."""
        return 2 * len(self.terms & rule) >= min(len(self.terms), len(rule))


def revisions_in(typed: TextRange) -> Iterator[Revision]:
    """Yield each sentence of the user's words that lifts a rule, or that says that something is now otherwise."""
    words = typed.words
    subjects = {sentence: sentence for sentence in own_sentences(words) if _CHANGE.search(sentence)}
    subjects |= {lift.sentence: lift.subject for lift in lifts_in(words)}
    for sentence, subject in subjects.items():
        start = typed.start + max(words.find(sentence), 0)
        if (terms := frozenset(subject_terms(_CHANGE.sub(" ", subject)))) or not subject:
            yield Revision(typed._replace(start=start, end=start + len(sentence)), terms)


def revising(segment: Segment, text: str, revisions: Sequence[Revision]) -> Iterator[TextRange]:
    """Yield the last later revision of each rule in `text`, which is a part of the segment."""
    if not (revisions and revisions[-1].text_range.segment.index > segment.index):
        return
    for rule in (sentence for sentence in own_sentences(text) if is_firm(sentence) or sets_limit(sentence)):
        if terms := frozenset(subject_terms(rule)):
            later = [one for one in revisions if one.text_range.segment.index > segment.index and one.revises(terms)]
            yield from [one.text_range for one in later if one.terms][-1:]
            yield from [one.text_range for one in later if not one.terms][:1]
