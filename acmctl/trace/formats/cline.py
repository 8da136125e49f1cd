"""The `api_conversation_history.json` of Cline and Roo Code: Anthropic's messages, perhaps with calls in XML."""

import re
from typing import Any

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.anthropic import message_segments
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.tree import drop_superseded_summaries
from acmctl.trace.jsontext import get, list_at, text_at
from acmctl.trace.model import Record, Segment

_OWN_TEXT = re.compile(r"<environment_details>\n|\[\w+(?: (?s:.*?))?\] Result:")
_OPENING_TAG = re.compile(r"^<(?!task_progress)([a-z]+(?:_[a-z]+)+)>\s*(?=<|$)", re.MULTILINE)
_ARGUMENT = re.compile(r"<(?!(?:args|file)>)(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)
_REPLIES = ("attempt_completion", "plan_mode_respond", "act_mode_respond")  # tools by which the agent talks


class Cline(Format):
    name = "cline"
    system_between_turns = True
    client_adds = "Cline and Roo Code add their own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True for a stored history with Cline's own wording.

        A request that Cline sends is in its provider's format.
        """
        values = [record.value for record in episode.records]
        if episode.wrapper or any(get(value, "tool_calls") for value in values):
            return False
        blocks = (block for value in values if get(value, "role") == "user" for block in list_at(value, "content"))
        return any(get(block, "type") == "text" and _OWN_TEXT.match(text_at(block, "text")) for block in blocks)

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's segments. A reply that holds a tool call in XML becomes that call."""
        message, record.reply = record.value, record
        if get(message, "isTruncationMarker"):
            record.drop_reason = "the harness's note of records that are still in the file"
            return []
        if get(message, "type") == "reasoning":
            return [parts.opaque("reasoning", (), message, "reply")]
        found = parts.content("reasoning", ("reasoning_content",), text_at(message, "reasoning_content"))
        if details := list_at(message, "reasoning_details"):
            found.append(parts.opaque("reasoning", ("reasoning_details",), details, "reply"))
        record.is_compaction_boundary = bool(get(message, "isSummary"))
        for segment in message_segments((), message):
            if record.is_compaction_boundary and segment.kind in ("user", "reply"):
                segment.kind, segment.source, segment.by_agent = "summary", "summary", False
            elif get(message, *segment.path, "type") == "reasoning":
                segment.kind = "reasoning"
            found.append(_as_xml_call(segment) if segment.kind == "reply" else segment)
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Pair each result that is written as text with a call of the reply before it, and drop old summaries."""
        drop_superseded_summaries(episode.records)
        answered = {s.call_id for r in episode.records for s in r.segments if s.kind == "result" and not s.tagged}
        waiting: list[Segment] = []
        for record in episode.records:
            if any(segment.by_agent for segment in record.segments):
                unanswered = [s for s in record.segments if s.kind == "call" and s.call_id not in answered]
                waiting = [call for call in unanswered if call.tool not in _REPLIES]
                for call in unanswered if not episode.wrapper else ():  # a request's result may be yet to come
                    _turn_into_reply(call)
            for result in record.segments:
                if waiting and result.kind == "result" and result.tagged:
                    call = next((one for one in waiting if f"[{one.tool}" in result.text[:300]), waiting[0])
                    result.call_id = call.call_id
                    waiting.remove(call)

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that a message names."""
        return episode.newest_text("modelInfo", "modelId")


def _turn_into_reply(call: Segment) -> None:
    """Turn a call into a reply if its tool is one through which the agent talks to the user."""
    for key in ("result", "response") if call.tool in _REPLIES else ():
        if said := text_at(call.arguments, key):
            call.kind, call.call_id, call.bodies = "reply", None, [parts.text_body((*call.path, "input", key), said)]


def _as_xml_call(reply: Segment) -> Segment:
    """Return the reply as a call if its text holds a tool call in XML, or else the reply itself."""
    text = reply.text.rstrip()
    for tag in _OPENING_TAG.finditer(text):
        if (end := text.rfind(f"</{tag[1]}>")) >= tag.end():
            arguments: dict[str, Any] = {}
            for name, value in _ARGUMENT.findall(text, tag.end(), min(end, tag.end() + 200_000)):
                arguments.setdefault(name, value)
            if tag[1] not in _REPLIES:
                return Segment("call", reply.path, reply.bodies, tag[1], "", arguments, by_agent=True)
            reply.arguments = arguments  # they may tick off the plan
            break
    return reply
