"""Records that say what to remember: an agent's memory writes, revocations, and the rows of an export."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, get_args

from msgspec.structs import replace

from acmctl.base.errors import AcmError
from acmctl.base.times import parse_time
from acmctl.ingest.observations import PendingEvent, Position, ScopeResolver
from acmctl.memory.entries import ENTRY_ID, Status
from acmctl.memory.events import (
    LONGEST_VALUE,
    Event,
    Quote,
    StoreRecord,
    event_id,
    note_key,
    parse_choice,
    prepare_event,
)
from acmctl.memory.scopes import LEVELS, RequestedScope, owners_of, parse_scope
from acmctl.policy.memory import Confidence, EntryKind, MemoryPolicy, Source
from acmctl.trace.formats.events import is_memory_write
from acmctl.trace.jsontext import dumps, get, text_at

WriteRow = dict[str, Any]

_TIMES = ("confirmed_at", "timestamp", "at", "updated_at", "created_at", "ts", "time", "date")
_FIELDS = {
    name.replace("_", ""): name
    for names in (
        ("type", "role", "key", "value", "content", "scope", "kind", "source", "confidence", "status", "evidence"),
        ("id", "memory_id", "aliases", "supersedes", "depends_on", "expires_at", "expires", *_TIMES),
        ("revoked_memory_id", "revoked_at", "new_evidence_id", "reason", "actor"),
    )
    for name in names
}
_TYPE = re.compile(rf"(?:(.+)[_.])?({'|'.join(get_args(EntryKind))})s?")
_NO_TOPIC = {*LEVELS, *get_args(Source), "memory", "general", "other", None}
_SOURCES = {"user_instruction": "user", "tool_result": "tool", "inference": "agent_inference"}
_MOST_OUTCOMES = 100


def is_write(value: Any) -> bool:
    """Return True if the JSON value is a memory write or a revocation, and not a chat message."""
    if not isinstance(value, dict) or "role" in value or "role" in (row := _with_standard_names(value)):
        return False
    return is_memory_write(row) or row.get("type") == "memory_write"  # the second lacks a field, and is reported


def time_of(row: WriteRow) -> datetime | None:
    """Return the time that the row gives for itself, or None."""
    row = _with_standard_names(row)
    return _first_time(row, "revoked_at", *_TIMES) if "revoked_memory_id" in row else _first_time(row, *_TIMES)


def read_write(row: WriteRow, position: Position, scopes: ScopeResolver, policy: MemoryPolicy) -> list[PendingEvent]:
    """Return the events for one memory write, revocation or exported entry."""
    if "revoked_memory_id" in (row := _with_standard_names(row)):
        return [_with_owner(_revocation(row, position), row, position, scopes)]
    status = parse_choice(row.get("status") or "active", Status, "status")
    repeats = text_at(row, "evidence", -1, "id") if "confirmed_at" in row else ""
    # An entry that is out of use arrives as a candidate, so that it displaces nothing on its way.
    seen = prepare_event(replace(_observation(row, position, scopes), weak=status != "active"), position.origin)
    events = list(_events_for_exported_entry(row, seen, policy)) if repeats else [seen]
    if status in ("revoked", "archived"):
        events.append(_retirement_event(row, seen, "revoke" if status == "revoked" else "archive"))
    origin = f"{repeats} {status}" if repeats else position.origin
    if len(events) == 1 and not repeats:
        event, unmapped = replace(seen, id=event_id(seen, f"{origin} 0")), scopes.unmapped()
        before = None if unmapped is scopes else unmapped.narrowed(_parse_row_scope(row.get("scope")))
        return [PendingEvent(replace(event, place=position.place), origin=f"{origin} 0", unmapped=before)]
    return [
        PendingEvent(
            prepare_event(replace(event, place=position.place + number), f"{origin} {number}"), repeats=repeats
        )
        for number, event in enumerate(events)
    ]


def _with_standard_names(row: WriteRow) -> WriteRow:
    """Return the row with its field names in our spelling, such as `expires_at` for `expiresAt`.

    If a field is given in two spellings, one with a value wins, and then the one spelt our way.
    """
    ranked = sorted(row, key=lambda name: (row[name] not in (None, ""), name == _standard_name(name)))
    return {_standard_name(name): row[name] for name in ranked}


@lru_cache(1024)
def _standard_name(name: str) -> str:
    """Return our spelling of a field's name, or the name unchanged if we do not know it."""
    return _FIELDS.get(re.sub(r"[\s_-]", "", name.lower()), name)


def _observation(row: WriteRow, position: Position, scopes: ScopeResolver) -> Event:
    """Return the `observe` event for a memory write. Raise `AcmError` if it has no value or a bad field."""
    if (given := _first_given(row, "value", "content")) is None:
        raise AcmError('this memory write has no value. Give it a "value" or a "content".')
    value = _as_text(given)
    key, kind = _key_and_kind_of(text_at(row, "type"))
    if isinstance(row.get("key"), dict | list | bool):
        raise AcmError(f"the key {dumps(row['key'])[:60]} is not text. Give one such as repo.default_branch.")
    id = _names(row, "id", "memory_id")[:1] if row.get("updated_at") and "confirmed_at" not in row else ()
    return Event(
        type="observe",
        at=position.at,
        key=(key or note_key(value[:LONGEST_VALUE])) if row.get("key") is None else str(row["key"]),
        value=value,
        scope=scopes.narrowed(_parse_row_scope(row.get("scope"))),
        kind=parse_choice(_first_given(row, "kind", otherwise=kind), EntryKind, "kind"),
        source=_parse_source(_first_given(row, "source", otherwise="tool")),
        confidence=_parse_confidence(_first_given(row, "confidence", otherwise="medium")),
        expires_at=_first_time(row, "expires_at", "expires", since=position.at),
        evidence=_evidence(row.get("evidence"), position),
        aliases=_names(row, "id", "memory_id", "aliases"),
        supersedes=_names(row, "supersedes"),
        depends_on=_names(row, "depends_on"),
        record=StoreRecord("", {"id": id[0]}) if id else None,
    )


def _events_for_exported_entry(row: WriteRow, seen: Event, policy: MemoryPolicy) -> Iterator[Event]:
    """Yield the events that give an entry from acmctl's own export the status that it had."""
    files = _names(row, "rules_files")
    paths = _names(row, "applies_to") if files and "applies_to" in row else None
    seen = replace(seen, rules_file=files[0] if files else None, applies_to=paths)
    if not seen.weak and (created := _first_time(row, "created_at")) and created < seen.at:
        yield replace(seen, at=created, expires_at=None, evidence=None)
        seen = replace(seen, supersedes=())
    yield seen
    yield from (replace(seen, rules_file=file) for file in files[1:])
    low = seen.confidence == "low" and "low_confidence" in policy.needs_support
    if seen.weak or not (low or seen.source == "agent_inference"):
        return
    if seen.source == "user":
        yield _event_about(seen, "confirm")
    elif isinstance(successes := row.get("successes"), int) and successes > 0:  # it was promoted
        yield from [seen] * min(policy.outcomes.promote_supports - successes - 1, _MOST_OUTCOMES)
        yield from [_event_about(seen, "outcome", success=True)] * min(successes, _MOST_OUTCOMES)


def _retirement_event(row: WriteRow, seen: Event, type: str) -> Event:
    """Return the `revoke` or `archive` event for a row whose status says that it is out of use."""
    told = row["revocation"] if isinstance(row.get("revocation"), dict) else row
    ending = _event_about(seen, type, reason=text_at(told, "reason") or None, actor=text_at(told, "actor") or None)
    return replace(ending, at=max(seen.at, _first_time(told, "revoked_at") or seen.at), source=seen.source)


def _event_about(seen: Event, type: str, **fields: Any) -> Event:
    """Return an event of this type about the entry that the observation creates."""
    return Event(type=type, at=seen.at, key=seen.key, scope=seen.scope, entry=seen.names[0], **fields)


def _revocation(row: WriteRow, position: Position) -> Event:
    """Return the `revoke` event for a row with a `revoked_memory_id`."""
    if len(names := _names(row, "revoked_memory_id")) != 1:
        raise AcmError("revoked_memory_id does not name one entry. Give one id in each record.")
    actor = text_at(row, "actor")
    return Event(
        type="revoke",
        at=position.at,
        place=position.place,
        entry=names[0],
        source=_parse_source(row.get("source") or (actor if actor in get_args(Source) else "user")),
        reason=text_at(row, "reason") or None,
        actor=actor or None,
        evidence=_evidence(_first_given(row, "evidence", "new_evidence_id"), position),
    )


def _with_owner(revocation: Event, row: WriteRow, position: Position, scopes: ScopeResolver) -> PendingEvent:
    """Return the revocation limited to its owner's scope, if it names an id that other owners may use too."""
    anyones = prepare_event(revocation, position.origin)
    if ENTRY_ID.fullmatch(revocation.entry or "") or not (
        owner := owners_of(scopes.narrowed(_parse_row_scope(row.get("scope"))))
    ):
        return PendingEvent(anyones)
    return PendingEvent(prepare_event(replace(revocation, scope=owner), position.origin), repeats=anyones.id)


def _key_and_kind_of(type: str) -> tuple[str | None, str]:
    """Return the key, if any, and the kind that a type such as `writing_preference` implies."""
    if not (match := _TYPE.fullmatch(re.sub("[- ]", "_", type.strip().lower()))):
        return None, "fact"
    owner = "user." if match[2] == "preference" and "." not in type else ""
    return None if match[1] in _NO_TOPIC else owner + match[0], match[2]


def _parse_row_scope(scope: Any) -> RequestedScope:
    """Return the scope that a row's `scope` field asks for. Raise `AcmError` if it is malformed."""
    if not isinstance(scope, str | dict | None):
        raise AcmError(f'the scope {dumps(scope)[:60]} is no level or pairs. Write it like "user" or "user=ann".')
    return parse_scope(scope)


def _parse_source(word: Any) -> Any:
    """Return the source that the word names, in our spelling or another common one."""
    return parse_choice(_SOURCES.get(str(word).lower(), word), Source, "source")


def _parse_confidence(level: Any) -> Any:
    """Return low, medium or high, for such a word or for a number from 0 to 1."""
    if isinstance(level, str) and re.fullmatch(r"\s*(\d*\.)?\d+\s*", level, re.ASCII):
        level = float(level)
    if type(level) in (int, float) and 0 <= level <= 1:
        return "high" if level >= 0.8 else "medium" if level >= 0.5 else "low"
    return parse_choice(level, Confidence, "confidence")


def _evidence(evidence: Any, position: Position) -> Quote:
    """Return the row's newest quoted evidence, or else a quote that cites the row's own position."""
    newest = get(evidence, -1) if isinstance(evidence, list) else evidence
    if isinstance(newest, dict) and "quote" in newest:
        return Quote(*(text_at(newest, name) or None for name in ("quote", "file", "segment")))
    return position.cite(_as_text(evidence) if evidence else None)


def _first_time(row: WriteRow, *names: str, since: datetime | None = None) -> datetime | None:
    """Return the time in the first of these fields that has a value, or None."""
    name = next((name for name in names if row.get(name) not in (None, "")), None)
    return parse_time(row[name], name, ahead=bool(since), since=since) if name else None


def _names(row: WriteRow, *fields: str) -> tuple[str, ...]:
    """Return the values of these fields as texts, without repeats. Each field may hold one value or a list."""
    lists = [row[field] if isinstance(row[field], list) else [row[field]] for field in fields if field in row]
    return tuple(dict.fromkeys(_as_text(name) for names in lists for name in names if name not in (None, "")))


def _first_given(row: WriteRow, *names: str, otherwise: Any = None) -> Any:
    """Return the value of the first of these fields that is not null, or else `otherwise`."""
    return next((row[name] for name in names if row.get(name) is not None), otherwise)


def _as_text(value: Any) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps(value)
