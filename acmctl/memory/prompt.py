"""Entries as text for a prompt: one line each, inside tags by which acmctl knows its own words again."""

import json
import re
from collections.abc import Sequence

from acmctl.base.units import plural
from acmctl.memory.entries import Entry
from acmctl.signals.memory_block import CLOSE, OPEN, escape_tags

MOST_COUNTED = 999  # up to here a number is one token, so the room for entries does not depend on it

_HASH_KEY = re.compile(r"(?:note|rule)\.[0-9a-f]{8,}")
_BREAKS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LIKE_A_KEY = re.compile(r"\s*\S+:\s")
_LIKE_NOTES = re.compile(r"\((constraint|preference)\b[^()]*\)\s*$")


def is_unkeyed(key: str) -> bool:
    """Return True if the key is only a hash of its value, and so means nothing to a reader."""
    return bool(_HASH_KEY.fullmatch(key))


def inline(text: str, quoted: bool = False) -> str:
    """Return the text escaped so that it cannot end its line or the block, and so pass for another entry."""
    if quoted or _BREAKS.search(text):
        text = _BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))
    return escape_tags(text)


def line(entry: Entry, rivals: Sequence[Entry] = ()) -> str:
    """Return the entry's line for a prompt. `rivals` are the active entries with which it is in conflict."""
    notes: list[str] = [entry.kind] if entry.kind in ("constraint", "preference") else []
    notes += [f"only for {inline(', '.join(entry.applies_to))}"] if entry.applies_to else []
    notes += [f"old: last confirmed {entry.confirmed_at:%Y-%m-%d}"] if entry.stale else []
    notes += ["low confidence"] if entry.confidence == "low" else []
    if any(rival.key == entry.key for rival in rivals):
        notes.append(f"disputed: {'a rules file says' if entry.rules_files else 'a tool showed'} this")
    elif rivals:
        outdated = any(rival.confirmed_at > entry.confirmed_at for rival in rivals)
        notes.append(f"disputed: {'a newer' if outdated else 'another'} entry says otherwise")
    if is_quotation := _is_quotation(entry):
        notes.insert(1, "the user's own words")
    key = "" if is_unkeyed(entry.key) else inline(entry.key, ": " in entry.key) + ": "
    misleads = _LIKE_NOTES.search(entry.value) or (not key and _LIKE_A_KEY.match(entry.value))
    return f"- {key}{inline(entry.value, bool(misleads) or is_quotation)}" + (f" ({'; '.join(notes)})" if notes else "")


def _is_quotation(entry: Entry) -> bool:
    """Return True for a sentence that a service's customer typed, which must not read as the operator's order."""
    is_typed = any(one.segment and one.quote == entry.value for one in entry.evidence) and not entry.rules_files
    is_personal = "tenant" in entry.scope or "user" in entry.scope
    return is_personal and is_typed and entry.source == "user" and entry.kind == "preference"


def left_out_note(left_out: int, counted_all: bool = True) -> list[str]:
    """Return a list with the line that says how many entries did not fit, or an empty list if all did."""
    if not counted_all or left_out > MOST_COUNTED:
        return [f"({min(left_out, MOST_COUNTED)} or more left out for lack of room)"]
    return [f"({plural(left_out, 'more entry')} left out for lack of room)"] if left_out else []


def block(lines: list[str], left_out: int, counted_all: bool = True) -> str:
    """Return the lines inside acmctl's tags, or an empty string if there is nothing to say."""
    lines = [*lines, *left_out_note(left_out, counted_all)]
    return "\n".join([OPEN, *lines, CLOSE]) if lines else ""
