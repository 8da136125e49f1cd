"""The page for a compaction: every segment, its fate and its text."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from acmctl.analysis.html.page import page
from acmctl.compaction.engine import Compaction
from acmctl.compaction.lineage import rows_of
from acmctl.compaction.markers import MARKER
from acmctl.compaction.plan import Plan
from acmctl.trace.model import Segment


def compact_page(compaction: Compaction) -> bytes:
    trace, settings = compaction.trace, compaction.settings
    data = {
        "name": trace.name,
        "format": trace.format.name,
        "tokenizer": settings.tokenizer.label,
        "budget": settings.budget,
        "episodes": len(compaction.episodes),
        "warnings": [*trace.warnings, *compaction.warnings, *filter(None, [trace.format.client_adds])],
        "segments": list(_segments(compaction)),
    }
    return page("compact", data)


def _segments(compaction: Compaction) -> Iterator[dict[str, Any]]:
    for episode, applied in enumerate(compaction.episodes, 1):
        for record, segments in groupby(applied.episode.thread.segments, lambda segment: segment.record):
            rows = dict(zip(record.segments, rows_of(record, applied), strict=True))
            for segment in segments:
                row = rows[segment]
                yield {
                    "id": segment.id,
                    "episode": episode,
                    "kind": segment.kind,
                    "tool": segment.tool_name,
                    "action": row["action"],
                    "reason": row["reason"],
                    "before": row["tokens_before"],
                    "after": row["tokens_after"],
                    "runs": [(kept, text) for kept, text in _runs(segment, applied.plan) if text],
                    "markers": _markers(segment, applied.plan),
                }


def _markers(segment: Segment, plan: Plan) -> list[str]:
    """The markers that the model reads in the segment, or in its place. Those that it only quotes are left out."""
    decision = plan.kept.get(segment) or plan.placeholders.get(segment)
    if not decision or not decision.texts:
        return []
    quoted = set(MARKER.findall(segment.text))
    return [
        marker for _, text in sorted(decision.texts.items()) for marker in MARKER.findall(text) if marker not in quoted
    ]


def _runs(segment: Segment, plan: Plan) -> Iterator[tuple[bool, str]]:
    """The segment's whole text in order, each stretch with whether it stays."""
    decision = plan.kept.get(segment)
    if not decision or not decision.spans:
        yield plan.keeps(segment), segment.text
        return
    for index, text in enumerate(segment.texts):
        yield True, "\n" if index else ""
        position = 0
        for start, end in decision.spans.get(index, [(0, len(text))]):
            yield False, text[position:start]
            yield True, text[start:end]
            position = end
        yield False, text[position:]
