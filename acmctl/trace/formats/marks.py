"""Moves prompt-cache marks from a block that is removed to the nearest earlier block that stays."""

from collections.abc import Iterable, Iterator
from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at

ANTHROPIC, OPENAI, BEDROCK = "cache_control", "prompt_cache_breakpoint", "cachePoint"
_MAY_CARRY = {"text", "image_url", "file", "input_audio", "input_text", "input_image", "input_file"}


def lasts_an_hour(request: dict[str, Any], key: str) -> bool:
    """True if the mark that caches the history under `key`, which is the last one, asks for the one-hour cache."""
    holders = [holder for message in list_at(request, key) for holder in (*list_at(message, "content"), message)]
    mark = next(filter(None, (get(holder, ANTHROPIC) for holder in (request, *reversed(holders)))), None)
    return text_at(mark, "ttl") == "1h"


def is_cache_point(block: Any) -> bool:
    """True for Bedrock's mark, which is a block of its own."""
    return isinstance(block, dict) and list(block) == [BEDROCK]


def move_bedrock(contents: Iterable[tuple[Path, list[Any], bool]]) -> Edits:
    """Return edits that move each dropped message's cache point to the end of the last kept message before it.

    `contents` gives each message's path to its blocks, the blocks, and whether the message stays.
    """
    moved: dict[Path, Any] = {}
    end: Path | None = None
    for path, blocks, stays in contents:
        if stays and blocks:
            end = None if is_cache_point(blocks[-1]) else (*path, len(blocks))
        elif end:
            for block in filter(is_cache_point, blocks):
                moved[end] = block
    return moved


def move_anthropic(episode: Episode, edits: Edits) -> Edits:
    """Return edits that move `cache_control` marks off the blocks that `edits` remove."""
    segments = (s for record in episode.all_records for s in record.segments if not s.parent and s.kind != "reasoning")
    blocks = (((*s.record.path, *s.path), get(s.record.value, *s.path)) for s in segments)
    return _move_marks(ANTHROPIC, ((p, b) for p, b in blocks if isinstance(p[-1], int) and isinstance(b, dict)), edits)


def move_openai(episode: Episode, edits: Edits) -> Edits:
    """Return edits that move OpenAI's cache breakpoints off the blocks that `edits` remove."""
    return _move_marks(OPENAI, _openai_blocks(episode), edits)


def _openai_blocks(episode: Episode) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the path and value of each block that may carry an OpenAI cache breakpoint."""
    for record in episode.records:
        for key in ("content", "output"):
            for index, block in enumerate(list_at(record.value, key)):
                if text_at(block, "type") in _MAY_CARRY:
                    yield (*record.path, key, index), block


def _move_marks(mark: str, blocks: Iterable[tuple[Path, dict[str, Any]]], edits: Edits) -> Edits:
    """Return edits that copy the field `mark` from each removed block to the last kept block before it."""
    moved: dict[Path, Any] = {}
    host: Path | None = None
    for path, block in blocks:
        if not any(path[:end] in edits for end in range(1, len(path) + 1)):
            host = None if mark in block else path
        elif mark in block and host:
            moved[(*host, mark)] = block[mark]
    return moved
