"""The records that tools returned as JSON, from which an agent's next calls take their ids and amounts."""

from collections import defaultdict
from collections.abc import Iterator

from acmctl.compaction.jsontree import json_trees
from acmctl.compaction.planning.chunks import Chunk
from acmctl.compaction.planning.context import PlanningContext
from acmctl.compaction.planning.history import size
from acmctl.compaction.planning.json_cuts import shows_file
from acmctl.compaction.planning.scores import Features, best_first
from acmctl.compaction.planning.selection import Candidate
from acmctl.trace.model import Segment


def results_with_records(segments: list[Segment]) -> list[Segment]:
    """The JSON results, if they are most of what tools returned. In other work they are output like any other."""
    results = [segment for segment in segments if segment.kind == "result"]
    found = [result for result in results if json_trees(result) and not shows_file(result)]
    return found if 2 * size(found) > size(results) else []


def records(context: PlanningContext) -> Iterator[Candidate]:
    """Records by the ids that they hold. An id counts once, and for more if it is under discussion."""
    results = [result for result in results_with_records(context.recent) if result not in context.replaced]
    discussed: dict[str, float] = defaultdict(float)
    for segment in context.recent if results else ():
        for name in context.outlines[segment].names if segment.kind != "result" else ():
            discussed[name] = max(discussed[name], context.fade(segment))
    ids = {c: {name for name in c.names if _is_id(name)} for result in results for c in context.missing(result)}
    shown: set[str] = set()

    def score(chunk: Chunk) -> Features:
        new = ids[chunk] - shown
        return {
            "": (0.02 + min(len(new), 2)) * context.fade(chunk.segment) * (1 + sum(discussed[n] for n in ids[chunk]))
        }

    for candidate in best_first(context, ids, score):
        yield candidate
        shown.update(*(ids[chunk] for chunk in candidate.chunks if chunk in context.selection.chunks))


def _is_id(name: str) -> bool:
    return any(map(str.isdigit, name)) or name.isupper()
