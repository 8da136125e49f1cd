"""Makes a plan: fills the budget from the table by estimates, counts the result, and gives back what is too much."""

from math import inf

from acmctl.base.errors import BudgetError
from acmctl.compaction.markers import notice
from acmctl.compaction.plan import Plan
from acmctl.compaction.planning import table
from acmctl.compaction.planning.chunks import Outlines
from acmctl.compaction.planning.context import PlanningContext
from acmctl.compaction.planning.explaining import warnings, what_is_required, why_dropped
from acmctl.compaction.planning.history import History, size
from acmctl.compaction.planning.markup import draw_up
from acmctl.compaction.planning.settings import Settings
from acmctl.compaction.tiers import fill
from acmctl.trace.thread import Thread


def plan_whole(thread: Thread, settings: Settings) -> Plan:
    """Return a plan that fills the budget, for a thread whose tokens are counted and over that budget."""
    history = History(thread, settings.policy)
    history.grow(len(thread.segments))
    return plan(history, Outlines(settings.hints), settings, settings.budget)


def plan(history: History, outlines: Outlines, settings: Settings, level: int) -> Plan:
    """Return a plan of at most `level` tokens, or of as many as the essentials take.

    Raises `BudgetError` if what may not be cut is over the budget.
    """
    context = PlanningContext(history, outlines, settings)
    try:
        chosen = _select_and_trim(context, level)
    finally:
        for segment in context.own_outlines:
            del outlines[segment]
    if chosen.tokens > settings.budget:
        cause = f"a budget of {settings.budget:,} cannot hold {what_is_required(context)}"
        needed = min(chosen.tokens, size(history.backwards()))
        raise BudgetError(f"{cause}. The smallest budget that works is {needed}.", needed)
    chosen.why_dropped, chosen.warnings = lambda segment: why_dropped(context, segment), list(warnings(context, chosen))
    for hint in settings.hints:
        chosen.entries.setdefault(hint.segment, {})[hint.entry] = None
    return chosen


def _select_and_trim(context: PlanningContext, level: int) -> Plan:
    """Return the plan that results from filling the tiers in order and giving back what does not fit."""
    selection, settings = context.selection, context.settings
    first_marker = notice(settings.read_back)

    def trimmed(limit: int, keep: int) -> Plan:
        """Return the plan, counted exactly, after giving back what was taken last until it is within the limit."""
        while True:
            drawn = draw_up(context.history, selection, settings.tokenizer, first_marker)
            selection.used = drawn.tokens
            if drawn.tokens <= limit or len(selection.taken) == keep:
                return drawn
            selection.undo(drawn.tokens - limit, keep)

    selection.used = settings.tokenizer.count(first_marker)
    fill(selection, table.REQUIRED, context, inf)
    required = len(selection.taken)
    fill(selection, table.ESSENTIAL, context, settings.budget)
    if trimmed(settings.budget, required).tokens > settings.budget:
        return draw_up(context.history, selection, settings.tokenizer, notice(settings.read_back, brief=True))
    essential = len(selection.taken)
    fill(selection, table.WINDOW if settings.policy.strategy == "window" else table.TIERS, context, level)
    return trimmed(level, essential)
