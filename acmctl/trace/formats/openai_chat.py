"""OpenAI Chat Completions, also inside the wrappers of mini-swe-agent, SWE-agent, tau-bench and request logs."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import catalog, marks, parts
from acmctl.trace.formats.base import Format
from acmctl.trace.jsontext import Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

ROLES: dict[str, Kind] = {"system": "system", "developer": "developer", "user": "user", "assistant": "reply"}
SMOLAGENTS = {"tool-call": "assistant", "tool-response": "user"}  # the roles that it sends them under
_COPIES = ("extra", "thought", "action", "provider_specific_fields", "content_parts")
_WRAPPER_COPIES = (("trajectory",), ("replay_config",), ("info", "submission"), ("info", "config", "agent"))


class OpenAIChat(Format):
    name = "openai-chat"
    known_fields = frozenset({"kwargs", "info", "audio"})

    def recognises(self, episode: Episode) -> bool:
        """True if a record has a chat role, and content or tool calls."""
        messages = (record.value for record in episode.records if parts.role(record.value) in ROLES)
        return any("content" in message or _call_segments(message) for message in messages)

    def wrapper_segments(self, wrapper: Record) -> list[Segment]:
        """Return the request's tool schemas and system text, and note the wrapper's copies of the messages."""
        value = wrapper.value
        info = get(value, "info")
        edited = [("info", key) for key in info if "edited_files" in key] if isinstance(info, dict) else []
        wrapper.copies = [Copy(path, False) for path in (*_WRAPPER_COPIES, *edited) if get(value, *path)]
        found = parts.schemas(value, *parts.request_paths("tools", "functions", ("response_format", "json_schema")))
        found = found or parts.schemas(value, ("kwargs", "tools"))
        return found + parts.system(value, *parts.request_paths("system", "system_prompt"))

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's reasoning, content and calls, or a tool message's result."""
        message, role = record.value, parts.role(record.value)
        if role == "exit":  # mini-swe-agent's note of the submission, which no model reads
            record.copies = [Copy((), False)]
        if not role or role == "exit":
            return []
        record.reply, record.copies = record, [Copy((key,)) for key in _COPIES if message.get(key)]
        if role in ("tool", "function"):
            call_id = message.get("tool_call_id") or get(message, "tool_call_ids", 0)
            found = parts.result((), ("content",), call_id, message.get("content"))
            code = get(message, "extra", "returncode")
            found[0].exit_code = code if isinstance(code, int) else None
            return found
        kind = ROLES.get(SMOLAGENTS.get(role, role), "harness")
        said = [segment for key in ("content", "refusal") for segment in parts.content(kind, (key,), message.get(key))]
        thoughts = _reasoning_segments(message)
        if self.revision > 1:
            _mark_repeated_reasoning(thoughts, message)
        if found := [*thoughts, *said, *_call_segments(message)]:
            return found
        return [parts.opaque("other", (), {key: message[key] for key in message if key not in _COPIES}, kind)]

    def cross_reference(self, episode: Episode) -> None:
        """Protect unknown blocks, and mark user turns as results where an agent writes its commands as text."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        catalog.keep_unknown(episode)
        mini = text_at(wrapper, "trajectory_format") == "mini-swe-agent-1"
        answered = any(segment.by_agent for segment in episode.thread.segments)
        for record in episode.records[episode.first_new_record :]:
            observed = answered and (mini or text_at(record.value, "message_type") == "observation")
            for segment in record.segments:
                segment.kind = "result" if observed and segment.kind == "user" else segment.kind
                answered |= segment.by_agent

    def model(self, episode: Episode) -> str | None:
        """Return the model that the request, the response or the agent's configuration names."""
        wrapper = episode.wrapper.value if episode.wrapper else None
        places = (*parts.request_paths("model"), ("response", "model"), ("info", "config", "model", "model_name"))
        return next(filter(None, (text_at(wrapper, *place) for place in places)), None)

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that move cache marks off the blocks that are removed."""
        return marks.move_openai(episode, edits)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each message that Chat Completions would refuse, with the reason."""
        for record in records:
            message = record.value
            if get(message, "tool_calls") == []:
                yield record, "an empty list of tool calls"
            if parts.role(message) == "assistant" and message.get("content") is None and not _call_segments(message):
                yield record, "an assistant message with neither content nor calls"


def _reasoning_segments(message: dict[str, Any]) -> list[Segment]:
    """Return the segments of a message's reasoning, under any of the names that gateways use."""
    texts = [((key,), text_at(message, key)) for key in ("reasoning_content", "reasoning")]
    found = [parts.text_segment("reasoning", path, parts.text_body(path, text)) for path, text in texts if text]
    for key in ("thinking_blocks", "reasoning_details"):  # signed, as gateways relay them
        if list_at(message, key):
            found.append(parts.opaque("reasoning", (key,), message[key], "reply"))
    return found


def _mark_repeated_reasoning(thoughts: list[Segment], message: dict[str, Any]) -> None:
    """Mark each later reasoning segment that only repeats the first, so that it is counted once.

    Hermes, LiteLLM and OpenRouter store one reasoning under several names, and a model reads only one.
    """
    for thought in thoughts[1:]:
        value = get(message, *thought.path)
        blocks = [{"text": value}] if isinstance(value, str) else value
        texts = [text_at(block, "text") or text_at(block, "thinking") or text_at(block, "summary") for block in blocks]
        if all(texts) and "".join("".join(texts).split()) == "".join(thoughts[0].text.split()):
            thought.repeats = thoughts[0]


def read_call(path: Path, call: Any) -> Segment:
    """Return the segment of a tool call, as OpenAI or LangChain spells it."""
    inner: Path = ("custom", "input") if get(call, "custom") else ("function", "arguments")
    tool = get(call, inner[0], "name")
    if tool is None:  # LangChain's spelling
        inner, tool = ("args",) if get(call, "args") is not None else ("arguments",), get(call, "name")
    found = parts.call(path, inner, tool, get(call, "id"), get(call, *inner))
    found.keep_with_reply = bool(get(call, "extra_content"))  # Gemini signs only the first of parallel calls
    return found


def _call_segments(message: dict[str, Any]) -> list[Segment]:
    """Return the segments of a message's `tool_calls`, and of its older `function_call`."""
    found = [read_call(("tool_calls", index), call) for index, call in enumerate(list_at(message, "tool_calls"))]
    if isinstance(legacy := message.get("function_call"), dict):
        found.append(parts.call(("function_call",), ("arguments",), legacy.get("name"), "", legacy.get("arguments")))
    return found
