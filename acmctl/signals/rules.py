"""The wording of a rule: whether a sentence holds beyond the message that it stands in."""

import hashlib
import re
import unicodedata
from typing import Literal

from acmctl.signals.memory_block import without_memory
from acmctl.signals.sentences import own_sentences, plain
from acmctl.signals.topics import Topic, find_topics

_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_OPENING = r"^(?:(?:ok(?:ay)?|yes|yeah|no|and|also|but|so|just|please|pls|btw|important|note)[,:]? )*"
_STRONG = re.compile(
    rf"{_OPENING}(?:(?:you (?:must|should) )?(?:always|never)(?: ever)? "
    r"(?!(?:mind|the|an?|in|on|been|seen|had|got|was|heard|thought|saw|knew|\w{2,}[^e\W]ed|\w+[^su\W]s"
    r"|\w{3,}ing)\b)\w"
    r"|remember(?: that|:) |(?:don't|do not) ever |(?:going forward|in (?:the )?future), (?!we|i\b|it\b|th))"
    r"|\bfrom now on\b",
    re.IGNORECASE,
)
_KOREAN_CUE = re.compile(r"앞으로(?! (?:가|이동|옮|당겨))|다음부터|이제부터|항상|절대(?! ?(?:경로|값|좌표))|기억해")
_KOREAN_ORDER = re.compile(
    r"(?:줘요?|세요|십시오|[해하마말써]라|[하쓰말]자|[것마해써]|금지"
    r"|안 ?[돼됩된]\w*|[한쓴는]다)[.!]*$"
)
_KOREAN_COMPLAINT = re.compile(r"(?:실패|발생|필요|이상|동작|작동)(?:해|한다)[.!]*$")
_WEAK = re.compile(
    rf"{_OPENING}(?:(?:don't|do not) (?!know|think|see|have|worry|understand|remember|care)"
    r"|avoid |prefer |remember to )"
    r"|\bi (?:prefer|would only want|only want)\b|\b(?:you|we|claude|codex) (?:should|must) (?:always|never|ask)\b"
    r"|^[^#]*\b(?:keep|after|before) (?:each|every) \w|\b(?:whenever|every time) you\b|\((?:don't|do not|never) "
    r"|(?:^|, )(?:do|make) \w+ commits\b|지 ?(?:마|말아)|선호|반드시|매번",
    re.IGNORECASE,
)
_FOR_NOW = re.compile(r"(?i)\b(?:for now|yet|this time|right now|today|for this task)\b|이번|일단|지금은")


def standing_sentences(text: str) -> list[str]:
    """The sentences of a typed message that may hold beyond it, weak cues too, verbatim and each once."""
    sentences = own_sentences(without_memory(text))
    return list(dict.fromkeys(one for one in sentences if standing_cue(one) or own_topics(one)))


def own_topics(sentence: str) -> list[Topic]:
    """The topics of a sentence, outside its quotation marks."""
    return find_topics(_QUOTED.sub('""', sentence))


def standing_cue(sentence: str) -> Literal["strong", "weak", ""]:
    """How clearly a typed sentence says that it holds from now on. Most orders are meant once."""
    text = plain(_QUOTED.sub('""', sentence))
    if len(text.split()) < 3 or _FOR_NOW.search(text):
        return ""
    korean = _KOREAN_CUE.search(text) and _KOREAN_ORDER.search(text) and not _KOREAN_COMPLAINT.search(text)
    return "strong" if korean or _STRONG.search(text) else "weak" if _WEAK.search(text) else ""


def rule_key(text: str, prefix: str = "rule.") -> str:
    """The key of a sentence without a known topic. Case, spacing, emphasis and a full stop make no difference."""
    normal = plain(unicodedata.normalize("NFKC", text)).casefold().rstrip(".!")
    return prefix + hashlib.sha256(normal.encode(errors="replace")).hexdigest()[:12]
