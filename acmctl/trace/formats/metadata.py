"""Reads a trace's metadata: the session's id, its working directory, and the time of each record."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.base.times import parse_time
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Record

_TIMES = ("timestamp", "created_at", "createdAt", "ts", "time", "created", "startTime")
_SESSIONS = (("sessionId",), ("session_id",), ("data", "sessionId"), ("conversation_id",), ("thread_id",))
_FOLDERS = (("cwd",), ("payload", "cwd"), ("data", "context", "cwd"))
_COPYING = timedelta(seconds=2)  # a fork copies its parent's records at once, sooner than a model can answer


def session_id(records: Sequence[Record]) -> str | None:
    """Return the id that the client gave the session, or None."""
    for record in records[:50]:
        opens = text_at(record.value, "type") in ("session_meta", "session")
        for path in (("payload", "id"), ("id",)) if opens else _SESSIONS:
            if name := text_at(record.value, *path).strip():
                return name
    return None


def record_id(record: Record) -> str:
    """Return the id that the client gave the record, or an empty string."""
    return text_at(record.value, "id")


def working_folder(records: Iterable[Record]) -> str | None:
    """Return the first working directory that the records name."""
    named = (text_at(record.value, *path) for record in records for path in _FOLDERS)
    return next((posixpath.normpath(folder) for folder in named if folder), None)


def remote_url(record: Record) -> str:
    """Return the URL of the repository if the record is a session's header that names one, or else ""."""
    is_header = text_at(record.value, "type") == "session_meta"
    return text_at(record.value, "payload", "git", "repository_url") if is_header else ""


def record_times(records: Sequence[Record], wanted: Iterable[Record]) -> Iterator[datetime | None]:
    """Yield the time of each `wanted` record, or else that of the nearest earlier record that has one.

    Codex stamps the records that a fork copies with the time of the fork. They get the parent's start instead.
    """
    places = {record: place for place, record in enumerate(records)}
    headers = [record.value for record in records[:2] if text_at(record.value, "type") == "session_meta"]
    forked = time_in(headers[1]) if len(headers) == 2 else None
    known: dict[int, datetime | None] = {-1: None}
    for record in wanted:
        place = places[record]
        while place not in known:
            if own := time_in(records[place].value):
                known[place] = own
            else:
                place -= 1
        at = known[places[record]] = known[place]
        is_copied = at and forked and at - forked < _COPYING
        yield (time_in(get(headers[1], "payload")) or at) if is_copied else at


def time_in(value: Any) -> datetime | None:
    """Return the timestamp in a record's value, or None."""
    return next(filter(None, (_as_time(get(value, name)) for name in _TIMES)), None)


def _as_time(time: Any) -> datetime | None:
    """Return the value as a time, or None if it is not one."""
    try:
        return parse_time(time) if time and isinstance(time, str | int | float) and len(str(time)) > 7 else None
    except AcmError:
        return None
