"""Which episode of a trace is the person's own conversation."""

from acmctl.trace.reader import ParsedTrace


def main_episode(trace: ParsedTrace) -> int:
    """The index of the last in which a tool ran, and a subagent's only for want of another.

    A capture often ends with a side request, such as one for a title, in which no tool runs.
    """

    def merit(index: int) -> tuple[bool, bool, bool, int]:
        episode = trace.episodes[index]
        segments = episode.thread.segments
        ran = any(segment.kind == "result" for segment in segments)
        return bool(segments), not trace.format.is_subagent(episode), ran, index

    return max(range(len(trace.episodes)), key=merit, default=0)
