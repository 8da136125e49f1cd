"""Secrets in text: keys, tokens, passwords and card numbers."""

from collections.abc import Iterator

from acmctl.base.secrets.kubernetes import find_kubernetes_values
from acmctl.base.secrets.places import PLACES, names_a_secret
from acmctl.base.secrets.shapes import SHAPES
from acmctl.base.secrets.signs import MASK, Secret
from acmctl.base.secrets.tokens import find_tokens

__all__ = ["MASK", "Secret", "find_secrets", "mask", "names_a_secret"]

_BY_SHAPE = (find_tokens, *(sign.find for sign in SHAPES))
_BY_PLACE = (*(sign.find for sign in PLACES), find_kubernetes_values)


def find_secrets(text: str) -> Iterator[Secret]:
    """Yield the secrets in the text, in order and never overlapping."""
    end, lower = 0, text.encode("ascii", "replace").lower().decode()  # `str.lower` can change the length
    found = [secret for find in _BY_SHAPE for secret in find(text, lower)]
    found += (secret._replace(by_place=True) for find in _BY_PLACE for secret in find(text, lower))
    for secret in sorted(found, key=lambda secret: (secret.start, -secret.end)):
        if secret.end > end:
            yield secret._replace(start=max(secret.start, end))
            end = secret.end


def mask(text: str, key: str = "") -> str:
    """Return the text with each secret replaced by `MASK`.

    `key` is the name under which the text is stored, which may show all of it to be a secret.
    """
    if key and names_a_secret(key, text.strip()):
        return MASK
    kept, position = [], 0
    for secret in find_secrets(text):
        kept.append(text[position : secret.start])
        position = secret.end
    return MASK.join([*kept, text[position:]])
