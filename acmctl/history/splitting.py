"""Cuts a message into passages: at paragraphs where it can, else at lines, sentences or words."""

import re

PASSAGE_LENGTH = 450  # characters that a passage aims at
_MAX_PASSAGE_LENGTH = 585
_BREAKS = [re.compile(f"({pattern})") for pattern in (r"\n\s*\n", r"\n", r"(?<=[.!?])\s+|(?<=[。！？])", r"\s+")]


def split(text: str, level: int = 0) -> list[str]:
    """Return a text cut into verbatim passages, in order. Only the whitespace between them is left out.

    `level` is the first kind of break to cut at: paragraphs, lines, sentences or words.
    """
    text = text.rstrip().lstrip("\r\n")
    if len(text) <= _MAX_PASSAGE_LENGTH:
        return [text] if text else []
    if level == len(_BREAKS):
        return [text[start : start + PASSAGE_LENGTH] for start in range(0, len(text), PASSAGE_LENGTH)]
    groups = [""]
    for piece in _BREAKS[level].split(text):
        is_full = (
            len(groups[-1]) + len(piece) > PASSAGE_LENGTH and len(groups[-1]) >= PASSAGE_LENGTH / 4
        )  # a heading stays with its text
        if is_full and piece.strip():
            groups.append("")
        groups[-1] += piece
    return [passage for group in groups for passage in split(group, level + 1)]
