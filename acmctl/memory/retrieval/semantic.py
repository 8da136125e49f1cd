"""How near entries are to a query in meaning."""

import numpy as np

from acmctl.base.embeddings import Model
from acmctl.memory.storage import tags
from acmctl.memory.storage.cards import Card, searched_text
from acmctl.memory.storage.protocol import Index

_SAVE_EVERY = 500  # entries, so that an interrupted first search has not worked in vain


def similarities(index: Index, model: Model, cards: list[Card], query: str) -> dict[str, float]:
    """Return each entry's cosine to the query, by id. Vectors that the store lacks are made and kept."""
    vectors = index.vectors(model.fingerprint, [card.event for card in cards])
    missing = [tags.of_event(card.event) for card in cards if card.event not in vectors]
    for start in range(0, len(missing), _SAVE_EVERY):
        events = [event for event in index.events(missing[start : start + _SAVE_EVERY]) if event.value is not None]
        made = {event.id: model.embed(searched_text(event)).tobytes() for event in events}
        index.keep_vectors(model.fingerprint, made)
        vectors |= made
    found = {card.entry: vectors[card.event] for card in cards if card.event in vectors}
    rows = np.frombuffer(b"".join(found.values()), np.float32).reshape(-1, model.dimensions)
    cosines = np.einsum("ij,j", rows, model.embed(query)).tolist()
    return {entry: round(cosine, 5) for entry, cosine in zip(found, cosines, strict=True)}
