"""Checks that a format understood a file. Unread text would be miscounted, or given to the wrong speaker."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.trace.containers import LINEAGE
from acmctl.trace.formats import catalog
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.events import is_memory_write
from acmctl.trace.jsontext import Path, get, strings, text_at
from acmctl.trace.model import Record, Segment

CONVERT_ADVICE = (
    'convert it to the format `events`, with lines such as {"role": "user", "content": "..."} and '
    '{"type": "tool", "tool": "bash", "command": "...", "output": "..."}'
)
_LARGE_SHARE, _SMALL_SHARE = (
    1 / 3,
    1 / 20,
)  # of the text; the lower bar is for messages that were read as empty, and for a warning
_FEW = 2  # records, which are carried along whatever they hold, unless they are half of all
_LABEL = 120  # characters; beside words that were read, a shorter text is a date, a name or the like
_SAMPLE, _RUN = 600, 20  # records that are looked at, in runs of neighbours
_WORDS = re.compile(r"[^\x00-\x08\x0e-\x1b!-\x7f]")  # whitespace or non-ASCII, which no id or signature has
_METADATA_KEY = re.compile(r"(?i)meta|extra|usage|logprobs|annotations|citations|debug|^raw|^_|^tags$|^attributes$")
_CALL_KEY = re.compile(r"(?i)(?:tool|function)_?(?:call|use|invoc|re[sq])")
_CONVERSATION_KEY = re.compile(  # names under which another format would keep more of the conversation
    r"(?i)(?:tool|function|action|observation|step|part|block|message|call|arg|argument|input|output|result|command)s?"
)
_AGENT_PART_TYPE = re.compile(r"(?i)tool|function|call|result|think|reason")
_TIME = re.compile(r".{0,40}\d:\d\d:\d\d.{0,50}")


class _Unread(NamedTuple):
    """A piece of text that the format did not understand."""

    record: Record
    part: str
    size: int
    in_empty_message: bool = False
    """It stands in a message, a call or a result that was read as empty."""
    beside_message: bool = False
    """It stands beside a message that was read, as an application's own field does."""
    is_segment: bool = False
    """It is a whole segment, so its size is already part of the text that was read."""


def check_understood(records: Sequence[Record], format: Format, name: str, keeps_unknown: bool = False) -> list[str]:
    """Return warnings about text that the format did not understand. Raise `AcmError` if that is much of the text.

    With `keeps_unknown` the format is certain, so a part of a new type, which stays whole, is no sign of a misreading.
    """
    step = -(-len(records) // _SAMPLE) * _RUN
    sample = [record for start in range(0, len(records), step or 1) for record in records[start : start + _RUN]]
    lists = {record.path[:-1] for record in records} if any(record.essential for record in sample) else set()
    unread = [one for record in sample for one in _unread_texts(record, lists, format, keeps_unknown)]
    calls = [] if keeps_unknown else _unread_calls(sample)
    if not unread and not calls:
        return []
    texts = [text for record in sample for segment in record.segments for text in segment.texts]
    if any(get(record.value, LINEAGE) for record in sample) or any("[acm " in text for text in texts):
        return []  # a compaction has changed the shares
    if calls:
        record, part = calls[0]
        raise _poorly_understood_error(name, record, format, f"its calls ({part}), so their results stand alone")
    whole = sum(map(len, texts)) + sum(one.size for one in unread if not one.is_segment)
    inner = [one for one in unread if not (one.record.essential or one.beside_message)]
    own = whole - sum(one.size for one in unread if one.beside_message)
    share, empty_share = (
        sum(one.size for one in ones) / (own or 1) for ones in (inner, [o for o in inner if o.in_empty_message])
    )
    affected = {one.record for one in inner}
    many = len(affected) > _FEW or 2 * len(affected) >= len(affected | {r for r in sample if r.segments})
    if many and (share >= _LARGE_SHARE or empty_share >= _SMALL_SHARE):
        raise _poorly_understood_error(name, inner[0].record, format, _describe_unread(inner, own))
    if not any(one.in_empty_message for one in inner) and sum(one.size for one in unread) < _SMALL_SHARE * whole:
        return []
    return [
        f"{name}: the format {format.name} does not understand {_describe_unread(unread, whole)}. It is not cut or read"
    ]


def needs_another_check(added: Sequence[Record], format: Format, keeps_unknown: bool) -> bool:
    """True if records that were added to a history hold unread text, so `check_understood` must run again."""
    lone = any(s.kind == "result" and s.call_id is not None and not s.partner for r in added for s in r.segments)
    return lone or any(next(_unread_texts(record, set(), format, keeps_unknown), None) for record in added)


def _poorly_understood_error(name: str, record: Record, format: Format, what: str) -> AcmError:
    """Return the error for a file that the format understands too poorly to read."""
    return AcmError.at(
        name,
        record.line or None,
        f"is nearest to the format {format.name}, which does not understand {what}.",
        f"Either {CONVERT_ADVICE}, or have it read as it is, with --format {format.name}.",
    )


def _unread_calls(records: Sequence[Record]) -> list[tuple[Record, str]]:
    """Return the fields that are named like a call, if results were read and no call was.

    Calls are too short to be noticed by their share of the text.
    """
    halves = [segment for record in records for segment in record.segments if segment.kind in ("call", "result")]
    if not halves or any(half.kind == "call" or half.arguments or half.tagged for half in halves):
        return []
    found = []
    for record in records:
        if record.essential or any(segment.kind == "result" for segment in record.segments):
            continue
        read = [body.path for segment in record.segments if segment.kind != "other" for body in segment.bodies]
        for path, text in strings(record.value) if record.segments else ():
            names = [key for key in path[:-1] if isinstance(key, str)] + [text] * (path[-1] == "type")
            if not any(path[: len(place)] == place for place in read) and not any(map(_METADATA_KEY.search, names)):
                found += [(record, name[:40]) for name in names if _CALL_KEY.match(name)]
    return found


def _describe_unread(unread: Sequence[_Unread], whole: int) -> str:
    """Return a phrase that gives the unread share of `whole` characters, and names its largest parts."""
    sizes: Counter[str] = Counter()
    for one in unread:
        sizes[one.part] += one.size
    named = "; ".join(part for part, _ in sizes.most_common(3))
    return f"{max(min(sizes.total() / whole, 1), 0.01):.0%} of its text ({named}{'; ...' * (len(sizes) > 3)})"


def _unread_texts(record: Record, lists: set[Path], format: Format, keeps_unknown: bool) -> Iterator[_Unread]:
    """Yield the texts in a record that the format did not understand. `lists` are the paths that hold records."""
    value, segments = record.value, record.segments
    if record.drop_reason or record.owner or (isinstance(value, dict) and is_memory_write(value)):
        return
    for segment in segments:
        if part := _describe_foreign_part(segment, get(value, *segment.path), format, keeps_unknown):
            yield _Unread(record, f"parts {part}", len(segment.text), is_segment=True)
    read = {body.path for segment in segments for body in segment.bodies} | {copy.path for copy in record.copies}
    read |= {segment.path for segment in segments if segment.signed}
    if record.essential:  # its records answer for themselves
        read |= {at[len(record.path) :] for at in lists if at[: len(record.path)] == record.path}
        read -= {()}
    speaks = bool(get(value, "role") or get(value, "message", "role"))
    empty = [s.path for s in segments if s.kind in ("call", "result") and not s.bodies] if segments else [()] * speaks
    homes = {body.path[0] for segment in segments for body in segment.bodies if body.path}
    kind = text_at(value, "type")
    for path, text in () if kind in format.known_fields else _unread_sentences(value, (), read, format.known_fields):
        in_empty_message = any(path[: len(place)] == place for place in empty)
        if segments and not in_empty_message and len(text) < _LABEL and not _in_a_call(path[:-1]):
            continue
        if not any(text[:100] in other for segment in segments for other in segment.texts):
            field = ".".join(key[:40] for key in path if isinstance(key, str))[:100] or "a bare text"
            beside_message = (
                bool(homes) and not in_empty_message and path[0] not in homes and not _may_hold_conversation(path)
            )
            yield _Unread(
                record, f"{field} in {kind[:40]!r}" if kind else field, len(text), in_empty_message, beside_message
            )


def _unread_sentences(value: Any, path: Path, read: set[Path], known: frozenset[str]) -> Iterator[tuple[Path, str]]:
    """Yield the path and text of each sentence outside the paths in `read` and the fields in `known`."""
    if path in read:
        return
    if isinstance(value, str):
        if len(value) > 15 and _WORDS.search(value) and not _TIME.fullmatch(value):
            yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if item and not (isinstance(key, str) and (key in known or _METADATA_KEY.search(key))):
                yield from _unread_sentences(item, (*path, key), read, known)


def _describe_foreign_part(segment: Segment, value: Any, format: Format, keeps_unknown: bool) -> str:
    """Return a description of a segment of unknown type or with another format's parts inside, or else ""."""
    if segment.kind == "other":
        kind, keys = text_at(value, "type"), [*map(str, value)] if isinstance(value, dict) else []
        if kind in catalog.KNOWN - catalog.TEXTS or format.known_fields.intersection([kind, *keys]):
            return ""
        if (segment.required and (keeps_unknown or not segment.warning)) or not any(
            _unread_sentences(value, (), set(), format.known_fields)
        ):
            return ""
        return f"of the type {kind[:40]!r}" if kind else f"with {', '.join(keys[:3])[:80]}"
    for body in segment.bodies if segment.kind in ("user", "reply", "harness") else ():
        for path, text in () if isinstance(body.value, str) else strings(body.value):
            typed = path[-1] == "role" or (path[-1] == "type" and _AGENT_PART_TYPE.search(text))
            if (typed and isinstance(get(list(path), -2), int)) or _in_a_call(path):
                return f"nested in {'.'.join(key[:40] for key in body.path if isinstance(key, str))}"
    return ""


def _in_a_call(path: Path) -> bool:
    """True if a key in the path is named like a tool call or its response."""
    return any(_CALL_KEY.match(key) for key in path if isinstance(key, str))


def _may_hold_conversation(path: Path) -> bool:
    """True if a key in the path is one under which another format would keep messages or calls."""
    return _in_a_call(path) or any(_CONVERSATION_KEY.fullmatch(key) for key in path if isinstance(key, str))
