"""Six formats as the first release read them, so that its outputs still verify and keep their segment ids.

Only an output whose lineage names no `reading` comes here. What these classes read must never change.
"""

from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.atif import Atif
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.copilot_cli import CopilotCli
from acmctl.trace.formats.gemini import IMAGE, Gemini
from acmctl.trace.formats.gemini_cli import GeminiCli
from acmctl.trace.formats.langchain import LangChain, home_of
from acmctl.trace.formats.openhands import OpenHands
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_SOURCES: dict[str, Kind] = {"system": "system", "user": "user", "agent": "reply"}
_SPEAKERS: dict[str, Kind] = {"system": "system", "human": "user", "ai": "reply", "tool": "result"}
_OF_A_STEP = ("hook.", "tool.", "assistant.")
_UNSEEN = ("change_agent_state", "agent_state_changed", "null", "recall")
_COPIES = (("message",), ("tool_call_metadata", "model_response"))


class _Atif(Atif):
    relate = Format.relate

    def segments(self, record: Record) -> list[Segment]:
        step, record.reply = record.value, record
        found = parts.content("reasoning", ("reasoning_content",), text_at(step, "reasoning_content"))
        found += parts.content(_SOURCES.get(text_at(step, "source"), "harness"), ("message",), get(step, "message"))
        for index, call in enumerate(list_at(step, "tool_calls")):
            named = (get(call, key) for key in ("function_name", "tool_call_id", "arguments"))
            found.append(parts.call(("tool_calls", index), ("arguments",), *named))
        copies = []
        for index, answer in enumerate(list_at(step, "observation", "results")):
            path = ("observation", "results", index)
            found += parts.result(path, ("content",), get(answer, "source_call_id"), get(answer, "content"))
            copies += [Copy((*path, "extra"))] if get(answer, "extra") else []
        record.copies = copies
        return parts.as_one(found)


class _CopilotCli(CopilotCli):
    def segments(self, record: Record) -> list[Segment]:
        data, record.reply = get(record.value, "data"), record
        match text_at(record.value, "type"):
            case "system.message":
                return parts.content("system", ("data", "content"), get(data, "content"))
            case "user.message":
                key = "transformedContent" if text_at(data, "transformedContent") else "content"
                record.copies = [Copy(("data", "content"))] if key != "content" else []
                return parts.content("user", ("data", key), get(data, key))
            case "assistant.message":
                found = parts.content("reply", ("data", "content"), get(data, "content"))
                record.copies = [Copy(("data", "reasoningText"))] if get(data, "reasoningText") else []
                if sealed := text_at(data, "reasoningOpaque"):
                    found.insert(0, parts.thinking(("data", "reasoningOpaque"), "", sealed))
                for index, call in enumerate(list_at(data, "toolRequests")):
                    named = (get(call, key) for key in ("name", "toolCallId", "arguments"))
                    found.append(parts.call(("data", "toolRequests", index), ("arguments",), *named))
                return found
            case "tool.execution_complete":
                failed = get(data, "success") is False
                inner = ("error", "message") if failed and get(data, "error", "message") else ("result", "content")
                copies = (("result", "detailedContent"), ("toolTelemetry",))
                record.copies = [Copy(("data", *path)) for path in copies if get(data, *path)]
                return parts.result((), ("data", *inner), get(data, "toolCallId"), get(data, *inner), failed)
        return []

    def relate(self, episode: Episode) -> None:
        results = {s.call_id: record for record in episode.records for s in record.segments if s.kind == "result"}
        previous = None
        for record in episode.records:
            if record.segments:
                previous = record
            elif text_at(record.value, "type").startswith(_OF_A_STEP):
                record.owner = results.get(text_at(record.value, "data", "toolCallId")) or previous
                record.copies = [Copy((), False)]


class _Gemini(Gemini):
    relate = Format.relate
    faults = Format.faults

    def preamble(self, wrapper: Record) -> list[Segment]:
        found = parts.schemas(wrapper.value, ("tools",))
        for key in ("systemInstruction", "system_instruction"):
            inner: Path = (key, "parts") if isinstance(get(wrapper.value, key), dict) else (key,)
            found += parts.content("system", inner, get(wrapper.value, *inner))
        return found

    def segments(self, record: Record) -> list[Segment]:
        record.reply, by_model = record, get(record.value, "role") == "model"
        found = [_part(("parts", index), part, by_model) for index, part in enumerate(list_at(record.value, "parts"))]
        return parts.as_one(found)  # a signature stands on the first part, and answers are paired by their order


def _part(path: Path, part: Any, by_model: bool) -> Segment:
    for key in ("functionCall", "function_call"):
        if isinstance(call := get(part, key), dict):
            return parts.call(path, (key, "args"), call.get("name"), call.get("id"), call.get("args"))
    for key in ("functionResponse", "function_response"):
        if isinstance(answer := get(part, key), dict):
            failed = bool(get(answer, "response", "error"))
            return parts.result(path, (key, "response"), answer.get("id"), answer.get("response"), failed)[0]
    if any(get(part, key) for key in ("inlineData", "inline_data", "fileData", "file_data")):
        return Segment("image", path, signed=True, flat=IMAGE, by_agent=by_model)
    segment = parts.block("reasoning" if get(part, "thought") else "reply" if by_model else "user", path, part)
    segment.signed |= bool(text_at(part, "thoughtSignature") or text_at(part, "thought_signature"))
    return segment


class _GeminiCli(GeminiCli):
    relate = Format.relate

    def segments(self, record: Record) -> list[Segment]:
        message, record.reply = record.value, record
        if get(message, "type") not in ("user", "gemini"):
            return []
        found = parts.content("user" if message["type"] == "user" else "reply", ("content",), message.get("content"))
        copies = [Copy((key,)) for key in ("thoughts", "displayContent") if message.get(key)]
        results: list[Segment] = []
        for index, call in enumerate(list_at(message, "toolCalls")):
            path = ("toolCalls", index)
            found.append(parts.call(path, ("args",), get(call, "name"), get(call, "id"), get(call, "args")))
            if isinstance(get(call, "result"), list):
                answer = parts.result((*path, "result"), (), call.get("id"), None, call.get("status") == "error")[0]
                responses = [(i, "functionResponse", "response") for i in range(len(call["result"]))]
                places = [place if get(call["result"], *place) is not None else place[:1] for place in responses]
                answer.bodies = [parts.structure((*path, "result", *at), get(call["result"], *at)) for at in places]
                results.append(answer)
            copies += [Copy((*path, key)) for key in ("resultDisplay", "description") if get(call, key)]
        record.copies = copies
        return parts.as_one(found + results)


class _LangChain(LangChain):
    def segments(self, record: Record) -> list[Segment]:
        home, record.reply = home_of(record.value), record
        if home is None:
            return []
        message, content = get(record.value, *home), (*home, "content")
        named = text_at(message, "type") or text_at(record.value, "type")
        named = text_at(record.value, "id", -1) if named == "constructor" else named
        kind = _SPEAKERS.get(named.lower().removesuffix("chunk").removesuffix("message"), "harness")
        if kind == "result":
            record.copies = [Copy((*home, "artifact"))] if message.get("artifact") else []
            return parts.result(
                (), content, message.get("tool_call_id"), message.get("content"), message.get("status") == "error"
            )
        found, copies = [], [(*home, "additional_kwargs", "tool_calls")]
        for segment in parts.content(kind, content, message.get("content")):
            block = get(record.value, *segment.path)
            if get(block, "type") in ("tool_use", "function_call", "tool_call"):  # the provider's own copy of a call
                copies.append(segment.path)
            elif get(block, "type") in ("thinking", "redacted_thinking"):
                found.append(parts.thinking(segment.path, text_at(block, "thinking"), text_at(block, "signature")))
            else:
                segment.binds = get(block, "type") == "reasoning"
                found.append(segment)
        for index, call in enumerate(list_at(message, "tool_calls")):
            found.append(
                parts.call((*home, "tool_calls", index), ("args",), *(get(call, key) for key in ("name", "id", "args")))
            )
        record.copies = [Copy(path) for path in copies if get(record.value, *path)]
        return found


class _OpenHands(OpenHands):
    preamble = Format.preamble

    def segments(self, record: Record) -> list[Segment]:
        event, record.reply = record.value, record
        action, observation = text_at(event, "action"), text_at(event, "observation")
        if not (action or observation) or (action or observation) in _UNSEEN:
            return []
        extras = [("extras", key) for key in get(event, "extras") or () if key != "metadata" and isinstance(key, str)]
        record.copies = [Copy(path) for path in (*_COPIES, *extras) if get(event, *path)]
        if action in ("message", "system"):
            speaker = "system" if action == "system" else "user" if event.get("source") == "user" else "reply"
            said = parts.content(speaker, ("args", "content"), get(event, "args", "content"))  # type: ignore[arg-type]
            return [*parts.schemas(event, ("args", "tools")), *said]
        if action:
            tool = text_at(event, "tool_call_metadata", "function_name") or action
            found = parts.call((), ("args",), tool, event.get("id"), event.get("args"))
            found.call_id = None if action == "finish" else found.call_id
            return [found]
        answer = parts.result((), ("content",), event.get("cause"), event.get("content"), observation == "error")
        code = get(event, "extras", "metadata", "exit_code")
        answer[0].exit_code = code if isinstance(code, int) and code >= 0 else None  # -1 while it still runs
        return answer

    def relate(self, episode: Episode) -> None:
        by_id = {str(get(record.value, "id")): record for record in episode.records if record.segments}
        for record in episode.records:
            if not record.segments and (cause := by_id.get(str(get(record.value, "cause")))):
                record.owner = cause
            elif "recall" in (get(record.value, "action"), get(record.value, "observation")):
                record.copies = [Copy((), False)]


_FIRST = (_Atif(), _CopilotCli(), _Gemini(), _GeminiCli(), _LangChain(), _OpenHands())
FIRST_READING: dict[str, Format] = {format.name: format for format in _FIRST}
