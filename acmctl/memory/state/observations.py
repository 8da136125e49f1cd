"""Applies observations. Each supports one value of a key, and may replace the key's other values."""

from collections.abc import Iterable

from acmctl.memory.entries import CONFIDENCES, CONFLICT, SOURCE_NAMES, Cause
from acmctl.memory.events import Event, entry_id
from acmctl.memory.state.table import EntryTable, ReplayedEntry
from acmctl.policy.memory import EntryKind, MemoryPolicy


def observe(table: EntryTable, event: Event, value: str) -> None:
    """Apply an observation: create or support its entry, make it active or a candidate, and revoke what it replaces."""
    entry = _entry_for(table, event, value)
    _attach_record(table, entry, event)
    doubt = _why_only_candidate(table.policy, event, entry.kind)
    if entry.retired_on_purpose and (doubt or event.source not in ("user", "tool")):
        return
    vouched_for = entry.status == "active" or (entry.is_live and table.source_counts(entry.source, entry))
    if vouched_for and not all(table.policy.rank(kind, event.source) for kind in (event.kind, entry.kind)):
        return
    support(table, entry, event)
    if not doubt:
        origin = "stated in {note}" if event.rules_file else f"from {SOURCE_NAMES[event.source]}"
        again = ", again" if entry.status and not entry.is_live else ""
        try_to_activate(table, entry, event, Cause(origin + again, note=event.rules_file or ""))
    elif entry.status != "active":
        table.set_status(entry, "candidate", event.at, Cause(doubt), event)
        promote(table, entry, event)
    if not doubt and entry.status == "active":
        for old in table.superseded_by(event):
            if old is not entry and table.may_overrule(event.source, old):
                _supersede(table, old, entry, event)


def observe_future(table: EntryTable, event: Event, value: str) -> None:
    """Add a future-dated observation as a candidate that can be listed and revoked, but competes with no entry yet."""
    if (slot := table.slot(event)).comparable(value) not in slot.entries:
        entry = _entry_for(table, event, value)
        table.set_status(entry, "candidate", event.at, Cause(f"it holds from {event.at:%Y-%m-%d}"), event)
        del slot.live[entry]


def support(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Count an observation or a confirmation for the entry. A revoked or archived entry's counts start again."""
    is_revived = not entry.is_live
    if is_revived:
        entry.supports, entry.successes, entry.outcomes = 0, 0, []
        entry.supporting_sources, entry.retired_on_purpose, entry.observed_elsewhere = set(), False, False
    trusted = is_revived or table.may_overrule(event.source, entry)
    if trusted:
        _copy_attributes(table, entry, event)
    if trusted or entry.status != "active":
        entry.confirmed = event.order
    entry.supports += 1
    if not event.rules_file:
        entry.supporting_sources.add(event.source)
        entry.observed_elsewhere |= event.type == "observe"


def try_to_activate(table: EntryTable, entry: ReplayedEntry, event: Event, cause: Cause) -> None:
    """Make the entry active, and revoke the other values of its key that conflict with it.

    If one of those is active and trusted more, nothing is revoked, and an entry that is not active becomes a candidate.
    """
    source = entry.source if event.type == "outcome" else event.source

    def outranks_event(rival: ReplayedEntry) -> bool:
        """Return True if the source may not overrule the rival, and nothing that the rival depends on is revoked."""
        return not table.may_overrule(source, rival) and not table.revoked_among(rival.depends_on, rival.slot.scope)

    stronger = next(filter(outranks_event, _rivals(table, entry, event, entry.slot.active)), None)
    if not stronger:
        beaten = [rival for rival in _rivals(table, entry, event, entry.slot.live) if not outranks_event(rival)]
        table.set_status(entry, "active", event.at, cause, event)
        for rival in beaten:
            _supersede(table, rival, entry, event)
    elif entry.status != "active":
        cause = Cause(f"{{entry}}, from {SOURCE_NAMES[stronger.source]}, is trusted more", stronger.id)
        table.set_status(entry, "candidate", event.at, cause, event)


def promote(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Try to make a candidate active, if it has enough supports and a high enough success score."""
    rules = table.policy.outcomes
    proven = entry.supports >= rules.promote_supports and entry.score >= rules.promote_score
    proven &= not any(one.repeated for one in entry.evidence)
    if entry.status == "candidate" and proven and table.source_counts(entry.source, entry):
        try_to_activate(table, entry, event, Cause(f"promoted after {entry.supports} supports"))


def _entry_for(table: EntryTable, event: Event, value: str) -> ReplayedEntry:
    """Return the entry that an observation is about, created if need be, with the observation added as evidence."""
    slot, name = table.slot(event), entry_id(event.key, event.scope, value)
    first = ReplayedEntry(name, slot, value, event.kind, event.source, event.confidence, event.at, event.order)
    entry = table.by_id[name] = slot.entries.setdefault(slot.comparable(value), first)
    table.expire([entry], event.at)
    for alias in event.aliases:
        table.by_alias.setdefault(alias, []).append(entry)
    for alias in (name, *event.aliases):
        if alias != entry.id:
            entry.aliases[alias] = None
    if event.rules_file:
        entry.rules_files.pop((event.rules_file, None), None)
        entry.rules_files[event.rules_file, event.rules_project] = event
    entry.evidence.append(event)
    if not table.source_counts(entry.source, entry) and table.policy.rank(event.kind, event.source):
        entry.kind = event.kind  # a source without a say does not get to choose the kind
    return entry


def _attach_record(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Move the event's store record to this entry, and revoke its previous entry if that has no record left."""
    if record := event.store_record:
        place = (name := record.name, *sorted(event.scope.items()))
        old, table.by_record[place] = table.by_record.get(place), entry
        if event.record and old and old is not entry:
            old.records.pop(name, None)
            if old.is_live and not old.records and "conflict" in table.policy.revoke_on:
                _supersede(table, old, entry, event)
        entry.records[name] = record


def _why_only_candidate(policy: MemoryPolicy, event: Event, kind: EntryKind) -> str:
    """Return why the observation cannot make an entry active by itself, or an empty string if it can."""
    for claimed in (event.kind, kind):
        if not policy.rank(claimed, event.source):
            return f"{SOURCE_NAMES[event.source]} cannot set a {claimed}"
    if event.source == "agent_inference" and "agent_inference" in policy.needs_support:
        return "an inference without support"
    if event.repeated:
        return "typed in several sessions"
    if event.weak and "weak_cue" in policy.needs_support:
        return "a weak cue without support"
    if event.confidence == "low" and "low_confidence" in policy.needs_support:
        return "low confidence without support"
    return ""


def _copy_attributes(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Update the entry's confidence, kind, source, expiry and dependencies from a trusted event."""
    is_revived, observed = not entry.is_live, event.type == "observe"
    earlier = event.confidence if is_revived and observed else entry.confidence
    entry.confidence = max(earlier, event.confidence, key=CONFIDENCES.index)
    if observed and not (entry.kind in ("constraint", "preference") and event.kind == "fact"):
        entry.kind = event.kind
    if is_revived or entry.source != "user":
        entry.source = event.source
    if is_revived or observed:
        entry.expires_at = event.expires_at
    if entry.depends_on or event.depends_on:
        sound = [name for name in entry.depends_on if not table.revoked_among([name], entry.slot.scope)]
        entry.depends_on = dict.fromkeys([*sound, *event.depends_on])


def _rivals(
    table: EntryTable, entry: ReplayedEntry, event: Event, among: Iterable[ReplayedEntry]
) -> list[ReplayedEntry]:
    """Return the entries of `among` that cannot be active together with this entry."""
    if entry.slot.many or len(entry.slot.entries) == 1 or "conflict" not in table.policy.revoke_on:
        return []
    others = [other for other in among if other is not entry]
    table.expire(others, event.at)
    paths = event.applies_to or () if event.type == "observe" else _recorded_paths(entry)
    others = [other for other in others if _recorded_paths(other) == paths]
    return [other for other in others if other.is_live and not _both_stay_active(event, other)]


def _recorded_paths(entry: ReplayedEntry) -> tuple[str, ...]:
    """Return the paths that the entry applies to, but only if an event records them.

    Paths inferred from a file's folder are left out, so that an older ledger keeps its statuses.
    """
    return entry.applies_to if any(event.applies_to for event in entry.rules_files.values()) else ()


def _both_stay_active(event: Event, rival: ReplayedEntry) -> bool:
    """Return True if a rules file disagrees with another rules file or with a tool, so that a person must choose."""
    if event.rules_file:
        elsewhere = rival.source == event.source and any(not is_same_file(event, *file) for file in rival.rules_files)
        disputed = elsewhere and any(one.beside for one in (event, *rival.evidence))
        return rival.status == "active" and ("tool" in rival.supporting_sources or disputed)
    return event.type == "observe" and event.source == "tool" and rival.status == "active" and bool(rival.rules_files)


def is_same_file(event: Event, name: str, project: str | None) -> bool:
    """Return True if the event is about this rules file. If either has no project, only the names are compared."""
    return event.rules_file == name and (event.rules_project == project or None in (event.rules_project, project))


def _supersede(table: EntryTable, old: ReplayedEntry, new: ReplayedEntry, event: Event) -> None:
    """Revoke `old`, and record that `new` replaced it."""
    table.revoke(old, event, CONFLICT, Cause("replaced by {entry}", new.id, type="replacement"))
    new.supersedes[old.id] = None
