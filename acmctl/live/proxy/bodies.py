"""Decompresses the bodies of requests and responses, up to a limit on their size."""

import zlib

import zstandard

from acmctl.base.errors import AcmError

MAX_BODY_SIZE = 128 * 2**20  # bytes, as sent and after decompression
ENCODINGS = ("identity", "gzip", "x-gzip", "deflate", "zstd")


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
