"""Which entries match a query, and how well."""

from acmctl.base import extras
from acmctl.memory.storage.index import Hit, Index
from acmctl.policy.memory import MemoryPolicy

_MEANING_WEIGHT = 12  # what a cosine of 1 adds to the BM25 score


def search(index: Index, policy: MemoryPolicy, query: str) -> list[Hit]:
    """Entries of any status and scope, the best first. Retrieval decides which of them a caller gets."""
    hits = list(index.search(query))
    if not policy.retrieval.model:
        return hits
    extras.require("semantic", "huggingface_hub", "numpy", "onnxruntime", "tokenizers")
    from acmctl.base.embeddings import load_model
    from acmctl.memory.retrieval.semantic import similarities

    # A bar and not the best few, which entries that the caller may not see could crowd out.
    by_words = {hit.entry: hit.score for hit in hits}
    fused = [
        Hit(entry, key, by_words.get(entry, 0) + _MEANING_WEIGHT * max(cosine, 0))
        for entry, key, cosine in similarities(index, load_model(policy.retrieval.model), query)
        if entry in by_words or cosine >= policy.retrieval.least_similarity
    ]
    return sorted(fused, key=lambda hit: (-hit.score, hit.entry))
