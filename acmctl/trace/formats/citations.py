"""Anthropic's citations, which point into a request's documents by number and offset."""

from collections.abc import Iterable, Iterator
from typing import Any

from acmctl.trace.jsontext import Path, get, list_at, text_at

CITATIONS = "citations"
Sources = dict[str, list[Any]]


def citation_paths(message: Any) -> list[Path]:
    """Return the paths of a message's lists of citations."""
    return [
        ("content", i, CITATIONS) for i, block in enumerate(list_at(message, "content")) if list_at(block, CITATIONS)
    ]


def sources_in(messages: Iterable[Any]) -> Sources:
    """Return the blocks that can be cited, in order, by the field in which a citation gives their number."""
    blocks = [block for message in messages for block in _all_blocks(get(message, "content"))]
    return {f"{kind}_index": [b for b in blocks if b.get("type") == kind] for kind in ("document", "search_result")}


def broken_citation_paths(message: Any, sources: Sources) -> list[Path]:
    """Return the paths of a message's lists in which a citation does not point at what it quotes."""
    return [
        path
        for path in citation_paths(message)
        if not all(_matches_source(one, sources) for one in get(message, *path))
    ]


def _all_blocks(content: Any) -> Iterator[dict[str, Any]]:
    """Yield each block of the content, and the blocks inside it."""
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict):
            yield block
            yield from _all_blocks(block.get("content"))


def _matches_source(citation: Any, sources: Sources) -> bool:
    """True if the place that the citation points at still has the text that it quotes."""
    key = next((key for key in sources if isinstance(get(citation, key), int)), None)
    if not key:  # a web page, which the citation carries itself
        return True
    if not 0 <= citation[key] < len(sources[key]):
        return False
    source, quote = sources[key][citation[key]], text_at(citation, "cited_text").strip()
    match citation:
        case {"start_char_index": int(start), "end_char_index": int(end)}:
            return text_at(source, "source", "data")[start:end].strip() == quote
        case {"start_block_index": int(start), "end_block_index": int(end)}:
            blocks = (list_at(source, "content") or list_at(source, "source", "content"))[start:end]
            return "".join("".join(text_at(block, "text") for block in blocks).split()) == "".join(quote.split())
    is_pdf = text_at(source, "source", "type") not in ("text", "content")
    return is_pdf and text_at(source, "title") == text_at(citation, "document_title")
