"""The wording by which a user lifts a rule, and which rule that is."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from acmctl.base.words import telling_words, terms
from acmctl.signals.rules import is_ban, is_for_now, without_quotations
from acmctl.signals.sentences import own_sentences, plain

Lifts = Literal["ban", "duty", "any"]

_RULE = r"(?:rule|restriction|instruction|constraint|requirement|ban)"
_LASTING = r"(?:now|again|from now on|going forward|any ?more|after all|in (?:the )?future)"
_CLAUSE = r"(?:^|[,;:] | [-–—] |\b(?:and|so|but|please|ok|okay|actually|just|you can) )"
_SUBJECT = r"(?P<subject>[^,;]+)"
_FORGET = r"(?:forget(?: about)?|ignore|disregard|drop|scrap|scratch|lift|cancel|never ?mind|i take back|i'm lifting)"
_ENDED = r"(?:no longer (?:applies|holds|stands)|does(?: not|n't) (?:apply|hold) any ?more|is (?:lifted|obsolete))"
_FORMS: list[tuple[Lifts, str]] = [
    ("any", rf"{_CLAUSE}{_FORGET} (?:(?:the|that|my) (?:\w+ )?{_RULE}|what i (?:said|told you))(?: earlier| before)? "
            rf"(?:about|on|against|to|that) {_SUBJECT}"),
    ("any", rf"{_CLAUSE}{_FORGET} (?:the|that|my) {_SUBJECT} {_RULE}(?= ?(?:$|[,;.!]| now))"),
    ("any", rf"\b{_RULE} (?:about|on|against|to|that) {_SUBJECT} {_ENDED}"),
    ("any", rf"\b(?:the|that|my) {_SUBJECT} {_RULE} {_ENDED}"),
    ("ban", rf"(?:(?=.*\b{_LASTING}\b).*?)\b(?:(?:you|we)(?: can| may|(?: are|'re)(?: now)? (?:allowed|free) to)"
            rf"|it(?: is|'s)(?: now)? (?:fine|ok|okay|allowed) to|feel free to) (?!not\b|never\b|no longer){_SUBJECT}"),
    ("ban", rf"{_CLAUSE}{_SUBJECT} (?:is|are) (?:now (?:fine|ok|okay|allowed)|(?:fine|ok|okay|allowed) {_LASTING})"),
    ("duty", rf"\b(?:no longer (?:need|have) to|(?:(?:do not|don't) (?:need|have) to|no need to)(?=.*\bany ?more)) "
             rf"{_SUBJECT}"),
    ("duty", rf"{_CLAUSE}stop (?P<subject>\w+ing\b[^,;]*)"),
    ("ban", r"^이제(?:부터)?는? (?P<subject>.+?)(?:해도|[아어여]도) (?:돼|됩|된|괜찮)"),
]  # fmt: skip
_LAST_RULE = (
    rf"(?i){_CLAUSE}(?:{_FORGET} (?:that|this|(?:the|my) (?:last|previous)) {_RULE}(?= ?(?:$|[,;:.!—–-]))"
    rf"|(?:that|this) {_RULE} {_ENDED})|그 규칙은? (?:잊어|취소|무시)"
)
_CUE = re.compile(rf"(?i){_RULE}|what i|{_LASTING}|no longer|stop|이제|규칙")
"""Each form above holds one of these. Most sentences hold none, and are spared the forms, which are slow."""
_UNSURE = re.compile(r"(?i)\b(?:if|unless|when|once|until|only|maybe|for this)\b")
_CONDITION = re.compile(r"(?i)\b(?:without|unless|until)\b")
_CIRCUMSTANCE = re.compile(r"(?i)\b(?:because|since|before|after|when(?:ever)?)\b| [-–—(]")
_FILLER = (
    "always never ever not don t no must please remember now again from going forward anymore any more after all "
    "future use add adding directly straight ok okay avoid too also every each before want 절대 앞으로 항상"
)


class Lift(NamedTuple):
    """A sentence in which the user withdraws a rule."""

    sentence: str
    lifts: Lifts
    subject: str
    """The words that say which rule. Empty for the rule that was stated last, as in "forget that rule"."""

    def covers(self, rule: str) -> bool:
        """True if this withdraws the given rule. Allowing only a part of what a rule forbids does not withdraw it."""
        named, ruled = subject_terms(self.subject), subject_terms(rule)
        if not named or not named <= ruled:
            return False
        if self.lifts == "any":
            return True
        if is_ban(rule) != (self.lifts == "ban") or bool(_CONDITION.search(rule)) > bool(
            _CONDITION.search(self.subject)
        ):
            return False
        return (subject_terms(_CIRCUMSTANCE.split(rule)[0]) or ruled) <= named


def lifts_in(text: str) -> Iterator[Lift]:
    """Yield each way in which a typed message lifts a rule for good. An exception for the moment lifts none."""
    for sentence in own_sentences(text):
        words = plain(without_quotations(sentence))
        if not _CUE.search(words) or is_for_now(words) or _UNSURE.search(words):
            continue
        found = [
            (lifts, re.search(form, plain(sentence), re.IGNORECASE))
            for lifts, form in _FORMS
            if re.search(form, words, re.IGNORECASE)
        ]
        yield from (Lift(sentence, lifts, match["subject"]) for lifts, match in found if match)
        if re.search(_LAST_RULE, words):
            yield Lift(sentence, "any", "")


def subject_terms(text: str) -> set[str]:
    """Return the stems of the words that say what a rule is about."""
    return set(terms(" ".join(telling_words(plain(text))))) - _filler_terms()


@cache
def _filler_terms() -> frozenset[str]:
    """Return the stems of the words that any rule may have. The stemmer is loaded only when they are needed."""
    return frozenset(terms(_FILLER))
