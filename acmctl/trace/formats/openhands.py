"""OpenHands events: actions, and the observations that they cause."""

from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.tree import drop_superseded_summaries
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_UNSEEN = ("change_agent_state", "agent_state_changed", "null", "condensation_request")
_FAILED = ("error", "user_rejected")
_RESPONSE = ("tool_call_metadata", "model_response")
_REPORT = ("extras", "outputs", "content")
_NEEDED = ("command", "code", "path", "url", "impl_source", "trigger_by_action", "name")  # to load an observation
_RECALLED = ("repo_instructions", "additional_agent_instructions", "conversation_instructions")
_WRAPPER_COPIES = (("instruction",), ("instance",), ("test_result",))


class OpenHands(Format):
    name = "openhands"
    known_fields = frozenset({"args", "message"})

    def recognises(self, episode: Episode) -> bool:
        """True if a numbered event has a `source`, and an action or an observation."""
        events = (record.value for record in episode.records if isinstance(get(record.value, "id"), int))
        return any(
            "source" in event and (text_at(event, "action") or text_at(event, "observation")) for event in events
        )

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return no segments, and note the document's copies of the task and its result."""
        wrapper.copies = [Copy(path, False) for path in _WRAPPER_COPIES if get(wrapper.value, *path)]
        return []

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of an action, an observation, a recall or a summary."""
        event = record.value
        action, observation = text_at(event, "action"), text_at(event, "observation")
        if not (action or observation) or (action or observation) in _UNSEEN or action == "recall":
            return []
        record.reply = text_at(event, *_RESPONSE, "id") or record
        copies = [Copy(("message",)), Copy((*_RESPONSE, "choices"), of_own_text=bool(action))]
        if action == "condensation":
            record.is_compaction_boundary = True
            found = [parts.summary(("args", "summary"), text)] if (text := text_at(event, "args", "summary")) else []
        elif action:
            found = _action_segments(action, event)
        elif observation == "recall":
            found = _recall_segments(event)
        else:
            inner = _REPORT if observation == "delegate" and get(event, *_REPORT) else ("content",)
            found = parts.result((), inner, event.get("cause"), get(event, *inner), observation in _FAILED)
            code = get(event, "extras", "metadata", "exit_code")
            found[0].exit_code = code if isinstance(code, int) and code >= 0 else None  # -1 while it still runs
            keys = (
                [key for key in event["extras"] if key not in ("metadata", *inner[1:2])]
                if isinstance(get(event, "extras"), dict)
                else []
            )
            copies += [Copy(("extras", key), of_own_text=key not in _NEEDED) for key in keys]
        if event.get("source") == "user" and "run" in (action, observation):  # no model called it
            found = [Segment("harness", (), segment.bodies) for segment in found[:1]]
        record.copies = [copy for copy in copies if get(event, *copy.path)]
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Drop superseded summaries, and make the event that caused a bookkeeping event its owner."""
        drop_superseded_summaries(episode.records)
        by_id = {str(get(record.value, "id")): record for record in episode.records if record.segments}
        for record in episode.records:
            if not record.segments and (cause := by_id.get(str(get(record.value, "cause")))):
                record.owner = cause
            elif get(record.value, "action") == "recall":  # its query repeats the user's message
                record.copies = [Copy((), False)]

    def model(self, episode: Episode) -> str | None:
        """Return the first model that a recorded response names."""
        named = (text_at(record.value, *_RESPONSE, "model") for record in episode.records)
        return next(filter(None, named), None)


def _action_segments(action: str, event: dict[str, Any]) -> list[Segment]:
    """Return the segments of an action event, which is a message or a tool call."""
    if action in ("message", "system"):
        speaker: Kind = "system" if action == "system" else "user" if event.get("source") == "user" else "reply"
        said = parts.content(speaker, ("args", "content"), get(event, "args", "content"))
        for segment in said[:1]:  # a marker cannot stand in a list of addresses, so images stay with their text
            segment.extra_tokens = parts.ANTHROPIC_IMAGE * len(list_at(event, "args", "image_urls"))
        return [*parts.schemas(event, ("args", "tools")), *said]
    tool = text_at(event, "tool_call_metadata", "function_name") or action
    call = parts.call((), ("args",), tool, event.get("id"), event.get("args"))
    call.call_id = None if action == "finish" else call.call_id
    call.keep_with_reply = True  # OpenHands leaves out a reply unless each of its calls has a result
    return [call]


def _recall_segments(event: dict[str, Any]) -> list[Segment]:
    """Return the repository's instructions and the triggered microagents in a recall event, as one segment."""
    paths: list[Path] = [("extras", key) for key in _RECALLED]
    agents = range(len(list_at(event, "extras", "microagent_knowledge")))
    paths += [("extras", "microagent_knowledge", index, "content") for index in agents]
    bodies = [parts.text_body(path, text) for path in paths if (text := text_at(event, *path))]
    return [Segment("memory", (), bodies)] if bodies else []
