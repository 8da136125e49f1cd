"""The title by which a client's list of sessions tells a compacted session from its original."""

from typing import Any

from acmctl.trace.containers import LINEAGE, Episode
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import get, text_at
from acmctl.trace.model import Record

_LONGEST = 80  # characters


def title_record(episode: Episode, format: Format, session: str, label: str, opening: str) -> dict[str, Any] | None:
    """Return the record that gives the new session its original's title after `label`, if the client reads one.

    `opening` stands in where the original has no title. The record carries lineage, so that it is never taken for
    work that was done after the compaction.
    """
    if format.name != "claude-code":
        return None
    values = [record.value for record in episode.records]
    first = next(filter(None, (text_at(value, "sessionId") for value in values)), "")
    own = [value for value in reversed(values) if text_at(value, "sessionId") == first]  # later parts have a label
    titles = (text_at(value, key) for key in ("customTitle", "aiTitle") for value in own)
    title = " ".join([label, *next(filter(None, titles), opening).split()])[:_LONGEST]
    return {"type": "custom-title", "customTitle": title, "sessionId": session, LINEAGE: {"title": True}}


def is_added_title(record: Record) -> bool:
    """Return True for a record that `title_record` made."""
    return text_at(record.value, "type") == "custom-title" and get(record.value, LINEAGE) == {"title": True}
