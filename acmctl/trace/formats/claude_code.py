"""Claude Code's session files, those of subagents too."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from acmctl.policy.compact import Kind
from acmctl.trace.containers import Episode
from acmctl.trace.formats import parts
from acmctl.trace.formats.anthropic import message_segments
from acmctl.trace.formats.base import Format
from acmctl.trace.formats.claude_queue import QUEUE, drop_unsent_or_repeated, queued_segments
from acmctl.trace.formats.claude_returned import place_rows, repeated_rows
from acmctl.trace.formats.tree import RecordTree, mark_dropped, mark_rewound, mark_superseded
from acmctl.trace.jsontext import Edits, Path, get, text_at
from acmctl.trace.model import Copy, Record, Segment

_USAGE = ("message", "usage")
_COPIES = ("toolUseResult", "planContent", "mcpMeta", "todos")
_SETTINGS = (  # the last one counts
    *("last-prompt", "permission-mode", "mode", "ai-title", "custom-title", "agent-name"),
    *("api-request-route", "atis-latch", "cost-state", "tools-used"),
)
_REQUEST_LOGS = ("api-request", "api-request-blob", "api-request-shape", "prompt_snapshot")
_OF_A_STEP = ("progress", "system", "attachment", QUEUE, "file-history-snapshot", "summary")
_UNSEEN_ATTACHMENTS = ("hook_success", "hook_system_message", "command_permissions")
_MEMORY_ATTACHMENTS = ("nested_memory", "hook_additional_context", "relevant_memories")
_DOCUMENT_ATTACHMENTS = ("file", "edited_text_file")


class ClaudeCode(Format):
    name = "claude-code"
    link_fields = (("parentUuid",), ("leafUuid",))
    session_fields = (("sessionId",), ("session_id",), _USAGE)
    resume_command = "claude --resume"
    allow_option = "--allowedTools=Bash({} *)"
    client_adds = "Claude Code adds its own system prompt and tools, 13k to 42k tokens in recorded sessions"

    def recognises(self, episode: Episode) -> bool:
        """True if a record has both a `uuid` and a `parentUuid`."""
        values = (record.value for record in episode.records if isinstance(record.value, dict))
        return any("parentUuid" in value and "uuid" in value for value in values)

    def segments(self, record: Record) -> list[Segment]:
        """Return the segments of a message, an attachment or a queued prompt. Other records have none."""
        value, kind = record.value, text_at(record.value, "type")
        if kind in _REQUEST_LOGS or text_at(value, "attachment", "type") in _REQUEST_LOGS:
            record.drop_reason = "the client's copy of an earlier request"
            return []
        if kind == "attachment":
            return _attachment_segments(record)
        if kind == QUEUE and self.revision > 1:
            return queued_segments(record)
        if kind not in ("user", "assistant"):
            record.is_compaction_boundary = get(value, "subtype") in ("compact_boundary", "microcompact_boundary")
            return []
        record.copies = [Copy((key,)) for key in _COPIES if value.get(key)]
        record.reply = text_at(value, "message", "id") or None
        found = message_segments(("message",), value.get("message"), _user_role_kind(record))
        for segment in found if value.get("isCompactSummary") else ():
            segment.source = "summary"
        return found

    def cross_reference(self, episode: Episode) -> None:
        """Drop what the model no longer reads, such as rewound turns, and give each bookkeeping record its owner."""
        records = episode.records
        sent = [record for record in records if text_at(record.value, "type") != QUEUE]
        if any(record.segments and not get(record.value, "isSidechain") for record in sent):
            for record in records:
                if get(record.value, "isSidechain"):
                    mark_dropped(record, "a subagent's own transcript, which the main agent never read")
        repeated = self._repeated_rows(records)
        tree, rows = _build_tree(records, repeated), {row for block in repeated.values() for row in block}
        for row in rows:
            mark_superseded(row)
        tree.parents |= {record: tree.parents[parent] for record, parent in tree.parents.items() if parent in rows}
        _classify_slash_commands(sent)
        for record in tree.abandoned(repeated):
            mark_rewound(record)
        _drop_superseded_summaries(sent)
        drop_unsent_or_repeated(records)
        _set_owners(records, tree)

    def is_subagent(self, episode: Episode) -> bool:
        """True if every record that the model reads is marked `isSidechain`."""
        return all(get(record.value, "isSidechain") for record in episode.records if record.segments)

    def model(self, episode: Episode) -> str | None:
        """Return the model of the newest real reply, or else "claude"."""
        named = (text_at(record.value, "message", "model") for record in reversed(episode.records))
        return next((model for model in named if model and model != "<synthetic>"), "claude")

    def repair_edits(self, episode: Episode, kept: Collection[Record], edits: Edits) -> Edits:
        """Return edits that point links to dropped records at their nearest kept ancestors."""
        tree = _build_tree(episode.records, self._repeated_rows(episode.records))
        links = tree.relink(kept)
        for record in episode.records:
            leaf = tree.by_id.get(text_at(record.value, "leafUuid"))
            if record in kept and leaf and leaf not in kept and (heir := tree.ancestor(leaf, kept)):
                links[(*record.path, "leafUuid")] = heir.value["uuid"]
        return links

    def new_session_edits(self, kept: Sequence[Record], session: str, tokens: int) -> Edits:
        """Return edits that set the new session id, link the records in one line and reset the usage.

        The client takes the newest reply's usage for the size of the context, so the old figure must not survive.
        """
        if all(get(record.value, "isSidechain") for record in kept if record.segments):
            raise ValueError("is a subagent's transcript, which Claude Code does not resume")
        edits: dict[Path, Any] = {
            (*record.path, key): session
            for record in kept
            for key in ("sessionId", "session_id")
            if text_at(record.value, key)
        }
        billed = [record for record in kept if get(record.value, *_USAGE)]
        real = [record for record in billed if get(record.value, "message", "model") != "<synthetic>"]
        for record in real:
            edits[(*record.path, *_USAGE)] = {
                "input_tokens": tokens if record.reply == real[-1].reply else 0,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "output_tokens": 0,
            }
        return edits | _chain_edits(kept)

    def faults(self, records: Sequence[Record]) -> Iterator[tuple[Record, str]]:
        """Yield each record whose parent is missing, with a description."""
        return RecordTree(records, "uuid", "parentUuid").faults()

    def _repeated_rows(self, records: Sequence[Record]) -> dict[Record, list[Record]]:
        """Return, for each compaction by a plugin, the records after it that repeat earlier ones."""
        return repeated_rows(records) if self.revision > 1 else {}


def _build_tree(records: Sequence[Record], repeated: dict[Record, list[Record]]) -> RecordTree:
    """Return the records as a tree, in which a compaction boundary continues from the record before it."""
    tree, previous = RecordTree(records, "uuid", "parentUuid"), None
    for record in tree.by_id.values():
        if record.is_compaction_boundary and not tree.parents[record]:
            named = tree.by_id.get(text_at(record.value, "logicalParentUuid"))
            tree.parents[record] = named if named and named.number < record.number else previous
        previous = record if not get(record.value, "isSidechain") or get(record.value, "agentId") else previous
    place_rows(tree, repeated)
    return tree


def _chain_edits(kept: Sequence[Record]) -> dict[Path, Any]:
    """Return edits that link the records in one line, since the client reads only the newest one's ancestors."""
    linked = [record for record in kept if text_at(record.value, "uuid") and "parentUuid" in record.value]

    def place(record: Record) -> tuple[int, int]:  # a result is sometimes written before its call
        """Return a sort key that puts a result after its call."""
        calls = [s.partner.record.number for s in record.segments if s.kind == "result" and s.partner]
        return max([record.number, *calls]), -record.number

    linked.sort(key=place)
    return {
        (*record.path, "parentUuid"): parent
        for record, parent in zip(linked, [None, *(record.value["uuid"] for record in linked)], strict=False)
        if record.value["parentUuid"] != parent and not record.is_compaction_boundary
    }


def _user_role_kind(record: Record) -> Kind:
    """Return the kind of the record's text in the user's role: a summary, the harness's or the user's."""
    value = record.value
    if value.get("isCompactSummary"):
        return "summary"
    injected = (
        value.get("isMeta") or "sourceToolUseID" in value or text_at(value, "origin", "kind") not in ("", "human")
    )
    return "harness" if injected else "user"


def _attachment_segments(record: Record) -> list[Segment]:
    """Return what the model reads of an attachment record, and note the record's copies of that text."""
    attachment, kind = get(record.value, "attachment"), text_at(record.value, "attachment", "type")
    if not kind or (kind in _UNSEEN_ATTACHMENTS and not (kind == "hook_success" and attachment.get("content"))):
        return []
    rendered = get(record.value, "rendered")  # what the model read, in newer versions
    if rendered and kind not in ("queued_command", *_MEMORY_ATTACHMENTS, *_DOCUMENT_ATTACHMENTS):
        return [Segment("harness", (), [parts.json_body(("rendered",), rendered)], tool=kind, signed=True)]
    record.copies = [Copy(("rendered",))] if rendered else []
    if kind == "queued_command" and attachment.get("prompt"):
        typed = attachment.get("commandMode", "prompt") == "prompt"
        return parts.content("user" if typed else "harness", ("attachment", "prompt"), attachment["prompt"])
    speaker: Kind = (
        "memory" if kind in _MEMORY_ATTACHMENTS else "document" if kind in _DOCUMENT_ATTACHMENTS else "harness"
    )
    if get(attachment, "content", "type") == "image":
        return [Segment("other", (), signed=True, extra_tokens=parts.ANTHROPIC_IMAGE)]
    body = parts.json_body(("attachment",), attachment)
    texts = [(path, text) for path, text in body.texts if path[-1] != "type"]  # the client needs these as they are
    return [Segment(speaker, (), [body._replace(texts=texts)], tool=kind)]


def _classify_slash_commands(records: Sequence[Record]) -> None:
    """Mark a slash command and its expansion as the user's words.

    A command that the client answers itself, such as /model, is marked as the harness's.
    """
    command: Segment | None = None
    for record in (record for record in records if record.segments and record.value["type"] != "attachment"):
        first = record.segments[0]
        if command and record.value.get("isMeta") and not first.text.startswith("<local-command"):
            for segment in record.segments:
                segment.kind = "user" if segment.kind == "harness" else segment.kind
        elif command and not first.by_agent:
            command.kind = "harness"
        command = first if first.kind == "user" and first.text.lstrip().startswith("<command-") else None
    if command and "<command-args></command-args>" in command.text:
        command.kind = "harness"


def _drop_superseded_summaries(records: Sequence[Record]) -> None:
    """Mark the client's compaction records as dropped if what they replace is still in the file."""
    past = False
    for record in records:
        if get(record.value, "subtype") == "microcompact_boundary":
            mark_dropped(record, "the harness's note of results to clear, which are still in the file")
        elif past and (record.is_compaction_boundary or get(record.value, "isCompactSummary")):
            mark_superseded(record)
        past |= bool(record.segments) and get(record.value, "type") != "attachment"


def _set_owners(records: Sequence[Record], tree: RecordTree) -> None:
    """Give each bookkeeping record the record that it describes, and drop settings that were replaced."""
    results = {s.call_id: record for record in records for s in record.segments if s.kind == "result"}
    last = {text_at(record.value, "type"): record for record in records}
    previous = next((record for record in records if record.segments), None)
    for record in records:
        value, kind = record.value, text_at(record.value, "type")
        if record.segments:
            previous = record
        elif record.drop_reason:
            continue
        elif kind in _SETTINGS and last[kind] is not record:
            record.drop_reason = "replaced by a later record of its type"
        elif kind == "last-prompt":
            record.copies = [Copy(("lastPrompt",), False)] if "lastPrompt" in value else []
        elif kind in _OF_A_STEP and not record.is_compaction_boundary:
            named = tree.by_id.get(text_at(value, "messageId") or text_at(value, "leafUuid"))
            record.owner = results.get(text_at(value, "parentToolUseID")) or (
                named if named and named.segments else previous
            )
            record.copies = [Copy((), False)]
