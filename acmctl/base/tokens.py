"""Token counters. OpenAI's encodings are exact; Claude's count is an estimate."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from acmctl.base.errors import AcmError

DEFAULT = "o200k_base"
OFFLINE = (DEFAULT, "cl100k_base")  # the vocabularies inside toktok's wheel

# Up to each model version: Claude's tokens for each of o200k_base, and those that a tool call adds, as
# benchmarks/fit_claude.py fits them to recorded usage. Any other model gets the highest. The one session of 4.8
# gave a ratio of 1.24; it keeps that of 4.7, because too low an estimate breaks the budget.
CLAUDE_FITS = {(4, 0): (1.18, 61), (4, 5): (1.12, 76), (4, 6): (1.13, 81), (4, 7): (1.51, 99), (4, 8): (1.51, 136)}
CLAUDE_MARGIN = 1.15
CLAUDE_LARGE_IMAGE = 4784  # from 4.7 on, images are read at a higher resolution

_VERSION = re.compile(r"(?<![\d.])(\d)(?:[-.](\d))?(?!\d)")
_PIECE = 100_000  # tiktoken panics on longer runs of one character


@dataclass(frozen=True)
class Tokenizer:
    """Counts tokens for one model: with an OpenAI encoding, scaled by `ratio` to estimate Claude's count."""

    name: str
    encoding: str
    ratio: float = 1.0
    call: int = 0  # tokens that a tool call costs beyond its text
    image: int = 0  # the least that an image costs

    @property
    def label(self) -> str:
        """Return the name to show, which says if the counts are estimates."""
        return self.name if self.ratio == 1 else f"{self.name}, an estimate"

    def counts(self, texts: Sequence[str]) -> list[int]:
        """Return the number of tokens in each text."""
        # Copies, because a lone surrogate raises, and a string that was counted would keep its UTF-8 form for good.
        cleaned = [text if text.isascii() else text.encode("utf-8", "replace").decode() for text in texts]
        counts = _batch_counter(self.encoding)(cleaned)
        return counts if self.ratio == 1 else [math.ceil(tokens * self.ratio) for tokens in counts]

    def count(self, text: str) -> int:
        """Return the number of tokens in the text."""
        return self.counts([text])[0]


def claude_version(model: str | None) -> tuple[int, int] | None:
    """Return the version in a Claude model's name, such as (4, 6) for `claude-opus-4-6`, or else None."""
    match = _VERSION.search((model or "").lower().partition("claude")[2])
    return (int(match[1]), int(match[2] or 0)) if match else None


def tokenizer_for(choice: str = "auto", model: str | None = None) -> Tokenizer:
    """Return the tokenizer for `choice`: an encoding, a model's name, `claude`, or `auto` to follow `model`."""
    choice, model = choice.strip().lower(), (model or "").lower()
    if choice in ("auto", "claude") and "claude" in model:
        return _claude_tokenizer(model)
    if "claude" in choice:
        return _claude_tokenizer(choice)
    if choice == "auto":
        encoding = _encoding_of(model) if model else DEFAULT
        choice = encoding if encoding in OFFLINE else DEFAULT
    if choice not in OFFLINE:
        import tiktoken

        if not (known := choice if choice in tiktoken.list_encoding_names() else _encoding_of(choice)):
            raise AcmError(f"unknown tokenizer {choice!r}. Use auto, claude, {', '.join(OFFLINE)} or a model's name.")
        choice = known
    return Tokenizer(choice, choice)


def _claude_tokenizer(model: str) -> Tokenizer:
    """Return a tokenizer that estimates this Claude model's counts, erring on the high side."""
    version = claude_version(model)
    fitting = (fit for newest, fit in CLAUDE_FITS.items() if version and version <= newest)
    ratio, call = next(fitting, max(CLAUDE_FITS.values()))
    name = f"claude-{version[0]}.{version[1]}" if version else "claude"
    image = 0 if version and version < (4, 7) else CLAUDE_LARGE_IMAGE
    return Tokenizer(name, DEFAULT, ratio * CLAUDE_MARGIN, math.ceil(call * CLAUDE_MARGIN), image)


def _encoding_of(model: str) -> str:
    """Return the name of an OpenAI model's encoding, or "" if the model is unknown."""
    from tiktoken.model import encoding_name_for_model

    try:
        return encoding_name_for_model(model.rpartition("/")[2])
    except KeyError:
        return ""


@cache
def _batch_counter(encoding: str) -> Callable[[Sequence[str]], list[int]]:
    """Return a function that counts the tokens of many texts, with toktok if possible and else tiktoken."""
    try:
        import toktok
    except ImportError:  # no wheel for this platform
        return _tiktoken_counter(encoding)
    if encoding not in OFFLINE:
        return _tiktoken_counter(encoding)
    return lambda texts: list(toktok.batch_count(texts, encoding, threads=1))


def _tiktoken_counter(encoding: str) -> Callable[[Sequence[str]], list[int]]:
    """Return a function that counts the tokens of many texts with tiktoken, which may download a vocabulary."""
    import tiktoken

    try:
        encode = tiktoken.get_encoding(encoding).encode_ordinary
    except (OSError, ValueError):
        raise AcmError(
            f"the vocabulary of {encoding} could not be downloaded. Connect once, or set TIKTOKEN_CACHE_DIR to a copy."
        ) from None
    return lambda texts: [sum(len(encode(t[i : i + _PIECE])) for i in range(0, len(t), _PIECE)) for t in texts]
