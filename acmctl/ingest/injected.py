"""Takes the memory that acmctl injected out of a trace, so that an entry is never evidence for itself."""

import contextlib
import re
from typing import Any

from acmctl.memory.entries import ENTRY_ID
from acmctl.signals.memory_block import CLOSE, OPEN
from acmctl.signals.reading import from_values
from acmctl.trace.jsontext import dumps, loads, parse_at, text_at
from acmctl.trace.reader import ParsedTrace

_SIGN = re.compile(f"{OPEN}|{ENTRY_ID.pattern}")
_BLOCK = re.compile(rf"{OPEN}(?:(?:(?!{OPEN}).)*?{CLOSE}|(?:\r?\n- [^\n]*)*)", re.DOTALL)  # whole, or cut short
_ROW = re.compile(rf'\{{\s*"id":\s*"{ENTRY_ID.pattern}"[^\n]*')


def without_injected(trace: ParsedTrace) -> ParsedTrace:
    """Return the trace without acmctl's memory blocks and entry rows. Its records keep their numbers."""
    values = [_cleaned(value) if _SIGN.search(dumps(value)) else value for value in trace.values]
    return trace if values == trace.values else from_values(values, trace.name, trace.format.name)


def _cleaned(value: Any) -> Any:
    """Return the JSON value without acmctl's memory, even where that is JSON inside a string."""
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    if isinstance(value, dict):
        is_entry = ENTRY_ID.fullmatch(text_at(value, "id")) and "value" in value
        return {} if is_entry else {name: _cleaned(item) for name, item in value.items()}
    if not isinstance(value, str) or not _SIGN.search(value):
        return value
    with contextlib.suppress(ValueError):  # some clients log a tool's result as JSON inside a string
        inner = loads(value)
        return value if (cleaned := _cleaned(inner)) == inner else dumps(cleaned)
    return _without_rows(_BLOCK.sub("", value))


def _without_rows(text: str) -> str:
    """Return the text without the entries that acmctl printed in it as JSON."""
    kept, position = [], 0
    while row := _ROW.search(text, position):
        kept.append(text[position : row.start()])
        try:
            position = parse_at(text, row.start())[1]
        except ValueError:  # cut short
            position = row.end()
    return "".join([*kept, text[position:]])
