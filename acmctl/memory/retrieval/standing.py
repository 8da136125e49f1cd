"""Which entries a session is given before it has asked for anything."""

from collections.abc import Sequence

from acmctl.memory.entries import ENTRY_ID, Entry
from acmctl.memory.events import Event
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import Index

_RULE_KINDS = ("constraint", "preference")


def may_make_standing(event: Event) -> bool:
    """Return True if the event's key may have a standing entry. Every key with one has such an event."""
    is_copy = any(map(ENTRY_ID.fullmatch, event.aliases))  # a person may have vouched for the original
    return event.kind in _RULE_KINDS or bool(event.rules_file) or _is_by_hand(event) or is_copy


def standing_among(entries: Sequence[Entry], index: Index) -> list[Entry]:
    """Return the user's rules and preferences, and the entries that a person added or confirmed."""
    # An entry shows only its newest evidence, so a person's word may be found only among its events.
    events = index.events({tags.of_name(name) for entry in entries for name in (entry.id, *entry.aliases)})
    vouched = {event.names[0] for event in events if _is_by_hand(event)}
    return [entry for entry in entries if _is_rule(entry) or not vouched.isdisjoint((entry.id, *entry.aliases))]


def _is_rule(entry: Entry) -> bool:
    """Return True for a constraint, a preference or a rules file's line that the user or the system stated."""
    is_standing = entry.kind in _RULE_KINDS or bool(entry.rules_files)
    return is_standing and entry.source in ("user", "system")


def _is_by_hand(event: Event) -> bool:
    """Return True for a person's `add`, `confirm` or `restore`. An ingested event would name its file."""
    is_added = event.type == "observe" and not (event.evidence and event.evidence.file)
    return event.source == "user" and (is_added or event.type in ("confirm", "restore"))
