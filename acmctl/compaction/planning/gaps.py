"""What the marker for dropped segments says of them, and the user's words that it carries in their place."""

from acmctl.compaction import markers
from acmctl.compaction.planning.history import History
from acmctl.compaction.planning.selection import Selection
from acmctl.trace.model import Segment


def marker_for(history: History, chosen: Selection, dropped: list[Segment]) -> str:
    """The markers that stand for the dropped segments."""
    edits, actions, dialogue = history.work.files.edits, history.work.actions.done, history.dialogue
    paths = [path for segment in reversed(dropped) if segment in edits for path in edits[segment]]
    done = [name for segment in dropped if segment in actions for name in actions[segment]]
    asked = dialogue.current.request[0].index if dialogue.current.request else 0
    answered = any(s.kind == "reply" and s.index < asked and dialogue.closes_turn(s) for s in dropped)
    quotes = (quote for segment in dropped if segment in history.quotes for quote in history.quotes[segment].values())
    quoted = [quote.content for quote in quotes if quote in chosen.chunks]
    return "".join([markers.gap_marker(dropped, paths, answered, done), *quoted])
