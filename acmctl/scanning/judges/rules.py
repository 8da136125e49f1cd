"""The judge that needs no model: two sentences of the same words, of which one denies or picks differently."""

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

_RIVALS = (
    *("npm pnpm yarn bun", "uv pip poetry pdm pipenv conda", "maven gradle", "webpack vite parcel"),
    *("jest vitest mocha jasmine", "pytest unittest", "cypress playwright selenium", "postgresql mysql mariadb sqlite"),
    *("tabs spaces", "single double", "camelcase snakecase kebabcase pascalcase", "crlf lf", "rebase squash"),
    *("main master", "enabled disabled", "true false", "required optional", "dark light", "metric imperial"),
    *("celsius fahrenheit", "public private"),
)
RIVALRY = {word: group for group in _RIVALS for word in group.split()}
"""Words of which a statement picks one, each with its group."""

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
_LINKS = (
    "cost pay spend earn take need require run keep kept last include get allow hold will about around up",
    "limit limited cap capped max maximum budget goal target aim allowance quota price fee retention size length",
    "version number count total value runner framework library tool manager",
)
_LINKING = frozenset(Stemmer("english").stemWords(" ".join(_LINKS).split()))
"""Stems that tie a choice to its subject, and so vary when the same thing is said again."""
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annual": "year"}
_ENDED = re.compile(r"\b(?:no longer|any ?more|stopped|quit|gave up|cancell?ed)\b|더 이상")
_LEFT = re.compile(r"\b(?:(?:switched|moved|migrated|upgraded) (?:\w+ )?from (.+?) to |replaced (.+?) with )(.+)")
_COUNTS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))  # noqa: SIM905
_NUMBER = re.compile(rf"(?<![\w./#:-])v?(\d+(?:[.,:]\d+)*|(?:{'|'.join(_COUNTS)})(?= ))(?![\d/-]|\.\w)(\+?)")
_FRAME = re.compile(r"(\w+) \d[\d.,]* ?([^\W\d].*)")
_LABEL = re.compile(
    r"\b(?:(?:^|(?<=in ))step|phase|stage|part|level|tier|option|rule|issue|pr|task|ticket|order|supports?|supported"
    r"|jan\w*|feb\w*|march|apr\w*|june?|july?|aug\w*|sep\w*|oct\w*|nov\w*|dec\w*)(?: \w+)?? \d|^\d|\b(?:19|20)\d\d-"
    r"|\b(?:in|since) (?:19|20)\d\d\b|\bsupported\b"
    r"|^(?:user |i |we )?(?:\w+[^e\W]ed|bought|sold|paid|spent|ran|swam|drove|ate|won|lost|took|got|made|went|found)\b"
)
"""A number that names one of many, or counts what happened once."""
_ONE_NAME = re.compile(
    r"(.*\b(?i:lives in|based in|works (?:at|for)|married to|(?:name|time ?zone|favou?rite \w+) is))"
    r" ([A-Z][\w/'-]*(?: [A-Z][\w'-]*)*)(?: now)?"
)
_IDENTIFIER = re.compile(r"(?<![a-z])[a-z]+(?:[_.][a-z]+)+")
_MOST_SENTENCES = 20
_NO_CLASH = Verdict(False)


class _Said(NamedTuple):
    text: str
    stems: tuple[str, ...]
    """Its telling words, without denials, amounts and rivals."""
    picks: tuple[tuple[str, str], ...]
    """What it chooses, and its choice."""
    denied: bool
    conditions: frozenset[str]
    topics: dict[str, str]
    frame: tuple[tuple[str, ...], ...]
    """The word before its first amount, and all that follows that."""
    is_one_case: bool
    identifiers: frozenset[str]
    """Names such as `current_user`, which is not `Current.user` though its words are the same."""
    left: re.Match[str] | None
    """Where it says that one thing was left for another."""
    antecedent: str = ""
    """How its statement opens, if the sentence takes its subject from there."""


def decide(pairs: Sequence[TextPair]) -> Generator[Verdict, None, None]:
    """Yield a verdict for each pair. A statement is read once, however many pairs it is in."""
    read = cache(_read)
    for older, newer in pairs:
        yield _verdict(read(older), read(newer))


def _verdict(older: Sequence[_Said], newer: Sequence[_Said]) -> Verdict:
    for one, other in product(older, newer):
        if one.antecedent and other.antecedent and one.antecedent != other.antecedent:
            continue
        for clash in (_topics_clash, _picks_clash, _denial, _replacement):
            if reason := clash(one, other):
                return Verdict(True, reason, one.text, other.text)
    return _NO_CLASH


def _topics_clash(one: _Said, other: _Said) -> str:
    for key, value in one.topics.items():
        if other.topics.get(key, value) != value:
            return f"{value} against {other.topics[key]}"
    return ""


def _picks_clash(one: _Said, other: _Said) -> str:
    """The same sentence but for one choice. Two, as in "tabs of 8" and "spaces of 2", may be two subjects."""
    if not (one.picks and other.picks):
        return ""
    if one.denied or other.denied or (one.conditions ^ other.conditions) - {"for", "after"}:
        return ""
    if one.is_one_case and other.is_one_case:
        return ""
    if not (_same_subject(one.stems, other.stems) or _reworded(one, other)):
        return ""
    kinds = [kind for kind, _ in one.picks]
    lists_rivals = any(kinds.count(kind) > 1 for kind in kinds if kind != "amount")
    if lists_rivals or kinds != [kind for kind, _ in other.picks]:
        return ""
    differ = [(a, b) for (_, a), (_, b) in zip(one.picks, other.picks, strict=True) if not _agree(a, b)]
    has_subject = one.stems or any(choice in RIVALRY for _, choice in one.picks)
    return "{} against {}".format(*differ[0]) if len(differ) == 1 and has_subject else ""


def _same_subject(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """One of them may add a word to three or more, but not in front, where it would narrow the subject."""
    short, long = sorted(([stem for stem in stems if stem not in _LINKING] for stems in (one, other)), key=len)
    if len(set(short)) < 2:  # then a linking word may be the subject
        return set(short) == set(long) and bool(short or set(one) == set(other))
    added = set(long) - set(short)
    return set(short) <= set(long) and (not added or (len(added) == 1 and len(short) > 2 and long[0] not in added))


def _reworded(one: _Said, other: _Said) -> bool:
    """They open and end alike around an amount, and are built differently. Siblings would be built alike."""
    if not (one.frame and other.frame and len(one.stems) > 2 and one.stems[:2] == other.stems[:2]):
        return False
    (before, after), (other_before, other_after) = one.frame[0], other.frame[0]
    return after == other_after and before != other_before and len({*one.stems} ^ {*other.stems}) <= 3


def _agree(one: str, other: str) -> bool:
    """Version 3.12.1 is a 3.12, and a 3.10+."""
    if one.endswith("+") != other.endswith("+"):
        least, exact = (
            [*map(int, re.findall(r"\d+", text))] for text in sorted((one, other), key=lambda t: "+" not in t)
        )
        return exact >= least[: len(exact)]
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _denial(one: _Said, other: _Said) -> str:
    """One denies all that the other says, or most of it, of the same subject and on the same conditions."""
    no, yes = (one, other) if one.denied else (other, one)
    if yes.denied or not no.denied or no.conditions != yes.conditions or no.stems[:1] != yes.stems[:1]:
        return ""
    if not no.identifiers <= yes.identifiers:
        return ""
    denied, said = {*no.stems, *no.picks}, {*yes.stems, *yes.picks}
    most = 2 * len(denied) >= len(said) or _ENDED.search(no.text.casefold())
    return "one denies the other" if denied and denied <= said and most else ""


def _replacement(older: _Said, newer: _Said) -> str:
    """The newer says "switched from" what the older has, and the older knows nothing of the change."""
    if older.denied or newer.denied or older.conditions - {"for"} or not (left := newer.left):
        return ""
    old, new, said = (set(words(_FILLER.sub(" ", text))) for text in (left[1] or left[2], left[3], older.text.lower()))
    is_whole = len(said - set(words(newer.text))) <= 2
    return f"{left[1] or left[2]} was replaced" if old and old <= said and not new <= said and is_whole else ""


def _read(text: str) -> tuple[_Said, ...]:
    """Return the statement's sentences. A pronoun, a nested item and what follows a label depend on its opening."""
    parts = _SENTENCE_END.split(" ".join(text.split()))
    label, colon, _ = parts[0].partition(": ")
    opening = (label if colon else " ".join(label.split()[:3])).casefold()
    found = []
    for sentence, mark in islice(zip(parts[::2], ["", *parts[1::2]], strict=True), _MOST_SENTENCES):
        if 0 < len(sentence) <= LONGEST:
            depends = mark == ";" or (mark and (colon or _PRONOUN.match(sentence)))
            found += [said._replace(antecedent=opening if depends else "") for said in _parse(sentence)]
    return tuple(found)


def _parse(sentence: str) -> Iterator[_Said]:
    text = unicodedata.normalize("NFKC", plain(sentence))
    # Two commands may well run the same tests.
    topics = {topic.key: topic.value for topic in find_topics(text) if not topic.key.endswith("_command")}
    picks = []
    frame: tuple[tuple[str, ...], ...] = ()
    if named := _ONE_NAME.fullmatch(text):
        text, picks = named[1], [("name", named[2])]
    text = re.sub(r"(?<=\d) (?:or|and) (?:newer|later|higher|above|up)\b", "+", _ASIDE.sub("", text.casefold()))
    if _HEDGE.search(text):
        return
    text = re.sub(r"\b(camel|snake|kebab|pascal)[ _-]case", r"\1case", re.sub(r"\bpostgres\b", "postgresql", text))
    text = _NEGATING_AFFIX.sub(lambda match: re.sub("[- ]", "", match[0]), text)  # "non-root" does not say "root"
    text, denials = _DENIAL.subn(" ", text)
    if not _LABEL.search(text):
        picks += [("amount", _amount(number) + plus) for number, plus in _NUMBER.findall(text)]
        frame = tuple(match.groups() for match in _FRAME.finditer(text))
        text = _NUMBER.sub(" ", text)
    found = words(_FILLER.sub(" ", text))
    picks += [(RIVALRY[word], word) for word in found if word in RIVALRY]
    stems = Stemmer("english", 0).stemWords([_PERIODS.get(word, word) for word in found if word not in RIVALRY])
    if denials < 2:
        conditions = frozenset(_CONDITION.findall(text))
        is_one_case, names = bool(_ONE_CASE.match(text)), frozenset(_IDENTIFIER.findall(text))
        left = _LEFT.search(sentence.casefold())
        yield _Said(
            sentence, tuple(stems), tuple(picks), bool(denials), conditions, topics, frame, is_one_case, names, left
        )


def _amount(number: str) -> str:
    return str(_COUNTS.get(number, re.sub(r",(?=\d{3})|:00$", "", number)))
