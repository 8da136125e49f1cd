"""What evidence for a value does: it supports the value, and contests the others of its key."""

from collections.abc import Iterable

from acmctl.memory.entries import CONFIDENCES, CONFLICT, SOURCE_NAMES, Cause
from acmctl.memory.events import Event, entry_id
from acmctl.memory.state.table import EntryTable, ReplayedEntry
from acmctl.policy.memory import EntryKind, MemoryPolicy


def observe(table: EntryTable, event: Event, value: str) -> None:
    entry = _entry_for(table, event, value)
    _take_record(table, entry, event)
    doubt = _doubt(table.policy, event, entry.kind)
    if entry.decided and (doubt or event.source not in ("user", "tool")):
        return
    vouched_for = entry.status == "active" or (entry.stands and table.counts(entry.source, entry))
    if vouched_for and not all(table.policy.rank(kind, event.source) for kind in (event.kind, entry.kind)):
        return
    support(table, entry, event)
    if not doubt:
        origin = "stated in {note}" if event.rules_file else f"from {SOURCE_NAMES[event.source]}"
        again = ", again" if entry.status and not entry.stands else ""
        contest(table, entry, event, Cause(origin + again, note=event.rules_file or ""))
    elif entry.status != "active":
        table.mark(entry, "candidate", event.at, Cause(doubt), event)
        promote(table, entry, event)
    if not doubt and entry.status == "active":
        for old in table.superseded_by(event):
            if old is not entry and table.may_overrule(event.source, old):
                _supersede(table, old, entry, event)


def announce(table: EntryTable, event: Event, value: str) -> None:
    """An observation whose date has not come. Its entry can be seen and decided on, and is nobody's rival yet."""
    if (slot := table.slot(event)).comparable(value) not in slot.entries:
        entry = _entry_for(table, event, value)
        table.mark(entry, "candidate", event.at, Cause(f"it holds from {event.at:%Y-%m-%d}"), event)
        del slot.standing[entry]


def support(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Count an observation, or a person's word, for a value. One that comes back starts its counts again."""
    returns = not entry.stands
    if returns:
        entry.supports, entry.successes, entry.outcomes = 0, 0, []
        entry.witnesses, entry.decided, entry.observed_elsewhere = set(), False, False
    trusted = returns or table.may_overrule(event.source, entry)
    if trusted:
        _adopt_terms(table, entry, event)
    if trusted or entry.status != "active":
        entry.confirmed = event.order
    entry.supports += 1
    if not event.rules_file:
        entry.witnesses.add(event.source)
        entry.observed_elsewhere |= event.type == "observe"


def contest(table: EntryTable, entry: ReplayedEntry, event: Event, cause: Cause) -> None:
    """Make a value active and revoke its rivals, unless one of them has a more trusted source."""
    source = entry.source if event.type == "outcome" else event.source

    def is_firm(rival: ReplayedEntry) -> bool:
        return not table.may_overrule(source, rival) and not table.revoked_among(rival.depends_on, rival.slot.scope)

    stronger = next(filter(is_firm, _rivals(table, entry, event, entry.slot.active)), None)
    if not stronger:
        beaten = [rival for rival in _rivals(table, entry, event, entry.slot.standing) if not is_firm(rival)]
        table.mark(entry, "active", event.at, cause, event)
        for rival in beaten:
            _supersede(table, rival, entry, event)
    elif entry.status != "active":
        cause = Cause(f"{{entry}}, from {SOURCE_NAMES[stronger.source]}, is trusted more", stronger.id)
        table.mark(entry, "candidate", event.at, cause, event)


def promote(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    rules = table.policy.outcomes
    proven = entry.supports >= rules.promote_supports and entry.score >= rules.promote_score
    proven &= not any(one.repeated for one in entry.evidence)
    if entry.status == "candidate" and proven and table.counts(entry.source, entry):
        contest(table, entry, event, Cause(f"promoted after {entry.supports} supports"))


def _entry_for(table: EntryTable, event: Event, value: str) -> ReplayedEntry:
    """The entry that an observation is about, with the observation on its record."""
    slot, name = table.slot(event), entry_id(event.key, event.scope, value)
    first = ReplayedEntry(name, slot, value, event.kind, event.source, event.confidence, event.at, event.order)
    entry = table.by_id[name] = slot.entries.setdefault(slot.comparable(value), first)
    table.expire([entry], event.at)
    for alias in event.aliases:
        table.by_alias.setdefault(alias, []).append(entry)
    entry.aliases |= dict.fromkeys(alias for alias in (name, *event.aliases) if alias != entry.id)
    if event.rules_file:
        entry.rules_files.pop((event.rules_file, None), None)
        entry.rules_files[event.rules_file, event.rules_project] = event
    entry.evidence.append(event)
    if not table.counts(entry.source, entry) and table.policy.rank(event.kind, event.source):
        entry.kind = event.kind  # a source without a say does not get to choose the kind
    return entry


def _take_record(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """A record has one text at a time. Its old one is revoked, unless another record has that too."""
    if record := event.store_record:
        place = (name := record.name, *sorted(event.scope.items()))
        old, table.by_record[place] = table.by_record.get(place), entry
        if event.record and old and old is not entry:
            old.records.pop(name, None)
            if old.stands and not old.records and "conflict" in table.policy.revoke_on:
                _supersede(table, old, entry, event)
        entry.records[name] = record


def _doubt(policy: MemoryPolicy, event: Event, kind: EntryKind) -> str:
    """Why an observation by itself makes only a candidate."""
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


def _adopt_terms(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Take over the confidence, kind, source, expiry and dependencies that a trusted event gives."""
    returns, observed = not entry.stands, event.type == "observe"
    earlier = event.confidence if returns and observed else entry.confidence
    entry.confidence = max(earlier, event.confidence, key=CONFIDENCES.index)
    if observed and not (entry.kind in ("constraint", "preference") and event.kind == "fact"):
        entry.kind = event.kind
    if returns or entry.source != "user":
        entry.source = event.source
    if returns or observed:
        entry.expires_at = event.expires_at
    sound = [name for name in entry.depends_on if not table.revoked_among([name], entry.slot.scope)]
    entry.depends_on = dict.fromkeys([*sound, *event.depends_on])


def _rivals(
    table: EntryTable, entry: ReplayedEntry, event: Event, among: Iterable[ReplayedEntry]
) -> list[ReplayedEntry]:
    if entry.slot.many or "conflict" not in table.policy.revoke_on:
        return []
    others = [other for other in among if other is not entry]
    table.expire(others, event.at)
    paths = event.applies_to or () if event.type == "observe" else _recorded_paths(entry)
    others = [other for other in others if _recorded_paths(other) == paths]
    return [other for other in others if other.stands and not _both_stand(event, other)]


def _recorded_paths(entry: ReplayedEntry) -> tuple[str, ...]:
    """Only paths that an event records keep rivals apart, so that a ledger without them keeps its statuses."""
    return entry.applies_to if any(event.applies_to for event in entry.rules_files.values()) else ()


def _both_stand(event: Event, rival: ReplayedEntry) -> bool:
    """Where a rules file disagrees with another, or with a tool that shows what is, a person must choose."""
    if event.rules_file:
        elsewhere = rival.source == event.source and any(not is_same_file(event, *file) for file in rival.rules_files)
        disputed = elsewhere and any(one.beside for one in (event, *rival.evidence))
        return rival.status == "active" and ("tool" in rival.witnesses or disputed)
    return event.type == "observe" and event.source == "tool" and rival.status == "active" and bool(rival.rules_files)


def is_same_file(event: Event, name: str, project: str | None) -> bool:
    """True if the event is about this rules file. Where either names no project, the name decides."""
    return event.rules_file == name and (event.rules_project == project or None in (event.rules_project, project))


def _supersede(table: EntryTable, old: ReplayedEntry, new: ReplayedEntry, event: Event) -> None:
    table.revoke(old, event, CONFLICT, Cause("replaced by {entry}", new.id, type="replacement"))
    new.supersedes[old.id] = None
