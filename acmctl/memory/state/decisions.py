"""What else changes a status: decisions, verdicts, outcomes, lost evidence, purges and revoked dependencies."""

from acmctl.memory.entries import CONFLICT, DEPENDENCY, GONE, OUTCOMES, SOURCE_NAMES, Cause, Revocation
from acmctl.memory.events import Event
from acmctl.memory.state.observations import contest, is_same_file, promote, support
from acmctl.memory.state.table import Dispute, EntryTable, ReplayedEntry


def decide(table: EntryTable, event: Event) -> None:
    """Apply an event to the entry that it names, else to every value of its key."""
    if event.entry:
        entries = table.named(event.entry, event)
    else:
        entries = list(table.slot(event).entries.values()) if event.key else []
    for entry in entries:
        table.expire([entry], event.at)
        if event.type == "gone":
            _lose_evidence(table, entry, event)
        elif table.may_overrule(event.source, entry) and event.type in _DECISIONS:
            _DECISIONS[event.type](table, entry, event)


def open_dispute(table: EntryTable, event: Event) -> None:
    """A verdict opens a conflict. Where the policy lets it revoke, trust applies, and a rules file keeps its say."""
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
    for entry in table.superseded_by(event):
        table.revoke(entry, event, CONFLICT, Cause("replaced by an entry that has been purged", type="replacement"))


def follow_dependencies(table: EntryTable) -> None:
    """Revoke what depends on a revoked entry.

    This comes after all events, so that restoring an entry also restores what depends on it.
    """
    roots = {one: table.revoked_among(one.depends_on, one.slot.scope) for one in table.entries() if one.stands}
    for entry, root in roots.items():
        if root and (origin := root.revocation):
            at = max(origin.revoked_at, entry.created_at)
            table.mark(entry, "revoked", at, Cause("it depends on {entry}, which is revoked", root.id))
            entry.revocation = Revocation(entry.id, DEPENDENCY, origin.new_evidence_id, origin.actor, at)


def _vouch(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    if event.source == "user":
        entry.evidence.append(event)
        support(table, entry, event)
        for dispute in entry.disputes.values():
            dispute.vouched.add(entry)
        wording = "restored by {note}" if event.type == "restore" else "confirmed by {note}"
        contest(table, entry, event, Cause(wording, note=_who(event)))


def _archive(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    if entry.stands:
        table.mark(entry, "archived", event.at, Cause("put away by {note}", note=_who(event)), event)
        entry.decided = event.source == "user"


def _revoke(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    if "decision" in table.policy.revoke_on:
        successor = table.by_id.get(event.replaced_by or "")
        if entry.status != "revoked" and successor:
            _replace(table, entry, successor, event, event.reason or CONFLICT)
        elif entry.status != "revoked":
            cause = Cause("revoked by {note}", note=_who(event), type="revocation")
            table.revoke(entry, event, event.reason or "manual", cause)
        entry.decided |= event.source != "agent_inference"


def _replace(table: EntryTable, old: ReplayedEntry, new: ReplayedEntry, event: Event, reason: str) -> None:
    """Revoke an entry, with the newer one's evidence as the evidence for that."""
    cause = Cause("replaced by {entry}, according to {note}", new.id, _who(event), "replacement")
    table.mark(old, "revoked", event.at, cause, event)
    old.revocation = Revocation(old.id, reason, new.evidence[-1].id, event.actor or event.source, event.at)
    new.supersedes[old.id] = None


def _count_outcome(table: EntryTable, entry: ReplayedEntry, event: Event) -> None:
    if not entry.stands or event.success is None:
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
    paths = entry.applies_to
    entry.rules_files = {file: rule for file, rule in entry.rules_files.items() if not is_same_file(event, *file)}
    entry.records.pop(event.record.name if event.record else "", None)
    borne_out = (event.rules_file and (entry.rules_files or entry.witnesses)) or (event.record and entry.records)
    if paths and not entry.rules_files:
        borne_out = None  # to confirm a folder's rule is not to state it for the whole project
    if entry.stands and not borne_out and "evidence_gone" in table.policy.revoke_on:
        gone = f"{event.rules_file} no longer holds it" if event.rules_file else "its evidence is gone"
        table.revoke(entry, event, GONE, Cause("{note}", note=event.reason or gone))
    elif event.rules_file and not entry.rules_files and entry.witnesses == {"tool"}:
        entry.source, entry.kind = "tool", "fact"


def _who(event: Event) -> str:
    """Who decided, with their reason."""
    return (event.actor or SOURCE_NAMES[event.source]) + (f": {event.reason}" if event.reason else "")


_DECISIONS = {"restore": _vouch, "confirm": _vouch, "archive": _archive, "revoke": _revoke, "outcome": _count_outcome}
"""Each counts only where its source could have replaced the entry, so an agent cannot fail a user's rule away."""
