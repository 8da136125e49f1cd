"""Keeps the bytes of a file for writing the output, without holding a large file in memory as it is."""

import zlib
from pathlib import Path

from acmctl.base.errors import AcmError

LARGE = 8_000_000  # bytes from which saving memory is worth some time
_BLOCK = 1 << 18


class Packed:
    """A file's bytes. Those of a large file are held compressed, or read from disk again in blocks."""

    def __init__(self, data: bytes, file: Path | None = None) -> None:
        """Keep `data`. If it is large and `file` starts with the same bytes, it is read from there when needed."""
        self._size, self._block = len(data), data[:_BLOCK] if len(data) > LARGE else data
        self._number = 0  # of `_block`
        blocks = [memoryview(data)[start : start + _BLOCK] for start in range(0, len(data), _BLOCK)]
        self._sums = list(map(zlib.crc32, blocks)) if len(data) > LARGE else []
        self._file = file.absolute() if self._sums and file and _read_block(file, 0, len(data)) == self._block else None
        self._compressed = [zlib.compress(block, 1) for block in blocks] if self._sums and not self._file else []

    def __bytes__(self) -> bytes:
        return self.read(0, self._size)

    def __len__(self) -> int:
        return self._size

    def read(self, start: int, end: int) -> bytes:
        """Return the bytes from `start` to `end`. Slices that are read in order cost one pass over the file."""
        if not self._sums:
            return self._block[start:end]
        offsets = range(start - start % _BLOCK, end, _BLOCK)
        return b"".join([self._load_block(at // _BLOCK)[max(start - at, 0) : end - at] for at in offsets])

    def _load_block(self, number: int) -> bytes:
        """Return the block with this number, or raise `AcmError` if the file on disk has changed."""
        if number != self._number:
            file = self._file
            block = _read_block(file, number, self._size) if file else zlib.decompress(self._compressed[number])
            if zlib.crc32(block) != self._sums[number]:
                raise AcmError.at(
                    str(file), None, "was changed or removed while it was being read. Run the command again."
                )
            self._number, self._block = number, block
        return self._block


def _read_block(file: Path, number: int, size: int) -> bytes:
    """Return one block of the file's first `size` bytes, or b"" if it cannot be read again, as for a pipe."""
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as stream:
            return stream.read(min(_BLOCK, size - stream.seek(number * _BLOCK)))
    except OSError:
        return b""
