"""The page for a compaction: every segment, its fate and its text, with secrets masked."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from acmctl.analysis.html.page import masked, page
from acmctl.base.secrets import MASK, find_secrets, names_a_secret
from acmctl.compaction.engine import Compaction
from acmctl.compaction.lineage import rows_of
from acmctl.compaction.markers import MARKER
from acmctl.compaction.plan import Plan
from acmctl.trace.model import Segment


def compact_page(compaction: Compaction) -> bytes:
    """Return the HTML report of a compaction, with secrets masked."""
    trace, settings = compaction.trace, compaction.settings
    data = {
        "name": trace.name,
        "format": trace.format.name,
        "tokenizer": settings.tokenizer.label,
        "budget": settings.budget,
        "episodes": len(compaction.episodes),
        "warnings": [*trace.warnings, *compaction.warnings, *filter(None, [trace.format.client_adds])],
    }
    return page("compact", masked(data) | {"segments": list(_segment_rows(compaction))})


def _segment_rows(compaction: Compaction) -> Iterator[dict[str, Any]]:
    """Yield the report's data for each segment: what happened to it, why, its sizes and its text."""
    for episode, applied in enumerate(compaction.episodes, 1):
        for record, segments in groupby(applied.episode.thread.segments, lambda segment: segment.record):
            rows = dict(zip(record.segments, rows_of(record, applied), strict=True))
            for segment in segments:
                row = rows[segment]
                facts = {
                    "id": segment.id,
                    "episode": episode,
                    "kind": segment.kind,
                    "tool": segment.tool_name,
                    "action": row["action"],
                    "reason": row["reason"],
                    "before": row["tokens_before"],
                    "after": row["tokens_after"],
                    "markers": _markers(segment, applied.plan),
                }
                yield masked(facts) | {"runs": list(_masked_runs(segment, applied.plan))}


def _markers(segment: Segment, plan: Plan) -> list[str]:
    """Return the markers that compaction put in the segment or in its place, but not those that it only quotes."""
    decision = plan.kept.get(segment) or plan.placeholders.get(segment)
    if not decision or not decision.texts:
        return []
    quoted = set(MARKER.findall(segment.text))
    return [
        marker for _, text in sorted(decision.texts.items()) for marker in MARKER.findall(text) if marker not in quoted
    ]


def _masked_runs(segment: Segment, plan: Plan) -> Iterator[tuple[bool, str]]:
    """Yield the stretches of a segment's text with secrets masked, each with whether compaction kept it.

    Secrets are looked for in the whole text, since a cut may split one.
    """
    secrets, start = deque(sorted(_secret_spans(segment))), 0
    for kept, text in _kept_and_cut_runs(segment, plan):
        pieces, position, end = [], start, start + len(text)
        while secrets and secrets[0][0] < end:
            first, last = secrets[0]
            if last > position:
                pieces += [text[position - start : max(first, position) - start], MASK]
                position = last
            if last > end:
                break
            secrets.popleft()
        if text:
            yield kept, "".join([*pieces, text[position - start :]])
        start = end


def _secret_spans(segment: Segment) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each secret in the segment's text, also those known only by their JSON key."""
    yield from ((secret.start, secret.end) for secret in find_secrets(segment.text))
    start = 0
    for body in segment.bodies:
        for path, text in body.texts:
            name = next((step for step in reversed(path) if isinstance(step, str)), "")
            if names_a_secret(name, text.strip()):
                yield start, start + len(text)
            start += len(text) + 1


def _kept_and_cut_runs(segment: Segment, plan: Plan) -> Iterator[tuple[bool, str]]:
    """Yield the segment's whole text in stretches, each with whether compaction kept it."""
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
