"""Request bodies as bytes: decompressing them, and taking their thinking out."""

import zlib

import zstandard

from acmctl.base.errors import AcmError
from acmctl.trace.jsontext import DELETE, Path, list_at, loads, splice, text_at

MAX_BODY_SIZE = 128 * 2**20  # bytes, as sent and after decompression
ENCODINGS = ("identity", "gzip", "x-gzip", "deflate", "zstd")
_THINKING = ("thinking", "redacted_thinking")


class TooLargeError(Exception):
    """A body is larger than `MAX_BODY_SIZE` once it is decompressed."""

    pass


def decompress(body: bytes, encoding: str) -> bytes:
    """Return a body without its `Content-Encoding`. Raises `AcmError` for an unknown encoding or a damaged body."""
    try:
        match encoding.strip().lower():
            case "" | "identity":
                return body
            case "gzip" | "x-gzip" | "deflate":
                plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY_SIZE + 1)
            case "zstd":
                plain = (
                    zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(MAX_BODY_SIZE + 1)
                )
            case _:
                raise AcmError("its content encoding is not one that acmctl reads")
    except (zlib.error, zstandard.ZstdError):
        raise AcmError("it cannot be decompressed") from None
    if len(plain) > MAX_BODY_SIZE:
        raise TooLargeError
    return plain


def without_thinking(body: bytes) -> bytes | None:
    """Return the body of an Anthropic request without its thinking blocks, or None if it has none."""
    gone: list[Path] = []
    for at, message in enumerate(list_at(loads(body), "messages")):
        kinds = [text_at(block, "type") for block in list_at(message, "content")]
        found = [("messages", at, "content", index) for index, kind in enumerate(kinds) if kind in _THINKING]
        gone += [("messages", at)] if found and len(found) == len(kinds) else found
    return splice(body.decode(), dict.fromkeys(gone, DELETE)).encode() if gone else None
