"""Copying a ledger, whole, from one store to another."""

import os
from collections.abc import Iterable
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.base.files import mode_like
from acmctl.memory.events import Event, fields_of
from acmctl.memory.projects import EVERYWHERE, NO_REPOSITORY, recorded_project, remote_of
from acmctl.memory.scopes import FOLDER, home_of, repository
from acmctl.memory.storage.logfile import event_in
from acmctl.memory.storage.privacy import OWNER_ONLY, restrict, restrict_side_files
from acmctl.memory.storage.project_names import is_project_event, names_in, project_events, read_project_names
from acmctl.memory.storage.protocol import EventStore, LineFields


def copy_events(source: EventStore, target: EventStore, dry_run: bool) -> int:
    """Copy the events that the target lacks, and return how many there were.

    The target must be new, or an earlier copy that has not been written to since. Events that name projects may be
    added too, so that a checkout finds its own entries in the copy. Those are not counted.
    """
    source.require()
    if str(source.location) == str(target.location):
        raise AcmError(f"{source.location}: cannot be copied onto itself. Name another file or database.")
    lines = {fields["id"]: fields for fields in source.dump()}
    events = {id: event_in(fields) for id, fields in lines.items()}
    names = _project_names(source, target, events.values())
    if isinstance(source.location, Path) and names and not names_in(events.values()):
        home = home_of(source.location)
        lines = {id: _with_paths_from_project(fields, home) for id, fields in lines.items()}
    with target.writing(dry_run, alone=True) as index:
        held = index.all_events()
        for event in held:
            line = lines.pop(event.id, None)
            if not (is_project_event(event) or (line and event in (events[event.id], event_in(line)))):
                raise AcmError(
                    f"{target.location}: holds events that {source.location} does not have, or has purged. "
                    "Copy to a new file or an empty database."
                )
        if not dry_run:
            if isinstance(target.location, Path):
                _make_as_private(target.location, source.location)
            naming = project_events(names, names_in([*held, *events.values()]))
            target.load(index, [*lines.values(), *map(fields_of, naming)])
    return sum(not is_project_event(events[id]) for id in lines)


def _project_names(source: EventStore, target: EventStore, events: Iterable[Event]) -> dict[str, str]:
    """Return the project names that the target must record, so that each caller keeps its project."""
    recorded = read_project_names(source) or {}
    names = dict(recorded)
    if isinstance(source.location, Path):  # a file knows projects by where they lie on this machine
        home = home_of(source.location)
        if isinstance(target.location, Path) and home_of(target.location) == home:
            return names
        projects = {event.scope.get("project", "") for event in events} - set(names.values())
        folders = {name: Path(name) for name in sorted(projects) if Path(name).is_absolute()}
        if "." in projects or not names:
            folders = {".": repository(home) or home, **folders}
        for name, folder in folders.items():
            remote = remote_of(folder) if repository(folder) == folder else None
            if not recorded_project(recorded, folder.as_posix(), remote):
                taken = remote in names or remote in projects  # by another clone, which the file keeps apart
                names[remote if remote and not taken else folder.as_posix()] = name
    if not isinstance(target.location, Path):
        names.setdefault(NO_REPOSITORY, ".")
    elif target.location.parent.name == FOLDER:  # a project's own ledger takes over the project that all shared
        names.pop(EVERYWHERE, None)
    return names


def _with_paths_from_project(fields: LineFields, home: Path) -> LineFields:
    """Return the line with its rules file paths made relative to their project's folder instead of `home`."""
    name, project = fields.get("rules_file"), (fields.get("scope") or {}).get("project", "")
    if not isinstance(name, str) or not (project == "." or Path(project).is_absolute()):
        return fields
    root = (repository(home) or home) if project == "." else Path(project)
    renamed = {
        field: Path(os.path.relpath(home / fields[field], root)).as_posix()
        for field in ("rules_file", "imported_by")
        if fields.get(field)
    }
    if (fields.get("evidence") or {}).get("file") == name:
        return fields | renamed | {"evidence": fields["evidence"] | {"file": renamed["rules_file"]}}
    return fields | renamed


def _make_as_private(copy: Path, source: Path | str) -> None:
    """Create the file if it is new, and make it and its side files as private as the source before they hold text."""
    try:
        if not copy.exists():
            copy.touch(mode_like(source) if isinstance(source, Path) else OWNER_ONLY)
        restrict(copy, source)
    except OSError as error:
        raise AcmError.at(
            copy, None, f"cannot be made as private as its source ({error.strerror}). Copy to a new file."
        ) from None
    restrict_side_files(copy.resolve())
