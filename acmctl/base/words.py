"""Splits text into the words and stems that a search compares.

Korean, Chinese and Japanese do not set words off with spaces, so their runs become overlapping pairs of characters.
`브랜치` is then found in `브랜치는`, and so is a word of two characters, which trigrams would miss.
"""

import re
import unicodedata
from functools import cache, lru_cache

_CJK = "\u1100-\u11ff\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_SIGNS = r"(?:(?<=[A-Za-z])(?:\+\+|(?<!\w\w)#)(?![+#A-Za-z]))?"  # C, C++ and C# are three words
_WORD = f"([{_CJK}]+)|[^\\W_{_CJK}]+{_SIGNS}"  # slow to compile, so that waits for its first use
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_HUMP_OR_SIGN = re.compile("[a-z][A-Z]|[+#]")
_PLAIN_WORD = re.compile("[a-z0-9]+")
_COMMON = re.compile(
    "a|an|and|are|as|at|be|by|did|do|does|for|from|had|has|have|how|i|in|is|it|of|on|or|that|the|this|to|was|we|were"
    "|what|when|where|which|who|whom|why|will|with"
    "|about|been|can|could|he|her|him|his|its|me|my|our|s|she|should|their|them|they|would|you|your"
    "|am|being|behind|between|if|into|over|so|than|then|there|these|those|through|under|us"
)
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
MOST_TERMS = 64


def words(text: str) -> list[str]:
    """Return the text's words in lower case. A name such as `maxSize` also gives its parts."""
    if text.isascii() and not _HUMP_OR_SIGN.search(text):  # most text, and several times as fast
        return _PLAIN_WORD.findall(text.lower())
    found: list[str] = []
    for match in re.finditer(_WORD, unicodedata.normalize("NFKC", text)):
        if run := match[1]:
            found += [run[index : index + 2] for index in range(len(run))]
        else:
            humps = _HUMP.split(match[0])
            found += [word.lower() for word in [match[0], *(humps if len(humps) > 1 else ())]]
    return found


def telling_words(text: str) -> list[str]:
    """Return the text's distinct words without the commonest English ones, unless there are no others."""
    found = list(dict.fromkeys(words(text)))
    return [word for word in found if not _COMMON.fullmatch(word)] or found


def terms(text: str) -> list[str]:
    """Return the stem of each word in the text."""
    return _stems(words(text))


def spaced_terms(text: str) -> str:
    """Return the stems of the text's words as one string, with a space before, between and after them."""
    return " " + "".join(map(_spaced_terms_of, text.split()))


@lru_cache(maxsize=1 << 16)
def _spaced_terms_of(token: str) -> str:
    """Return the stems of the words in a piece of text without whitespace, each followed by a space."""
    return "".join([f"{term} " for term in terms(token)])


def query_terms(query: str) -> list[str]:
    """Return the strings to look for in `spaced_terms` text, one for each significant word of the query.

    A lone CJK character matches any term that it starts.
    """
    query = unicodedata.normalize("NFKC", query)
    alone = {match[1] for match in re.finditer(_WORD, query) if match[1] and len(match[1]) == 1}
    found = [word for word in telling_words(query) if len(word) > 1 or word in alone or not re.match(f"[{_CJK}]", word)]
    return [f" {term}" if term in alone else f" {term} " for term in _stems(found[:MOST_TERMS])]


@cache
def common_terms() -> frozenset[str]:
    """Return the commonest English words, as `query_terms` would give them."""
    return frozenset(f" {term} " for term in _stems(_COMMON.pattern.split("|")))


def _stems(found: list[str]) -> list[str]:
    """Return the stem of each word."""
    return list(map(_stem, found))


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    """Return the word's Porter stem, without accents."""
    from Stemmer import Stemmer

    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    return word if len(word) < 3 else Stemmer("porter", 0).stemWord(word)  # a new one, as threads cannot share it
