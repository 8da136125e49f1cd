"""Whose a record is: the fields that a scope is taken from, and owners who would end up in one scope."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from acmctl.base.errors import AcmError
from acmctl.memory.events import Scope, clean_key
from acmctl.memory.scopes import format_scope
from acmctl.policy.memory import Level
from acmctl.scan.stores import OWNER_FIELDS, name_at
from acmctl.trace.containers import Episode


class Ownership(NamedTuple):
    """A field names an owner of what goes to a scope."""

    scope: str
    level: Level
    field: str
    name: str


def fields_in(row: Any, paths: Collection[str]) -> dict[str, str]:
    return {path: name for path in paths if (name := name_at(row, path))}


def fields_by_record(episodes: Iterable[Episode], paths: Collection[str]) -> dict[int, dict[str, str]]:
    """A record without the field takes the last value before it in its episode, else the first after it."""
    found = {}
    for episode in episodes if paths else ():
        own = {record.number: fields_in(record.value, paths) for record in episode.all_records}
        carried = {path: name for fields in reversed(own.values()) for path, name in fields.items()}
        for number, fields in own.items():
            found[number] = carried = carried | fields
    return found


def owners_in(row: Any, in_trace: bool) -> list[tuple[Level, str, str]]:
    """In a trace, `metadata` is the provider's, and a client may put a session's id there."""
    return [
        (level, path, name)
        for level, paths in OWNER_FIELDS.items()
        for path in paths
        if not (in_trace and "." in path) and (name := name_at(row, path))
    ]


def ownerships(owners: Iterable[tuple[Level, str, str]], scope: Scope) -> Iterator[Ownership]:
    return (Ownership(format_scope(scope), level, path, clean_key(name)) for level, path, name in owners)


def require_apart(claims: Iterable[Ownership]) -> None:
    first: dict[tuple[str, Level, str], Ownership] = {}
    for claim in claims:
        other = first.setdefault(claim[:3], claim)
        if other.name != claim.name:
            raise AcmError(
                f"the records have several values of {claim.field}, such as {other.name!r:.80} and {claim.name!r:.80}, "
                f"and would share one scope. Keep them apart with --scope {claim.level}=@{claim.field}."
            )


def require_within(claims: Iterable[Ownership], bound: Scope) -> None:
    """An archive's id is not its agent's, and so says nothing against a view."""
    for claim in claims:
        if claim.level != "agent" and bound.get(claim.level, claim.name) != claim.name:
            raise AcmError(
                f"a record has the {claim.field} {claim.name!r:.80}, which is not within {format_scope(bound)}. "
                "Nothing was written."
            )
