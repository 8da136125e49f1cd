"""Cache marks. One on a block that goes moves to the nearest block before it that stays."""

from collections.abc import Iterable, Iterator
from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at

ANTHROPIC, OPENAI = "cache_control", "prompt_cache_breakpoint"
_MAY_CARRY = {"text", "image_url", "file", "input_audio", "input_text", "input_image", "input_file"}


def move_anthropic(episode: Episode, edits: Edits) -> Edits:
    segments = (s for record in episode.all_records for s in record.segments if not s.parent and s.kind != "reasoning")
    blocks = (((*s.record.path, *s.path), get(s.record.value, *s.path)) for s in segments)
    return _moved(ANTHROPIC, ((p, b) for p, b in blocks if isinstance(p[-1], int) and isinstance(b, dict)), edits)


def move_openai(episode: Episode, edits: Edits) -> Edits:
    return _moved(OPENAI, _openai_blocks(episode), edits)


def _openai_blocks(episode: Episode) -> Iterator[tuple[Path, dict[str, Any]]]:
    for record in episode.records:
        for key in ("content", "output"):
            for index, block in enumerate(list_at(record.value, key)):
                if text_at(block, "type") in _MAY_CARRY:
                    yield (*record.path, key, index), block


def _moved(mark: str, blocks: Iterable[tuple[Path, dict[str, Any]]], edits: Edits) -> Edits:
    moved: dict[Path, Any] = {}
    host: Path | None = None
    for path, block in blocks:
        if not any(path[:end] in edits for end in range(1, len(path) + 1)):
            host = None if mark in block else path
        elif mark in block and host:
            moved[(*host, mark)] = block[mark]
    return moved
