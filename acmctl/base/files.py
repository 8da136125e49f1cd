"""Reads and writes files, compressed or not. A file is written whole or not at all."""

import codecs
import contextlib
import errno
import gzip
import io
import json
import os
import re
import stat
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from acmctl.base.errors import AcmError, DamagedGzipError

LARGEST = 2 * 2**30  # bytes of a file, as it lies and after decompression
_PIECE = 1 << 20
_OPENS_AS_JSON = re.compile(rb'\s*(?:[\[{][\s"\[\]{}\w-]|"|[\w.+-]+\r?\n)')
_ADVICE: dict[int | None, str] = {
    errno.ENOENT: "Create its folder first",
    errno.ENOSPC: "Free some space or write to another disk",
    errno.EISDIR: "Name a file in it",
}


def read_bytes(path: Path) -> bytes:
    """Return a file's bytes, decompressed if it is gzip or Zstandard. Raise `AcmError` if it cannot be read."""
    try:
        if path.is_dir():
            raise AcmError.at(path, None, "is a directory. Name a file in it.")
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except FileNotFoundError:
        raise AcmError.at(path, None, "no such file. Check the path.") from None
    except OSError as error:
        raise AcmError.at(
            path, None, f"cannot be read ({error.strerror}). Check the path and its permissions."
        ) from None
    except ValueError:  # a NUL or a lone surrogate
        raise AcmError(f"{str(path)!r}: holds a character that no file name can. Check the path.") from None


def read_stream(stream: BinaryIO, name: str) -> bytes:
    """Return all of a file or a pipe, decompressed if it is gzip or Zstandard."""
    with contextlib.suppress(OSError):  # not every stream has a file behind it
        _check_size(os.fstat(stream.fileno()).st_size, name)
    held = io.BytesIO()
    while piece := stream.read(_PIECE):
        _check_size(held.tell() + len(piece), name)
        held.write(piece)
    return unpack(held.getvalue(), name)


def unpack(data: bytes, name: str) -> bytes:
    """Return `data`, decompressed if it is gzip or Zstandard. `name` is what errors call it."""
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        return _unpack_zstd(data, name)
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            size = file.seek(LARGEST + 1)  # measured first, so that a refusal takes no memory
            _check_size(size, name, " when decompressed")
            file.rewind()
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedGzipError.at(name, None, f"damaged gzip file ({error}). Copy or compress it again.") from None


def _unpack_zstd(data: bytes, name: str) -> bytes:
    """Return Zstandard data decompressed, or raise `AcmError` if it is damaged or too large."""
    import zstandard

    zstd, frames = zstandard.ZstdDecompressor(), []
    try:
        _check_size(zstd.stream_reader(data, read_across_frames=True).seek(LARGEST + 1), name, " when decompressed")
        while data:  # the reader above takes a file that was cut short for a whole one
            frames.append((frame := zstd.decompressobj()).decompress(data))
            if not frame.eof:
                raise zstandard.ZstdError("it ends too early")
            data = frame.unused_data
    except zstandard.ZstdError as error:
        raise DamagedGzipError.at(name, None, f"damaged zstd file ({error}). Copy or compress it again.") from None
    return b"".join(frames)


def _compressed_for(data: bytes, path: Path) -> bytes:
    """Return the data compressed if the path ends in `.gz` or `.zst`, and otherwise unchanged."""
    if path.suffix.lower() == ".zst":
        import zstandard

        return zstandard.compress(data)
    return gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data


def _check_size(size: int, name: str, when: str = "") -> None:
    """Raise `AcmError` if `size` bytes is over the limit for one file. `when` is added to the message."""
    if size > LARGEST:
        raise AcmError.at(
            name, None, f"is over {LARGEST >> 30} GiB{when}, the limit for one file. Split it into smaller files."
        )


def as_utf8(data: bytes, name: str) -> bytes:
    """Return text in any Unicode encoding as UTF-8 without a byte order mark. Binary data is refused."""
    encoding = json.detect_encoding(data)
    try:  # UTF-8 is not decoded here, so that a bad byte spoils only its line
        data = data.removeprefix(codecs.BOM_UTF8) if encoding.startswith("utf-8") else data.decode(encoding).encode()
    except UnicodeError:
        raise AcmError.at(name, None, f"is a binary file or damaged {encoding} text. Save it as UTF-8.") from None
    if b"\0" in data[:4096] and not _OPENS_AS_JSON.match(data):  # there a NUL is in a string, or makes one bad line
        raise AcmError.at(name, None, "is a binary file, not text. Check that it is the file you meant.")
    return data


def read_text(path: Path) -> str:
    """Return the text of a file, which may be compressed and in any Unicode encoding."""
    return decode(as_utf8(read_bytes(path), str(path)), str(path))


def decode(data: bytes, name: str) -> str:
    """Return UTF-8 bytes as text, or raise an `AcmError` that names the first bad line."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise AcmError.at(name, line, "is not UTF-8 text. Save it as UTF-8.") from None


def same_file(one: Path, other: Path) -> bool:
    """True if two paths name the same file, which need not exist."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def mode_like(path: Path) -> int:
    """Return the permissions for a new file that holds the text of `path`, and so should be no less private."""
    return path.stat().st_mode & 0o666 | 0o600 if path.is_file() else 0o666


def write_files(contents: Mapping[Path, bytes], mode: int = 0o666) -> None:
    """Write every file or none. A `.gz` or `.zst` file is compressed. A file that exists keeps its permissions."""
    staged: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            with _reporting_write_errors(path):
                data = _compressed_for(data, path)
                if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
                    path.write_bytes(data)
                    continue
                target = Path(os.path.realpath(path))
                staged[target] = target.with_name(f".acmctl-{os.urandom(6).hex()}.tmp")
                existing = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
                _create(staged[target], data, mode if existing is None else existing)
                if existing is not None:  # the umask may have taken some away
                    with contextlib.suppress(OSError):
                        staged[target].chmod(existing)
        for target, temporary in staged.items():
            with _reporting_write_errors(target):
                temporary.replace(target)
    finally:
        for temporary in staged.values():
            with contextlib.suppress(OSError):
                temporary.unlink()


def _create(path: Path, data: bytes, mode: int) -> None:
    """Write a new file with these permissions, and flush it to disk."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _reporting_write_errors(path: Path) -> Iterator[None]:
    """Turn an `OSError` in the block into an `AcmError` that says why `path` cannot be written."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        advice = _ADVICE.get(error.errno, "Fix that or name another file")
        raise AcmError.at(path, None, f"cannot be written ({error.strerror}). {advice}.") from None
