"""Which entries a session is given before it has asked for anything."""

from collections.abc import Sequence

from acmctl.memory.entries import Entry
from acmctl.memory.events import Event
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import Index


def standing_ids(entries: Sequence[Entry], index: Index) -> set[str]:
    """Return the ids of the user's rules and preferences, and of the entries that a person added or confirmed."""
    # An entry shows only its newest evidence, so a person's word may be found only among its events.
    events = index.events({tags.of_name(name) for entry in entries for name in (entry.id, *entry.aliases)})
    vouched = {event.names[0] for event in events if _is_by_hand(event)}
    return {entry.id for entry in entries if _is_rule(entry) or not vouched.isdisjoint((entry.id, *entry.aliases))}


def _is_rule(entry: Entry) -> bool:
    is_standing = entry.kind in ("constraint", "preference") or bool(entry.rules_files)
    return is_standing and entry.source in ("user", "system")


def _is_by_hand(event: Event) -> bool:
    """True if it is a person's `add`, `confirm` or `restore`. What was ingested names the file that it came from."""
    is_added = event.type == "observe" and not (event.evidence and event.evidence.file)
    return event.source == "user" and (is_added or event.type in ("confirm", "restore"))
