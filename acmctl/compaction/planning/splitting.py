"""Where a text may be cut: at line ends, about every eight lines of code, and around what must stand apart."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from acmctl.compaction.plan import Stretch
from acmctl.signals.dialogue import closing_start
from acmctl.signals.harness import header_length, heading_length
from acmctl.signals.outcomes import Sign
from acmctl.trace.model import OVERLONG

CHUNK = 300  # characters, about eight lines of code
SHORT = 60  # characters; a marker in their place would save nothing
_UNTRUSTED = re.compile("untrusted|external", re.IGNORECASE)
_FENCE = re.compile(  # each kind starts with a fixed character, for which the search is quick
    r"\n(?P<code>`{3,}|~{3,})[^`\n]*(?=\n)"
    r"|\n(?P<banner>[^\w\n]{0,12}(?:(?:BEGIN|START|END)[ _])?[A-Z_ ]{0,30}UNTRUSTED\b[^\n]{0,80}|<<<\w[^\n]{0,80}>>>)"
    r"|<(?P<closes>/?)(?P<tag>[\w:-]{1,80})(?: [^<>\n]{0,500})?>"
)


def prose_boundaries(text: str, apart: list[Stretch]) -> list[int]:
    """Return where a reply may be cut. A heading stays with its text, and code, tables and options stay whole."""
    starts, position, in_code, question = [0], 0, False, closing_start(text)
    for line in text.splitlines(keepends=True):
        words, held = line.strip(), text[starts[-1] : position].strip()
        last = held.rpartition("\n")[2]
        breaks = position == question or any(starts[-1] < end and start < position + len(line) for start, end in apart)
        if starts[-1] == question or (words.startswith("|") and last.startswith("|")):
            breaks |= len(held) > 10 * CHUNK
        elif not (last.startswith("#") or last.rstrip("*").endswith(":")):
            breaks |= len(held) >= SHORT or words.startswith(("#", "```"))
        if breaks and words and held and not in_code:
            starts.append(position)
        in_code ^= words.startswith("```")
        position += len(line)
    return [*starts, len(text)]


def boundaries_in(text: str, signs: dict[int, Sign], first_line_apart: bool, apart: list[Stretch]) -> list[int]:
    """Return where a text other than a reply may be cut. The lines in `signs` and `apart` become their own chunks."""
    lines = text.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, lines))]
    forced = {0, len(text), *signs}
    for start, sign in signs.items():
        number = bisect_right(starts, start)
        with_source = sign is Sign.FRAME and lines[number - 1].lstrip().startswith("File ")
        forced.add(starts[min(number + with_source, len(lines))])
    for start, end in apart:
        forced |= {starts[bisect_right(starts, start) - 1], starts[bisect_left(starts, end)]}
    if first_line_apart:
        forced.add(starts[1])
    forced.add(header_length(text))
    for number in [number for number, line in enumerate(lines) if len(line) > CHUNK]:
        if len(lines[number].strip()) > OVERLONG or len(lines[number]) > 10 * CHUNK:
            forced.update(_boundaries_in_line(text, starts[number], starts[number + 1]))
    heading = heading_length(text) if first_line_apart else 0  # without all of it, a result would pass for the user's
    boundaries = [0, starts[bisect_left(starts, heading)]] if heading else [0]
    for stop in sorted(place for place in forced if place > boundaries[-1]):
        while stop - boundaries[-1] > 1.5 * CHUNK:
            following = starts[min(bisect_right(starts, boundaries[-1] + CHUNK - SHORT), len(lines))]
            if following >= stop:
                break
            boundaries.append(following)
        boundaries.append(stop)
    return boundaries


def fences_in(text: str, is_from_outside: bool) -> list[tuple[Stretch, Stretch]]:
    """Return the opening and closing range of each code fence, and of each wrapper that marks text as untrusted.

    In a text from outside, any tag that opens a line may be such a wrapper. Elsewhere it has to say so.
    """
    if not any(sign in text for sign in ("</", "```", "~~~", "END")):
        return []
    padded, pairs = f"\n{text}\n", []
    unclosed: dict[str, list[Stretch]] = {}
    for match in _FENCE.finditer(padded):
        if match["code"]:
            name = next((n for n in unclosed if n[0] in "`~" and unclosed[n]), match["code"])
            closes = bool(unclosed.get(name))
            if closes and not (match["code"].startswith(name) and match[0].strip() == match["code"]):
                continue
        elif match["banner"]:
            name, closes = "a banner", bool(re.search(r"(?<![A-Z])END(?![A-Z])", match["banner"]))
        else:
            name, closes = match["tag"], bool(match["closes"])
            opens_line = padded[match.start() - 1] == "\n"
            if not (closes or (is_from_outside and opens_line) or _UNTRUSTED.search(match[0])):
                continue
        stretch = (match.start() - bool(match["tag"]), match.end() - 1)
        if not closes:
            unclosed.setdefault(name, []).append(stretch)
        elif unclosed.get(name):
            pairs.append((unclosed[name].pop(), stretch))
    return pairs


def _boundaries_in_line(text: str, start: int, end: int) -> Iterator[int]:
    """Yield where an overlong line may be cut, after a sentence, a field or a word if there is one."""
    yield start
    while end - start > 1.5 * OVERLONG:
        breaks = (text.rfind(mark, start + OVERLONG // 2, start + OVERLONG) for mark in (". ", ", ", ",", " "))
        start = next((place + 1 for place in breaks if place >= 0), start + OVERLONG)
        yield start
    yield end
