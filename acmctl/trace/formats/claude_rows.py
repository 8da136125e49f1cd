"""From a Claude Code session file to the rows that a plugin returns for a compaction.

The client shows a plugin one row for each message, with the record's id as its handle. A row that is returned by its
handle keeps its images, and the hidden records that follow it. Any other is rebuilt from its text.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from acmctl.base.errors import AcmError
from acmctl.trace.formats.anthropic import message_segments
from acmctl.trace.formats.claude_returned import NOTE, first_original, is_boundary, text_of
from acmctl.trace.formats.tree import RecordTree
from acmctl.trace.jsontext import DELETE, Edits, Path, edited, get, list_at, strings, text_at
from acmctl.trace.model import Record

Row = dict[str, Any]

_SENT_AGAIN = (  # the client adds these attachments itself after a compaction
    *("environment", "model", "date", "instructions", "session_context", "remote_session_change", "plan_mode"),
    *("deferred_tools_delta", "agent_listing_delta", "mcp_instructions_delta", "skill_listing"),
)
_LINKS = ("uuid", "parentUuid", "isSidechain", "agentId", "copyOf", "rowSource")
_MEDIA = ("image", "document")
_TEXT_BLOCKS = ("text", "tool_use", "tool_result")


class LiveSession:
    """A session's original `records`, and the rows with these `handles`, which the client holds now.

    `written` is the client's own file. Its text differs from the original where `compact --new-session` made it.
    """

    def __init__(self, records: Sequence[Record], written: Sequence[Any], handles: Sequence[str]) -> None:
        self._records, tree = records, RecordTree(records, "uuid", "parentUuid")
        if missing := sum(handle not in tree.by_id for handle in handles):
            raise AcmError(f"the session's file lacks {missing} of the conversation's {len(handles)} messages.")
        if not handles:
            raise AcmError("the conversation is empty.")
        self._held = [tree.by_id[handle] for handle in handles]
        self._hidden_after = _hidden_records(records)
        originals = {row: first_original(tree, row).number for row in self._held}
        self._written = {text_at(value, "uuid"): value for value in written}
        self._handles = {
            number: row.value["uuid"]
            for row, number in originals.items()
            if _content(self._written.get(row.value["uuid"])) == _content(records[number - 1].value)
        }
        self._hidden_originals = {
            number: [first_original(tree, hidden) for hidden in self._hidden_after[row.number]]
            for row, number in originals.items()
        }
        """By an original's number, the originals of the hidden records that come back with its handle."""

    def values_held(self) -> list[Any]:
        """Return the records that the client holds now, as a session of their own."""
        held = (record.value["uuid"] for row in self._held for record in (row, *self._hidden_after[row.number]))
        return [{**_resendable_part(self._written[uuid]), "parentUuid": None} for uuid in held if uuid in self._written]

    def values_to_compact(self) -> list[Any]:
        """Return the whole history as the model would read it again. Each record keeps its number.

        It ends as the file will after this compaction, since the file may not show yet that the user has rewound.
        """
        newest = self._held[-1]
        last = [newest, *self._hidden_after[newest.number]][-1].value
        links = {key: last[key] for key in ("isSidechain", "agentId") if key in last}
        boundary = {"type": "system", "subtype": "compact_boundary", "logicalParentUuid": last["uuid"]}
        start = max((r.number for r in self._records if _is_first_prompt(r.value, last)), default=0)
        values = [
            (_links_only if record.number < start else _resendable_part)(record.value) for record in self._records
        ]
        return [
            *_without_repeats(values),
            {**links, **boundary, "uuid": "boundary", "parentUuid": None},
            {**links, "uuid": "row", "parentUuid": "boundary", "rowSource": "hook"},
        ]

    def rows(self, records: Sequence[Record], edits: Edits, image_note: Callable[[str], str]) -> list[Row]:
        """Return the rows for `values_to_compact`, read as `records` and compacted by `edits`."""
        own: dict[Path, dict[Path, Any]] = defaultdict(dict)
        for path, value in edits.items():
            own[path[:1]][path[1:]] = value
        kept = {
            record.number: edited(record.value, own[record.path])
            for record in records
            if record.segments and own[record.path].get(()) is not DELETE
        }
        rows: list[Row] = []
        notes: list[str] = []
        returned: set[int] = set()  # the numbers of the records that the client takes from its own copy
        in_order = sorted((record for record in records if record.number in kept), key=_reading_order)
        for _, step in groupby(in_order, lambda record: _reading_order(record)[0]):
            for record in (record for record in step if record.number not in returned):
                if self._can_return_by_handle(record, records, kept, returned):
                    rows.append({"handle": self._handles[record.number]})
                    for one in (record, *self._hidden_originals[record.number]):
                        returned.add(one.number)
                        notes += _added_notes(records[one.number - 1].value, kept.get(one.number))
                else:
                    rows += filter(_has_content, [_rebuilt_row(kept[record.number], image_note(f"s{record.number}"))])
            if notes:
                rows.append({"role": "user", "text": "".join(notes), "toolUses": []})
                notes.clear()
        return rows

    def _can_return_by_handle(
        self, record: Record, records: Sequence[Record], kept: dict[int, Any], returned: set[int]
    ) -> bool:
        """True if the client's own copy of a record can stand for what is kept of it."""
        calls = (s.partner.record for s in record.segments if s.kind == "result" and s.partner)
        if record.number not in self._handles or any(call.number not in returned for call in calls):
            return False  # in the file, a copied result links to its call, which must then be a copy too
        if any(segment.kind == "reasoning" for segment in record.segments):
            return False
        if any(block.get("type") not in _TEXT_BLOCKS for block in _all_blocks(kept[record.number])):
            return True  # an image or a loaded tool cannot be rebuilt
        read = [record, *(hidden for hidden in self._hidden_originals[record.number] if hidden.segments)]
        return all(
            one.number in kept and _content(kept[one.number]) == _content(records[one.number - 1].value) for one in read
        )


def _hidden_records(records: Sequence[Record]) -> dict[int, list[Record]]:
    """Return, by a row's number, the records after it that the client shows to no plugin."""
    behind: dict[int, list[Record]] = defaultdict(list)
    row = 0
    for record in records:
        kind = get(record.value, "type")
        if is_boundary(record.value):
            row = 0
        elif (kind == "attachment" or (kind == "user" and record.value.get("isMeta"))) and "uuid" in record.value:
            behind[row].append(record)
        elif kind in ("user", "assistant"):
            row = record.number
    return behind


def _is_first_prompt(value: Any, newest: Any) -> bool:
    """True for a prompt that starts the conversation of `newest`. A rewind to the very start makes another."""
    is_prompt = get(value, "type") == "user" and value.get("isSidechain") == newest.get("isSidechain")
    return is_prompt and value.get("parentUuid", "") is None


def _resendable_part(value: Any) -> Any:
    """Return a record with only what can go back to the model. Thinking cannot, once the history has changed."""
    kind, attachment = get(value, "type"), text_at(value, "attachment", "type")
    if kind == "assistant":
        segments = message_segments((), value.get("message"))
        if get(value, "isApiErrorMessage") or all(segment.kind == "reasoning" for segment in segments):
            return _links_only(value)
    if kind in ("user", "assistant") or is_boundary(value) or attachment == "queued_command":
        return value
    text = _attached_text(value)
    sent_again = attachment in _SENT_AGAIN or get(value, "attachment", "hookEvent") == "SessionStart"
    if attachment and text and not sent_again:
        return {**_links_only(value), "type": kind, "attachment": {"type": attachment, "content": text}}
    return _links_only(value)


def _attached_text(value: Any) -> str:
    """Return what the model read of an attachment. Older clients did not record that, but only a file's own text."""
    if rendered := list_at(value, "rendered"):
        return "\n".join(filter(None, (text_of({"message": part}) for part in rendered)))
    content = get(value, "attachment", "content")
    path = text_at(content, "path") or text_at(content, "file", "filePath")
    text = text_at(content, "content") or text_at(content, "file", "content")
    return f"<system-reminder>\nContents of {path}:\n\n{text}\n</system-reminder>" if path and text else ""


def _without_repeats(values: list[Any]) -> list[Any]:
    """Keep only the newest of equal attachments. The client loads a folder's rules anew after each compaction."""
    texts = [text_at(value, "attachment", "content") * (not get(value, "copyOf")) for value in values]
    newest = {text: place for place, text in enumerate(texts)}
    return [
        _links_only(value) if text and newest[text] != place else value
        for place, (value, text) in enumerate(zip(values, texts, strict=True))
    ]


def _links_only(value: Any) -> dict[str, Any]:
    """Return a record with no content that keeps this one's ids and links, and so its place in the tree."""
    keys = (*_LINKS, "type") if get(value, "type") == "attachment" else _LINKS
    return {key: value[key] for key in keys if key in value} if isinstance(value, dict) else {}


def _reading_order(record: Record) -> tuple[int, bool]:
    """Return a sort key that puts a step's replies before its results, and both before what lies among them."""
    first = record.segments[0]
    return (first.step.segments[0].record.number if first.step else record.number), not first.by_agent


def _content(value: Any) -> Any:
    """Return the content of a record's message, or else its attachment."""
    return get(value, "message", "content") or get(value, "attachment")


def _as_blocks(content: Any) -> list[dict[str, Any]]:
    """Return the content as a list of blocks. A string becomes one text block."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in list_at(content) if isinstance(block, dict)]


def _all_blocks(value: Any) -> Iterator[dict[str, Any]]:
    """Yield the blocks of a record's message, and those inside its tool results."""
    for block in _as_blocks(get(value, "message", "content")):
        yield block
        yield from _as_blocks(block.get("content"))


def _added_notes(old: Any, new: Any) -> list[str]:
    """Return the markers that a record gained. They get a row of their own where the record stays as it was."""
    if new is None or _content(new) == _content(old):
        return []
    known = set(NOTE.findall("\n".join(text for _, text in strings(_content(old)))))
    return [note for _, text in strings(_content(new)) for note in NOTE.findall(text) if note not in known]


def _has_content(row: Row) -> bool:
    """True if the row has text, a call or a result."""
    return bool(row["text"].strip() or row["toolUses"] or row["toolResults"])


def _rebuilt_row(value: Any, image_note: str) -> Row:
    """Return a plugin row with the record's text, calls and results. `image_note` replaces each image."""

    def text(blocks: list[dict[str, Any]]) -> str:
        """Return the text of the blocks, joined by line breaks."""
        texts = (
            text_at(block, "text") or text_at(block, "tool_name") or image_note * (block.get("type") in _MEDIA)
            for block in blocks
        )
        return "\n".join(filter(None, texts))

    attached = get(value, "attachment", "prompt") or get(value, "attachment", "content")
    blocks = _as_blocks(attached or get(value, "message", "content"))
    return {
        "role": "assistant" if value["type"] == "assistant" else "user",
        "text": text(blocks),
        "toolUses": [
            {"tool_use_id": block["id"], "tool": block["name"], "input": block.get("input") or {}}
            for block in blocks
            if block.get("type") == "tool_use"
        ],
        "toolResults": [
            {
                "tool_use_id": block["tool_use_id"],
                "text": text(_as_blocks(block.get("content"))),
                "isError": bool(block.get("is_error")),
            }
            for block in blocks
            if block.get("type") == "tool_result"
        ],
    }
