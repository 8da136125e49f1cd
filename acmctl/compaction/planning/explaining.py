"""What a plan tells the user: why a segment went, and what went that should not have."""

from collections.abc import Iterator

from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.context import PlanningContext
from acmctl.signals.actions import action
from acmctl.trace.model import Segment


def why_dropped(context: PlanningContext, segment: Segment) -> str:
    """Return the reason, in words for the user, why the plan drops a segment."""
    constraints, partner = context.constraints, segment.partner
    if barred := constraints.why_barred(segment):
        return barred
    if hint := next((h for h in constraints.hints.values() if h.segment is segment and not h.holds), None):
        return hint.reason
    if context.policy.strategy == "window":
        return "older than the window"
    if other := context.history.repeats.get(segment) or context.replaced.get(segment):
        return (
            f"a repeat of {other.id}" if other.texts == segment.texts else f"a view of a file that {other.id} replaces"
        )
    if segment.kind == "call" and partner and partner.index < context.end:
        return f"goes with its result {partner.id}: {why_dropped(context, partner)}"
    if partner and segment.kind == "result" and (barred := constraints.why_barred(partner)):
        return f"goes with its call {partner.id}: {barred}"
    failure = context.work.runs.failures.get(segment)
    if failure and (later := failure.settled_by) and later.result.index < context.end:
        return f"a failure that {later.result.id} {'repeats' if later.failed else 'resolves'}"
    if segment.kind == "result" and action(segment).verb == "run" and not failure:
        return "output of a command that showed no failure"
    return {"reasoning": "old reasoning", "image": "an old image"}.get(
        segment.kind, "no room: other text was worth more"
    )


def warnings(context: PlanningContext, plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield the name and a warning for each kind of important text that did not fit whole."""
    current = context.dialogue.current
    earlier = [] if context.policy.strategy == "window" else context.dialogue.exchanges[:-1]
    precious = {
        "system text": context.history.instructions,
        "the current request": current.typed,
        "the text of the current command or skill": [s for s in current.request if s not in current.typed],
        "what is attached to the current request": [s for s in current.briefing if s.kind in ("document", "image")],
        "the newest step": [segment for segment in context.newest if segment.step],
        "what the user typed earlier": [segment for exchange in earlier for segment in exchange.typed],
    }
    excused = {chunk.segment for chunk in context.constraints.outdated}.union(context.replaced)
    for name, segments in precious.items():
        if short := [segment for segment in segments if not plan.keeps_whole(segment) and segment not in excused]:
            ids = ", ".join(segment.id for segment in short[:3]) + (", ..." if len(short) > 3 else "")
            yield name, f"{name} did not fit whole ({ids}); a larger budget keeps it"


def what_is_required(context: PlanningContext) -> str:
    """Return a phrase that names what may not be cut, for the error that says the budget is too small."""
    names = {"schemas": "the tool schemas", "summary": "the provider's own summary", "system": "the system text"}
    parts = [names.get(segment.kind, "what the provider needs") for segment in context.history.required]
    parts += ["the calls of a running program" for s in context.history.newest if s.kind == "call" and s.caller]
    parts += ["what the policy pins"] if context.constraints.pinned else []
    return " and ".join(dict.fromkeys(parts)) or "what cannot be cut of the request"
