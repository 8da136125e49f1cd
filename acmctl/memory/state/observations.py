"""What evidence for a value does: it supports the value, and contests the others of its key."""

from acmctl.memory.belief import CONFIDENCES, Belief
from acmctl.memory.entries import CONFLICT
from acmctl.memory.events import Event, entry_id
from acmctl.memory.state.register import SPOKEN, Register
from acmctl.policy.memory import EntryKind, MemoryPolicy


def observe(register: Register, event: Event, value: str) -> None:
    belief = _enter(register, event, value)
    doubt = _doubt(register.policy, event, belief.kind)
    if belief.decided and (doubt or event.source not in ("user", "tool")):
        return
    vouched_for = belief.status == "active" or (belief.stands and register.counts(belief.source, belief))
    if vouched_for and not all(register.policy.rank(kind, event.source) for kind in (event.kind, belief.kind)):
        return
    support(register, belief, event)
    if not doubt:
        origin = f"stated in {event.rules_file}" if event.rules_file else f"from {SPOKEN[event.source]}"
        contest(register, belief, event, origin + (", again" if belief.status and not belief.stands else ""))
    elif belief.status != "active":
        register.mark(belief, "candidate", event.at, doubt, event)
        promote(register, belief, event)
    if not doubt and belief.status == "active":
        for old in register.superseded_by(event):
            if old is not belief and register.may_overrule(event.source, old):
                _supersede(register, old, belief, event)


def support(register: Register, belief: Belief, event: Event) -> None:
    """Count an observation, or a person's word, for a value. One that comes back starts its counts again."""
    returns = not belief.stands
    if returns:
        belief.supports, belief.successes, belief.outcomes = 0, 0, []
        belief.witnesses, belief.decided = set(), False
    trusted = returns or register.may_overrule(event.source, belief)
    if trusted:
        _adopt_terms(register, belief, event)
    if trusted or belief.status != "active":
        belief.confirmed = event.order
    belief.supports += 1
    if not event.rules_file:
        belief.witnesses.add(event.source)


def contest(register: Register, belief: Belief, event: Event, why: str) -> None:
    """Make a value active and revoke its rivals, unless one of them has a more trusted source."""
    source = belief.source if event.type == "outcome" else event.source
    rivals = _rivals(register, belief, event)
    firm = [
        rival for rival in rivals if not register.may_overrule(source, rival) and not register.fallen(rival.depends_on)
    ]
    stronger = next((rival for rival in firm if rival.status == "active"), None)
    if not stronger:
        register.mark(belief, "active", event.at, why, event)
        for rival in rivals:
            if rival not in firm:
                _supersede(register, rival, belief, event)
    elif belief.status != "active":
        why = f"{stronger.id}, from {SPOKEN[stronger.source]}, is trusted more"
        register.mark(belief, "candidate", event.at, why, event)


def promote(register: Register, belief: Belief, event: Event) -> None:
    rules = register.policy.outcomes
    proven = belief.supports >= rules.promote_supports and belief.score >= rules.promote_score
    if belief.status == "candidate" and proven and register.counts(belief.source, belief):
        contest(register, belief, event, f"promoted after {belief.supports} supports")


def _enter(register: Register, event: Event, value: str) -> Belief:
    """The entry that an observation is about, with the observation on its record."""
    slot, name = register.slot(event), entry_id(event.key, event.scope, value)
    first = Belief(name, slot, value, event.kind, event.source, event.confidence, event.at, event.order)
    belief = register.by_id[name] = slot.beliefs.setdefault(slot.comparable(value), first)
    register.expire([belief], event.at)
    for alias in event.aliases:
        register.by_alias.setdefault(alias, []).append(belief)
    belief.aliases |= dict.fromkeys(alias for alias in (name, *event.aliases) if alias != belief.id)
    if event.rules_file:
        belief.rules_files[event.rules_file] = None
    belief.evidence.append(event)
    if not register.counts(belief.source, belief) and register.policy.rank(event.kind, event.source):
        belief.kind = event.kind  # a source without a say does not get to choose the kind
    return belief


def _doubt(policy: MemoryPolicy, event: Event, kind: EntryKind) -> str:
    """Why an observation by itself makes only a candidate."""
    for claimed in (event.kind, kind):
        if not policy.rank(claimed, event.source):
            return f"{SPOKEN[event.source]} cannot set a {claimed}"
    if event.source == "agent_inference" and "agent_inference" in policy.needs_support:
        return "an inference without support"
    if event.weak and "weak_cue" in policy.needs_support:
        return "a weak cue without support"
    if event.confidence == "low" and "low_confidence" in policy.needs_support:
        return "low confidence without support"
    return ""


def _adopt_terms(register: Register, belief: Belief, event: Event) -> None:
    """Take over the confidence, kind, source, expiry and dependencies that a trusted event gives."""
    returns, observed = not belief.stands, event.type == "observe"
    earlier = event.confidence if returns and observed else belief.confidence
    belief.confidence = max(earlier, event.confidence, key=CONFIDENCES.index)
    if observed and not (belief.kind in ("constraint", "preference") and event.kind == "fact"):
        belief.kind = event.kind
    if returns or belief.source != "user":
        belief.source = event.source
    if returns or observed:
        belief.expires_at = event.expires_at
    sound = [name for name in belief.depends_on if not register.fallen([name])]
    belief.depends_on = dict.fromkeys([*sound, *event.depends_on])


def _rivals(register: Register, belief: Belief, event: Event) -> list[Belief]:
    if belief.slot.many or "conflict" not in register.policy.revoke_on:
        return []
    others = [other for other in belief.slot.standing if other is not belief]
    register.expire(others, event.at)
    return [other for other in others if other.stands and not _rule_meets_tool(event, other)]


def _rule_meets_tool(event: Event, rival: Belief) -> bool:
    """A rules file says what should be and a tool what is. Where they disagree, a person must choose."""
    if event.rules_file:
        return rival.status == "active" and "tool" in rival.witnesses
    return event.type == "observe" and event.source == "tool" and rival.status == "active" and bool(rival.rules_files)


def _supersede(register: Register, old: Belief, new: Belief, event: Event) -> None:
    register.revoke(old, event, CONFLICT, f"replaced by {new.id}")
    new.supersedes[old.id] = None
