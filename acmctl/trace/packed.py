"""The bytes of a file. They are needed again only for what is written, so a large file's are not held as they are."""

import zlib
from pathlib import Path

from acmctl.base.errors import AcmError

LARGE = 8_000_000  # bytes from which saving memory is worth some time
_BLOCK = 1 << 18


class Packed:
    """Slices that are read in order cost one pass over the file."""

    def __init__(self, data: bytes, file: Path | None = None) -> None:
        """They are read again from `file` if it holds these very bytes, and else held compressed. The file may grow."""
        self._size, self._block = len(data), data[:_BLOCK] if len(data) > LARGE else data
        self._number = 0  # of `_block`
        blocks = [memoryview(data)[start : start + _BLOCK] for start in range(0, len(data), _BLOCK)]
        self._sums = list(map(zlib.crc32, blocks)) if len(data) > LARGE else []
        self._file = file.absolute() if self._sums and file and _block_of(file, 0, len(data)) == self._block else None
        self._compressed = [zlib.compress(block, 1) for block in blocks] if self._sums and not self._file else []

    def __bytes__(self) -> bytes:
        return self.read(0, self._size)

    def __len__(self) -> int:
        return self._size

    def read(self, start: int, end: int) -> bytes:
        if not self._sums:
            return self._block[start:end]
        offsets = range(start - start % _BLOCK, end, _BLOCK)
        return b"".join([self._fetch(at // _BLOCK)[max(start - at, 0) : end - at] for at in offsets])

    def _fetch(self, number: int) -> bytes:
        if number != self._number:
            file = self._file
            block = _block_of(file, number, self._size) if file else zlib.decompress(self._compressed[number])
            if zlib.crc32(block) != self._sums[number]:
                raise AcmError.at(
                    str(file), None, "was changed or removed while it was being read. Run the command again."
                )
            self._number, self._block = number, block
        return self._block


def _block_of(file: Path, number: int, size: int) -> bytes:
    """Empty where it cannot be read a second time, as a pipe cannot."""
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as stream:
            return stream.read(min(_BLOCK, size - stream.seek(number * _BLOCK)))
    except OSError:
        return b""
