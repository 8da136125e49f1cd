"""Request bodies as bytes: decompressing them, and taking their thinking out."""

import zlib

import zstandard

from acmctl.base.errors import AcmError
from acmctl.trace.jsontext import DELETE, Path, list_at, loads, splice, text_at

LARGEST = 128 * 2**20  # bytes, as sent and after decompression
ENCODINGS = ("identity", "gzip", "x-gzip", "deflate", "zstd")
_THINKING = ("thinking", "redacted_thinking")


class TooLargeError(Exception):
    pass


def decoded(body: bytes, encoding: str) -> bytes:
    """Raises AcmError for an unknown encoding or a damaged body."""
    try:
        match encoding.strip().lower():
            case "" | "identity":
                return body
            case "gzip" | "x-gzip" | "deflate":
                plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, LARGEST + 1)
            case "zstd":
                plain = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(LARGEST + 1)
            case _:
                raise AcmError("its content encoding is not one that acmctl reads")
    except (zlib.error, zstandard.ZstdError):
        raise AcmError("it cannot be decompressed") from None
    if len(plain) > LARGEST:
        raise TooLargeError
    return plain


def without_thinking(body: bytes) -> bytes | None:
    """A Messages request with no thinking block, which no signature can fault. None if it had none."""
    gone: list[Path] = []
    for at, message in enumerate(list_at(loads(body), "messages")):
        kinds = [text_at(block, "type") for block in list_at(message, "content")]
        found = [("messages", at, "content", index) for index, kind in enumerate(kinds) if kind in _THINKING]
        gone += [("messages", at)] if found and len(found) == len(kinds) else found
    return splice(body.decode(), dict.fromkeys(gone, DELETE)).encode() if gone else None
