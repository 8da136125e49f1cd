"""The bytes of a file, held compressed where they are many: they are needed again only for what is written."""

import zlib

LARGE = 8_000_000  # bytes from which saving memory is worth some time
_BLOCK = 1 << 18


class Packed:
    """Slices that are read in order cost one pass of decompression."""

    def __init__(self, data: bytes) -> None:
        self._size, self._plain, self._blocks = len(data), data, list[bytes]()
        self._open = -1  # which block `_plain` is
        if len(data) > LARGE:
            self._plain = b""
            self._blocks = [zlib.compress(data[start : start + _BLOCK], 1) for start in range(0, len(data), _BLOCK)]

    def __bytes__(self) -> bytes:
        return self.read(0, self._size)

    def read(self, start: int, end: int) -> bytes:
        if not self._blocks:
            return self._plain[start:end]
        pieces = []
        for offset in range(start - start % _BLOCK, end, _BLOCK):
            if offset // _BLOCK != self._open:
                self._open = offset // _BLOCK
                self._plain = zlib.decompress(self._blocks[self._open])
            pieces.append(self._plain[max(start - offset, 0) : end - offset])
        return b"".join(pieces)
