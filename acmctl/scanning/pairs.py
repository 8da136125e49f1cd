"""Picks the pairs of statements that are worth a judge's time."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from importlib.util import find_spec
from itertools import zip_longest
from typing import TYPE_CHECKING

import Stemmer

from acmctl.base.errors import AcmError
from acmctl.base.words import telling_words
from acmctl.scanning.judges.protocol import NamedJudge
from acmctl.scanning.judges.rules import ALTERNATIVES_OF

if TYPE_CHECKING:
    from acmctl.base.embeddings import Model

EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"
_NEAREST = 10
_WINDOW = 25  # of the texts that share a word, those this near in order are compared; it keeps the work linear
_BLOCK = 256  # rows of cosines held at once


def pick_pairs(
    texts: Sequence[str], scopes: Sequence[Hashable], judge: NamedJudge, warn: Callable[[str], object] | None = None
) -> list[tuple[int, int]]:
    """Return the pairs of similar texts to ask the judge about, as sorted indexes `(i, j)` with `i < j`.

    Both texts of a pair have the same scope, and there are at most `judge.reach` times as many pairs as texts. Texts
    are compared by their words, or by their meaning if the extra `semantic` is installed. `warn` is told if its model
    cannot be loaded.
    """
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, scope in enumerate(scopes):
        groups[scope].append(index)
    crowded = [group for group in groups.values() if len(group) > 1]
    model = _load_embedding_model(warn) if judge.by_meaning and crowded else None
    return sorted(
        (group[one], group[other])
        for group in crowded
        for one, other in _nearest_pairs([texts[index] for index in group], judge.reach, model)
    )


def _nearest_pairs(texts: Sequence[str], reach: int, model: "Model | None") -> set[tuple[int, int]]:
    """Return at most `reach` pairs for each text: every text with its nearest neighbour, then its second, and so on."""
    nearest = list(_neighbours_by_meaning(texts, model) if model else _neighbours_by_words(texts))
    picked: set[tuple[int, int]] = set()
    room = reach * len(texts)
    for rank in zip_longest(*nearest):
        for one, other in enumerate(rank):
            if other is not None and len(picked) < room:
                picked.add((one, other) if one < other else (other, one))
    return picked


def _neighbours_by_words(texts: Sequence[str]) -> Iterator[list[int]]:
    """Yield for each text the indexes of those that share most word stems with it. Rare stems weigh more."""
    stemmer = Stemmer.Stemmer("english")
    holders: dict[str, list[int]] = defaultdict(list)
    places: list[dict[str, int]] = []
    for index, text in enumerate(texts):
        found = telling_words(text)
        stems = [*stemmer.stemWords(found), *(ALTERNATIVES_OF[word] for word in found if word in ALTERNATIVES_OF)]
        places.append({stem: len(holders[stem]) for stem in stems})
        for stem in places[-1]:
            holders[stem].append(index)
    weight = {stem: math.log(1 + len(texts) / len(held)) ** 2 for stem, held in holders.items()}
    lengths = [math.sqrt(sum(map(weight.__getitem__, stems))) for stems in places]
    gains = {stem: [(other, weight[stem] / lengths[other]) for other in held] for stem, held in holders.items()}
    for index, own in enumerate(places):
        shared: dict[int, float] = {}
        for stem, place in own.items():
            for other, gain in gains[stem][max(0, place - _WINDOW) : place + _WINDOW + 1]:
                shared[other] = shared.get(other, 0.0) + gain
        shared.pop(index, None)
        yield sorted(shared, key=shared.__getitem__, reverse=True)[:_NEAREST]


def _neighbours_by_meaning(texts: Sequence[str], model: "Model") -> Iterator[list[int]]:
    """Yield for each text the indexes of those whose embeddings are nearest to its own, the nearest first."""
    import numpy as np

    vectors = np.stack([model.embed(text) for text in texts])
    count = min(_NEAREST + 1, len(texts))
    for start in range(0, len(texts), _BLOCK):
        for index, distances in enumerate(-(vectors[start : start + _BLOCK] @ vectors.T), start):
            near = np.argpartition(distances, count - 1)[:count]
            yield [int(other) for other in near[np.argsort(distances[near])] if other != index]


def _load_embedding_model(warn: Callable[[str], object] | None) -> "Model | None":
    """Return the embedding model. If it is not installed or cannot be loaded, tell `warn` and return None."""
    if not all(map(find_spec, ("numpy", "onnxruntime", "tokenizers", "huggingface_hub"))):
        if warn:
            warn("only memories that share words were compared. With the extra `semantic`, meaning counts too.")
        return None
    from acmctl.base.embeddings import load_model

    try:
        return load_model(EMBEDDINGS)
    except AcmError:
        if warn:
            warn(f"the model {EMBEDDINGS} cannot be loaded, so only memories that share words were compared.")
        return None
