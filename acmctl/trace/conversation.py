"""Which episode of a trace is the person's own conversation."""

from acmctl.trace.containers import Episode
from acmctl.trace.jsontext import get
from acmctl.trace.reader import ParsedTrace


def is_subagent(episode: Episode) -> bool:
    """Whether another agent started it, as Codex and ATIF record that."""
    header = next((record.value for record in episode.records if get(record.value, "type") == "session_meta"), None)
    wrapper = episode.wrapper.value if episode.wrapper else None
    return bool(get(header, "payload", "source", "subagent") or get(wrapper, "parent_trajectory_ref"))


def main_episode(trace: ParsedTrace) -> int:
    """The index of the last in which a tool ran, and a subagent's only for want of another.

    A capture often ends with a side request, such as one for a title, in which no tool runs.
    """

    def merit(index: int) -> tuple[bool, bool, bool, int]:
        episode = trace.episodes[index]
        segments = episode.thread.segments
        return bool(segments), not is_subagent(episode), any(segment.kind == "result" for segment in segments), index

    return max(range(len(trace.episodes)), key=merit, default=0)
