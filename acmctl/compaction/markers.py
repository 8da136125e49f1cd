"""Markers, the only text that acmctl adds: `[acm s42: 120 lines cut]`.

The first one in an output also says how to read text back, and carries a seal: a hash of the text around it. That is
how acmctl knows its own output without lineage, and why a marker that someone quotes does not count.
"""

import hashlib
import re
from collections.abc import Iterable

from acmctl.base.units import plural
from acmctl.trace.model import Segment

MARKER = re.compile(r"\[acm [^\]\n]{0,94}\]")
LONGEST = 100  # characters
READ_BACK = "acmctl show TRACE"
_SEALED = re.compile(r"\[acm [^\]\n]{0,86}( #[0-9a-f]{6})\]")
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"


def starts_line(text: str, position: int) -> bool:
    return position == 0 or text[position - 1] in _LINE_ENDS


def has_room(segment: Segment) -> bool:
    """Whether a marker for dropped segments can be added to it."""
    return not segment.signed and segment.kind != "call" and any(body.plain for body in segment.bodies)


def marker(ids: str, missing: str, read_back: str | None = None) -> str:
    """With `read_back`, even an empty one, this is the first marker, and waits for `seal`."""
    if read_back is None:
        return f"[acm {ids}: {missing}]"
    command = f"{read_back} {ids.partition('-')[0]}"
    offers = [f"{missing}; read with {command}", f"{missing}; {command}", f"cut; {command}"] if read_back else []
    forms = [f"[acm {ids}: {words} #------]" for words in (*offers, missing)]
    return next((form for form in forms if len(form) <= LONGEST), forms[-1])


def describe_cut(text: str, start: int, end: int) -> str:
    if starts_line(text, start) and (end == len(text) or starts_line(text, end)):
        return f"{plural(len(text[start:end].splitlines()), 'line')} cut"
    return f"{end - start:,} characters cut"


def seal(text: str, call_id: str | None) -> str:
    """Fill in the hash of the first marker, which stands in `text`."""
    return text.replace(" #------]", f" #{_hash(text.replace(' #------]', ']', 1), call_id)}]", 1)


def first_sealed(segments: Iterable[Segment]) -> Segment | None:
    """The segment that shows a history to be acmctl's output."""
    for segment in segments:
        for text in segment.texts:
            for match in _SEALED.finditer(text) if "[acm " in text else ():
                if match[1][2:] == _hash(text[: match.start(1)] + text[match.end(1) :], segment.call_id):
                    return segment
    return None


def _hash(text: str, call_id: str | None) -> str:
    return hashlib.sha256(f"{call_id or ''}\n{text.strip()}".encode("utf-8", "replace")).hexdigest()[:6]
