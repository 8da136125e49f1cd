"""The planner: attempts at a plan until one fits."""

from acmctl.base.errors import BudgetError
from acmctl.compaction.markers import notice
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning.chunks import Outlines
from acmctl.compaction.planning.history import History, size
from acmctl.compaction.planning.layers import Attempt
from acmctl.compaction.planning.settings import Allowance, Settings
from acmctl.compaction.planning.situation import Situation
from acmctl.trace.thread import Thread

_ATTEMPTS = 12


def plan_whole(thread: Thread, settings: Settings) -> Plan:
    """A plan that fills the budget, for a thread that is counted and over it."""
    history = History(thread, settings.policy)
    history.grow(len(thread.segments))
    return plan(history, Outlines(settings.tokenizer, settings.hints), settings)


def plan(history: History, outlines: Outlines, settings: Settings, allowance: Allowance | None = None) -> Plan:
    """A plan for the history as it now stands. Raises `BudgetError` if what may not be cut does not fit."""
    situation = Situation(history, outlines, settings)
    drawn = _fitting(situation, allowance)
    if drawn.tokens > settings.budget:
        cause = f"a budget of {settings.budget:,} cannot hold {_irreducible(situation)}"
        needed = min(drawn.tokens, size(history.backwards()))
        raise BudgetError(f"{cause}. The smallest budget that works is {needed}.", needed)
    drawn.why_dropped, drawn.warnings = situation.why_dropped, list(situation.warnings(drawn))
    for hint in settings.hints:
        drawn.entries.setdefault(hint.segment, {})[hint.entry] = None
    return drawn


def _fitting(situation: Situation, allowance: Allowance | None) -> Plan:
    """Chunks are chosen by estimate and then counted exactly, so the choice is made again. At last, the smallest."""
    budget, read_back = situation.settings.budget, situation.settings.read_back
    room, level = float(budget), float(allowance.total if allowance else budget)
    for number in range(_ATTEMPTS):
        attempt = Attempt(situation, allowance, notice(read_back))
        drawn = attempt.run(room, min(level, room))
        if drawn.tokens > budget:
            room -= drawn.tokens - budget + 2**number
        elif allowance and drawn.tokens > allowance.total and number < 2 and attempt.could_shrink:
            level -= 1.5 * (drawn.tokens - allowance.total)
        else:
            return drawn
    return Attempt(situation, allowance, notice(read_back, brief=True)).run(0, 0)


def _irreducible(situation: Situation) -> str:
    names = {"schemas": "the tool schemas", "summary": "the provider's own summary", "system": "the system text"}
    parts = [names.get(segment.kind, "what the provider needs") for segment in situation.history.required]
    parts += ["the calls of a running program" for s in situation.history.newest if s.kind == "call" and s.caller]
    parts += ["what the policy pins"] if situation.limits.pinned else []
    return " and ".join(dict.fromkeys(parts)) or "what cannot be cut of the request"
