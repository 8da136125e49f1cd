"""Gemini CLI's sessions: a document, or a log of changes to one. A call and its result are stored together."""

from collections.abc import Collection

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.gemini import Gemini, read_parts, result_segment
from acmctl.trace.formats.tree import mark_dropped, mark_rewound
from acmctl.trace.jsontext import DELETE, Edits, Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment

_HISTORY = ("$set", "messages")
_AGENTS = ("gemini", "qwen")  # Qwen Code began as a fork, and its older files differ in this word


class GeminiCli(Format):
    name = "gemini-cli"
    known_fields = Gemini.known_fields | {
        "info",
        "error",
        "warning",
        "$set",
        "summary",
        "memoryScratchpad",
        "displayName",
    }
    client_adds = "Gemini CLI adds its own system prompt and tools"

    def recognises(self, episode: Episode) -> bool:
        """True if the header has a `projectHash`, or a message has the type `gemini` or `qwen`."""
        headed = any(get(record.value, "projectHash") for record in episode.all_records[:1])
        messages = (one for record in episode.records for one in list_at(record.value, *_HISTORY) or [record.value])
        return headed or any(get(message, "type") in _AGENTS for message in messages)

    def flatten_records(self, episode: Episode) -> None:
        """Make records of the messages in the last line that sets the whole history, and drop those it replaces."""
        records = episode.records
        sets = [place for place, record in enumerate(records) if isinstance(get(record.value, *_HISTORY), list)]
        if episode.wrapper or not sets:
            return
        before, outer, after = records[: sets[-1]], records[sets[-1]], records[sets[-1] + 1 :]
        for record in before:
            if text_at(record.value, "id") or get(record.value, "$rewindTo") or get(record.value, *_HISTORY):
                mark_dropped(record, "replaced by a later record of the whole history")
        inner = [Record(0, (*outer.path, *_HISTORY, i), one) for i, one in enumerate(get(outer.value, *_HISTORY))]
        episode.records = [*before, *inner, *after]
        for number, record in enumerate(episode.records, 1):
            record.number = number

    def segments(self, record: Record) -> list[Segment]:
        """Return a message's text and calls, followed by the results that are stored with those calls."""
        message, record.reply = record.value, record
        if record.drop_reason or get(message, "type") not in ("user", *_AGENTS):
            return []
        by_model, content = message["type"] in _AGENTS, message.get("content")
        if isinstance(content, list):
            found = read_parts(("content",), content, by_model)
        else:
            found = parts.content("reply" if by_model else "user", ("content",), content)
        copies = [Copy((key,)) for key in ("thoughts", "displayContent") if message.get(key)]
        results: list[Segment] = []
        in_content = any(segment.kind == "call" for segment in found)  # then `toolCalls` only adds the results
        for index, call in enumerate(list_at(message, "toolCalls")):
            path = ("toolCalls", index)
            if in_content:
                copies += [Copy((*path, "args"))] if get(call, "args") else []
            else:
                found.append(parts.call(path, ("args",), get(call, "name"), get(call, "id"), get(call, "args")))
            if (result := get(call, "result")) is not None:
                place: Path = (*path, "result")
                listed = {(*place, i): part for i, part in enumerate(list_at(result))} or {place: result}
                results.append(result_segment(place, call.get("id"), listed))
                results[-1].failed |= call.get("status") == "error"
            copies += [Copy((*path, key)) for key in ("resultDisplay", "description") if get(call, key)]
        record.copies = copies
        for segment in results:  # an entry of `toolCalls` that stayed alone would be read as a call
            segment.keep_with_reply = True
        return parts.keep_reply_together(found) + results

    def cross_reference(self, episode: Episode) -> None:
        """Drop rewound messages, earlier versions of a message that grew, and second copies of results."""
        current: dict[str, Record] = {}
        for record in (record for record in episode.records if not record.drop_reason):
            if target := text_at(record.value, "$rewindTo"):
                names = list(current)
                for undone in [*map(current.pop, names[names.index(target) if target in current else 0 :]), record]:
                    mark_rewound(undone)
            elif name := text_at(record.value, "id"):
                if name in current:
                    mark_dropped(current[name], "replaced by a later record with its id")
                current[name] = record
        answered: set[str | None] = set()
        for record in episode.records:
            if any(segment.by_agent for segment in record.segments):
                answered = {segment.call_id for segment in record.segments if segment.kind == "result"}
            elif again := [s for s in record.segments if s.kind == "result" and s.call_id in answered]:
                record.segments = [segment for segment in record.segments if segment not in again]
                record.copies = [*record.copies, *(Copy(segment.path, False) for segment in again)]
                record.drop_reason = "" if record.segments else "a copy of the results that their call's record holds"

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that remove each result's second copy, which would be read once the first had gone."""
        return {(*r.path, *copy.path): DELETE for r in kept for copy in r.copies if not copy.of_own_text}

    def model(self, episode: Episode) -> str | None:
        """Return the newest model that a message names."""
        return episode.newest_text("model")
