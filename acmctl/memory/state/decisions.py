"""Applies the events other than observations: decisions, verdicts, outcomes, lost evidence and purges."""

from acmctl.memory.entries import CONFLICT, DEPENDENCY, GONE, OUTCOMES, SOURCE_NAMES, Cause, Revocation
from acmctl.memory.events import Event
from acmctl.memory.state.observations import is_same_file, promote, support, try_to_activate
from acmctl.memory.state.table import Dispute, EntryTable, ReplayedEntry


def decide(table: EntryTable, event: Event) -> None:
    """Apply a decision, outcome or `gone` event to the entry that it names, or else to every entry of its key."""
    if event.entry:
        entries = table.entries_named(event.entry, event)
    else:
        entries = list(table.slot(event).entries.values()) if event.key else []
    for entry in entries:
        table.expire([entry], event.at)
        if event.type == "gone":
            _lose_evidence(table, entry, event)
        elif table.may_overrule(event.source, entry) and event.type in _DECISIONS:
            _DECISIONS[event.type](table, entry, event)


def open_dispute(table: EntryTable, event: Event) -> None:
    """Record a judge's verdict that two entries contradict each other.

    If the policy lets verdicts revoke, the older entry is revoked, unless it is trusted more or is in a rules file.
    """
    older, newer = (table.by_id.get(name or "") for name in (event.entry, event.newer))
    if not (event.contradicts and older and newer) or older is newer or newer in older.disputes:
        return
    dispute = older.disputes[newer] = newer.disputes[older] = Dispute(older, newer, event)
    table.disputes.append(dispute)
    table.expire([older, newer], event.at)
    replaceable = table.may_overrule(newer.source, older) and not older.rules_files
    if "verdict" in table.policy.revoke_on and dispute.is_open and replaceable:
        _replace(table, older, newer, event, CONFLICT)


def replace_by_stub(table: EntryTable, event: Event) -> None:
    """Revoke the entries that a purged event had replaced, so that the purge does not bring them back."""
    for entry in table.superseded_by(event):
        table.revoke(entry, event, CONFLICT, Cause("replaced by an entry that has been purged", type="replacement"))


def revoke_dependents(table: EntryTable) -> None:
    """Revoke every entry that depends on a revoked entry.

    This runs after all events, so that restoring an entry also restores what depends on it.
    """
    dependents = [entry for entry in table.entries() if entry.depends_on and entry.is_live]
    roots = {entry: table.revoked_among(entry.depends_on, entry.slot.scope) for entry in dependents}
    for entry, root in roots.items():
        if root and (origin := root.revocation):
            at = max(origin.revoked_at, entry.created_at)
            table.set_status(entry, "revoked", at, Cause("it depends on {entry}, which is revoked", root.id))
            entry.revocation = Revocation(entry.id, DEPENDENCY, origin.new_evidence_id, origin.actor, at)


def _confirm(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Apply a user's `confirm` or `restore`, which makes the entry active. Other sources are ignored."""
    if event.source == "user":
        entry.evidence.append(event)
        support(table, entry, event)
        for dispute in entry.disputes.values():
            dispute.confirmed_sides.add(entry)
        wording = "restored by {note}" if event.type == "restore" else "confirmed by {note}"
        try_to_activate(table, entry, event, Cause(wording, note=_actor_and_reason(event)))


def _archive(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Archive the entry if it is active or a candidate."""
    if entry.is_live:
        table.set_status(entry, "archived", event.at, Cause("put away by {note}", note=_actor_and_reason(event)), event)
        entry.retired_on_purpose = event.source == "user"


def _revoke(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Apply a `revoke` event to the entry, if the policy lets decisions revoke."""
    if "decision" in table.policy.revoke_on:
        successor = table.by_id.get(event.replaced_by or "")
        if entry.status != "revoked" and successor:
            _replace(table, entry, successor, event, event.reason or CONFLICT)
        elif entry.status != "revoked":
            cause = Cause("revoked by {note}", note=_actor_and_reason(event), type="revocation")
            table.revoke(entry, event, event.reason or "manual", cause)
        entry.retired_on_purpose |= event.source != "agent_inference"


def _replace(table: EntryTable, old: ReplayedEntry, new: ReplayedEntry, event: Event, reason: str) -> None:
    """Revoke `old` in favour of `new`, and cite the latest evidence of `new` for that."""
    cause = Cause("replaced by {entry}, according to {note}", new.id, _actor_and_reason(event), "replacement")
    table.set_status(old, "revoked", event.at, cause, event)
    old.revocation = Revocation(old.id, reason, new.evidence[-1].id, event.actor or event.source, event.at)
    new.supersedes[old.id] = None


def _count_outcome(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Count a success or a failure, then revoke or promote the entry if the policy's thresholds are met."""
    if not entry.is_live or event.success is None:
        return
    entry.outcomes.append(event.success)
    entry.successes += event.success
    rules, outcomes = table.policy.outcomes, entry.outcomes
    recent, revocable = outcomes[-rules.recent :], "outcomes" in table.policy.revoke_on
    if revocable and len(recent) >= rules.recent_least and sum(recent) / len(recent) < rules.recent_share:
        table.revoke(entry, event, OUTCOMES, Cause(f"it worked in {sum(recent)} of its last {len(recent)} uses"))
    elif revocable and len(outcomes) >= rules.revoke_trials and entry.score < rules.revoke_score:
        table.revoke(entry, event, OUTCOMES, Cause(f"it worked in {entry.successes} of {len(outcomes)} uses"))
    elif event.success:
        entry.supports, entry.confirmed = entry.supports + 1, event.order
        promote(table, entry, event)


def _lose_evidence(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    """Remove a rules file or store record from the entry's sources, and revoke it if no other supports it."""
    paths = entry.applies_to
    entry.rules_files = {file: rule for file, rule in entry.rules_files.items() if not is_same_file(event, *file)}
    entry.records.pop(event.record.name if event.record else "", None)
    still_supported = (event.rules_file and (entry.rules_files or entry.supporting_sources)) or (
        event.record and entry.records
    )
    if paths and not entry.rules_files:
        still_supported = None  # to confirm a folder's rule is not to state it for the whole project
    if entry.is_live and not still_supported and "evidence_gone" in table.policy.revoke_on:
        gone = f"{event.rules_file} no longer holds it" if event.rules_file else "its evidence is gone"
        table.revoke(entry, event, GONE, Cause("{note}", note=event.reason or gone))
    elif event.rules_file and not entry.rules_files and entry.supporting_sources == {"tool"}:
        entry.source, entry.kind = "tool", "fact"


def _actor_and_reason(event: Event) -> str:
    """Return who made the decision, followed by their reason if they gave one."""
    return (event.actor or SOURCE_NAMES[event.source]) + (f": {event.reason}" if event.reason else "")


_DECISIONS = {
    "restore": _confirm,
    "confirm": _confirm,
    "archive": _archive,
    "revoke": _revoke,
    "outcome": _count_outcome,
}
"""Each counts only where its source could have replaced the entry, so an agent cannot fail a user's rule away."""
