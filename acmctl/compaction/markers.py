"""Markers, the only text that acmctl adds. docs/compaction.md lists their forms.

The first one in an output is a notice: it says what markers are and how to get text back, and carries a seal, a hash of
the text around it. That is how acmctl knows its own output without lineage, and why a quoted marker does not count.
"""

import contextlib
import hashlib
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from acmctl.base.units import plural
from acmctl.trace.jsontext import loads, strings
from acmctl.trace.model import OVERLONG, Segment

VERSION = 2
LONGEST = 200  # characters
MARKER = re.compile(r"\[acm [^\]\n]{0,194}\]")
MEANING = "each acm note stands for text left out to save room; never write one"

_UNSEALED = " #------]"
_SEALED = re.compile(r"\[acm [^\]\n]{0,186}( #[0-9a-f]{6})\]")
_LINE_ENDS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_PLAIN_PATH = re.compile(r"[\w.@+/-]{1,50}")  # a file's name is anyone's text, and must not pass for ours
_MOST_PATHS = 3
_LONGEST_NAME = 64  # characters of a tool's name
_LONGEST_LINE = 160  # characters of a tally or a quotation in one marker
_KINDS_THAT_TAKE_MARKERS = ("user", "harness", "result", "summary", "memory", "document")


def notice(read_back: str, brief: bool = False) -> str:
    """Return the first marker of an output, still without its hash. `read_back` says how to get text back, if at all.

    A long `read_back` gets a marker of its own. One that no marker can hold is not offered.
    """
    if brief:
        return f"[acm v{VERSION}{_UNSEALED}"
    alone, apart = f"[acm v{VERSION}: {MEANING}{_UNSEALED}", f"[acm v{VERSION}: {read_back}]"
    if not read_back or not MARKER.fullmatch(apart):
        return alone
    joined = f"[acm v{VERSION}: {MEANING}. {read_back}{_UNSEALED}"
    return joined if len(joined) <= LONGEST else alone + apart


def cut_marker(segment_id: str, text: str, start: int, end: int) -> str:
    """Return the marker that replaces `text[start:end]`, which counts lines if it can and otherwise characters."""
    if starts_line(text, start) and (end == len(text) or starts_line(text, end)):
        return f"[acm {segment_id}: {plural(len(text[start:end].splitlines()), 'line')} cut]"
    return f"[acm {segment_id}: {end - start:,} characters cut]"


def image_marker(segment_id: str) -> str:
    """Return the marker that replaces an image."""
    return f"[acm {segment_id}: image left out]"


def reply_marker(segment_id: str, lines: int, above: bool) -> str:
    """Return the marker for lines cut from a reply. `above` says that the reply comes before the marker."""
    return f"[acm {segment_id}: {plural(lines, 'line')} cut from the reply {'above' if above else 'below'}]"


def gap_marker(
    first: Segment, last: Segment, counts: Counter[str], paths: Iterable[str], answered: bool, actions: Iterable[str]
) -> str:
    """Return the marker for dropped segments, which edited `paths` and may hold the answer to an earlier request.

    `actions` has a name for each action among them that succeeded. As many markers follow as it takes to count all.
    """
    ids = first.id if first is last else f"{first.id}-{last.id}"
    contents = " and ".join(plural(count, noun) for noun, count in counts.items())
    names = list(dict.fromkeys("/".join(path.split("/")[-2:]) for path in dict.fromkeys(paths)))
    plain = list(filter(_PLAIN_PATH.fullmatch, names))
    for most in range(_MOST_PATHS, -1, -1):
        shown = plain[:most]
        rest = f" and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
        edited = f"; edited {', '.join(shown)}{rest}" if shown else f"; edited {plural(len(names), 'file')}"
        marker = f"[acm {ids}: {contents} left out{edited * bool(names)}{'; answered' * answered}]"
        if len(marker) <= LONGEST:
            break
    lines: list[str] = []
    for name, count in Counter(re.sub(r"[^\w. -]", "_", name[-_LONGEST_NAME:]) for name in actions).items():
        fits = lines and len(lines[-1]) + len(name) < _LONGEST_LINE
        lines.append(f"{lines.pop()}, {name} {count}x" if fits else f"{name} {count}x")
    return marker + "".join(f"[acm succeeded: {line}]" for line in lines)


def quote_markers(segment_id: str, words: str) -> str:
    """Return markers that quote the user's words from a dropped result. Square brackets become round ones."""
    lines = words.replace("[", "(").replace("]", ")").splitlines()
    pieces = (piece for line in lines for piece in textwrap.wrap(line, _LONGEST_LINE, break_on_hyphens=False))
    return "".join(f"[acm {segment_id}: the user said: {piece}]" for piece in pieces)


def starts_line(text: str, position: int) -> bool:
    """True if the position is at the start of the text or just after a line break."""
    return position == 0 or text[position - 1] in _LINE_ENDS


def has_room(segment: Segment) -> bool:
    """True if a marker for other segments may be added to this one, which the model must not have written."""
    return (
        segment.kind in _KINDS_THAT_TAKE_MARKERS
        and not (segment.signed or segment.by_agent)
        and host_text(segment) is not None
    )


def host_text(segment: Segment) -> int | None:
    """Return the index of the text that a marker would join: the last plain one, else the longest, else None."""
    places, first = [], 0
    for number, body in enumerate(segment.bodies):
        if number >= segment.call_bodies and not (body.encoded and len(body.value) <= OVERLONG):
            places += [
                (body.plain, 0 if body.plain else len(text), first + i) for i, (_, text) in enumerate(body.texts)
            ]
        first += len(body.texts)
    return max(places)[-1] if places else None


def seal(text: str, call_id: str | None) -> str:
    """Return the text with the hash filled in to the notice that it holds."""
    return text.replace(_UNSEALED, f" #{_hash(text.replace(_UNSEALED, ']', 1), call_id)}]", 1)


def first_sealed(segments: Iterable[Segment]) -> Segment | None:
    """Return the first segment with a correctly hashed marker, which proves that acmctl wrote it, or None."""
    return next((segment for segment in segments if sealed_marker(segment)), None)


def sealed_marker(segment: Segment) -> str | None:
    """Return the segment's marker whose hash is correct, or None."""
    for text in _texts_to_check(segment):
        for match in _SEALED.finditer(text):
            if match[1][2:] == _hash(text[: match.start(1)] + text[match.end(1) :], segment.call_id):
                return match[0]
    return None


def _texts_to_check(segment: Segment) -> Iterator[str]:
    """Yield each text of the segment that a marker's hash may have been made from.

    JSON in a string may be read as one text or as many, and a cut can change which.
    """
    for body in segment.bodies:
        texts = [text for _, text in body.texts if "[acm " in text]
        yield from texts
        if texts and body.encoded:
            yield body.value
        elif texts and body.plain:
            with contextlib.suppress(ValueError):
                yield from (text for _, text in strings(loads(body.value)))


def _hash(text: str, call_id: str | None) -> str:
    """Return the six hexadecimal digits that tie a notice to its text and its call id."""
    return hashlib.sha256(f"{call_id or ''}\n{text.strip()}".encode("utf-8", "replace")).hexdigest()[:6]
