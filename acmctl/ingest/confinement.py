"""Keeps an ingest that is limited to one scope from affecting the entries of another."""

from collections.abc import Iterator

from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.memory.events import Event, Scope, prepare_event
from acmctl.memory.scopes import format_scope, scope_contains
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import Index


def confine_to_scope(events: list[Event], index: Index, bound: Scope) -> Iterator[Event]:
    """Yield the events without their references to entries outside `bound`.

    Raise `AcmError` if an event lies outside `bound`, or revokes an id that no entry within it has.
    """
    held = index.events({tags.of_name(name) for event in events for name in event.names})
    inside = {
        name: event
        for event in [*held, *events]
        if event.value is not None and scope_contains(bound, event.scope)
        for name in (event.names[0], *event.aliases)
    }
    for event in events:
        if not event.key and (meant := inside.get(event.entry or "")):
            yield prepare_event(replace(event, key=meant.key, scope=meant.scope, entry=meant.names[0]), event.id)
        elif not event.key or not scope_contains(bound, event.scope):
            what = f"the scope {format_scope(event.scope)}" if event.key else f"the entry {event.entry!r:.80}"
            raise AcmError(f"a record names {what}, which is not within {format_scope(bound)}. Nothing was written.")
        else:
            supersedes = tuple(filter(inside.__contains__, event.supersedes))
            needed = tuple(inside[name].names[0] for name in event.depends_on if name in inside)
            yield replace(event, supersedes=supersedes, depends_on=needed)
