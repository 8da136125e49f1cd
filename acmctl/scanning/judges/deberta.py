"""Runs a DeBERTa-v3-base classifier (He et al., 2021) on NumPy.

The model's usual runtime is gigabytes of PyTorch, and needs an older `tokenizers` than we do.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]

_LAYERS, _HEADS = 12, 12
_SPAN, _FARTHEST = 256, 511  # distances fall in this many buckets each way, which cover this many tokens
_WORDS = "deberta.embeddings.word_embeddings.weight"


class Deberta:
    """The forward pass of a DeBERTa-v3-base classifier with the given weights."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._words = weights[_WORDS]  # half of all weights, and few rows are ever read, so they stay in 16 bits
        self._weights = {name: weights[name].astype(np.float32) for name in weights if name != _WORDS}
        distances = self._norm("deberta.encoder", self._weights["deberta.encoder.rel_embeddings.weight"])
        self._distances = {
            f"deberta.encoder.layer.{number}": self._project(f"deberta.encoder.layer.{number}", distances)
            for number in range(_LAYERS)
        }

    def classify(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """Return the probability of each label for each list of token ids. The lists are joined, so none is padded."""
        starts = list(accumulate(map(len, texts), initial=0))
        states = self._norm("deberta.embeddings", self._words[np.concatenate(texts)].astype(np.float32))
        for layer, distances in self._distances.items():
            each = np.split(self._project(layer, states), starts[1:-1], axis=2)
            heard = np.concatenate([_attend(text, distances) for text in each])
            states = self._add_and_norm(f"{layer}.attention.output", states, heard)
            states = self._add_and_norm(
                f"{layer}.output", states, _gelu(self._linear(f"{layer}.intermediate.dense", states))
            )
        return _softmax(self._linear("classifier", _gelu(self._linear("pooler.dense", states[starts[:-1]]))))

    def _project(self, layer: str, states: Tensor) -> Tensor:
        """Return a layer's attention queries, keys and values for the states, each indexed by head and token."""
        parts = [self._linear(f"{layer}.attention.self.{part}_proj", states) for part in ("query", "key", "value")]
        return np.stack(parts).reshape(3, len(states), _HEADS, -1).swapaxes(1, 2)

    def _add_and_norm(self, name: str, states: Tensor, change: Tensor) -> Tensor:
        """Return the states plus a linear projection of `change`, normalized. This is a residual connection."""
        return self._norm(name, states + self._linear(f"{name}.dense", change))

    def _linear(self, name: str, states: Tensor) -> Tensor:
        """Return the states passed through the linear layer of that name."""
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _norm(self, name: str, states: Tensor) -> Tensor:
        """Return the states passed through the layer normalization of that name."""
        scaled = (states - states.mean(-1, keepdims=True)) / np.sqrt(states.var(-1, keepdims=True) + 1e-7)
        return np.asarray(scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"])


def _attend(text: Tensor, distances: Tensor) -> Tensor:
    """Return the self-attention output for one text, given its projections and those of the relative distances.

    A token's score for another sums three products: word by word, word by distance, and distance by word.
    """
    queries, keys, values = text
    length, width = queries.shape[1:]
    rows, columns = np.ogrid[:length, :length]
    buckets = _bucket(rows - columns)
    near = distances[:, :, buckets.min() : buckets.max() + 1].swapaxes(2, 3)
    buckets -= buckets.min()
    scores = queries @ keys.swapaxes(1, 2) + (queries @ near[1])[:, rows, buckets]
    scores += (keys @ near[0])[:, columns, buckets]
    return np.asarray(_softmax(scores / (3 * width) ** 0.5) @ values).swapaxes(0, 1).reshape(length, -1)


def _bucket(distance: Tensor) -> Tensor:
    """Return the embedding index for each distance between tokens. Far distances share indexes, on a log scale."""
    exact = _SPAN // 2
    far = np.ceil(np.log(np.maximum(abs(distance), exact) / exact) / np.log(_FARTHEST / exact) * (exact - 1)) + exact
    return np.asarray(_SPAN + np.where(abs(distance) <= exact, distance, np.sign(distance) * far), dtype=int)


def _gelu(x: Tensor) -> Tensor:
    """Return the GELU activation of each value, by its tanh approximation."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))


def _softmax(scores: Tensor) -> Tensor:
    """Return the scores as probabilities along the last axis."""
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))
