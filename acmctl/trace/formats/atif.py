"""The Agent Trajectory Interchange Format. A step holds the reply, its calls and their results."""

from collections.abc import Collection
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.tree import drop_superseded_summaries
from acmctl.trace.jsontext import DELETE, Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SOURCES: dict[str, Kind] = {"system": "system", "user": "user", "agent": "reply"}
_TOKEN_IDS = ("prompt_token_ids", "completion_token_ids", "logprobs")
_HOMES: tuple[Path, ...] = ((), ("trajectory",))


class Atif(Format):
    name = "atif"
    known_fields = frozenset({"notes", "subagent_trajectories", "audio"})
    link_fields = (("step_id",),)

    def recognises(self, episode: Episode) -> bool:
        """True if the document's `schema_version` is one of ATIF."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        return any(text_at(wrapper, *home, "schema_version").startswith("ATIF-") for home in _HOMES)

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the agent's tool definitions, and note `first_message` as a copy."""
        wrapper.copies = [Copy(("first_message",), False)] if get(wrapper.value, "first_message") else []
        return parts.schemas(wrapper.value, *((*home, "agent", "tool_definitions") for home in _HOMES))

    def segments(self, record: Record) -> list[Segment]:
        """Return a step's reasoning, message, calls and results."""
        step, record.reply = record.value, record
        found = parts.content("reasoning", ("reasoning_content",), text_at(step, "reasoning_content"))
        found += _message_segments(step)
        for index, call in enumerate(list_at(step, "tool_calls")):
            named = (get(call, key) for key in ("function_name", "tool_call_id", "arguments"))
            found.append(parts.call(("tool_calls", index), ("arguments",), *named))
        copies = [Copy(("extra",), False), *(Copy(("metrics", key)) for key in _TOKEN_IDS)]
        for index, answer in enumerate(list_at(step, "observation", "results")):
            path = ("observation", "results", index)
            failed = text_at(answer, "content").startswith("[ERROR]") or get(answer, "extra", "is_error") is True
            found += parts.result(path, ("content",), get(answer, "source_call_id"), get(answer, "content"), failed)
            copies.append(Copy((*path, "extra")))
        record.copies = [copy for copy in copies if get(step, *copy.path)]
        return parts.keep_reply_together(found)

    def cross_reference(self, episode: Episode) -> None:
        """Mark each step that is only a summary as a compaction, and drop those that are superseded."""
        for record in episode.records:
            record.is_compaction_boundary |= {segment.kind for segment in record.segments} == {"summary"}
        drop_superseded_summaries(episode.records)

    def is_subagent(self, episode: Episode) -> bool:
        """True if the trajectory names a parent."""
        return bool(episode.wrapper and get(episode.wrapper.value, "parent_trajectory_ref"))

    def model(self, episode: Episode) -> str | None:
        """Return the model that the document gives for its agent."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        return next(filter(None, (text_at(wrapper, *home, "agent", "model_name") for home in _HOMES)), None)

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that renumber the steps from 1, and leave a required field empty instead of removing it."""
        mends: dict[Path, Any] = {}
        for number, step in enumerate((record for record in episode.records if record in kept), 1):
            if isinstance(given := get(step.value, "step_id"), int) and given != number:
                mends[(*step.path, "step_id")] = number
            blanks = {(*step.path, "message"): "", (*step.path, "observation", "results"): []}
            mends |= {path: blank for path, blank in blanks.items() if edits.get(path) is DELETE}
        asked = next((record for record in episode.records if get(record.value, "source") == "user"), None)
        if episode.wrapper and asked and any(path[: len(asked.path)] == asked.path for path in edits):
            # `first_message` stops in mid-line, so no search for lost lines finds it
            mends |= {(*episode.wrapper.path, *copy.path): DELETE for copy in episode.wrapper.copies}
        return mends


def _message_segments(step: Any) -> list[Segment]:
    """Return the segments of a step's message. One from `system` may really be a harness's note or summary."""
    found = parts.content(_SOURCES.get(text_at(step, "source"), "harness"), ("message",), get(step, "message"))
    for segment in found:
        segment.may_be_note = segment.kind == "system"
    return found
