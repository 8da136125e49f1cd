"""Estimates what images, PDFs and recordings cost in tokens."""

import base64
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from acmctl.trace.formats.catalog import MEDIA
from acmctl.trace.jsontext import get, strings, text_at

# The most that an image costs once the provider has scaled it down.
ANTHROPIC_IMAGE, OPENAI_IMAGE, OPENAI_SMALL_IMAGE = 1600, 1445, 85
PDF_PAGE = 2300  # its text and its picture: an estimate
_ENCODED_FILE = 40  # base64 characters of a recording or another file for each token: an estimate
_UNSEEN = "a file's pages cannot be counted (it is a link, an id or an unreadable PDF), so it is priced as one page"


class MediaPrice(NamedTuple):
    """The tokens that a file costs, and a warning if that is only a guess."""

    tokens: int
    warning: str = ""


def block_price(block: Any) -> MediaPrice | None:
    """Return the cost in tokens of an image, PDF or recording block, or None for any other block."""
    kind = text_at(block, "type")
    if kind in ("file", "audio", "video") and (
        data := text_at(block, "base64") or text_at(block, "url")
    ):  # LangChain's
        return attachment_price(text_at(block, "mime_type"), data)
    encoded = text_at(block, "source", "type") in ("base64", "url", "file") or isinstance(get(block, "file"), dict)
    if (kind not in MEDIA or kind == "file") and not encoded:
        return None
    if kind == "image":
        return MediaPrice(ANTHROPIC_IMAGE)
    if "image" in kind or "screenshot" in kind:
        low = "low" in (get(block, "detail"), get(block, "image_url", "detail"))
        return MediaPrice(OPENAI_SMALL_IMAGE if low else OPENAI_IMAGE)
    if "audio" in kind:
        return _file_price("".join(text for _, text in strings(block)))
    data = text_at(block, "source", "data") or text_at(block, "file_data") or text_at(block, "file", "file_data")
    return _file_price(data) if data else MediaPrice(PDF_PAGE, _UNSEEN)


def attachment_price(media_type: str, data: Any) -> MediaPrice:
    """Return the cost in tokens of a file, given as bytes, in base64 or as a link."""
    if media_type.startswith("image"):
        return MediaPrice(ANTHROPIC_IMAGE)
    text = base64.b64encode(data).decode() if isinstance(data, bytes) else data if isinstance(data, str) else ""
    if not text or text.startswith(("http", "file:", "gs:", "s3:")):
        return MediaPrice(PDF_PAGE, _UNSEEN)
    if media_type.startswith("text/"):
        return MediaPrice(len(text) // 5)
    return _file_price(text.replace("-", "+").replace("_", "/"))  # pydantic writes base64 as for a URL


def encoded_strings(value: Any) -> Iterator[tuple[str, MediaPrice]]:
    """Yield each encrypted or base64 string in the value, with its cost in tokens."""
    for path, text in strings(value):
        if "encrypted" in str(path[-1:]):
            yield text, MediaPrice(len(text) // 4)
        elif path[-2:] == ("source", "data") and (found := block_price(get(value, *path[:-2]))):
            yield text, found
        elif path == ("result",) and get(value, "type") == "image_generation_call":
            yield text, MediaPrice(OPENAI_IMAGE)
        elif text.startswith("data:") and ";base64," in text[:100]:
            yield text, MediaPrice(OPENAI_IMAGE) if text.startswith("data:image/") else _file_price(text)


def _file_price(data: str) -> MediaPrice:
    """Return the cost in tokens of a file in base64: by its pages for a PDF, and otherwise by its size."""
    encoded = data.rpartition(";base64,")[2]
    if not encoded.startswith("JVBERi"):  # "%PDF"
        return MediaPrice(max(ANTHROPIC_IMAGE, len(encoded) // _ENCODED_FILE))
    import logging

    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports every flaw that it gets past
    try:
        return MediaPrice(PDF_PAGE * max(len(PdfReader(io.BytesIO(base64.b64decode(encoded))).pages), 1))
    except Exception:  # a damaged file raises errors of many types
        return MediaPrice(PDF_PAGE, _UNSEEN)
