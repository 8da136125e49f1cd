"""Cuts a message into passages: at paragraphs where it can, else at lines, sentences or words."""

import re

SIZE = 450  # characters that a passage aims at
_LONGEST = 585
_BREAKS = [re.compile(f"({pattern})") for pattern in (r"\n\s*\n", r"\n", r"(?<=[.!?])\s+|(?<=[。！？])", r"\s+")]


def split(text: str, level: int = 0) -> list[str]:
    """The passages of `text`, in order. Each stands in it verbatim, and only the space between them is left out."""
    text = text.rstrip().lstrip("\r\n")
    if len(text) <= _LONGEST:
        return [text] if text else []
    if level == len(_BREAKS):
        return [text[start : start + SIZE] for start in range(0, len(text), SIZE)]
    groups = [""]
    for piece in _BREAKS[level].split(text):
        is_full = len(groups[-1]) + len(piece) > SIZE and len(groups[-1]) >= SIZE / 4  # a heading stays with its text
        if is_full and piece.strip():
            groups.append("")
        groups[-1] += piece
    return [passage for group in groups for passage in split(group, level + 1)]
