"""Which views of a file are still current."""

from collections import defaultdict

from acmctl.compaction.planning.chunks import chunks_of
from acmctl.signals.actions import action
from acmctl.signals.outcomes import outcome
from acmctl.signals.text import lines_in
from acmctl.trace.model import Segment, once


def file_key(path: str) -> str:
    """The end of a path, which is the same whether it was given in full or not."""
    return "/".join(path.replace("\\", "/").split("/")[-2:])


def replaced_views(segments: list[Segment]) -> dict[Segment, Segment]:
    """Views of a file of which a later view shows nearly all again, each with that view."""
    replaced: dict[Segment, Segment] = {}
    later: dict[str, list[Segment]] = defaultdict(list)
    for segment in reversed(segments):
        done = action(segment)
        if segment.kind == "result" and done.verb == "read" and len(done.paths) == 1 and (lines := lines_of(segment)):
            views = later[file_key(done.paths[0])]
            if newer := next((view for view in views[-8:] if len(lines & lines_of(view)) > 0.8 * len(lines)), None):
                replaced[segment] = newer
            else:
                views.append(segment)
    return replaced


def lines_edited_away(segments: list[Segment]) -> set[str]:
    gone: set[str] = set()
    for segment in segments:
        verb = action(segment).verb
        if segment.arguments and verb in ("edit", "write"):
            removed, added = _edit_lines(segment)
            answer = segment.partner or segment
            if answer.index > segments[-1].index or not outcome(answer).failed:
                gone |= removed
                gone -= added
        elif verb == "read" and gone:
            gone -= gone & lines_of(segment)
    return gone


@once
def lines_of(segment: Segment) -> frozenset[str]:
    return frozenset().union(*(chunk.lines for chunk in chunks_of(segment)))


@once
def _edit_lines(segment: Segment) -> tuple[frozenset[str], frozenset[str]]:
    added = lines_in(action(segment).added)
    return lines_in(action(segment).removed) - added, added
