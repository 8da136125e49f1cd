"""Recall: the answer to a model's query for text that was left out, and the offers of it that a marker makes."""

import re
from collections.abc import Sequence
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.units import plural
from acmctl.compaction.markers import notice
from acmctl.compaction.readback import look_up, original_text, segments_in
from acmctl.compaction.search import closest_lines, matching_lines
from acmctl.trace.model import Record, Segment

PAGE = 8000  # characters
TOOL_NAME = "acm_recall"  # not "recall", which is often the name of a program's own memory tool
TOOL_OFFER = f"To get it back, call {TOOL_NAME} with a note's ids or with words to find"
RECALL_TOOL: dict[str, Any] = {
    "type": "function",
    "function": {
        "name": TOOL_NAME,
        "description": "Get back earlier text of this conversation that an acm note says was left out.",
        "parameters": {
            "type": "object",
            "properties": {
                "query": {
                    "type": "string",
                    "description": "Ids to read (s42, s10-s40), words or a regex to find, or both: timeout in s10-s40",
                }
            },
            "required": ["query"],
            "additionalProperties": False,
        },
    },
}

_RANGE = r"s\d{1,12}(?:\.\d{1,6})?(?:-s?\d{1,12}(?:\.\d{1,6})?)?"
_IDS = rf"{_RANGE}(?:,? {_RANGE}|,{_RANGE})*"
_READ = re.compile(rf"(?:\[?acm )?({_IDS})(?:: [^\]]*\]|: .*(?:cut|left out).*|[:\]])?", re.IGNORECASE | re.ASCII)
_NARROWED = re.compile(rf"(.+) in ({_IDS})", re.IGNORECASE | re.ASCII)
_PAGED = re.compile(r"(.+) page (\d{1,6})", re.IGNORECASE | re.ASCII)
_LONGEST_QUERY = 500  # characters


def command_offer(command: str) -> str:
    """Return the sentence that offers an `acmctl show` command, or "" if there is none or no marker can hold it."""
    offers = (f"To get it back: {command} ID (or --grep PATTERN)", f"Run: {command} ID")
    return next((offer for offer in offers if command and offer.isprintable() and offer in notice(offer)), "")


def file_offer(path: str) -> str:
    """Return the sentence that offers a file of `searchable_text`, or "" if no marker can hold it."""
    offer = f"To get it back, grep or read {path} (each line starts with its id)"
    return offer if offer.isprintable() and offer in notice(offer) else ""


def searchable_text(segments: Sequence[Segment]) -> bytes:
    """Return every line of the segments after its id, for a model's own tools to search."""
    lines = (f"{s.id} {s.kind}: {line}\n" for s in segments for line in original_text(s).split("\n"))
    return "".join(lines).replace("\0", "\\0").encode("utf-8", "backslashreplace")  # with a NUL, grep prints no lines


def recall(records: Sequence[Record], query: str) -> str:
    """Return one page of the answer to a query, which may end in "page 2". A bad query gets its error as the answer."""
    query, page = str(query).strip(), 1
    if asked := _PAGED.fullmatch(query):
        query, page = asked[1], int(asked[2])
    try:
        return "\n".join(paged(answer(records, query), page, f"{query} "))
    except AcmError as error:
        return str(error)


def answer(records: Sequence[Record], query: str) -> list[str]:
    """Return the text of the segments that a query names by id, or else the lines that match it."""
    if not 0 < len(query := query.strip()) <= _LONGEST_QUERY:
        raise AcmError(f"Give ids such as s42 or s10-s40, or words to find, in at most {_LONGEST_QUERY} characters.")
    if read := _READ.fullmatch(query):
        parts = [part for wanted in _split_ids(read[1]) for part in look_up(records, wanted, "the history")]
        return [line for part in dict.fromkeys(parts) for line in (_title(part), original_text(part))]
    # Earlier recalls would echo the query and repeat what they found.
    segments = [segment for segment in segments_in(records, ()) if segment.tool_name != TOOL_NAME]
    if not (found := matching_lines(segments, query)) and (narrowed := _NARROWED.fullmatch(query)):
        query, segments = narrowed[1], segments_in(records, _split_ids(narrowed[2]), "the history")
        found = matching_lines(segments, query)
    if found:
        lines = list(map(str, found))
        narrow = (
            f'Use rarer words, or add a range such as " in {found[len(found) // 2].segment.id}-{found[-1].segment.id}".'
        )
        many = f" {narrow}" if sum(map(len, lines)) > PAGE else ""
        return [f"{plural(len(found), 'matching line')}, oldest first. Ask for an id to read all of it.{many}", *lines]
    if closest := closest_lines(segments, query):
        return ["No line matches. These have some of the words, the closest first:", *map(str, closest)]
    return ["No line matches. Try fewer or other words, or the ids in a note."]


def paged(lines: list[str], page: int, query: str = "") -> list[str]:
    """Return one page of the lines, followed by how to ask for the next. That request repeats `query`, if given."""
    text = "\n".join(lines).encode("utf-8", "backslashreplace").decode()
    starts = [0]
    while len(text) - starts[-1] > PAGE:
        end = starts[-1] + PAGE
        starts.append(text.rfind("\n", end - PAGE // 20, end) + 1 or end)
    if not 1 <= page <= len(starts):
        raise AcmError(f"there is no page {page}: this text has {plural(len(starts), 'page')}, counted from 1.")
    if len(starts) == 1:
        return [text]
    following = f'"{query}page {page + 1}"' if query else f"page {page + 1}"
    more = f"; ask for {following} to read on" if page < len(starts) else ""
    narrow = f', or search it: "WORDS in {query.strip()}"' if more and re.fullmatch(_IDS, query.strip()) else ""
    return [text[starts[page - 1] : [*starts, None][page]], f"(page {page} of {len(starts)}{more}{narrow})"]


def _split_ids(ids: str) -> list[str]:
    """Return each id once, from a list that is separated by commas or spaces."""
    return list(dict.fromkeys(ids.replace(",", " ").split()))


def _title(part: Segment | Record) -> str:
    """Return the heading that is shown above a recalled segment or record."""
    if isinstance(part, Record):
        return f"--- s{part.number} bookkeeping"
    return f"--- {part.id} {part.kind} {' '.join(part.tool_name.split())}".rstrip()
