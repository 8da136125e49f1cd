"""A trace with the file that it came from, which is where the search for its original starts."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from acmctl.api.paths import PathName, PathNames, as_paths
from acmctl.base.errors import AcmError
from acmctl.base.files import mode_like, read_bytes, read_stream
from acmctl.base.tokens import tokenizer_for
from acmctl.signals.reading import from_source
from acmctl.trace.captures import SPANS
from acmctl.trace.jsontext import get
from acmctl.trace.packed import Packed
from acmctl.trace.reader import ParsedTrace, named_format
from acmctl.trace.sessions import missing_rollout, stored_path
from acmctl.trace.source import parse

if TYPE_CHECKING:
    from acmctl.compaction.originals import Original


@dataclass(frozen=True)
class TraceFile:
    """A parsed trace, with the file and the bytes that it came from."""

    trace: ParsedTrace
    file: Path | None
    """None for bytes or a stream."""
    content: Packed
    """The bytes that were parsed."""

    @property
    def mode(self) -> int:
        """Return the permissions for a new file that holds this one's text."""
        return mode_like(self.file) if self.file else 0o666

    def original(self, places: PathNames = None, as_original: bool = False) -> "Original":
        """Return the whole history: the trace itself, or what it was compacted from plus what was appended since."""
        from acmctl.compaction.originals import as_it_stands, find_original

        if as_original:
            return as_it_stands(self.trace, self.file)
        return find_original(self.trace, self.file, as_paths(places))


def read_file(
    path: PathName | bytes | BinaryIO, format: str | None = None, skip_bad_lines: bool = False, name: str | None = None
) -> TraceFile:
    """Parse a file, a stream or bytes. `name` is what messages call it."""
    if isinstance(path, str) and path.lstrip().startswith(("{", "[")) and '"' in path and not os.path.exists(path):  # noqa: PTH110
        raise AcmError("expected a path, got JSON text. Pass its bytes: text.encode().")
    if isinstance(path, io.TextIOBase):
        raise AcmError('expected a binary stream, got a text stream. Pass the path, or open it with "rb".')
    if isinstance(path, str | os.PathLike):
        file = stored_path(Path(path))
        source = parse(read_bytes(file), name or os.fspath(path), skip_bad_lines, file)
    elif isinstance(path, bytes) or hasattr(path, "read"):
        file, name = None, name or str(getattr(path, "name", "<bytes>"))
        source = parse(read_stream(io.BytesIO(path) if isinstance(path, bytes) else path, name), name, skip_bad_lines)
    else:
        raise AcmError(
            f"expected a path, bytes or a binary stream, got {type(path).__name__}. "
            "A list of messages goes to acmctl.compact."
        )
    if rollout := missing_rollout(get(source.values, 0), file):
        source.warnings.append(
            f"{source.name}:1: its earlier turns are in the rollout {rollout}, which was not found, so they are left "
            "out. Put that file beside this one, or set CODEX_HOME."
        )
    return TraceFile(from_source(source, format), file, source.encoded or source.text)


def check_choices(format: str | None, tokenizer: str) -> None:
    """Refuse an unknown format or tokenizer with one error, and not one for each file of a batch."""
    tokenizer_for(tokenizer)
    if format and format.lower() != SPANS:
        named_format(format)
