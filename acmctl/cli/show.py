"""acmctl show"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from acmctl.base.errors import AcmError
from acmctl.cli import inputs
from acmctl.cli.options import Json
from acmctl.cli.terminal import one_line, safe, styled, write
from acmctl.compaction.readback import is_id
from acmctl.trace.jsontext import dumps

EXAMPLE = "acmctl show trace.jsonl s42"


def command(
    words: Annotated[list[str], Argument(metavar="[TRACE] ID...", help="A trace, compacted or not, and segment ids.")],
    original: inputs.Originals = None,
    last: inputs.Last = False,
    format: inputs.FormatOption = None,
    skip_bad_lines: inputs.SkipBadLines = False,
    json: Json = False,
) -> None:
    """Print the original text of segments. Markers and lineage rows give their ids.

    \b
    Examples:
      acmctl show small.jsonl s42
      acmctl show --last s10-s40
    """
    names_trace = not is_id(words[0]) or (len(words) > 1 and Path(words[0]).is_file())
    trace, ids = (words[0], words[1:]) if names_trace else (None, words)
    if not ids:
        raise AcmError(f"name a segment after the trace. For example: {EXAMPLE}")
    given = inputs.open_trace(trace, last, EXAMPLE, format, skip_bad_lines)
    segments = given.show(*ids, original=original)
    for shown in segments:
        text = dumps(vars(shown)) if json else shown.text
        if not json and len(segments) > 1:
            print(styled(one_line(f"--- {shown.segment_id} {shown.kind} {shown.tool or ''}"), "bold"))
        text = safe(text) if sys.stdout.isatty() else text
        write((text if text.endswith("\n") else text + "\n").encode("utf-8", "backslashreplace"))
