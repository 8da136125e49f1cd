"""The wording of a rule: whether a text orders or forbids, how firmly, and whether that holds from now on."""

import hashlib
import re
import unicodedata
from typing import Literal

from acmctl.policy.memory import EntryKind
from acmctl.signals.memory_block import without_memory
from acmctl.signals.sentences import own_sentences, plain
from acmctl.signals.topics import Topic, find_topics

_DONT = "never|do not|don't"
_KOREAN_DONT = r"지 ?(?:마(?:세요|십시오|[라요]|\b)|말(?:[아라자]| ?것))"
_BAN = r"(?:do not|don't) (?!know|think|see|have|worry|understand|remember|care|mind|get)"
_FIRM = re.compile(rf"(?i)\b(?:always|must|{_DONT}|forbidden|not allowed)\b|절대|항상|반드시|금지|꼭 |{_KOREAN_DONT}")
_NEGATIVE = re.compile(r"(?i)\b(?:not|no|avoid)\b|지 ?말")
_SOFT = re.compile(r"(?i)\b(?:prefer\w*|ideally|try to|where possible)\b|선호")

# The patterns that stay strings are compiled on first use. That takes 12 ms, and a compaction needs none of them.

# In a typed message, where few sentences are rules.
_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_OPENING = r"^(?:(?:ok(?:ay)?|yes|yeah|no|and|also|but|so|just|please|pls|btw|important|note)[,:]? )*"
_STRONG = (
    rf"(?i){_OPENING}(?:(?:you (?:must|should) )?(?:always|never)(?: ever)? "
    r"(?!(?:mind|again|will|would|did|the|an?|in|on|been|seen|had|got|was|heard|thought|saw|knew|\w{2,}[^e\W]ed|\w+[^su\W]s"
    r"|\w{3,}ing)\b)\w"
    r"|remember(?: that|:) |(?:don't|do not) ever |(?:going forward|in (?:the )?future), (?!we|i\b|it\b|th))"
    r"|\bfrom now on\b"
)
_OPENS_BAN = (
    rf"(?i){_OPENING}(?:(?:from now on|going forward|in (?:the )?future|remember(?: that| to)?)[,:]? )?(?:please )?"
    r"(?:(?:i|we|you) )?(?:should |must )?(?:do not|don'?t|never|not|no|avoid|without)\b|.*(?:지 ?[마말]|금지)"
)
_KOREAN_CUE = r"앞으로(?! (?:가|이동|옮|당겨))|다음부터|이제부터|항상|절대(?! ?(?:경로|값|좌표))|기억해"
_KOREAN_ORDER = (
    r"(?:줘요?|세요|십시오|[해하마말써]라|[하쓰말]자|[것마해써]|금지"
    r"|안 ?[돼됩된]\w*|[한쓴는]다)[.!]*$"
)
_KOREAN_COMPLAINT = r"(?:실패|발생|필요|이상|동작|작동)(?:해|한다)[.!]*$"
_WEAK = (
    rf"(?i){_OPENING}(?:{_BAN}|avoid |prefer |remember to )"
    r"|\bi (?:prefer|only want)\b|\b(?:you|we|claude|codex) (?:should|must) (?:always|never|ask)\b"
    rf"|^[^#]*\b(?:after|before) (?:each|every) \w|\b(?:whenever|every time) you\b|\((?:{_DONT}) "
    rf"|{_KOREAN_DONT}|선호|반드시|매번"
)
_LIMIT = re.compile(
    rf"(?i)(?:^|[,;] |\b(?:but|and|please) )(?:{_BAN}|never (?!mind))|\bmust\b|\bleave \S+ (?:alone|as is)"
    r"|(?:꼭|반드시) .*(?:세요|줘)"
)
_FOR_NOW = re.compile(r"(?i)\b(?:for now|yet|this time|this once|right now|today|for this task)\b|이번|일단|지금은")
_POINTER = re.compile(r"(?i)\b(?:it|this|these|those|anything|here|now|instead)\b")
_CLAUSE_END = re.compile(r"[,;] | [-–—] ")

# In a rules file, where any order is one.
_VERBS = (
    "use|run|prefer|avoid|keep|follow|write|add|make sure|ensure|check|ask|update|put|place|include|create|read|treat"
    "|verify|remove|delete|leave|stop|document|mark|pin|set|link|match|commit|push|test|name|return|raise|install"
    "|answer|reply|respond|be|only|wrap|store|fix|open|close|format|import|define|handle|start|call|bump"
)
_OPENS = r"(?:^|[.!:;,] |[—–-] )(?:please )?"
_ORDER = (
    rf"(?i){_OPENS}(?:always|{_DONT}|avoid|prefer|make sure)\b(?![-/])"
    rf"|(?:^|[.!:] |^(?:if|when|before|after|for)\b[^.,]{{0,150}}, )(?:please )?(?:{_VERBS}) "
    r"(?!(?:is|are|was|of|files?|cases?|suites?|types?|coverage)\b|[-—–(])"
    r"|\b(?:must|should|is forbidden|not allowed)\b"
    r"|(?:세요|십시오|[하마]라|[할쓸말] 것|금지"
    r"|야 (?:한다|합니다|함)|(?:사용|작성|실행|선호)(?:한다|합니다)|쓴다|않는다)(?:[.!]|$)"
)
_RULES_HEADING = (
    r"(?i)\b(?:rules?|conventions?|guidelines?|style|standards|constraints|preferences|do not|don'ts?|never|always)\b"
    r"|규칙|컨벤션|금지"
)
_FORBIDDING = r"(?i)(?:do not|don'?ts?|never|(?:things |what )?(?:to )?avoid|what not to do|forbidden|금지)\W*"


def is_firm(text: str) -> bool:
    """True if the text holds a word of obligation, such as "never" or "must"."""
    return bool(_FIRM.search(text))


def opens_firmly(text: str) -> bool:
    """True if the text starts with "always" or a ban, and so needs no introduction."""
    return bool(re.match(f"(?i)always|{_DONT}", text))


def is_order(text: str) -> bool:
    """True if the text tells its reader what to do."""
    return bool(re.search(_ORDER, text))


def sets_limit(sentence: str) -> bool:
    """True if a typed sentence restricts the work, if only for the task at hand."""
    return bool(_LIMIT.search(sentence))


def is_ban(text: str) -> bool:
    """True if the text starts by saying what not to do."""
    return bool(re.match(_OPENS_BAN, plain(text)))


def without_quotations(sentence: str) -> str:
    """Return the sentence with nothing between its quotation marks, since those words are someone else's."""
    return _QUOTED.sub('""', sentence)


def is_for_now(sentence: str) -> bool:
    """True if a typed sentence says that it holds only for the moment."""
    return bool(_FOR_NOW.search(sentence))


def announces_rules(heading: str) -> bool:
    """True for a heading such as "Conventions"."""
    return bool(re.search(_RULES_HEADING, heading))


def announces_bans(heading: str) -> bool:
    """True for a heading such as "Never", which turns each item under it into a ban."""
    return bool(re.fullmatch(_FORBIDDING, heading))


def typed_kind(sentence: str) -> EntryKind:
    """Return the kind of a typed rule: a constraint if it is firm or negative, and otherwise a preference."""
    return "constraint" if is_firm(sentence) or _NEGATIVE.search(sentence) else "preference"


def written_kind(text: str) -> EntryKind:
    """Return the kind of a rule in a rules file: a preference if it is softened, and otherwise a constraint."""
    return "preference" if _SOFT.search(text) else "constraint"


def standing_sentences(text: str) -> list[str]:
    """Return the sentences of a typed message that may be lasting rules, verbatim and each once."""
    sentences = own_sentences(without_memory(text))
    return list(dict.fromkeys(one for one in sentences if standing_cue(one) or own_topics(one)))


def own_topics(sentence: str) -> list[Topic]:
    """Return the topics that a sentence names outside its quotation marks."""
    return find_topics(without_quotations(sentence))


def standing_cue(sentence: str) -> Literal["strong", "weak", ""]:
    """Return how clearly a typed sentence says that it holds from now on: "strong", "weak" or ""."""
    text = plain(without_quotations(sentence))
    if len(text.split()) < 3 or _FOR_NOW.search(text):
        return ""
    korean = re.search(_KOREAN_CUE, text) and re.search(_KOREAN_ORDER, text) and not re.search(_KOREAN_COMPLAINT, text)
    return "strong" if korean or re.search(_STRONG, text) else "weak" if re.search(_WEAK, text) else ""


def points_at_the_moment(sentence: str) -> bool:
    """True if the clause with a weak cue means nothing outside its conversation, as "don't set it" does."""
    text = plain(without_quotations(sentence))
    if not (cue := re.search(_WEAK, text)):
        return False
    return bool(_POINTER.search(_CLAUSE_END.split(text[cue.end() :])[0]))


def rule_key(text: str, prefix: str = "rule.") -> str:
    """Return the key of a rule without a known topic. Case, spacing, emphasis and a full stop do not affect it."""
    normal = plain(unicodedata.normalize("NFKC", text)).casefold().rstrip(".!")
    return prefix + hashlib.sha256(normal.encode(errors="replace")).hexdigest()[:12]
