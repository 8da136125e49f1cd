"""Which entries match a query, and how well. The statistics are of the caller's own entries, whatever the store."""

from collections import defaultdict
from typing import NamedTuple

from acmctl.base import bm25, extras
from acmctl.base.words import query_terms
from acmctl.memory.storage.cards import Card
from acmctl.memory.storage.protocol import Index
from acmctl.policy.memory import MemoryPolicy

_CONTEXT_WEIGHT = 0.5  # of a word in the evidence, against one in the key or the value
_MEANING_WEIGHT = 12  # what a cosine of 1 adds to the BM25 score


class Hit(NamedTuple):
    """The id and key of an entry that matches a query, and how well it does."""

    entry: str
    key: str
    score: float


def search(index: Index, policy: MemoryPolicy, cards: list[Card], query: str) -> list[Hit]:
    """Return the entries of any status that match the query, best first, each judged by its first observation."""
    first: dict[str, Card] = {}
    for card in cards:
        if card.entry not in first or card.order < first[card.entry].order:
            first[card.entry] = card
    scores = _bm25(list(first.values()), query)
    if policy.retrieval.model:
        extras.require("semantic", "huggingface_hub", "numpy", "onnxruntime", "tokenizers")
        from acmctl.base.embeddings import load_model
        from acmctl.memory.retrieval.semantic import similarities

        near = similarities(index, load_model(policy.retrieval.model), list(first.values()), query)
        scores = {
            entry: scores.get(entry, 0) + _MEANING_WEIGHT * max(cosine, 0)
            for entry, cosine in near.items()
            if entry in scores or cosine >= policy.retrieval.least_similarity
        }
    hits = (Hit(entry, first[entry].key, round(score, 9)) for entry, score in scores.items())
    return sorted(hits, key=lambda hit: (-hit.score, hit.entry))


def _bm25(cards: list[Card], query: str) -> dict[str, float]:
    """Return the BM25 score of each matching entry, by id."""
    lengths = {card.entry: card.words.count(" ") + card.context.count(" ") - 2 for card in cards}
    usual = sum(lengths.values()) / max(len(cards), 1)
    scores: dict[str, float] = defaultdict(float)
    for term in query_terms(query):
        holders = [card for card in cards if term in card.words or term in card.context]
        rarity = bm25.rarity(len(holders), len(cards))
        for card in holders:
            count = bm25.count_term(term, card.words) + _CONTEXT_WEIGHT * bm25.count_term(term, card.context)
            scores[card.entry] += rarity * bm25.term_score(count, lengths[card.entry] / usual)
    return scores
