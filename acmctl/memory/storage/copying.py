"""Copying a ledger, whole, from one store to another."""

from acmctl.base.errors import AcmError
from acmctl.memory.storage.logfile import event_in
from acmctl.memory.storage.protocol import EventStore


def copy_events(source: EventStore, target: EventStore, dry_run: bool) -> int:
    """Return how many events were added. The target is new, or an earlier copy that has not been written to since."""
    source.require()
    if str(source.location) == str(target.location):
        raise AcmError(f"{source.location}: cannot be copied onto itself. Name another file or database.")
    lines = {fields["id"]: fields for fields in source.dump()}
    with target.writing(dry_run, alone=True) as index:
        for event in index.all_events():
            if event.id not in lines or event_in(lines.pop(event.id)) != event:
                raise AcmError(
                    f"{target.location}: holds events that {source.location} does not have, or has purged. "
                    "Copy to a new file or an empty database."
                )
        if not dry_run:
            target.load(index, list(lines.values()))
    return len(lines)
