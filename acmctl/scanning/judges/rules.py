"""The judge that needs no model. It finds two sentences of nearly the same words that deny or choose differently."""

import re
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from Stemmer import Stemmer

from acmctl.base.words import words
from acmctl.scanning.judges.protocol import TextPair, Verdict
from acmctl.signals.sentences import LONGEST, plain
from acmctl.signals.topics import find_topics

_ALTERNATIVES = (
    *("npm pnpm yarn bun", "uv pip poetry pdm pipenv conda", "maven gradle", "webpack vite parcel"),
    *("jest vitest mocha jasmine", "pytest unittest", "cypress playwright selenium", "postgresql mysql mariadb sqlite"),
    *("tabs spaces", "single double", "camelcase snakecase kebabcase pascalcase", "crlf lf", "rebase squash"),
    *("main master", "enabled disabled", "true false", "required optional", "dark light", "metric imperial"),
    *("celsius fahrenheit", "public private"),
)
ALTERNATIVES_OF = {word: group for group in _ALTERNATIVES for word in group.split()}
"""Maps a word such as "npm" to its group of alternatives, of which a project chooses one."""

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)([.!;])(?: |$)")
_PRONOUN = re.compile(r"(?i)(?:it|its|they|their|(?:this|that|these|those) (?:is|are|do|does|must|should|can))\b")
_NEGATING_AFFIX = re.compile(r"\b(?:(?:non|anti|un|no)-|non )\w+|\b\w+-(?:free|less)\b")
_ONE_CASE = re.compile(
    r"(?:(?:always|must|we) )?(?:check|test|verify|cover|try|exercise|handle|support|accept)s? "
    r"(?!(?:with|using|via) [a-z]+$|runner|framework|.*(?::|\b(?:is|are|must|should|uses?|runs?|only)\b))"
)
"""An order to check or handle a value, which does not rule out doing so for another."""
_ASIDE = re.compile(r"(?:, | \(| [—–-] | (?:and|but) )(?:not|never|no)\b.*|,? (?:instead of|rather than|because)\b.*")
_HEDGE = re.compile(r"\?|\b(?:also|too|another|either|or|may|might|could|sometimes|was|were|did|had|used to|e\.g)\b")
_CONDITION = re.compile(r"\b(?:if|unless|when|whenever|except|until|before|after|without|only|while|for|outside)\b")
_DENIAL = re.compile(
    r"\b(?:\w+n't|dont|cannot|no longer|not|never|no|avoids?|stopped|quit|gave up|cancell?ed|forbidden|prohibited)\b"
    r"(?!-)|\bdis(?=likes?\b)|지 (?:마|말|않)\w*"
)
_FILLER = re.compile(
    r"\b(?:an?|the|any|all|every|each|per|of|to|in|on|at|for|with|by|as|and|that|this|it|its|i|we|you|s|my|our|your|his"
    r"|her|their|is|are|am|be|do|does|has|have|must|should|can|allowed|always|please|now|currently|still|anymore|ever"
    r"|us(?:es?|ing)|prefers?|set|항상|절대|전혀|더 이상|이제|중임)\b|^(?:the )?user\b"
    r"|(?<=[가-힣])(?:하세요|합니다|입니다|한다|이다|[하함임은는을를])\b"
)
_LINKING_WORDS = (
    "cost pay spend earn take need require run keep kept last include get allow hold will about around up",
    "limit limited cap capped max maximum budget goal target aim allowance quota price fee retention size length",
    "version number count total value runner framework library tool manager",
)
_LINKING_STEMS = frozenset(Stemmer("english").stemWords(" ".join(_LINKING_WORDS).split()))
"""Stems that tie a choice to its subject, and so vary when the same thing is said again."""
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annual": "year"}
_ENDED = re.compile(r"\b(?:no longer|any ?more|stopped|quit|gave up|cancell?ed)\b|더 이상")
_SWITCHED_FROM = re.compile(
    r"\b(?:(?:switched|moved|migrated|upgraded) (?:\w+ )?from (.+?) to |replaced (.+?) with )(.+)"
)
_NUMBER_WORDS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))  # noqa: SIM905
_NUMBER = re.compile(rf"(?<![\w./#:-])v?(\d+(?:[.,:]\d+)*|(?:{'|'.join(_NUMBER_WORDS)})(?= ))(?![\d/-]|\.\w)(\+?)")
_AROUND_AMOUNT = re.compile(r"(\w+) \d[\d.,]* ?([^\W\d].*)")
_NUMBER_IS_NO_SETTING = re.compile(
    r"\b(?:(?:^|(?<=in ))step|phase|stage|part|level|tier|option|rule|issue|pr|task|ticket|order|supports?|supported"
    r"|jan\w*|feb\w*|march|apr\w*|june?|july?|aug\w*|sep\w*|oct\w*|nov\w*|dec\w*)(?: \w+)?? \d|^\d|\b(?:19|20)\d\d-"
    r"|\b(?:in|since) (?:19|20)\d\d\b|\bsupported\b"
    r"|^(?:user |i |we )?(?:\w+[^e\W]ed|bought|sold|paid|spent|ran|swam|drove|ate|won|lost|took|got|made|went|found)\b"
)
"""A number that names one of many, or counts what happened once."""
_SINGLE_VALUED_FACT = re.compile(
    r"(.*\b(?i:lives in|based in|works (?:at|for)|married to|(?:name|time ?zone|favou?rite \w+) is))"
    r" ([A-Z][\w/'-]*(?: [A-Z][\w'-]*)*)(?: now)?"
)
"""A fact that can have only one name as its value, such as "lives in Oslo"."""
_IDENTIFIER = re.compile(r"(?<![a-z])[a-z]+(?:[_.][a-z]+)+")
_MOST_SENTENCES = 20
_NO_CLASH = Verdict(False)


class _Sentence(NamedTuple):
    """One sentence, reduced to the features by which it is compared with another."""

    text: str
    stems: tuple[str, ...]
    """The stems of its meaningful words, without negations, amounts and choices."""
    picks: tuple[tuple[str, str], ...]
    """Each choice that it makes, as a kind and a value, such as `("amount", "3")`."""
    denied: bool
    conditions: frozenset[str]
    topics: dict[str, str]
    frame: tuple[tuple[str, ...], ...]
    """The word before its first amount, and all that follows that."""
    is_one_case: bool
    identifiers: frozenset[str]
    """Names such as `current_user`, which is not `Current.user` though its words are the same."""
    left: re.Match[str] | None
    """The match of wording such as "switched from X to Y", if it has any."""
    antecedent: str = ""
    """How its statement opens, if the sentence takes its subject from there."""


def decide(pairs: Sequence[TextPair]) -> Generator[Verdict, None, None]:
    """Yield a verdict for each pair. A statement is read once, however many pairs it is in."""
    read = cache(_parse_statement)
    for older, newer in pairs:
        yield _verdict(read(older), read(newer))


def _verdict(older: Sequence[_Sentence], newer: Sequence[_Sentence]) -> Verdict:
    """Return the verdict on two statements, which contradict if any sentence of one clashes with one of the other."""
    for one, other in product(older, newer):
        if one.antecedent and other.antecedent and one.antecedent != other.antecedent:
            continue
        for clash in (_topics_clash, _choices_clash, _denial_clash, _replacement_clash):
            if reason := clash(one, other):
                return Verdict(True, reason, one.text, other.text)
    return _NO_CLASH


def _topics_clash(one: _Sentence, other: _Sentence) -> str:
    """Return the reason if the sentences give a known topic, such as the package manager, two values, or else ""."""
    for key, value in one.topics.items():
        if other.topics.get(key, value) != value:
            return f"{value} against {other.topics[key]}"
    return ""


def _choices_clash(one: _Sentence, other: _Sentence) -> str:
    """Return the reason if the sentences are the same but for exactly one choice, or else "".

    With two differences, as in "tabs of 8" and "spaces of 2", they may be about two subjects.
    """
    if not (one.picks and other.picks):
        return ""
    if one.denied or other.denied or (one.conditions ^ other.conditions) - {"for", "after"}:
        return ""
    if one.is_one_case and other.is_one_case:
        return ""
    if not (_same_subject(one.stems, other.stems) or _is_same_amount_reworded(one, other)):
        return ""
    kinds = [kind for kind, _ in one.picks]
    lists_rivals = any(kinds.count(kind) > 1 for kind in kinds if kind != "amount")
    if lists_rivals or kinds != [kind for kind, _ in other.picks]:
        return ""
    differ = [(a, b) for (_, a), (_, b) in zip(one.picks, other.picks, strict=True) if not _values_agree(a, b)]
    has_subject = one.stems or any(choice in ALTERNATIVES_OF for _, choice in one.picks)
    return "{} against {}".format(*differ[0]) if len(differ) == 1 and has_subject else ""


def _same_subject(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Return True if two sentences, given as word stems, are about the same thing.

    One may add a word to three or more shared ones, but not in front, where it would narrow the subject.
    """
    short, long = sorted(([stem for stem in stems if stem not in _LINKING_STEMS] for stems in (one, other)), key=len)
    if len(set(short)) < 2:  # then a linking word may be the subject
        return set(short) == set(long) and bool(short or set(one) == set(other))
    added = set(long) - set(short)
    return set(short) <= set(long) and (not added or (len(added) == 1 and len(short) > 2 and long[0] not in added))


def _is_same_amount_reworded(one: _Sentence, other: _Sentence) -> bool:
    """Return True if two sentences give an amount for the same thing in different words.

    They must open and end alike, but differ just before the amount. Sentences on two related things would not.
    """
    if not (one.frame and other.frame and len(one.stems) > 2 and one.stems[:2] == other.stems[:2]):
        return False
    (before, after), (other_before, other_after) = one.frame[0], other.frame[0]
    return after == other_after and before != other_before and len({*one.stems} ^ {*other.stems}) <= 3


def _values_agree(one: str, other: str) -> bool:
    """Return True if two chosen values are compatible. For example, 3.12.1 agrees with 3.12 and with 3.10+."""
    if one.endswith("+") != other.endswith("+"):
        least, exact = (
            [*map(int, re.findall(r"\d+", text))] for text in sorted((one, other), key=lambda t: "+" not in t)
        )
        return exact >= least[: len(exact)]
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _denial_clash(one: _Sentence, other: _Sentence) -> str:
    """Return the reason if one sentence denies most of what the other says, on the same conditions, or else ""."""
    no, yes = (one, other) if one.denied else (other, one)
    if yes.denied or not no.denied or no.conditions != yes.conditions or no.stems[:1] != yes.stems[:1]:
        return ""
    if not no.identifiers <= yes.identifiers:
        return ""
    denied, said = {*no.stems, *no.picks}, {*yes.stems, *yes.picks}
    most = 2 * len(denied) >= len(said) or _ENDED.search(no.text.casefold())
    return "one denies the other" if denied and denied <= said and most else ""


def _replacement_clash(older: _Sentence, newer: _Sentence) -> str:
    """Return the reason if the newer sentence says "switched from" what the older still states, or else ""."""
    if older.denied or newer.denied or older.conditions - {"for"} or not (left := newer.left):
        return ""
    old, new, said = (set(words(_FILLER.sub(" ", text))) for text in (left[1] or left[2], left[3], older.text.lower()))
    is_whole = len(said - set(words(newer.text))) <= 2
    return f"{left[1] or left[2]} was replaced" if old and old <= said and not new <= said and is_whole else ""


def _parse_statement(text: str) -> tuple[_Sentence, ...]:
    """Return the parsed sentences of a statement.

    A sentence that opens with a pronoun, or follows a semicolon or a label, records the statement's opening.
    """
    parts = _SENTENCE_END.split(" ".join(text.split()))
    label, colon, _ = parts[0].partition(": ")
    opening = (label if colon else " ".join(label.split()[:3])).casefold()
    found = []
    for sentence, mark in islice(zip(parts[::2], ["", *parts[1::2]], strict=True), _MOST_SENTENCES):
        if 0 < len(sentence) <= LONGEST:
            depends = mark == ";" or (mark and (colon or _PRONOUN.match(sentence)))
            found += [said._replace(antecedent=opening if depends else "") for said in _parse_sentence(sentence)]
    return tuple(found)


def _parse_sentence(sentence: str) -> Iterator[_Sentence]:
    """Yield the features of a sentence, or nothing if it is hedged or has a double negation."""
    text = unicodedata.normalize("NFKC", plain(sentence))
    # Two commands may well run the same tests.
    topics = {topic.key: topic.value for topic in find_topics(text) if not topic.key.endswith("_command")}
    picks = []
    frame: tuple[tuple[str, ...], ...] = ()
    if named := _SINGLE_VALUED_FACT.fullmatch(text):
        text, picks = named[1], [("name", named[2])]
    text = re.sub(r"(?<=\d) (?:or|and) (?:newer|later|higher|above|up)\b", "+", _ASIDE.sub("", text.casefold()))
    if _HEDGE.search(text):
        return
    text = re.sub(r"\b(camel|snake|kebab|pascal)[ _-]case", r"\1case", re.sub(r"\bpostgres\b", "postgresql", text))
    text = _NEGATING_AFFIX.sub(lambda match: re.sub("[- ]", "", match[0]), text)  # "non-root" does not say "root"
    text, denials = _DENIAL.subn(" ", text)
    if not _NUMBER_IS_NO_SETTING.search(text):
        picks += [("amount", _normalized_amount(number) + plus) for number, plus in _NUMBER.findall(text)]
        frame = tuple(match.groups() for match in _AROUND_AMOUNT.finditer(text))
        text = _NUMBER.sub(" ", text)
    found = words(_FILLER.sub(" ", text))
    picks += [(ALTERNATIVES_OF[word], word) for word in found if word in ALTERNATIVES_OF]
    stems = Stemmer("english", 0).stemWords([_PERIODS.get(word, word) for word in found if word not in ALTERNATIVES_OF])
    if denials < 2:
        conditions = frozenset(_CONDITION.findall(text))
        is_one_case, names = bool(_ONE_CASE.match(text)), frozenset(_IDENTIFIER.findall(text))
        left = _SWITCHED_FROM.search(sentence.casefold())
        yield _Sentence(
            sentence, tuple(stems), tuple(picks), bool(denials), conditions, topics, frame, is_one_case, names, left
        )


def _normalized_amount(number: str) -> str:
    """Return a number in one spelling: "two" gives "2", "1,000" gives "1000", and "9:00" gives "9"."""
    return str(_NUMBER_WORDS.get(number, re.sub(r",(?=\d{3})|:00$", "", number)))
