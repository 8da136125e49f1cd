"""The records that tools returned as JSON, from which an agent's next calls take their ids and amounts."""

from collections.abc import Iterator

from acmctl.compaction.planning.candidates import users_words
from acmctl.compaction.planning.chunks import Chunk
from acmctl.compaction.planning.context import FIRST_RECORDS, PlanningContext, results_with_records
from acmctl.compaction.planning.scores import Features, best_first
from acmctl.compaction.planning.selection import Candidate
from acmctl.signals.text import promises

_MOST_IDS = 4  # that count in one record
_WITHOUT_IDS = 0.02  # what a record is worth that shows no new id, against 1 for each id


def records(context: PlanningContext) -> Iterator[Candidate]:
    """Yield JSON records, ranked by the ids in them that are not shown yet. Those under discussion come first.

    An id that the current request names does not count as shown, because its record is what is asked for.
    """
    results = [result for result in results_with_records(context.recent) if result not in context.replaced]
    if not results:
        return
    discussed = {
        name: context.fade(segment)
        for segment in reversed(context.recent)
        if segment.kind != "result"
        for name in context.outlines[segment].names
    }
    chunks = [chunk for result in results for chunk in context.missing(result)]
    shown = {name for chunk in context.selection.chunks for name in chunk.names}
    shown.difference_update(*(context.outlines[segment].names for segment in context.asked.request))

    def score(chunk: Chunk) -> Features:
        """Return a worth that grows with the chunk's new ids, and up to triples if they are under discussion."""
        new = min(len(chunk.ids - shown), _MOST_IDS) or _WITHOUT_IDS
        mention = max((discussed.get(name, 0) for part in (chunk, *chunk.needs) for name in part.ids), default=0)
        return {"": new * context.fade(chunk.segment) * (1 + 2 * mention)}

    limit = context.selection.used + FIRST_RECORDS
    for candidate in best_first(context, chunks, score):
        if context.selection.used >= limit:
            return
        yield candidate
        shown.update(*(chunk.names for chunk in candidate.chunks if chunk in context.selection.chunks))


def customers_words(context: PlanningContext) -> Iterator[Candidate]:
    """Yield what records must not crowd out: the agent's promises after it acted, and more of the user's words."""
    if not results_with_records(context.recent):
        return
    after_actions = {result.turn + 1 for result in context.work.actions.done}
    replies = (s for s in context.recent if s.kind == "reply" and s.turn in after_actions)
    yield from (Candidate([c]) for reply in replies for c in context.missing(reply) if promises(c.content))
    yield from users_words(context)
