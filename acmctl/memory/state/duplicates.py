"""Handles records of another store that have the same text, and so share an entry but expire separately."""

from collections import defaultdict
from datetime import datetime

from msgspec.structs import replace

from acmctl.memory.events import Event, StoreRecord, entry_id
from acmctl.memory.state.decisions import decide
from acmctl.memory.state.table import EntryTable, ReplayedEntry


class Duplicates:
    """Tracks the expiry and revocation of each single record of an entry during a replay."""

    def __init__(self, table: EntryTable) -> None:
        self._table = table
        self._expiries: dict[ReplayedEntry, dict[str, datetime | None]] = defaultdict(dict)
        self._decisions: dict[ReplayedEntry, dict[str, Event]] = {}

    def note_record_decision(self, event: Event) -> bool:
        """Remember an event that revokes or archives a single record. Return False for any other event."""
        entry = self._table.by_id.get(event.entry or "")
        if not (entry and event.record and event.type in ("revoke", "archive")):
            return False
        allowed = event.type == "archive" or "decision" in self._table.policy.revoke_on
        if allowed and self._table.may_overrule(event.source, entry):
            self._decisions.setdefault(entry, {})[event.record.name] = event
        return True

    def update_entry(self, event: Event) -> None:
        """Make the event's entry expire with its last record, and revoke or archive it once all its records are."""
        if event.type == "restore" and (restored := self._table.by_id.get(event.entry or "")):
            self._decisions.pop(restored, None)
        if not event.record and not (self._decisions and event.store_record):
            return
        name = event.entry if event.value is None else entry_id(event.key, event.scope, event.value)
        if not (entry := self._table.by_id.get(name or "")):
            return
        if event.record and event.type == "observe":
            self._expiries[entry][event.record.name] = event.expires_at
        if entry.is_live and entry.source == "tool" and len(self._expiries[entry]) > 1:
            expiries = [self._expiries[entry].get(name) for name in self._remaining_records(entry)]
            entry.expires_at = max(filter(None, expiries), default=None) if all(expiries) else None
        for one in [entry] if event.value is None else self._decisions:  # a new text may have left any of them
            if one.is_live and one in self._decisions and one.records and not self._remaining_records(one):
                last = next(reversed(self._decisions[one].values()))
                decide(self._table, replace(last, at=max(last.at, event.at)))

    def records_to_delete(self, entry: ReplayedEntry, now: datetime) -> list[StoreRecord]:
        """Return the entry's records that their store should delete.

        Expired mem0 records are left out, because mem0 hides them by itself.
        """
        if entry.is_live:
            return [record for name, record in entry.records.items() if name in self._decisions.get(entry, ())]
        expiries = self._expiries[entry] if entry.status == "archived" and not entry.retired_on_purpose else {}
        return [
            record
            for name, record in entry.records.items()
            if not (record.store == "mem0" and (expiry := expiries.get(name)) and expiry <= now)
        ]

    def _remaining_records(self, entry: ReplayedEntry) -> list[str]:
        """Return the names of the entry's records that have not been revoked or archived."""
        return [name for name in entry.records if name not in self._decisions.get(entry, ())]
