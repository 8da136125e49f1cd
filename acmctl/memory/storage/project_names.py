"""The `project` events of a ledger, each of which says that a repository or a folder is a certain project."""

from collections.abc import Iterable

from msgspec.structs import replace

from acmctl.base.times import now
from acmctl.memory.events import Event, Quote, prepare_event
from acmctl.memory.projects import EVERYWHERE, NO_REPOSITORY, ProjectNames
from acmctl.memory.storage import tags
from acmctl.memory.storage.protocol import EventStore

_SUBJECT = "acmctl:projects"  # they all name this as their `entry`, so that one lookup finds them
_ANY_EVENT = tags.of_event("")[0]


def read_project_names(store: EventStore) -> ProjectNames | None:
    """Return the project of each recorded place, or None if nothing has been written yet.

    A database with events but no recorded place was written when every caller was the project `.`. Nothing tells whose
    those entries are, so its callers go on sharing that project.
    """
    if not store.exists():
        return None
    with store.reading() as index:
        if not index.occupied([_ANY_EVENT]):
            return None
        names = names_in(index.events([tags.of_name(_SUBJECT)]))
    return {EVERYWHERE: "."} if isinstance(store.location, str) and NO_REPOSITORY not in names else names


def names_in(events: Iterable[Event]) -> dict[str, str]:
    """Return the project of each place that the events record. The latest event for a place counts."""
    return {
        event.evidence.file: event.scope["project"]
        for event in sorted(filter(is_project_event, events), key=lambda event: event.order)
        if event.evidence and event.evidence.file
    }


def is_project_event(event: Event) -> bool:
    """Return True if the event records which project a repository or folder is."""
    return event.type == "project" and event.entry == _SUBJECT and "project" in event.scope


def project_events(wanted: ProjectNames, held: ProjectNames) -> list[Event]:
    """Return the events that record those of the `wanted` names that are not already `held`."""
    blank = Event(type="project", at=(moment := now()), recorded_at=moment, entry=_SUBJECT)
    return [
        prepare_event(replace(blank, scope={"project": name}, evidence=Quote(file=place)), place)
        for place, name in wanted.items()
        if held.get(place) != name
    ]
