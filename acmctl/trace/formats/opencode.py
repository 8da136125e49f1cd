"""What `opencode export` writes: messages with typed parts. A call and its result are one part."""

from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.media import attachment_price
from acmctl.trace.formats.openai_chat import ROLES
from acmctl.trace.formats.tree import drop_superseded_summaries
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_MARKS = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")  # no model reads them
_CHANGES = ("info", "summary")  # of a user's message, the diffs that came of it


class Opencode(Format):
    name = "opencode"
    known_fields = frozenset({"info", "title", "files", "source", "description", "error", "filename"})
    client_adds = "opencode adds its own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if a record has a role under `info`, and a list of parts."""
        return any(get(r.value, "info", "role") and isinstance(get(r.value, "parts"), list) for r in episode.records)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a message, which may hold several steps, or one segment for a summary."""
        message, record.reply = record.value, record
        speaker = ROLES.get(parts.role(get(message, "info")), "harness")
        steps: list[list[Segment]] = [[]]
        copies = [Copy(_CHANGES, False)] if get(message, *_CHANGES, "diffs") else []
        for index, part in enumerate(list_at(message, "parts")):
            path, kind = ("parts", index), text_at(part, "type")
            record.is_compaction_boundary |= kind == "compaction"
            steps += [[]] if kind == "step-start" else []
            if get(part, "ignored"):
                copies.append(Copy(path, False))
            elif kind not in _MARKS:
                steps[-1] += _part_segments(path, part, speaker)
            if kind == "tool" and isinstance(shown := get(part, "state", "metadata"), dict):
                keys = [key for key, value in shown.items() if value and isinstance(value, str | list | dict)]
                copies += [Copy((*path, "state", "metadata", key)) for key in keys]
        record.copies, found = copies, parts.in_steps(steps)
        if speaker == "reply" and get(message, "info", "summary") is True:
            record.is_compaction_boundary = True
            return [Segment("summary", (), [b for s in found if s.kind == "reply" for b in s.bodies], source="summary")]
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Drop the summaries of records that are still in the file."""
        drop_superseded_summaries(episode.records)

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that a message names."""
        return episode.newest_text("info", "modelID")


def _part_segments(path: Path, part: Any, kind: Kind) -> list[Segment]:
    """Return the segments of one part of a message. Plain text gets the given `kind`."""
    match text_at(part, "type"):
        case "tool":
            return _tool_segments(path, part)
        case "reasoning":
            thought = parts.ai_sdk_reasoning(path, part, get(part, "metadata"))
            return [thought] if thought.text or thought.extra_tokens or thought.keep_with_reply else []
        case "text" | "" if "" in (part, get(part, "text")):
            return []
        case "file" if text_at(part, "mime") in ("text/plain", "application/x-directory"):
            return []  # a synthetic text has what it holds
        case "file":
            return [parts.attachment(path, text_at(part, "mime"), part.get("url"), kind == "reply")]
        case "subtask":
            return [parts.text_segment("user", path, parts.text_body((*path, "prompt"), text_at(part, "prompt")))]
    return [parts.block("harness" if kind == "user" and get(part, "synthetic") else kind, path, part)]


def _tool_segments(path: Path, part: dict[str, Any]) -> list[Segment]:
    """Return the call in a tool part, and its result if it has finished with one."""
    state, call_id = part.get("state"), part.get("callID")
    call = parts.call(path, ("state", "input"), part.get("tool"), call_id, get(state, "input"))
    if not (key := {"completed": "output", "error": "error"}.get(text_at(state, "status"))):
        return [call]
    if not isinstance(state, dict) or not isinstance(state.get(key), str):
        call.call_id = None  # it has ended, and needs no result
        return [call]
    result = parts.result((*path, "state", key), (), call_id, text_at(state, key), key == "error")[0]
    result.exit_code = code if type(code := get(state, "metadata", "exit")) is int else None
    result.extra_tokens += sum(
        attachment_price(text_at(file, "mime"), get(file, "url")).tokens for file in list_at(state, "attachments")
    )
    return parts.paired(call, result)
