"""acmctl show"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acmctl.api.showing import page_of_matches, trace_and_ids
from acmctl.base.errors import AcmError
from acmctl.base.escaping import safe
from acmctl.cli import inputs
from acmctl.cli.options import Json
from acmctl.cli.terminal import json_line, one_line, say, styled, write

EXAMPLE = "acmctl show trace.jsonl s42"


def command(
    words: Annotated[
        list[str] | None, Argument(metavar="[TRACE] ID...", help="A trace and segment ids, or passages' refs.")
    ] = None,
    grep: Annotated[
        str | None,
        Option(metavar="PATTERN", help="Print the lines that hold this text or regular expression, in any case."),
    ] = None,
    original: inputs.Originals = None,
    last: inputs.Last = False,
    format: inputs.FormatOption = None,
    skip_bad_lines: inputs.SkipBadLines = False,
    json: Json = False,
) -> None:
    """Print or search the original text of segments. Markers and lineage rows give their ids.

    With a ref that `acmctl search` printed, it prints that passage's whole exchange.

    \b
    Examples:
      acmctl show small.jsonl s42
      acmctl show --last s10-s40
      acmctl show small.jsonl --grep "timeout|deadline"
      acmctl show p_3f9a1c27b0
    """
    words = words or []
    if refs := [word for word in words if word.startswith("p_") and not Path(word).exists()]:
        if grep is not None or original or last or format:
            raise AcmError("a passage's ref goes with no option but --json. For example: acmctl show p_3f9a1c27b0")
        _print_exchanges(refs, [word for word in words if word not in refs], json)
        return
    trace, ids = trace_and_ids(words, bool(grep))
    if not ids and grep is None:
        raise AcmError(f"name a segment after the trace, or pass --grep. For example: {EXAMPLE}")
    given = inputs.open_trace(trace, last, EXAMPLE, format, skip_bad_lines)
    segments = given.show(*ids, grep=grep, original=original)
    if not segments:
        say("No line matches. Try fewer or other words.")
    if grep is not None and not json:
        for line in page_of_matches(segments):
            _print_text(line)
        return
    for shown in segments:
        if not json and len(segments) > 1:
            print(styled(one_line(f"--- {shown.segment_id} {shown.kind} {shown.tool or ''}"), "bold"))
        _print_text(json_line(vars(shown)) if json else shown.text)


def _print_exchanges(refs: list[str], paths: list[str], json: bool) -> None:
    """Print the whole exchange around each of the passages with these refs."""
    from acmctl.api.searching import show
    from acmctl.cli.search import print_answer

    for shown in [show(ref, paths or None) for ref in refs]:
        print_answer(shown, json)


def _print_text(text: str) -> None:
    """Print a trace's text with a final line break. On a terminal, control characters are escaped."""
    text = safe(text) if sys.stdout.isatty() else text
    write((text if text.endswith("\n") else text + "\n").encode("utf-8", "backslashreplace"))
