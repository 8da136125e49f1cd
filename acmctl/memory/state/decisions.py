"""What else changes a status: people's decisions, outcomes, lost evidence, purges and revoked dependencies."""

from acmctl.memory.belief import Belief
from acmctl.memory.entries import CONFLICT, DEPENDENCY, GONE, OUTCOMES, Revocation
from acmctl.memory.events import Event
from acmctl.memory.state.observations import contest, promote, support
from acmctl.memory.state.register import SPOKEN, Register


def decide(register: Register, event: Event) -> None:
    """Apply an event to the entry that it names, else to every value of its key."""
    if event.entry:
        beliefs = register.named(event.entry, event)
    else:
        beliefs = list(register.slot(event).beliefs.values()) if event.key else []
    for belief in beliefs:
        register.expire([belief], event.at)
        if event.type == "gone":
            _lose_evidence(register, belief, event)
        elif register.may_overrule(event.source, belief) and event.type in _RULINGS:
            _RULINGS[event.type](register, belief, event)


def replace_by_stub(register: Register, event: Event) -> None:
    for belief in register.superseded_by(event):
        register.revoke(belief, event, CONFLICT, "replaced by an entry that has been purged")


def follow_dependencies(register: Register) -> None:
    """This comes after all events, so that restoring an entry also restores what depends on it."""
    roots = {belief: register.fallen(belief.depends_on) for belief in register.beliefs() if belief.stands}
    for belief, root in roots.items():
        if root and (cause := root.revocation):
            at = max(cause.revoked_at, belief.created_at)
            register.mark(belief, "revoked", at, f"it depends on {root.id}, which is revoked")
            belief.revocation = Revocation(belief.id, DEPENDENCY, cause.new_evidence_id, cause.actor, at)


def _vouch(register: Register, belief: Belief, event: Event) -> None:
    if event.source == "user":
        belief.evidence.append(event)
        support(register, belief, event)
        contest(register, belief, event, f"{'restored' if event.type == 'restore' else 'confirmed'} {_by(event)}")


def _archive(register: Register, belief: Belief, event: Event) -> None:
    if belief.stands:
        register.mark(belief, "archived", event.at, f"put away {_by(event)}", event)
        belief.decided = event.source == "user"


def _revoke(register: Register, belief: Belief, event: Event) -> None:
    if "decision" in register.policy.revoke_on:
        if belief.status != "revoked":
            register.revoke(belief, event, event.reason or "manual", f"revoked {_by(event)}")
        belief.decided |= event.source != "agent_inference"


def _count_outcome(register: Register, belief: Belief, event: Event) -> None:
    if not belief.stands or event.success is None:
        return
    belief.outcomes.append(event.success)
    belief.successes += event.success
    rules, outcomes = register.policy.outcomes, belief.outcomes
    recent, revocable = outcomes[-rules.recent :], "outcomes" in register.policy.revoke_on
    if revocable and len(recent) >= rules.recent_least and sum(recent) / len(recent) < rules.recent_share:
        register.revoke(belief, event, OUTCOMES, f"it worked in {sum(recent)} of its last {len(recent)} uses")
    elif revocable and len(outcomes) >= rules.revoke_trials and belief.score < rules.revoke_score:
        register.revoke(belief, event, OUTCOMES, f"it worked in {belief.successes} of {len(outcomes)} uses")
    elif event.success:
        belief.supports, belief.confirmed = belief.supports + 1, event.order
        promote(register, belief, event)


def _lose_evidence(register: Register, belief: Belief, event: Event) -> None:
    belief.rules_files.pop(event.rules_file or "", None)
    borne_out = event.rules_file and (belief.rules_files or belief.witnesses)
    if belief.stands and not borne_out and "evidence_gone" in register.policy.revoke_on:
        gone = f"{event.rules_file} no longer holds it" if event.rules_file else "its evidence is gone"
        register.revoke(belief, event, GONE, event.reason or gone)
    elif event.rules_file and not belief.rules_files and belief.witnesses == {"tool"}:
        belief.source, belief.kind = "tool", "fact"


def _by(event: Event) -> str:
    return f"by {event.actor or SPOKEN[event.source]}" + (f": {event.reason}" if event.reason else "")


_RULINGS = {"restore": _vouch, "confirm": _vouch, "archive": _archive, "revoke": _revoke, "outcome": _count_outcome}
"""Each counts only where its source could have replaced the entry, so an agent cannot fail a user's rule away."""
