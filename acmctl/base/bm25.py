"""BM25: how well a text matches a query. Texts and terms are in the forms that `base.words` gives."""

import math
from collections.abc import Mapping, Sequence

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75  # the usual k1 and b


def rarity(holders: int, total: int) -> float:
    """Return the weight (inverse document frequency) of a term that `holders` of `total` texts contain."""
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def term_score(count: float, relative_length: float) -> float:
    """Return the score of a term of weight 1 that occurs `count` times in a text.

    `relative_length` is the text's length divided by the usual length.
    """
    return count * (_SATURATION + 1) / (count + _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length))


def scores(texts: Sequence[str], weights: Mapping[str, float], usual_length: float | None = None) -> list[float]:
    """Return each text's score for terms with these weights. The usual length, in terms, defaults to the mean."""
    lengths = [text.count(" ") - 1 for text in texts]
    usual = usual_length or sum(lengths) / max(len(texts), 1) or 1
    found = [0.0] * len(texts)
    for term, weight in weights.items():
        for index, text in enumerate(texts):
            if term in text:
                found[index] += weight * term_score(count_term(term, text), lengths[index] / usual)
    return found


def count_term(term: str, text: str) -> int:
    """Return how often a term occurs in a text."""
    if term[:-1] + term in text:  # neighbours share the space between them
        text = text.replace(" ", "  ")
    return text.count(term)
