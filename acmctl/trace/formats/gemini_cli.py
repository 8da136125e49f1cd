"""Gemini CLI's session documents. A call and its result are stored together."""

from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.gemini import answer, read_parts
from acmctl.trace.formats.tree import retire
from acmctl.trace.jsontext import Path, get, list_at, text_at
from acmctl.trace.model import Copy, Record, Segment


class GeminiCli(Format):
    name = "gemini-cli"
    client_adds = "Gemini CLI adds its own system prompt and tools"

    def claims(self, episode: Episode) -> bool:
        headed = bool(episode.wrapper and get(episode.wrapper.value, "projectHash"))
        return headed or any(get(record.value, "type") == "gemini" for record in episode.records)

    def segments(self, record: Record) -> list[Segment]:
        message, record.reply = record.value, record
        if get(message, "type") not in ("user", "gemini"):
            return []
        by_model, content = message["type"] == "gemini", message.get("content")
        if isinstance(content, list):
            found = read_parts(("content",), content, by_model)
        else:
            found = parts.content("reply" if by_model else "user", ("content",), content)
        copies = [Copy((key,)) for key in ("thoughts", "displayContent") if message.get(key)]
        results: list[Segment] = []
        for index, call in enumerate(list_at(message, "toolCalls")):
            path = ("toolCalls", index)
            found.append(parts.call(path, ("args",), get(call, "name"), get(call, "id"), get(call, "args")))
            if (result := get(call, "result")) is not None:
                place: Path = (*path, "result")
                listed = {(*place, i): part for i, part in enumerate(list_at(result))} or {place: result}
                results.append(answer(place, call.get("id"), listed))
                results[-1].failed |= call.get("status") == "error"
            copies += [Copy((*path, key)) for key in ("resultDisplay", "description") if get(call, key)]
        record.copies = copies
        return parts.as_one(found + results)

    def relate(self, episode: Episode) -> None:
        """In JSON Lines, a message is written again each time that it grows."""
        newest = {text_at(record.value, "id"): record for record in episode.records}
        for record in episode.records:
            if (name := text_at(record.value, "id")) and newest[name] is not record:
                retire(record, "replaced by a later record with its id")

    def model(self, episode: Episode) -> str | None:
        return episode.newest_text("model")
