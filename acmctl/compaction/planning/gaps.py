"""What the marker for dropped segments says of them, and the user's words that it carries in their place."""

from acmctl.compaction import markers
from acmctl.compaction.planning.contents import Gap
from acmctl.compaction.planning.history import History
from acmctl.compaction.planning.selection import Selection


def marker_for(history: History, chosen: Selection, gap: Gap) -> str:
    """Return the markers that replace a gap, or an empty string if only reasoning was dropped."""
    if gap.end - gap.start == len(gap.staying) or not (ends := gap.ends(history.contents.counted)):
        return ""
    work, dialogue = history.work, history.dialogue
    paths = [path for call in reversed(gap.among(work.edits)) for path in work.files.edits[call]]
    done = [name for result in gap.among(work.actions.results) for name in work.actions.done[result]]
    asked = dialogue.current.request[0].index if dialogue.current.request else 0
    replies = Gap(gap.start, min(gap.end, asked), gap.staying).among(history.contents.replies)
    answered = any(map(dialogue.closes_turn, replies))
    results = sorted(filter(gap.__contains__, history.quotes), key=lambda result: result.index)
    quoted = [
        quote.content for result in results for quote in history.quotes[result].values() if quote in chosen.chunks
    ]
    return "".join([markers.gap_marker(ends[0], ends[1], history.contents.of(gap), paths, answered, done), *quoted])
