"""Finds the user's own conversation among the episodes of a trace."""

from acmctl.trace.reader import ParsedTrace


def main_episode(trace: ParsedTrace) -> int:
    """Return the index of the main conversation: the last in which a tool ran, avoiding those of subagents.

    A capture often ends with a side request, such as one for a title, in which no tool runs.
    """

    def rank(index: int) -> tuple[bool, bool, bool, int]:
        """Return a sort key that is highest for the main conversation."""
        episode = trace.episodes[index]
        segments = episode.thread.segments
        ran = any(segment.kind == "result" for segment in segments)
        return bool(segments), not trace.format.is_subagent(episode), ran, index

    return max(range(len(trace.episodes)), key=rank, default=0)
