"""One entry for one sentence, though ledgers of 0.1.0 keyed a MEMORY.md's notes otherwise than a memory write's."""

from collections.abc import Sequence

from msgspec.structs import replace

from acmctl.memory.events import Event
from acmctl.memory.scopes import format_scope
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import Index
from acmctl.signals.rules import rule_key


def with_stored_note_keys(events: Sequence[Event], index: Index) -> list[Event]:
    """Return the events, with each note under its key of 0.1.0 if the ledger has it only under that key."""
    other = {e.key: rule_key(e.value, "note.") for e in events if e.value and e.key.startswith("note.")}
    notes = [event for event in events if event.key in other]
    stored = index.events(
        {tags.of_key(tags.of_exact_scope(e.scope), key) for e in notes for key in (e.key, other[e.key])}
    )
    held = {(event.key, format_scope(event.scope)): event for event in stored if event.value}

    def respelt(event: Event) -> Event:
        """Return the event with its old key and value, if the ledger has only those, from a rules file."""
        scope = format_scope(event.scope)
        known = event.value and (event.key, scope) not in held and held.get((other.get(event.key, ""), scope))
        return replace(event, key=known.key, value=known.value) if known and known.rules_file else event

    return list(map(respelt, events)) if held else list(events)
