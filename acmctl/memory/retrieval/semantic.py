"""How near entries are to a query in meaning."""

import numpy as np

from acmctl.base.embeddings import Model
from acmctl.memory.storage.index import Hit, Index, searched_text

_SAVE_EVERY = 500  # entries, so that an interrupted first search has not worked in vain


def similarities(index: Index, model: Model, query: str) -> list[Hit]:
    """Every entry, with its cosine to the query. Vectors that the index lacks are made and kept."""
    entries = index.vectors(model.fingerprint)
    missing = [entry.event for entry in entries if not entry.vector]
    made: dict[str, bytes] = {}
    for start in range(0, len(missing), _SAVE_EVERY):
        events = index.events_with(missing[start : start + _SAVE_EVERY])
        batch = {event.id: model.embed(searched_text(event)[0]).tobytes() for event in events}
        index.keep_vectors(model.fingerprint, batch)
        made |= batch
    found = [(entry, vector) for entry in entries if (vector := entry.vector or made.get(entry.event))]
    vectors = np.frombuffer(b"".join(vector for _, vector in found), np.float32).reshape(-1, model.dimensions)
    cosines = np.einsum("ij,j", vectors, model.embed(query)).tolist()
    return [Hit(entry.entry, entry.key, round(cosine, 5)) for (entry, _), cosine in zip(found, cosines, strict=True)]
