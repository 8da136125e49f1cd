"""Reads who owns a record from its fields, and refuses to put different owners in one scope."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.memory.events import Scope, clean_key
from acmctl.memory.scopes import format_scope
from acmctl.policy.memory import Level
from acmctl.scanning.stores import OWNER_FIELDS, name_at
from acmctl.trace.containers import Episode


class Ownership(NamedTuple):
    """The owner that a record's field names, and the scope that the record goes to."""

    scope: str
    level: Level
    field: str
    name: str


def fields_in(row: Any, paths: Collection[str]) -> dict[str, str]:
    """Return the row's value for each of these field paths that it has."""
    return {path: name for path in paths if (name := name_at(row, path))}


def fields_by_record(episodes: Iterable[Episode], paths: Collection[str]) -> dict[int, dict[str, str]]:
    """Return each record's values for these field paths, by the record's number.

    A record without a field takes the last value before it in its episode, or else the first after it.
    """
    found = {}
    for episode in episodes if paths else ():
        own = {record.number: fields_in(record.value, paths) for record in episode.all_records}
        carried = {path: name for fields in reversed(own.values()) for path, name in fields.items()}
        for number, fields in own.items():
            found[number] = carried = carried | fields
    return found


def owners_in(row: Any, in_trace: bool) -> list[tuple[Level, str, str]]:
    """Return the level, field and name of each owner that the row names.

    In a trace, nested fields are ignored: `metadata` is the provider's, and a client may put a session's id there.
    """
    return [
        (level, path, name)
        for level, paths in OWNER_FIELDS.items()
        for path in paths
        if not (in_trace and "." in path) and (name := name_at(row, path))
    ]


def ownerships(owners: Iterable[tuple[Level, str, str]], scope: Scope) -> Iterator[Ownership]:
    """Return an `Ownership` for each of the owners of a record that goes to this scope."""
    return (Ownership(format_scope(scope), level, path, clean_key(name)) for level, path, name in owners)


def require_one_owner_per_scope(claims: Iterable[Ownership]) -> None:
    """Raise `AcmError` if records with different owners would share one scope."""
    first: dict[tuple[str, Level, str], Ownership] = {}
    for claim in claims:
        other = first.setdefault(claim[:3], claim)
        if other.name != claim.name:
            raise AcmError(
                f"the records have several values of {claim.field}, such as {other.name!r:.80} and {claim.name!r:.80}, "
                f"and would share one scope. Keep them apart with --scope {claim.level}=@{claim.field}."
            )


def require_owners_within(claims: Iterable[Ownership], bound: Scope) -> None:
    """Raise `AcmError` if a record names an owner outside `bound`.

    Agents are not checked, since that field may hold an archive's id.
    """
    for claim in claims:
        if claim.level != "agent" and bound.get(claim.level, claim.name) != claim.name:
            raise AcmError(
                f"a record has the {claim.field} {claim.name!r:.80}, which is not within {format_scope(bound)}. "
                "Nothing was written."
            )
